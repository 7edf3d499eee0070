"""Real cells with one thing changed, for the benchmarks and the tests. Each returns a new object."""

from collections.abc import Mapping

import anndata as ad
import numpy as np
from scipy.sparse import csr_array

from census_sc._data import genes

# Copies of a stretch (chromosome, first and last megabase) where two are normal.
KARYOTYPES = {
    "+7 -10": {("7", 0, 160): 3, ("10", 0, 135): 1},
    "-3p +5q": {("3", 0, 90): 1, ("5", 50, 182): 3},
    "six arms": {
        ("1", 125, 250): 3,
        ("6", 60, 171): 1,
        ("8", 46, 146): 4,
        ("9", 0, 43): 1,
        ("13", 0, 115): 1,
        ("20", 28, 65): 3,
    },
}
CELL_CYCLE = (
    "MKI67 TOP2A CDK1 RRM2 TYMS UBE2C BIRC5 PCNA MCM2 MCM3 MCM4 MCM5 MCM6 MCM7 CCNB1 CCNB2 CCNA2 CDC20 CENPF NUSAP1 "
    "TPX2 AURKA AURKB PLK1 TK1 STMN1 HMGB2 CKS1B CKS2 PTTG1 SMC2 SMC4 ZWINT FEN1 GINS2 CDKN3 ASPM PRC1 TUBA1B DUT"
)
INFLAMMATION = (
    "ISG15 IFI6 IFI27 IFI44 IFI44L IFIT1 IFIT2 IFIT3 IFITM1 IFITM3 MX1 MX2 OAS1 OAS2 OAS3 STAT1 IRF1 IRF7 GBP1 GBP2 "
    "CXCL1 CXCL2 CXCL3 CXCL8 CXCL9 CXCL10 CCL2 CCL20 SOD2 LCN2 SAA1 S100A8 S100A9 TNFAIP3 BIRC3 ICAM1 CD74 HLA-DRA B2M"
)


def _with_counts(adata: ad.AnnData, counts: object) -> ad.AnnData:
    return ad.AnnData(csr_array(counts, dtype=np.float32), obs=adata.obs.copy(), var=adata.var.copy())


def _symbols(adata: ad.AnnData) -> np.ndarray:
    return genes.identify(adata.var_names).symbols


def thinned(adata: ad.AnnData, kept: float | np.ndarray, cells: np.ndarray | bool = True) -> ad.AnnData:
    """Each count of the `cells` survives with the probability `kept`, which may differ between genes."""
    counts = csr_array(adata.X).tocoo()
    chance = np.where(
        np.broadcast_to(cells, adata.n_obs)[counts.row], np.broadcast_to(kept, adata.n_vars)[counts.col], 1
    )
    survivors = np.random.default_rng(0).binomial(counts.data.round().astype(int), chance)
    return _with_counts(adata, csr_array((survivors, counts.coords), shape=adata.shape))


def narrowed(adata: ad.AnnData, share: float, seed: int = 0) -> ad.AnnData:
    """A random `share` of the genes."""
    return adata[:, np.random.default_rng(seed).random(adata.n_vars) < share].copy()


def mixed(adata: ad.AnnData, share: float) -> ad.AnnData:
    """As many of the cells as leave `share` of them malignant."""
    rng, is_malignant = np.random.default_rng(0), (adata.obs["malignant"] == "yes").to_numpy()
    total = min(is_malignant.sum() / share, (~is_malignant).sum() / (1 - share))
    parts = ((is_malignant, share), (~is_malignant, 1 - share))
    rows = [rng.permutation(np.flatnonzero(among))[: round(total * part)] for among, part in parts]
    return adata[np.sort(np.concatenate(rows))].copy()


def aneuploid(adata: ad.AnnData, cells: np.ndarray, karyotype: Mapping[tuple[str, int, int], int]) -> ad.AnnData:
    """The `cells` become a tumour that differs from its normal type in gene dosage alone."""
    places, copies = genes.positions().reindex(_symbols(adata)), np.full(adata.n_vars, 2.0)
    for (chromosome, first, last), number in karyotype.items():
        copies[(places["chromosome"] == chromosome) & places["start"].between(first * 1e6, last * 1e6)] = number
    result = thinned(adata, copies / copies.max(), cells)
    result.obs["malignant"] = np.where(cells, "yes", "no")
    return result


def with_added(adata: ad.AnnData, cells: np.ndarray, profile: np.ndarray, share: float) -> ad.AnnData:
    """The `cells` gain counts drawn from `profile`, until those are `share` of their total."""
    counts = csr_array(adata.X)
    extra = (counts.sum(axis=1) * cells * share / (1 - share)).astype(int)
    drawn = np.random.default_rng(0).choice(adata.n_vars, extra.sum(), p=profile / profile.sum(dtype=float))
    added = csr_array((np.ones(len(drawn)), (np.repeat(np.arange(adata.n_obs), extra), drawn)), shape=adata.shape)
    return _with_counts(adata, counts + added)


def with_programme(adata: ad.AnnData, cells: np.ndarray, symbols: str) -> ad.AnnData:
    """The `cells` give a twentieth of their RNA to these genes, named in one string."""
    return with_added(adata, cells, np.isin(_symbols(adata), symbols.split()).astype(float), 0.05)


def with_ambient(adata: ad.AnnData, source: np.ndarray, share: float) -> ad.AnnData:
    """`share` of each other cell's RNA comes from the `source` cells."""
    return with_added(adata, ~source, csr_array(adata.X)[source].sum(axis=0).astype(float), share)


def by_symbol(adata: ad.AnnData) -> ad.AnnData:
    """With one column for each gene symbol, so that data sets can be joined."""
    symbols, first = np.unique(_symbols(adata), return_index=True)
    result = _with_counts(adata[:, first], adata.X[:, first])
    result.var_names = symbols
    return result
