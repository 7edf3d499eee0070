"""Specimens with and without a tumour, drawn as pooled groups of cells from the profiles of one study.

The ranges say what users' data are like, and are wide on purpose.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import FLOOR, Baseline
from census_sc._core.malignancy.kinds import KINDS
from census_sc._core.malignancy.signs import REFERENCE_KINDS, Shifts

from .profiles import Profiles
from .shifts import CANCERS

# The chance that a kind of cell is the tumour, in a specimen that holds it and no tumour of a kind listed before.
TUMOUR_CHANCES = {
    **{"epithelial": 0.5, "other": 0.5, "neural": 0.45, "stromal": 0.25, "germ": 0.15, "muscle": 0.03},
    **{"myeloid precursor": 0.3, "lymphoid precursor": 0.2, "plasma": 0.06, "B": 0.06},
    **{"T": 0.004, "myeloid": 0.004, "endothelial": 0.004},
}
SHIFT, SHIFT_SPREAD = 0.7, 0.22  # gives what the reference's tumours and cell lines show when they are held out
DIPLOID = 0.12  # the share of tumours with no gain or loss, beyond TCGA's, which has few early ones
PLAIN = 0.12  # the share of tumours that express genes as their normal type does
REACTIVE = (0.2, 0.5)  # the share of specimens, without a tumour and with one
REACH = (0.5, 0.7)  # the most of a cancer's way that they go


def malignant_shares() -> np.ndarray:
    """For each of `KINDS`, about how many of its groups are malignant; the judge fits how far this is off."""
    return np.array([0.7 * TUMOUR_CHANCES.get(kind, 0.004) for kind in KINDS], np.float32)


class Specimen(NamedTuple):
    """Groups by genes, and what is true of each group."""

    pooled: np.ndarray
    n_cells: np.ndarray
    kinds: np.ndarray
    malignant: np.ndarray
    """The share of its cells."""
    organs: tuple[str, ...]


class _Groups(NamedTuple):
    rates: np.ndarray
    kinds: np.ndarray
    malignant: np.ndarray
    organs: tuple[str, ...] = ()
    soup: np.ndarray | None = None
    """Ambient RNA of cells that are not in the specimen."""


@dataclass(frozen=True, eq=False)
class Sequencer:
    """Turns true expression into the counts of some protocol."""

    baseline: Baseline
    spread: np.ndarray
    """How much each gene varies between types."""
    rng: np.random.Generator

    def between(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def read(self, groups: _Groups) -> Specimen:
        """From any number of cells, at any depth, on all the genes or on some."""
        rng, rates = self.rng, np.nan_to_num(groups.rates) * np.isfinite(groups.rates).all(axis=0)
        rates /= rates.sum(axis=1, keepdims=True)
        n_cells = np.ceil(self.between(6, 250) * rng.lognormal(0.35 * groups.malignant, 0.9)).astype(np.float32)
        malignant, odd = (
            groups.malignant.astype(np.float32),
            rng.random(len(rates)) < np.where(groups.malignant, 0.03, 0.07),
        )
        n_cells[odd] = rng.integers(1, 7, odd.sum())
        for group in np.flatnonzero(rng.random(len(rates)) < 0.2):  # clusters are seldom pure
            other, share = rng.integers(len(rates)), self.between(0.01, 0.5)
            rates[group] += share * (rates[other] - rates[group])
            malignant[group] += share * (malignant[other] - malignant[group])
        soup = np.average(rates, weights=n_cells * (1 + rng.choice([0, 10]) * malignant).astype("f"), axis=0)
        if groups.soup is not None:
            foreign = np.nan_to_num(groups.soup) * (soup > 0)
            soup += rng.uniform(0.3, 0.9) * (foreign / foreign.sum() - soup)
        rates += (self.between(0.01, 0.4) * rng.uniform(0.3, 1.3, (len(rates), 1))).astype("f") * (soup - rates)

        genes, efficiency = self._panel(rates)
        depth = self.between(400, 8000) * rng.lognormal(0, 0.4, len(rates))
        noise = rng.standard_normal((len(rates), len(genes)), np.float32) * np.sqrt(0.01 + 0.4 / n_cells[:, None])
        # Single cells have regional quirks, and so have some types and platforms.
        quirks = self.between(0.001, 0.015) / n_cells + self.between(2e-4, 8e-3) * (rng.random(len(rates)) < 0.06)
        quirks += odd * self.between(0.001, 0.05)  # and a few normal cells are aneuploid
        noise *= np.sqrt(regulated := np.maximum(self.spread[genes] / self.spread.mean(), 1))
        noise += self._waves(len(rates))[:, genes] * np.sqrt(quirks[:, None] * regulated)
        noise += self._waves(1)[:, genes] * np.sqrt(self.between(1e-4, 3e-3)) * (rng.random() < 0.15)
        pooled = np.zeros_like(rates)
        pooled[:, genes] = rng.poisson((depth * n_cells)[:, None] * (rates[:, genes] * efficiency * np.exp(noise)))
        return Specimen(pooled, n_cells, groups.kinds, malignant, groups.organs)

    def assortment(self, profiles: Profiles) -> Specimen:
        """Unrelated profiles in one specimen, to learn the kinds of cells from."""
        rng, partial = self.rng, profiles.obs["partial"].to_numpy()
        rows = rng.choice(np.flatnonzero(~partial), 16)
        if rng.random() < 0.25:
            rows[4:] = rng.choice(np.flatnonzero(partial), 12)
        rates = profiles.values.to_numpy()[rows]
        usual = np.exp(self.baseline.mean) * np.isfinite(rates).mean(axis=0)
        rates = np.where(np.isnan(rates) & (np.isfinite(rates).mean(axis=0) > 0.7), usual, rates).astype("f")
        return self.read(_Groups(rates, profiles.obs["kind"].to_numpy()[rows], np.zeros(len(rows))))

    def _waves(self, count: int) -> np.ndarray:
        """Rows by genes: noise of variance 1 that changes slowly along the genome."""
        waves = dosage.smoothed(
            self.rng.standard_normal((count, dosage.CHROMOSOMES * dosage.PLACES), np.float32), squared=True
        )
        return (waves / waves.std())[:, dosage.block_of(self.baseline)]

    def _panel(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """All genes, random ones, the specimen's variable ones or probes for markers; and how well each is read."""
        rng, mean = self.rng, rates.mean(axis=0) + 1e-12
        how = rng.choice(["all", "random", "variable", "markers"], p=[0.4, 0.22, 0.23, 0.15])
        if how == "all":
            return np.flatnonzero(mean > 1e-12), 1
        merit = rng.lognormal(0, 0.6, len(mean)) * (mean > 1e-12)
        if how == "variable":
            merit *= rates.var(axis=0) / (mean + 1e-4) ** 1.5 + 1e-6
        if how != "random":
            merit *= self.spread
        count = int(self.between(*{"random": (300, 7000), "variable": (400, 4000), "markers": (150, 1500)}[how]))
        genes = np.sort(np.argsort(-merit)[:count])
        if how != "markers":
            return genes, 1
        # A cell's outline takes in parts of its neighbours. Probes bind a little everywhere and differ in efficiency.
        rates += rng.uniform(0.1, 0.4) * (mean - rates)
        rates[:, genes] += self.between(0.01, 0.2) * mean[genes].mean()
        return genes, rng.lognormal(0, 0.6, count) * (mean[genes] / mean[genes].mean() + 0.01) ** -rng.uniform(0, 0.4)


