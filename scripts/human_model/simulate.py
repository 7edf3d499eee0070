"""Cells drawn from average profiles, with the variation that real data adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from census_sc._data import ontology

from . import platforms
from .profiles import Profiles, per_total
from .table import Node

# Programmes that a cell of any type can switch on, so that none of them comes to mark a type.
STATES = {
    "cell cycle": """MKI67 TOP2A STMN1 TUBA1B TUBB HMGB2 HMGN2 H2AZ1 PCLAF TYMS RRM2 UBE2C BIRC5 CENPF NUSAP1 CDK1
        CCNB1 CCNB2 CCNA2 CDC20 CDKN3 PTTG1 CKS1B CKS2 TK1 PCNA MCM3 MCM4 MCM5 MCM7 ZWINT CENPM CENPW SMC2 SMC4 TPX2
        ASPM MAD2L1 UBE2T UBE2S DUT DHFR GINS2 KPNA2 PRC1 AURKB NUF2 GTSE1 CDT1 CLSPN""",
    "interferon": """ISG15 IFI6 IFI27 IFI44 IFI44L IFIT1 IFIT2 IFIT3 IFITM1 IFITM3 MX1 MX2 OAS1 OAS2 OAS3 OASL RSAD2
        LY6E XAF1 IRF7 STAT1 ISG20 BST2 EPSTI1 PLSCR1 HERC5 SAMD9L CXCL10 GBP1""",
    "antigen presentation": "CD74 HLA-DRA HLA-DRB1 HLA-DPA1 HLA-DPB1 HLA-DMA HLA-DQA1 HLA-DQB1",
    "inflammation": """CXCL1 CXCL2 CXCL3 CXCL8 CCL2 CCL20 IL6 SOD2 ICAM1 TNFAIP3 NFKBIZ IRF1 BIRC3 GADD45B CDKN1A NR4A1
        SAA1 SAA2""",
    "hypoxia": "NDRG1 BNIP3 SLC2A1 VEGFA LDHA PGK1 ENO1 ADM HILPDA ERO1A P4HA1 DDIT4 TPI1 PKM",
}
LEAST_CORRELATION = 0.65


@dataclass(frozen=True)
class Variation:
    """How much simulated cells differ from their profile."""

    depths: tuple[float, float] = (400, 10_000)
    """The range of counts per cell, drawn evenly on a log scale."""
    gene_noise: tuple[float, float] = (0.3, 0.9)
    """The range of the standard deviation of a cell's gene-wise log factors: study, donor and bursts together."""
    ambient: float = 0.2
    """The mean share of a cell's counts that come from other cells."""
    nearby: tuple[float, float] = (0.7, 0.35)
    """The chance that those cells share an organ with an organ-specific type, and the lineage with any other."""
    young: float = 0.4
    """The share of cells, in a type with a precursor, that lie up to halfway back to it."""
    calm: float = 0.4
    """The share of cells in which the profile's own inflammatory genes are turned down."""
    state_chance: float = 0.1
    """The chance of each of `STATES`."""
    dividing: float = 0.5
    """The chance of the cell cycle in a type that the table calls dividing."""
    state_share: tuple[float, float] = (0.01, 0.1)
    """The range of the counts that a state adds, as a share of the cell's own."""
    platforms: tuple[float, ...] = (0.55, 0.15, 0.15, 0.15)
    """The chances of 3' whole cells, nuclei, cells with introns counted, and full-length reads."""


