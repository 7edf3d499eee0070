"""The baseline of normal expression, and the patterns of gains and losses that are set against it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import FLOOR, Baseline, NormalFit, Residuals, fit_normal
from census_sc._core.malignancy.kinds import LIGHT_CHAINS, directions
from census_sc._core.malignancy.signs import Karyotypes, NormalTypes, arm_levels
from census_sc._data import genes

from .profiles import Profiles, detected_share, on_one_scale

FACTORS, DRIFTS, TYPES, PATTERNS = 50, 2, 200, 24
LEAST_MEASURED = 0.6  # the share of profiles that must have measured a gene
LEAST_LEVEL, LEAST_PROFILES = 0.5, 8  # per 10,000, in so many profiles
DEEP = 30  # a whole profile is fitted as if it held so many times 10,000 molecules
TYPICAL = 5  # and a typical group holds so many
GAIN, LOSS = 0.27, -0.38  # the mean residual of an arm with one copy more or less, in cell lines
AMPLITUDES = (0.35, 0.65, 1.0)  # of these, since genomes double and groups are impure


def useful_genes(normal: Profiles) -> pd.Index:
    """The genes that most studies measured and that some types express."""
    values = normal.values
    useful = (values.notna().mean() > LEAST_MEASURED) & ((values > LEAST_LEVEL).sum() >= LEAST_PROFILES)
    return values.columns[useful | values.columns.isin(LIGHT_CHAINS)]


def gene_arms(places: pd.DataFrame, cytobands: Path) -> np.ndarray:
    """The chromosome arm of each gene."""
    bands = pd.read_csv(cytobands, sep="\t")
    q_starts = bands[bands["band"].str.startswith("q")].groupby(bands["chrom"].str.removeprefix("chr"))["start"].min()
    chromosome = places["chromosome"].astype(str)
    return (chromosome + np.where(places["start"] < chromosome.map(q_starts), "p", "q")).to_numpy(str)


def fit_baseline(normal: Profiles, cytobands: Path) -> Baseline:
    """Weighted principal components, filling in unmeasured genes as they are fitted."""
    study = normal.obs["study"]
    weights = study.map(study.value_counts()).to_numpy() ** -0.5 * np.minimum(detected_share(normal) / 0.85, 1) ** 4
    weights = (weights / weights.sum()).astype(np.float32)
    logs = np.log(normal.values.to_numpy() + FLOOR)
    measured = np.isfinite(logs)
    mean = weights @ np.nan_to_num(logs) / (weights @ measured + 1e-9)
    centred = np.where(measured, logs - mean, 0)
    for _ in range(4):
        factors = _components(centred * np.sqrt(weights)[:, None], FACTORS)
        fitted = centred @ factors / (factors**2).sum(axis=0) @ factors.T
        centred = np.where(measured, centred, fitted)
    unexplained = weights @ (centred - fitted) ** 2 / (weights @ measured + 1e-9)
    places = genes.positions().loc[normal.values.columns]
    baseline = Baseline(
        genes=places.index.to_numpy(str),
        chromosome=places["chromosome"].astype(str).to_numpy().astype(np.int8),
        arm=gene_arms(places, cytobands),
        start=places["start"].to_numpy(np.int32),
        mean=mean,
        factors=factors,
        variance=0.7 * unexplained + 0.08,  # drawn together, since a new study differs anew
        block_variance=np.zeros_like(mean),
        drift=np.zeros((len(mean), 0), np.float32),
        merit=weights
        @ (1 / (0.7 * unexplained + 0.08 + np.exp(-mean - fitted) / TYPICAL))
        * (factors**2).sum(axis=1) ** 0.5,
    )
    return _with_regions(baseline, fit_profiles(baseline, normal.values)[1], weights)


def _components(rows: np.ndarray, count: int) -> np.ndarray:
    """Columns by the leading components, each as long as the rows spread along it."""
    return np.ascontiguousarray(rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, : -count - 1 : -1])


def _with_regions(baseline: Baseline, normal: Residuals, weights: np.ndarray) -> Baseline:
    """With what neighbouring genes share in `normal` cells."""
    block, blocks = dosage.block_of(baseline), dosage.block_levels(baseline, normal)
    # A block's mean should vary by the inverse of its weight, times the scatter of single genes.
    scatter = (normal.weights * normal.values**2).sum(axis=1) / (normal.weights > 0).sum(axis=1)
    trust = weights[:, None] * blocks.weights**2
    excess = (trust * blocks.values**2 - (weights * scatter)[:, None] * blocks.weights).sum(axis=0)
    excess = np.maximum(excess / (trust.sum(axis=0) + 1e-9) / (weights @ scatter), 0)
    baseline = replace(baseline, block_variance=((excess + np.median(excess[block])) / 2)[block].astype(np.float32))
    blocks = dosage.block_levels(baseline, normal)
    weighted, usual = blocks.weights * blocks.values, weights @ blocks.weights
    slow = (weighted + dosage.smoothed(weighted)) / (usual + dosage.smoothed(usual) + 1)
    axes = _components(slow * np.sqrt(usual * weights[:, None]), DRIFTS)
    # Each wave is read off the blocks themselves, so that it is as sharp as the regions that cause it.
    scores = slow * np.sqrt(usual) @ axes
    drift = weighted.T @ (scores * weights[:, None]) / (usual + np.median(usual[block]))[:, None]
    return replace(baseline, drift=(drift / drift[block].std(axis=0))[block].astype(np.float32))


def fit_profiles(baseline: Baseline, values: pd.DataFrame) -> NormalFit:
    """The mixtures and residuals of whole profiles; a gene that one did not measure has no weight."""
    linear = on_one_scale(values).to_numpy(np.float32)
    measured = np.isfinite(linear)
    mixtures = np.zeros((len(linear), FACTORS), np.float32)
    damped, switches, weights = np.zeros((3, *linear.shape), np.float32)
    for rows in pd.Series(measured.sum(axis=1)).groupby(measured.sum(axis=1)).indices.values():
        own = measured[rows].all(axis=0)
        mixtures[rows], part, bounded = fit_normal(baseline.take(own), DEEP * linear[rows][:, own])
        at = np.ix_(rows, own)
        damped[at], switches[at], weights[at] = part.values, bounded.values, part.weights
    return NormalFit(mixtures, Residuals(damped, weights), Residuals(switches, weights))


def fit_types(baseline: Baseline, mixtures: np.ndarray, normal: Residuals, seed: int) -> NormalTypes:
    """Cluster the normal profiles, and smooth each cluster's residuals along the genome."""
    clusters = KMeans(TYPES, n_init=1, random_state=seed).fit(directions(mixtures))
    members = (np.arange(TYPES)[:, None] == clusters.labels_).astype(np.float32)
    blocks = dosage.block_levels(baseline, normal)
    sums, weights = members @ (blocks.weights * blocks.values), members @ blocks.weights
    waves = dosage.smoothed(sums) / (dosage.smoothed(weights) + 1)
    return NormalTypes(directions(clusters.cluster_centers_), waves * (weights.sum(axis=0) > 0))


