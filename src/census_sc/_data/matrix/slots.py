"""Which of X, the layers and `.raw` to read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from census_sc._core.classifier.features import gather
from census_sc._core.numeric.rows import stored_columns
from census_sc._data import suggest
from census_sc._data.genes import Genes
from census_sc._data.genes.var_table import genes_of

from .agreement import agreement, log_shares, shared_genes
from .scale import COUNTS, MIN_GENES_TO_TELL, Scale, judge, mixes_counts_and_logs
from .storage import Rows, Storage
from .workers import Workers

# The scale is judged on runs of neighbouring cells, which are quick to read from disk.
SAMPLE_RUNS = 8
SAMPLE_RUN_LENGTH = 32
# These hold counts, but only a part of each cell's.
PARTIAL_LAYERS = frozenset({"spliced", "unspliced", "ambiguous", "nascent", "mature"})
# The correlation with X that another slot needs to replace it. Less is asked if X is scaled, imputed or corrected.
SAME_CELLS, SAME_CELLS_IF_ALTERED = 0.6, 0.2
SAME_VALUES = 0.99  # for a slot with neither more genes nor the name of counts; binned values reach 0.93
ONE_SCALE = "Put all cells on one scale, or annotate each data set by itself."

_INFINITY_BITS = np.float32(np.inf).view(np.uint32)
_NAMED_COUNTS = re.compile(r"raw\.X|layers\['((raw|umi).?)?(counts?|raw|umis?)'\]", re.IGNORECASE)
_ADVICE = "Pass counts or log-normalised values."


@dataclass(eq=False)
class UnusableValuesError(ValueError):
    """A slot holds something other than expression."""

    finding: str
    advice: str = _ADVICE

    def __str__(self) -> str:
        return f"{self.finding}. {self.advice}"


@dataclass(frozen=True, eq=False)
class Slot:
    """One matrix of an AnnData."""

    name: str
    storage: Storage
    genes: Genes

    @cached_property
    def kept(self) -> np.ndarray:
        """Each column's own number, or -1 if it is not a gene."""
        return np.where(self.genes.symbols == "", -1, np.arange(len(self.genes.symbols))).astype(np.int32)

    @cached_property
    def n_genes(self) -> int:
        """How many columns are genes."""
        return int(np.count_nonzero(self.kept >= 0))

    @cached_property
    def _sound(self) -> np.ndarray:
        """The rows that were found to need no repair. Each step reads them again, and checking is a pass of its own."""
        return np.zeros(self.storage.shape[0], bool)

    def read(self, rows: Rows) -> sparse.csr_array:
        """The stored values of genes, all of them positive and finite."""
        if self._sound[rows].all():
            return self.storage.read(rows, check=False)
        chunk = self.storage.read(rows)
        if _all_positive(chunk) and (self.n_genes == len(self.kept) or not stored_columns(chunk)[self.kept < 0].any()):
            self._sound[rows] = True
            return chunk
        chunk = gather(chunk, self.kept, len(self.kept))
        if not _all_positive(chunk):
            chunk.eliminate_zeros()
            self._refuse_bad_values(chunk)
        return chunk

    @cached_property
    def sample_rows(self) -> list[Rows]:
        """A fixed few cells, spread over the matrix. If those are mostly empty droplets, full cells are looked for."""
        n_cells, step = self.storage.shape[0], self.storage.chunk_rows
        if n_cells <= SAMPLE_RUNS * SAMPLE_RUN_LENGTH:
            return [slice(0, n_cells)]
        starts = np.linspace(0, n_cells - SAMPLE_RUN_LENGTH, SAMPLE_RUNS).astype(int).tolist()
        runs: list[Rows] = [slice(start, start + SAMPLE_RUN_LENGTH) for start in starts]
        enough = min(MIN_GENES_TO_TELL, self.n_genes // 20)
        if np.median(np.diff(self.sample(runs).indptr)) >= max(1, enough):
            return runs
        rows, sizes = np.empty(0, int), np.empty(0, int)
        for start in range(0, n_cells, step):
            found = np.diff(self.read(slice(start, min(start + step, n_cells))).indptr)
            rows, sizes = np.append(rows, start + np.arange(len(found))), np.append(sizes, found)
            fullest = np.argsort(-sizes, kind="stable")[:SAMPLE_RUN_LENGTH]
            rows, sizes = rows[fullest], sizes[fullest]
            if len(rows) == SAMPLE_RUN_LENGTH and sizes[-1] > enough:
                break
        return [np.sort(rows[2 * sizes >= min(sizes[0], enough)])]

    def sample(self, rows: list[Rows]) -> sparse.csr_array:
        """The cells of several runs of rows, as one matrix."""
        return sparse.vstack(list(map(self.read, rows)), format="csr")

    def _refuse_bad_values(self, chunk: sparse.csr_array) -> None:
        def example(bad: np.ndarray) -> str:
            return f"gene {self.genes.names[chunk.indices[bad.argmax()]]!r}"

        negative = chunk.data < 0
        if (bad := np.isnan(chunk.data)).any() and negative.mean() < 0.1:  # scaling makes NaN of constant genes
            raise UnusableValuesError(
                f"{self.name} holds NaN values, as in {example(bad)}",
                "If they stand for genes that were not measured, replace them with 0.",
            )
        if (bad := np.isinf(chunk.data)).any():
            raise UnusableValuesError(f"{self.name} holds infinite values, as in {example(bad)}")
        if negative.any():
            raise UnusableValuesError(f"{self.name} holds negative values, so it looks scaled or batch-corrected")


def choose_slot(
    adata: AnnData, *, layer: str | None, use_raw: bool | None, gene_symbols: str | None
) -> tuple[Slot, Scale]:
    """The slot asked for, or the best by its values: never scaled; most genes; counts; then X, layers, `.raw`.

    Another slot takes the place of X only if it holds the same cells' expression.
    """
    if adata.n_obs == 0:
        raise ValueError("The data hold no cells. Check the filters that were applied to them.")
    slots = sorted(_candidates(adata, layer, use_raw, gene_symbols), key=lambda slot: -slot.n_genes)
    if not slots:
        raise ValueError(f"The data hold no expression matrix: X is empty. {_ADVICE}")
    partial = {_layer_name(name) for name in PARTIAL_LAYERS}
    # The slot with the lowest key is best. A mask of zeros and ones is worst, then a layer of partial counts.
    usable: dict[tuple[bool, bool, int, bool, int], tuple[Slot, Scale]] = {}
    refusals: list[UnusableValuesError] = []
    x, x_scale = next((slot for slot in slots if slot.name == "X"), None), None
    for order, slot in enumerate(slots):
        try:
            scale, is_mask = _run(_judge, slot)
        except UnusableValuesError as refusal:
            refusals.append(refusal)
            continue
        if slot is x:
            if not is_mask and scale == COUNTS and slot.n_genes == slots[0].n_genes:
                return slot, scale  # nothing can beat it, so the other slots are not read
            x_scale = None if is_mask else scale
        if not (is_mask and refusals):
            usable[is_mask, slot.name in partial, -slot.n_genes, scale != COUNTS, order] = slot, scale
    strangers = []
    for _, (slot, scale) in sorted(usable.items()):
        if x is None or slot is x or _run(_stands_for_x, slot, scale, x, x_scale):
            return slot, scale
        strangers.append((slot, scale))
    for slot, scale in strangers:  # X is unusable, so a slot named like counts is trusted even if it differs
        if _NAMED_COUNTS.fullmatch(slot.name):
            return slot, scale
        refusals.append(UnusableValuesError(f"{slot.name} does not resemble X (name it with layer to use it)"))
    if layer is not None or use_raw is not None:
        raise ValueError(str(refusals[0]))
    findings = "; ".join(refusal.finding for refusal in refusals)
    raise ValueError(f"{findings}, and no other layer or .raw holds usable values. {refusals[0].advice}")


def _run(work: Callable[..., Any], slot: Slot, *arguments: Any) -> Any:
    """`work(slot, *arguments)`, on the cluster if there is one, since only its workers may read the matrix."""
    workers = Workers(slot.storage.client)
    return workers.result(workers.submit(work, slot, *arguments))


def _stands_for_x(slot: Slot, scale: Scale, x: Slot, x_scale: Scale | None) -> bool:
    """False for a slot that is shown to hold something else than X does, such as an estimate of ambient RNA."""
    rows, (in_x, in_slot) = slot.sample_rows, shared_genes(x.genes, slot.genes)
    reference = sparse.vstack(list(map(x.storage.read, rows)), format="csr")[:, in_x]
    is_altered = x_scale is None or reference.nnz > 0.9 * np.prod(reference.shape)
    if x_scale is not None:
        reference = log_shares(x_scale.to_linear(reference))
    found = agreement(reference, log_shares(scale.to_linear(slot.sample(rows))[:, in_slot]))
    is_promising = slot.n_genes > x.n_genes or _NAMED_COUNTS.fullmatch(slot.name)
    return not found < (SAME_CELLS_IF_ALTERED if is_altered else SAME_CELLS if is_promising else SAME_VALUES)


def _judge(slot: Slot) -> tuple[Scale, bool]:
    """The scale, and whether the slot holds only zeros and ones."""
    if slot.n_genes == 0:
        found = f"only features such as {suggest.listing(slot.genes.names, 3)}" if len(slot.kept) else "it is empty"
        raise UnusableValuesError(f"{slot.name} holds no genes ({found})", "Pass gene expression.")
    sample = slot.sample(slot.sample_rows)
    if mixes_counts_and_logs(sample):
        raise UnusableValuesError(f"{slot.name} holds counts in some cells and logarithms in others", ONE_SCALE)
    scale = judge(sample)
    if scale is None:
        raise UnusableValuesError(f"{slot.name} has the same variance in every gene, so it looks scaled")
    return scale, bool((sample.data == 1).all())


def _all_positive(chunk: sparse.csr_array) -> bool:
    """Whether all values are positive and finite. As unsigned bits, NaN and negatives are above infinity."""
    bits = chunk.data.view(np.uint32)
    return bool(bits.max(initial=0) < _INFINITY_BITS and bits.min(initial=1) > 0)


def _layer_name(layer: str) -> str:
    return f"layers[{layer!r}]"


def _candidates(adata: AnnData, layer: str | None, use_raw: bool | None, gene_symbols: str | None) -> Iterator[Slot]:
    layers = sorted((name for name in adata.layers if name is not None), key=lambda n: ("count" not in n.lower(), n))
    if layer is not None and use_raw:
        raise ValueError(f"Both layer={layer!r} and use_raw=True were given. Choose one.")
    if layer is not None and layer not in layers:
        raise suggest.unknown("layer", layer, layers)
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True was given, but the data have no .raw. Leave use_raw out.")
    raw = adata.raw if layer is None and (use_raw is None or use_raw) else None
    in_raw = raw is not None and gene_symbols in raw.var.columns
    in_var = gene_symbols in adata.var.columns
    if gene_symbols is not None and not in_raw and not in_var:
        raise suggest.unknown("var column", gene_symbols, adata.var.columns)
    if not use_raw:
        genes = genes_of(adata.var, gene_symbols if in_var else None)
        if layer is None and (matrix := x_of(adata)) is not None:
            yield Slot("X", Storage(matrix), genes)
        for name in layers if layer is None else [layer]:
            yield Slot(_layer_name(name), Storage(adata.layers[name]), genes)
    if raw is not None:
        yield Slot("raw.X", Storage(raw.X), genes_of(raw.var, gene_symbols if in_raw else None))


def x_of(adata: AnnData) -> Any:
    """X, or `None`."""
    try:
        return adata.X
    except KeyError:  # a backed file without X
        return None