def _programme(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The levels of a state's known genes, and of those that rise with them, in the profiles that show it most."""
    logs = np.log1p(values)
    logs = (logs - logs.mean(axis=0)) / logs.std(axis=0)
    score = logs[:, known].mean(axis=1)
    together = score @ logs / len(score) / score.std() >= LEAST_CORRELATION
    return per_total(np.quantile(values, 0.99, axis=0) * (known | together)).astype(np.float32)


def _study_weights(studies: pd.Series) -> np.ndarray:
    """A study's share grows with the root of its number of profiles."""
    weights = studies.map(studies.value_counts()).to_numpy(float) ** -0.5
    return weights / weights.sum()


class Simulator:
    """Draws counts for the types of `profiles`."""

    def __init__(
        self,
        profiles: Profiles,
        types: Sequence[Node],
        factors: dict[str, np.ndarray],
        variation: Variation,
        rng: np.random.Generator,
    ) -> None:
        self.obs, self.variation, self.rng = profiles.obs, variation, rng
        self.platform_effects = np.array(list(factors.values()))
        self.values = platforms.as_whole_cells(profiles, factors)
        self.organs = {node.name: set(node.organs) for node in types}
        self.lineages = {node.name: ontology.lineage(node.term) for node in types}
        self.precursors = {node.name: node.precursor for node in types}
        self.dividing = {node.name for node in types if node.dividing}
        self.states = np.array([_programme(self.values, profiles.genes.isin(x.split())) for x in STATES.values()])
        self.inflammatory = profiles.genes.isin(STATES["inflammation"].split())
        # Ambient RNA is mostly that of cells which make a few transcripts in bulk.
        self.leakiness = np.sort(self.values, axis=1)[:, -10:].sum(axis=1).astype(float)

    def _own(self, cell_type: str, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Blends of two of the type's profiles, and the row of the main one."""
        rows = np.flatnonzero(self.obs["cell_type"] == cell_type)
        main, other = self.rng.choice(rows, (2, n), p=_study_weights(self.obs["study"].iloc[rows]))
        share = self.rng.uniform(-0.2, 0.5, (n, 1)).clip(min=0).astype(np.float32)
        return (1 - share) * self.values[main] + share * self.values[other], main

    def _ambient(self, cell_type: str, n: int) -> np.ndarray:
        organs = self.organs[cell_type]
        near = self.obs["cell_type"].map(lambda other: bool(organs & self.organs[other])).to_numpy()
        if not organs:
            near = (self.obs["cell_type"].map(self.lineages) == self.lineages[cell_type]).to_numpy()
        chances = self.leakiness / self.leakiness.sum()
        chances += self.variation.nearby[not organs] * (chances * near / chances[near].sum() - chances)
        first, second = self.rng.choice(len(chances), (2, n), p=chances)
        return (self.values[first] + self.values[second]) / 2

    def cells(self, cell_type: str, n: int) -> tuple[csr_array, np.ndarray]:
        """The counts of `n` cells, and the profile that each was mainly drawn from."""
        rng, variation = self.rng, self.variation

        def per_cell(values: np.ndarray) -> np.ndarray:
            return values.astype(np.float32).reshape(n, -1)

        rates, main = self._own(cell_type, n)
        if precursor := self.precursors[cell_type]:
            share = per_cell((rng.random(n) < variation.young) * rng.uniform(0.1, 0.6, n))
            rates = (1 - share) * rates + share * self._own(precursor, n)[0]
        # Slow dissociation inflamed some of the sources, so a type must be known without that programme too.
        rates[:, self.inflammatory] *= per_cell(np.where(rng.random(n) < variation.calm, 0.05, 1))
        chances = dict.fromkeys(STATES, variation.state_chance)
        if cell_type in self.dividing:
            chances["cell cycle"] = variation.dividing
        active = rng.random((n, len(STATES))) < list(chances.values())
        rates += per_cell(active * rng.uniform(*variation.state_share, active.shape)) @ self.states
        share = per_cell(rng.exponential(variation.ambient, n).clip(max=0.35))
        rates = (1 - share) * rates + share * self._ambient(cell_type, n)
        effects = self.platform_effects[rng.choice(len(variation.platforms), n, p=variation.platforms)]
        effects *= per_cell(rng.uniform(0.5, 1.3, n))
        effects += per_cell(rng.uniform(*variation.gene_noise, n)) * rng.standard_normal(rates.shape, np.float32)
        rates *= np.exp(effects)
        depths = np.exp(rng.uniform(*np.log(variation.depths), n))
        return csr_array(rng.poisson(rates * per_cell(depths / rates.sum(axis=1))).astype(np.float32)), main
