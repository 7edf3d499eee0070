"""Build the model of cancer types from the reference profiles. The same input gives the same file.

python scripts/build_cancer_types.py path/to/data/reference
"""

import argparse
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cancer_model.profiles import read
from human_model.sources import read_sources
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from census_sc._core.cancer_types import CEILING, FLOOR, Calibration, CancerTypes, Comparer, arm_pattern, logs_on_scale
from census_sc._data import ontology
from census_sc.models._cancer_types import PATH

TABLE = tomllib.loads(Path(__file__).with_name("cancer_types.toml").read_text())
OTHER = ["other cancer", 2, "", ""]
TELLING_GENES, STEADY_GENES = 4000, 500  # the steady ones set the scale, and show when genes were filled with zeros
PLATFORM_FACTORS, PATIENT_FACTORS = 20, 30
# Cells of these kinds are alike in every organ, so their differences between studies show the platforms.
UBIQUITOUS = (r"endothel|\|VE\.|LSEC", r"macroph|myeloid|kupffer", r"\bT\b|lymphoid|T.cell", r"fibrob|stromal")
# Each kind of stroma, and the lineages of the tumours whose own cells it resembles.
STROMA = dict.fromkeys(("Macrophages", "T-cells", "B-cells", "Plasma cells"), ("immune",))
STROMA |= dict.fromkeys(("Fibroblasts", "Smooth muscle cells"), ("stromal", "muscle")) | {"Endothelial cells": ()}
STROMA_MARKERS, LEAST_KEPT = 60, 0.1
CELL_LINES = ("celllines_breast_gambardella", "celllines_lung_cellbench_celseq2")
CELL_CYCLE = ["MKI67", "TOP2A", "CDK1", "UBE2C", "RRM2"]
BREAST_SUBTYPES = {"Basal": "CL:4033057", "Her2": "CL:4033058"}  # with their cells of origin
COLORECTAL = ["COAD", "READ"]  # their differences are those of two cohorts, so they get the same evidence
OESOPHAGEAL = ["HNSC", "STAD"]  # what its squamous cancers and its adenocarcinomas are like
ARM_NOISE, ARMS_MISSING = 0.35, 0.1  # the noise is in units of one gain
ARM_TRUST = 0.6  # expression holds some of the same evidence
PANEL_SIZES = (100, 300, 1000, None)


def logs(table: pd.DataFrame, typical: pd.Series) -> pd.DataFrame:
    """Log expression, each row scaled by the genes that it has."""
    rows = np.full(table.shape, np.nan, np.float32)
    for row, values in zip(rows, table.to_numpy(), strict=True):
        known = np.isfinite(values)
        row[known] = logs_on_scale(values[None, known], typical.to_numpy()[known])[0]
    return pd.DataFrame(rows, table.index, table.columns)


class Reference:
    """Linear profiles by name, over the genes that all of TCGA's types have."""

    def __init__(self, folder: Path) -> None:
        sources, self.folder = read_sources(folder), folder
        self.genes = sources.genes
        tcga = self.table("cancer/tcga_types", "cancer_code").dropna(axis=1)
        self.genes, tcga = tcga.columns, tcga.div(tcga.mean(axis=1), axis=0)
        self.typical = tcga.clip(upper=CEILING).mean()
        self.normal = pd.DataFrame(sources.values, sources.names, sources.genes)[self.genes]
        # These cohorts leave out a gene whose median is zero, and a few that are not: it gets a low type's value.
        others = self.table("cancer/other_types", "cancer_code").rename(lambda code: code.split("_ELN")[0])
        others = others.div(others.sum(axis=1) / len(self.genes), axis=0).fillna(tcga.quantile(0.05))
        self.bulk = pd.concat([tcga, others.rename({"LAML_APL": "LAML"})])

    def table(self, file: str, column: str, *, malignant: bool = False) -> pd.DataFrame:
        """A file's rows, named by a `column`."""
        obs, values = read(self.folder / f"{file}.h5ad", self.genes)
        table = pd.DataFrame(values, obs[column], self.genes)
        return table[(obs["malignant"] == "yes").to_numpy()] if malignant else table

    def tumours(self, organ: str) -> pd.DataFrame:
        """The pooled malignant cells of a single-cell study."""
        return self.table(f"cancer/pseudobulk_{organ}", "state" if organ != "ovary" else "author_label", malignant=True)