@dataclass(frozen=True, eq=False)
class Tissues:
    """Draws from `profiles` that the model has not seen, or normal cells would look too flat."""

    profiles: Profiles
    mixtures: np.ndarray
    cancers: Shifts
    shifts: np.ndarray
    """For each cancer, how its tumours' expression departs from normal."""
    calls: pd.DataFrame
    sequencer: Sequencer

    @cached_property
    def _chances(self) -> np.ndarray:
        obs = self.profiles.obs
        chances = obs["study"].map(obs["study"].value_counts()).to_numpy() ** -0.5
        chances *= np.where((obs["kind"] == "epithelial") & ~obs["cancer"], 3, 1)
        return chances / chances.sum()

    def specimen(self) -> Specimen:
        """A few kinds of one study's cells, of which one may be malignant."""
        rng, obs, values = self.sequencer.rng, self.profiles.obs, self.profiles.values.to_numpy()
        study, kind, cancer = (obs[column].to_numpy() for column in ("study", "kind", "cancer"))
        first = rng.choice(len(obs), p=self._chances)
        own, present = (study == study[first]) & ~cancer, [kind[first]]
        if rng.random() < 0.75:  # otherwise the cells were sorted
            present += [name for name in KINDS if rng.random() < 0.4 + 0.4 * (name in REFERENCE_KINDS)]
        pools = {name: rows for name in present if len(rows := np.flatnonzero(own & (kind == name)))}
        tumour = next((name for name in TUMOUR_CHANCES if name in pools and rng.random() < TUMOUR_CHANCES[name]), None)
        tumour = kind[first] if cancer[first] else tumour
        most = rng.choice([3, 7], p=[0.75, 0.25])
        counts = {name: rng.integers(name != tumour, most if name == kind[first] else 3) for name in pools}
        host = first if cancer[first] or tumour is None else rng.choice(pools[tumour])
        types = np.array([row for name, rows in pools.items() for row in rng.choice(rows, counts[name])], int)
        if tumour and not cancer[first] and rng.random() < 0.3:
            types = np.append(types, host)
        likely = self.cancers.chances(np.eye(len(KINDS))[[KINDS.index(kind[host])]], self.mixtures[[host]], ())[0]
        code = rng.choice(len(likely), p=likely / likely.sum())
        malignant = np.tile(values[host], (rng.choice([1, 1, 2, 3, 5]) if tumour else 0, 1))
        if tumour and not cancer[first]:
            malignant = (values[host] + FLOOR / 3) * np.exp(self._tumour(code, len(malignant)))
        n_groups = len(malignant)
        # Inflamed and regenerating tissue goes some of a cancer's way.
        reactive = rng.uniform(0, REACH[bool(tumour)] * SHIFT) * (rng.random() < REACTIVE[bool(tumour)])
        reactive = reactive * (kind[types] == kind[host]) * np.minimum(rng.uniform(0, 2, len(types)), 1)
        parts = np.repeat(np.arange(len(types)), rng.choice([1, 2, 3], len(types), p=[0.55, 0.25, 0.2]))
        reactive = reactive[parts] * rng.uniform(0.6, 1.2, len(parts)) + rng.normal(0, 0.06, len(parts))
        normal = values[types[parts]] * np.exp(np.outer(reactive, self.shifts[code]))
        # Sorted cells, and those of specimens that were run together, carry the RNA of a tumour that is not there.
        soup = values[host] * np.exp(self._patient(code) + self._shift(code)) if rng.random() < 0.05 else None
        return self.sequencer.read(
            _Groups(
                np.vstack([normal, malignant], dtype="f"),
                np.array([*kind[types[parts]], *[tumour] * n_groups]),
                np.arange(len(parts) + n_groups) >= len(parts),
                (str(self.cancers.organs[code]),) if rng.random() < 0.6 and not cancer[first] else (),
                soup,
            )
        )

    def _tumour(self, code: int, n_groups: int) -> np.ndarray:
        """Groups by genes: the log ratio to the normal type, in one patient's subclones or in several patients."""
        rng = self.sequencer.rng
        if rng.random() < 0.8:
            own = rng.choice([0, 0, 0.3, 0.6], (n_groups, 1)) * self._patient(code)
            # Some of a tumour's cells are better differentiated than the rest.
            kept = np.where(rng.random((n_groups, 1)) < 0.3, rng.random((n_groups, 1)), 1)
            return self._patient(code) + own + kept * self._shift(code)
        patients = np.array([self._patient(code) + self._shift(code) for _ in range(n_groups + 3)])
        # Patients with few cells share a group, in which their patterns blur.
        blends = rng.dirichlet(np.ones(len(patients)), len(patients))
        blurred = rng.random((len(patients), 1)) < rng.choice([0, 0.4, 1])
        return (np.where(blurred, blends, np.eye(len(patients))) @ patients)[: n_groups + rng.integers(4)]

    def _patient(self, code: int) -> np.ndarray:
        """A TCGA tumour's gains and losses, and changes of its own."""
        rng, spread = self.sequencer.rng, self.sequencer.spread
        fitting = np.flatnonzero(self.calls.index == [*CANCERS, ""][code].split("_")[0])
        calls = self.calls.to_numpy()[rng.choice(fitting if len(fitting) else len(self.calls))]
        calls = calls if rng.random() > DIPLOID else np.zeros_like(calls)
        step = rng.choice([0.5, 0.3], p=[0.65, 0.35])  # less after the genome has doubled
        copies = np.ones(len(spread), np.float32)
        for genes, call in zip(self._arms, calls, strict=True):
            if np.isnan(call):
                part = np.split(genes, [int(rng.uniform(0.2, 0.8) * len(genes))])[rng.integers(2)]
                copies[part] += step * rng.choice([-1, 1])
            else:
                copies[genes] += step * call
        for start in rng.integers(len(copies), size=rng.poisson(np.count_nonzero(calls) / 3)):  # and shorter stretches
            copies[start : start + rng.integers(30, 250)] *= 1 + step * rng.choice([-1, 1])
        # Genes that differ most between types follow their regulation more than their copies.
        response = rng.uniform(0.85, 1.35) / (1 + (spread / spread.mean()) ** 2 / 3)
        own = rng.standard_normal(len(copies), np.float32) * rng.uniform(0.1, 0.4) * np.sqrt(spread / spread.mean())
        return response * np.log(copies) + own

    def _shift(self, code: int) -> np.ndarray:
        """How far one tumour goes its cancer's way, or now and then another's."""
        rng = self.sequencer.rng
        shift = self.shifts[code if rng.random() < 0.9 else rng.integers(len(self.shifts))]
        return (rng.random() > PLAIN) * max(rng.normal(SHIFT, SHIFT_SPREAD), 0) * shift

    @cached_property
    def _arms(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.sequencer.baseline.arm == arm) for arm in self.calls.columns]
