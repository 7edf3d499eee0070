"""The genes that a `var` table describes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from census_sc._data import suggest
from census_sc._data.lazy import loaded

from .genomes import genome_of, third_species
from .index import fold, fold_all, index_of
from .names import Genes, identify

_SYMBOL_COLUMN = re.compile(r"(gene|feature|hgnc|mgi)?[_. ]?(symbol|name)s?", re.IGNORECASE)
_BARE_IDS = ("ENSG0", "ENSMUSG0")
_KIND_COLUMNS = ("feature_types", "feature_type", "feature_biotype", "modality", "assay")
_OTHER_KINDS = re.compile(
    r"antibody|antigen|peak|crispr|multiplexing|spike|control|codeword|protein expression"
    r"|^(adt|hto|atac|prot|protein|custom)$",
    re.IGNORECASE,
)
_GENOME_COLUMN = re.compile(r"genome|species|organism|(gene|feature|ensembl)?[_. ]?(gene_)?ids?|accession", re.I)


def genes_of(var: Any, gene_symbols: str | None = None) -> Genes:
    """From the column `gene_symbols`; otherwise from the index or, if that names no genes, the column that does."""
    var = loaded(var)
    telling = [list(map(str, var[name].tolist())) for name in var.columns if _GENOME_COLUMN.fullmatch(str(name))]
    genomes = next(filter(None, map(_both_genomes, telling)), [])
    genes = _named_genes(var, gene_symbols, genomes)
    columns = [list(map(str, var.index.tolist())), *telling]
    hints = (third_species(values[:: max(1, len(values) // 100)]) for values in columns)
    return replace(genes, third_species=next(filter(None, hints), genes.third_species))


def _both_genomes(tags: list[str]) -> list[str]:
    """The genome of each id or assembly, if they are of both species."""
    genomes = list(map(genome_of, fold_all(tags)))
    return genomes if {"human", "mouse"} <= set(genomes) else []


def _named_genes(var: pd.DataFrame, gene_symbols: str | None, genomes: list[str]) -> Genes:
    is_gene = np.ones(len(var), dtype=bool)
    for column in var.columns:
        if str(column).lower() in _KIND_COLUMNS:
            others = [kind for kind in var[column].unique() if _OTHER_KINDS.search(str(kind))]
            is_gene &= ~var[column].isin(others).to_numpy()

    def from_column(column: str) -> Genes:
        names = var[column].to_numpy(dtype=object)
        names = np.where(pd.isna(names) | var[column].isin([""]), var.index, names)
        return identify(names, is_gene=is_gene, genomes=genomes)

    if gene_symbols is not None:
        if gene_symbols not in var.columns:
            raise suggest.unknown("var column", gene_symbols, var.columns)
        return from_column(gene_symbols)
    genes = identify(var.index, is_gene=is_gene, genomes=genomes)
    if genes.species != "unknown":
        return _with_retired_ids_named(genes, var)
    texts = [c for c in var.columns if not pd.api.types.is_numeric_dtype(var[c]) and 2 * var[c].nunique() > len(var)]
    known = [other for other in map(from_column, texts) if other.species != "unknown"]
    return max(known, key=lambda other: other.n_recognised, default=genes)


def _with_retired_ids_named(genes: Genes, var: pd.DataFrame) -> Genes:
    """An Ensembl id that the index does not know takes its symbol from the data's own column of symbols."""
    column = next((name for name in var.columns if _SYMBOL_COLUMN.fullmatch(str(name))), None)
    if column is None or not (bare := np.array([symbol.startswith(_BARE_IDS) for symbol in genes.symbols])).any():
        return genes
    own = identify(var[column].to_numpy(dtype=object), is_gene=genes.symbols != "")
    named = bare & np.array([fold(symbol) in index_of(genes.species).current for symbol in own.symbols])
    return replace(genes, symbols=np.where(named, own.symbols, genes.symbols))