def read_arm_calls(path: Path) -> pd.DataFrame:
    """TCGA's tumours, indexed by type, by arms: -1, 0, 1, or NaN where only part of the arm changed."""
    return pd.read_csv(path, sep="\t", index_col="Type").filter(regex=r"^\d+[pq]$")


def fit_karyotypes(baseline: Baseline, normal: Residuals, calls: pd.DataFrame, seed: int) -> Karyotypes:
    """Cluster TCGA's aneuploid tumours, as `arm_levels` would show them."""
    members = (calls.columns.to_numpy()[:, None] == baseline.arm).astype(np.float32)
    blocks = np.zeros((dosage.CHROMOSOMES * dosage.PLACES, len(members)), np.float32)
    blocks[dosage.block_of(baseline)] = members.T
    bare = Karyotypes(blocks, *np.zeros((4, 0)))
    usual = np.tile(normal.weights.mean(axis=0), (len(members), 1))
    seen = arm_levels(bare, dosage.aneuploidy(baseline, Residuals(members, usual)))[0]
    calls = calls[calls.abs().sum(axis=1) >= 2]
    patterns = calls.replace({1: GAIN, -1: LOSS}).fillna(0).to_numpy() @ seen
    cluster = KMeans(PATTERNS, n_init=1, random_state=seed).fit_predict(patterns)
    partial = calls.isna().groupby(cluster).mean().to_numpy() * (GAIN / 2) ** 2
    means, variances = (pd.DataFrame(patterns).groupby(cluster).agg(how).to_numpy() for how in ("mean", "var"))
    levels, noise = arm_levels(bare, dosage.aneuploidy(baseline, normal))
    return Karyotypes(
        blocks,
        np.vstack([size * means for size in AMPLITUDES], dtype=np.float32),
        np.vstack([size**2 * (variances + partial) for size in AMPLITUDES], dtype=np.float32),
        np.tile(np.bincount(cluster) / len(cluster) / len(AMPLITUDES), len(AMPLITUDES)).astype(np.float32),
        np.maximum(np.average(levels**2 - noise, weights=noise**-2, axis=0), 1e-4).astype(np.float32),
    )
