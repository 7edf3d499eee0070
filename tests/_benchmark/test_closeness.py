import numpy as np
import pytest

from census_sc._benchmark.closeness import Codebook, label_similarity
from census_sc._benchmark.metrics import LabelPairs
from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._data.ontology import term_for
from census_sc._data.results.annotation import Vocabulary

HIERARCHY = Hierarchy.from_parents(
    {"blood": "all", "fibroblast": "all", "node 1": "blood", "B cell": "blood", "CD4 T": "node 1", "CD8 T": "node 1"}
)


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [
        ("CD4 T", "CD4 T", 1),
        ("CD4 T", "CD8 T", 3 / 4),
        ("CD4 T", "B cell", 2 / 3),
        ("CD4 T", "fibroblast", 1 / 2),
        ("CD4 T", "blood", 1),
        ("T cells", "CD8 T", 1),  # placed at its subtypes
        ("memory B cell", "CD4 T", 2 / 3),  # placed at its broader type
        ("CD4 T", "hepatocyte", 0),
        ("hepatocyte", "CD4 T", np.nan),
        ("cluster 7", "cluster 7", np.nan),
    ],
)
def test_label_similarity(true, predicted, expected):
    book = Codebook([true, predicted], [[term_for(true)], [term_for(predicted)]], 1)
    model = Vocabulary(HIERARCHY, tuple(map(term_for, HIERARCHY.names)), (), ())
    np.testing.assert_allclose(label_similarity(LabelPairs(np.array([0]), np.array([1])), book, model), expected)
