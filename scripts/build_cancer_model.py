"""Build the model behind `cancer=True` and `tl.cnv`: `python scripts/build_cancer_model.py`.

The gauges, which measure, come from the reference profiles. The judge, which weighs, is fitted to simulated
specimens. Each of those is drawn from studies that its gauges have not seen. Only `data/reference` is read.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cancer_model import normal, weights
from cancer_model.profiles import Profiles, detected_share, on_one_scale, read_profiles
from cancer_model.shifts import CANCERS, Bulk, fit_shifts, read_bulk
from cancer_model.specimens import Sequencer, Tissues, malignant_shares

from census_sc._core.copy_number.baseline import FLOOR, fit_normal
from census_sc._core.malignancy.model import CancerModel, Gauges
from census_sc.models._cancer import PATH, named_arrays

DATA = Path(os.environ.get("CENSUS_SC_DATA", Path(__file__).resolve().parents[2] / "shared")) / "data"
VERSION, SEED = "1.3", 0
FOLDS, SPECIMENS, ASSORTMENTS = 4, 8000, 800
LEAST_DETECTED = 0.5  # a profile that shows fewer of its genes is too noisy to draw cells from
TISSUE = {
    "colonocyte": "TA 1",
    "T cell": "CD4+ Memory",
    "fibroblast": "WNT2B+ Fos-lo 1",
    "macrophage": "Macrophages",
    "endothelial cell": "Endothelial",
    "B cell": "Follicular",
}
TISSUE_STUDY, TISSUE_CANCER, TISSUE_SHIFT = "Smillie_2019", "COAD", 0.7


class Sources(NamedTuple):
    """All that the model is made from."""

    profiles: Profiles
    bulk: Bulk
    calls: pd.DataFrame


class Built(NamedTuple):
    """Gauges, and what simulation needs beside them."""

    gauges: Gauges
    shifts: np.ndarray
    sequencer: Sequencer


def read_sources() -> Sources:
    """Over the genes that are worth keeping."""
    profiles = read_profiles(DATA / "reference")
    genes = normal.useful_genes(profiles.take(~profiles.obs["cancer"] & ~profiles.obs["partial"]))
    return Sources(
        Profiles(profiles.obs, on_one_scale(profiles.values[genes])),
        read_bulk(DATA / "reference", genes),
        normal.read_arm_calls(DATA / "reference/cancer/tcga_arm_calls.tsv.gz"),
    )


def build_gauges(sources: Sources, used: pd.Series) -> Built:
    """From the profiles that are `used`. Those of the marrow, which have few genes, only teach the kinds of cells."""
    obs = sources.profiles.obs
    whole = sources.profiles.take(used & ~obs["partial"])
    is_normal = ~whole.obs["cancer"].to_numpy()
    baseline = normal.fit_baseline(whole.take(is_normal), DATA / "genes/human_cytobands_grch38.tsv.gz")
    mixtures, found, switches = normal.fit_profiles(baseline, whole.values)
    shifts, plain = fit_shifts(baseline, whole, switches, sources.bulk)
    spread = (baseline.factors**2).sum(axis=1) + baseline.variance
    sequencer, named = (
        Sequencer(baseline, spread, np.random.default_rng(SEED)),
        (used | obs["partial"]) & (obs["kind"] != ""),
    )
    named_profiles = sources.profiles.take(named)
    examples = [sequencer.assortment(named_profiles) for _ in range(ASSORTMENTS)]
    seen = [fit_normal(baseline.take(own := one.pooled.any(axis=0)), one.pooled[:, own])[0] for one in examples]
    gauges = Gauges(
        baseline,
        weights.fit_kinds(np.vstack(seen), np.concatenate([one.kinds for one in examples])),
        malignant_shares(),
        normal.fit_types(baseline, mixtures[is_normal], found.take(is_normal), SEED),
        normal.fit_karyotypes(baseline, found.take(is_normal), sources.calls, SEED),
        shifts,
    )
    return Built(gauges, plain, sequencer)


def folds(obs: pd.DataFrame) -> pd.Series:
    """Whole studies in turn, those with the most epithelium first."""
    order = (obs["kind"] == "epithelial").groupby(obs["study"]).sum().sort_values(ascending=False, kind="stable")
    return obs["study"].map(pd.Series(np.arange(len(order)) % FOLDS, order.index))


def simulate(sources: Sources, built: Built, unseen: pd.Series, count: int) -> list[weights.Measured]:
    """Specimens from the `unseen` profiles, as the gauges measure them."""
    obs, gauges = sources.profiles.obs, built.gauges
    usable = unseen & ~obs["partial"] & (obs["kind"] != "") & (detected_share(sources.profiles) >= LEAST_DETECTED)
    profiles = sources.profiles.take(usable)
    mixtures = normal.fit_profiles(gauges.baseline, profiles.values)[0]
    tissues, measured = Tissues(profiles, mixtures, gauges.shifts, built.shifts, sources.calls, built.sequencer), []
    for _ in range(count):
        one = tissues.specimen()
        measured.append(
            weights.Measured(*gauges.measure(gauges.fit(one.pooled, one.n_cells), one.organs), one.malignant)
        )
    return measured


def save(sources: Sources, built: Built, specimens: list[weights.Measured]) -> None:
    """Fit the judge, and write the model into the package. Large tables are stored at half precision."""
    own = sources.profiles.take(sources.profiles.obs["study"] == TISSUE_STUDY)
    tissue = np.log(own.values.set_axis(own.obs["label"]).loc[list(TISSUE.values())].to_numpy() + FLOOR)
    model = CancerModel(
        np.array(VERSION),
        built.gauges,
        weights.fit_judge(specimens, built.gauges.karyotypes),
        np.array(list(TISSUE)),
        np.where(np.isnan(tissue), built.gauges.baseline.mean, tissue),
        TISSUE_SHIFT * built.shifts[list(CANCERS).index(TISSUE_CANCER)],
    )
    arrays = {name: a.astype("f2") if a.dtype.kind == "f" and a.size > 10_000 else a for name, a in named_arrays(model)}
    np.savez_compressed(PATH, **arrays)


def main() -> None:
    """Build the model and write it into the package."""
    sources = read_sources()
    fold, specimens = folds(sources.profiles.obs), []
    for held in range(FOLDS):
        specimens += simulate(sources, build_gauges(sources, fold != held), fold == held, SPECIMENS // FOLDS)
    save(sources, build_gauges(sources, fold >= 0), specimens)
    print(f"{len(fold)} profiles, {len(specimens):,} specimens, {PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