def without_stroma(reference: Reference) -> pd.DataFrame:
    """Linear bulk profiles less each kind of stroma, as its markers show it. A tumour keeps its own lineage."""
    cells = np.exp(logs(reference.table("profiles/hpa_cell_types", "cell_type"), reference.typical)) - FLOOR
    bulk = np.exp(logs(reference.bulk.loc[list(TABLE["types"])], reference.typical)) - FLOOR
    origins = [TABLE["types"][code][3] for code in bulk.index]
    lineages, stroma = np.array([ontology.lineage(origin) for origin in origins]), 0 * bulk
    for kind, own in cells.loc[list(STROMA)].fillna(0).iterrows():
        markers = (own / (cells.quantile(0.8) + FLOOR)).nlargest(STROMA_MARKERS).index
        is_own = np.isin(lineages, STROMA[str(kind)])
        stroma += np.outer((bulk[markers] / own[markers]).median(axis=1) * ~is_own, own)
    return np.maximum(bulk - stroma, LEAST_KEPT * bulk).clip(lower=0)


def type_profiles(reference: Reference) -> tuple[pd.DataFrame, list[str]]:
    """Log profiles in the order of the types, and the cell of origin of each.

    TCGA's median breast cancer is luminal, so two more are made from how the other subtypes differ from luminal ones
    in single cells. Profiles of single cells themselves would attract every tumour that was measured in that way.
    The median oesophageal cancer lies between two diseases, so it gives way to one profile for each.
    """
    profiles = logs(without_stroma(reference), reference.typical)
    profiles.loc[COLORECTAL] = profiles.loc[COLORECTAL].mean().to_numpy()
    breast = logs(reference.tumours("breast"), reference.typical)
    means = {name: breast[breast.index.str.contains(name)].mean() for name in ("Lum", *BREAST_SUBTYPES)}
    shifts = pd.DataFrame([means[name] - means["Lum"] for name in BREAST_SUBTYPES], ["BRCA"] * 2).fillna(0)
    profiles = pd.concat([profiles, (profiles.loc["BRCA"] + shifts).clip(lower=np.log(FLOOR))])
    origins = [TABLE["types"][code][3] for code in profiles.index[:-2]] + list(BREAST_SUBTYPES.values())
    profiles = pd.concat([profiles, ((profiles.loc[OESOPHAGEAL] + profiles.loc["ESCA"]) / 2).set_axis(["ESCA"] * 2)])
    origins += [TABLE["types"][code][3] for code in OESOPHAGEAL]
    order = np.argsort(pd.Index(TABLE["types"]).get_indexer(profiles.index), kind="stable")
    order = order[order != list(TABLE["types"]).index("ESCA")]
    return profiles.iloc[order], [origins[row] for row in order]


def platform_effects(reference: Reference) -> pd.DataFrame:
    """How each study's profile of a ubiquitous kind of cell departs from the other studies'."""
    normal, effects = reference.normal[reference.normal.notna().mean(axis=1) > 0.7], []
    for kind in UBIQUITOUS:
        own = logs(normal[normal.index.str.contains(kind, case=False)], reference.typical)
        studies = own.groupby(own.index.str.split("|").str[0]).mean()
        effects.append((studies - studies.mean()).fillna(0))
    return pd.concat(effects)


def patient_effects(reference: Reference) -> pd.DataFrame:
    """How tumours and cell lines depart from others of their type and study."""
    tables = [reference.tumours("breast"), reference.tumours("kidney")]
    for file in CELL_LINES:
        cells = reference.table(f"cells/{file}", "author_label", malignant=True)
        tables.append(cells.div(cells.sum(axis=1), axis=0).groupby(level=0).mean())
    return pd.concat([(own := logs(table, reference.typical)) - own.mean() for table in tables]).fillna(0)


