import pandas as pd
import pytest

from census_sc._data import ontology


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("B cells", "B cell"),
        ("t_cell", "T cell"),
        ("NK", "natural killer cell"),
        ("Macrophages", "macrophage"),
        ("Endothelial", "endothelial cell"),
        ("CD4 T cells", "CD4-positive, alpha-beta T cell"),
        ("cd8-positive alpha-beta t cell", "CD8-positive, alpha-beta T cell"),
        ("CD14+ Monocytes", "classical monocyte"),
        ("CD14+ Mono", "classical monocyte"),
        ("FCGR3A+ Mono", "non-classical monocyte"),
        ("pDCs", "plasmacytoid dendritic cell"),
        ("beta", "type B pancreatic cell"),
        ("CL:0000057", "fibroblast"),
    ],
)
def test_labels_as_people_write_them(name, label):
    assert ontology.label(ontology.term_for(name)) == label


@pytest.mark.parametrize("name", ["", "1", "NK/T", "CD4- T cell", "cluster 3", "cells", "CL:0011107", "unknown"])
def test_other_labels_are_not_guessed(name):
    assert ontology.term_for(name) == "unknown"


@pytest.mark.parametrize(
    ("name", "lineage"),
    [
        ("microglial cell", "immune"),
        ("erythrocyte", "immune"),
        ("basal cell", "epithelial"),
        ("type B pancreatic cell", "epithelial"),
        ("pancreatic D cell", "epithelial"),
        ("mucus secreting cell", "epithelial"),
        ("vein endothelial cell", "endothelial"),
        ("pericyte", "stromal"),
        ("smooth muscle cell", "muscle"),
        ("ependymal cell", "neural"),
        ("sperm", "germ"),
        ("melanocyte", "other"),
        ("no such cell", "unknown"),
    ],
)
def test_lineage(name, lineage):
    assert ontology.lineage(ontology.term_for(name)) == lineage


def test_common_ancestor():
    def above(*names):
        return ontology.label(ontology.common_ancestor(map(ontology.term_for, names)))

    assert above("B cell", "T cell") == "lymphocyte"
    assert above("B cell", "fibroblast") == "cell"
    assert above("Treg", "T cell") == "T cell"
    assert above("B cell", "no such cell") == above() == "unknown"


def test_agrees_with_the_release(shared):
    release = pd.read_csv(shared / "data" / "cell_ontology.tsv.gz", sep="\t", keep_default_na=False)
    for row in release.itertuples():
        assert ontology.is_current(row.term_id) != row.deprecated
        if not row.deprecated:
            assert ontology.label(ontology.term_for(row.label)) == row.label
            assert ontology.ancestors(row.term_id) == {row.term_id, *row.ancestors.split("|")} - {""}
