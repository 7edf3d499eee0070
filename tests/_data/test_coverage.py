import numpy as np
import pandas as pd
import pytest

from census_sc._data.genes import identify
from census_sc._data.genes.index import index_of
from census_sc._data.matrix.coverage import Wanted, measured_genes, too_few_genes
from census_sc._data.matrix.expression import open_expression

SAMPLES = (np.arange(320) >= 160).astype(int)


def measured(adata, samples=SAMPLES, groups=0 * SAMPLES):
    return measured_genes(open_expression(adata), [*adata.var_names, "absent"], "human", samples, groups=groups)


def test_chance_zeros_count_as_measured(counted):
    found = measured(counted)
    assert found[:, :-1].all() and not found[:, -1].any()


def test_a_shallow_sample_lacks_nothing(counted):
    values = counted.X.toarray().astype(int)
    values[160:] = np.random.default_rng(0).binomial(values[160:], 0.02)
    counted.X = values
    assert measured(counted)[:, :-1].all()


def test_genes_that_a_merge_filled_with_zeros(counted):
    values = counted.X.toarray()
    lost = np.flatnonzero((values > 0).mean(axis=0) > 0.2)[:40]
    values[160:, lost] = 0
    counted.X = values
    found = measured(counted)[:, :-1]
    assert found[0].all()
    np.testing.assert_array_equal(np.flatnonzero(~found[1]), lost)


def test_a_panel_lacks_its_rare_genes_too(counted):
    values = counted.X.toarray()
    values[160:, 100:] = 0
    counted.X = values
    assert not measured(counted)[1, 100:].any()


def test_a_marker_of_a_type_that_a_sample_lacks_is_still_measured(counted):
    types = counted.obs["type"].cat.codes.to_numpy()
    values = counted.X.toarray()
    values[:, 0] = 5 * (types == 0)
    values[:, 1] = 5 * (types != 0)
    values[:, 2] = 5 * (types == 1)
    counted.X = values
    found = measured(counted, samples=(types == 0).astype(int), groups=types)
    assert found[:, 0].all() and found[:, 2].all()
    assert list(found[:, 1]) == [True, False]  # every other type has it, so its absence is no marker


@pytest.mark.parametrize(
    ("names", "cells", "reason"),
    [
        (["AAAC-1", "AAAG-1"], ["CD3E", "GNLY"], "transposed"),
        (["0", "1"], ["AAAC-1"], "numbered"),
        (["ENSDARG00000000001", "ENSDARG00000000002"], ["AAAC-1"], "species other than human or mouse"),
        (["ENST00000456328", "ENST00000450305"], ["AAAC-1"], "transcripts"),
        (["wu:fb15g10", "zgc:1234"], ["AAAC-1"], "another species"),
        (["Lyz2", "Ins1"], ["AAAC-1"], "2 genes, so they look like a small panel"),
        (index_of("mouse").symbols[:7000], ["AAAC-1"], "mouse genes and the model human"),
        (["CD3E", "GNLY"], ["AAAC-1"], "2 genes, so they look like a small panel"),
    ],
)
def test_the_likely_reason(names, cells, reason):
    error = too_few_genes(identify(names), pd.Index(cells), np.array([0, -1]), Wanted(2000, "human", 50))
    assert reason in str(error) and "Only 1 of the model's 2,000 genes" in str(error)