def main_axes(effects: pd.DataFrame, count: int) -> np.ndarray:
    """The leading principal axes, each as long as its standard deviation."""
    _, sizes, axes = np.linalg.svd(effects / np.sqrt(len(effects)), full_matrices=False)
    return (sizes[:, None] * axes)[:count]


def other_nuisance(reference: Reference, profiles: pd.DataFrame) -> pd.DataFrame:
    """Single cells against bulk (twice), the cell cycle, depth, and the range of the values."""
    typical, centre = reference.typical, profiles.mean()
    pairs = {"breast": "BRCA", "kidney": "KIRC", "ovary": "OV"}
    shifts = [logs(reference.tumours(o), typical).mean() - profiles.loc[[code]].mean() for o, code in pairs.items()]
    cells = logs(reference.table("profiles/hpa_cell_types", "cell_type"), typical)
    tissues = logs(reference.table("cancer/normal_tissues", "tissue"), typical)
    cycle = profiles.std() * (profiles.corrwith(profiles[CELL_CYCLE].mean(axis=1)) > 0.6)
    rows = [pd.DataFrame(shifts).median(), cells.mean() - tissues.mean(), cycle, centre * 0 + 3, centre - centre.mean()]
    return pd.DataFrame(rows).fillna(0)


def fit_arms(folder: Path, codes: list[str], rng: np.random.Generator) -> pd.DataFrame:
    """Arms by types: a logistic regression on TCGA's calls, made as noisy as those from expression."""
    calls = pd.read_csv(folder / "cancer/tcga_arm_calls.tsv.gz", sep="\t", index_col="Type").filter(regex=r"^\d+[pq]$")
    calls = pd.concat([calls.fillna(0)] * 3)
    noisy = (calls + rng.normal(0, ARM_NOISE, calls.shape)) * rng.uniform(0.25, 0.6, (len(calls), 1))
    noisy = noisy.sub(noisy.median(axis=1), axis=0).mask(rng.random(calls.shape) < ARMS_MISSING)
    fit = LogisticRegression(C=0.01, fit_intercept=False, class_weight="balanced", max_iter=300)
    fit.fit(arm_pattern(noisy.to_numpy()), calls.index)
    weights = pd.DataFrame(ARM_TRUST * fit.coef_.T, calls.columns, fit.classes_)
    weights[COLORECTAL] = weights[COLORECTAL].mean(axis=1).to_numpy()[:, None].repeat(2, axis=1)
    return weights.reindex(columns=codes, fill_value=0)


def assemble(reference: Reference, rng: np.random.Generator) -> CancerTypes:
    """The model, not yet calibrated."""
    (profiles, origins), platform = type_profiles(reference), platform_effects(reference)
    nuisance, between, within = other_nuisance(reference, profiles), profiles.var(), (platform**2).mean()
    peak = np.sort(profiles, axis=0)[-2] - profiles.median()
    telling = ((between + 0.05 * peak**2) / (within + 0.2)).nlargest(TELLING_GENES).index
    steady = (profiles.min() - within).drop(telling).nlargest(STEADY_GENES).index
    genes = telling.union(steady)
    spread = np.sqrt(0.3 + between + within)[genes]
    effects = (platform, PLATFORM_FACTORS), (patient_effects(reference), PATIENT_FACTORS)
    axes = [main_axes(own[genes] / spread, count) for own, count in effects]
    rows = [*TABLE["types"].values(), OTHER]
    codes, arms = [*TABLE["types"], ""], fit_arms(reference.folder, [*TABLE["types"], ""], rng)
    return CancerTypes(
        codes=np.array(codes),
        names=np.array([row[0] for row in rows]),
        families=np.array([row[4] if len(row) > 4 else row[0] for row in rows]),
        frequencies=np.array([row[1] for row in rows], float),
        women=np.array([TABLE["women"].get(code, 0.5) for code in codes]),
        organs=np.array([row[2] for row in rows]),
        genes=genes.to_numpy(str),
        typical=reference.typical[genes].to_numpy(),
        centre=(profiles.mean() + nuisance.iloc[0] / 2)[genes].to_numpy(),
        spread=spread.to_numpy(),
        profiles=((profiles - profiles.mean())[genes] / spread).to_numpy(),
        nuisance=np.vstack([*axes, nuisance[genes] / spread]),
        profile_types=pd.Index(codes).get_indexer(profiles.index),
        profile_origins=np.array(origins),
        arms=arms.index.to_numpy(str),
        arm_weights=arms.to_numpy(),
        calibration=np.array([50, 300, 0.1]),
    )


def known_cases(reference: Reference) -> dict[str, pd.DataFrame]:
    """Sets of profiles of which the model holds none, each named by its type."""
    lines = reference.table("profiles/hpa_cell_lines_bulk", "author_label")
    listed = {"cell lines": (lines, TABLE["cell_lines"]), "single cells": (reference.normal, TABLE["single_cells"])}
    sets = {
        name: pd.concat([table.loc[rows].set_axis([code] * len(rows)) for code, rows in types.items()])
        for name, (table, types) in listed.items()
    }
    tumours = [reference.tumours("kidney").rename(lambda _: "KIRC"), reference.tumours("ovary").rename(lambda _: "OV")]
    return sets | {"single cells": pd.concat([sets["single cells"], *tumours])}


def calibrate(model: CancerTypes, cases: dict[str, pd.DataFrame], rng: np.random.Generator) -> CancerTypes:
    """Fit to the right family, on all genes and on panels; and to "other" when that family is taken away."""
    trials = []
    for name, table in cases.items():
        for size in PANEL_SIZES:
            for code, values in table[model.genes].iterrows():
                measured = values.notna().to_numpy() & (rng.permutation(len(values)) < (size or len(values)))
                counts = rng.poisson(values.fillna(0) / values.mean() * np.exp(rng.uniform(1, 6)))
                cosines = Comparer(model, measured).cosines(counts[None])[0]
                trials.append((name, size, cosines, measured.sum(), model.twins[model.codes == code][0]))
    *_, cosines, n_genes, right = map(np.array, zip(*trials, strict=True))

    def chances(parameters: np.ndarray, *, without: bool) -> np.ndarray:
        evidence = model.of_types(Calibration(*np.exp(parameters)).apply(cosines, n_genes[:, None]))[0]
        if without:
            return model.probabilities(evidence - 99 * right, model.frequencies)[:, -1]
        return (model.probabilities(evidence, model.frequencies) * right).sum(axis=1)

    def loss(parameters: np.ndarray) -> float:
        unknown = model.frequencies[-1] / model.frequencies.sum()
        known, other = (np.log(chances(parameters, without=without) + 1e-4).mean() for without in (False, True))
        return -(1 - unknown) * known - unknown * other

    best = minimize(loss, np.log(model.calibration), method="Nelder-Mead", options={"xatol": 0.02}).x
    scores = pd.DataFrame([trial[:2] for trial in trials], columns=["set", "genes"]).fillna(len(model.genes))
    print(scores.assign(right=chances(best, without=False) > 0.5).pivot_table("right", "set", "genes").round(2))
    print(Calibration(*np.exp(best).round(3).tolist()))
    return replace(model, calibration=np.exp(best))


def main() -> None:
    """Build, calibrate and write."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--output", type=Path, default=PATH)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    reference = Reference(args.reference)
    model = calibrate(assemble(reference, rng), known_cases(reference), rng)
    arrays = {name: getattr(model, name) for name in model.__dataclass_fields__}
    arrays |= {name: values.astype(np.float16) for name, values in arrays.items() if values.dtype.kind == "f"}
    np.savez_compressed(args.output, **arrays)


if __name__ == "__main__":
    main()
