"""Objects that R itself wrote, with `r/make.R`."""

import gzip
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._io import files
from census_sc._io.r_files import read_r

SAVED = Path(__file__).parent / "r"
GENES = ["CD3E", "GNLY", "MS4A1", "LYZ", "NKG7", "HLA-DRA"]
CELLS = [str(885121 + i) for i in range(8)]
COUNTS = np.outer(range(2, 10), range(1, 7)) % 5
SEURAT = ["seurat3_without_counts.rds", "seurat4.rds", "seurat5.rds", "seurat5_split.rds"]
OBJECTS = [*SEURAT, "experiment.rds", "experiment_old.RData"]
read = cache(cs.read)


@pytest.mark.parametrize("name", [*OBJECTS, "converted.rds", "triplets.rds", "frame.rds"])
def test_counts(name):
    adata = read(SAVED / name)
    assert list(adata.obs_names) == CELLS and sorted(adata.var_names) == sorted(GENES)
    np.testing.assert_array_equal(adata[:, GENES].X.toarray(), COUNTS)


@pytest.mark.parametrize("name", OBJECTS)
def test_metadata_and_embeddings_reach_a_file(name, tmp_path):
    files.write(read(SAVED / name), tmp_path / "out.h5ad")
    adata = cs.read(tmp_path / "out.h5ad")
    assert list(adata.obs["type"].cat.categories) == ["T", "Bé"] and list(adata.obs["donor"]) == ["a", "b"] * 4
    np.testing.assert_array_equal(adata.obs["age"], [np.nan, *range(2, 9)])
    assert list(adata.obs["kept"].isna()) == [False, True] + [False] * 6
    np.testing.assert_array_equal(adata.obsm["X_umap"].T.ravel(), np.arange(1, 17) / 2)
    if name in SEURAT[1:]:
        assert adata.obsm["spatial"].tolist() == [[1 + i, 73 + i] for i in range(8)]


def test_a_layer_of_antibodies_is_not_taken_for_the_cells(monkeypatch):
    seurat = read_r(SAVED / "seurat5.rds")
    rna = seurat["assays"]["RNA"]
    rna["layers"] = {"counts.Antibody Capture": np.full((1, 8), 99), "counts.Gene Expression": rna["layers"]["counts"]}
    rna["cells"] = pd.DataFrame(dict.fromkeys(rna["layers"], True), index=CELLS)
    rna["features"] = pd.DataFrame([[False, True]] * 6 + [[True, False]], [*GENES, "CD3"], list(rna["layers"]))
    monkeypatch.setattr("census_sc._io.r_objects.read_r", lambda _: seurat)
    np.testing.assert_array_equal(cs.read(SAVED / "seurat5.rds")[:, GENES].X.toarray(), COUNTS)


def test_a_file_that_geo_compressed_again(tmp_path):
    (tmp_path / "GSE1.RDS.gz").write_bytes(gzip.compress((SAVED / "seurat5.rds").read_bytes()))
    assert cs.read(tmp_path / "GSE1.RDS.gz").shape == (8, 6)


@pytest.mark.parametrize(
    ("name", "message"), [("two.rds", r"several objects \('a', 'b'\)"), ("delayed.rds", "DelayedMatrix.*dgCMatrix")]
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        cs.read(SAVED / name)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_docs_way_back_to_r(tmp_path):
    if subprocess.run(["Rscript", "-e", "find.package('SeuratObject')"], capture_output=True).returncode:
        pytest.skip("needs the R package SeuratObject")

    def run(code):
        done = subprocess.run(["Rscript", "-"], input=code, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    cells = cs.datasets.simulate(20, n_genes=9000)
    cells.obs_names = [f"{885123 + i:08}" for i in range(cells.n_obs)]
    cells.to_df().T.to_csv(tmp_path / "counts.csv")
    run("""counts <- as.matrix(read.csv("counts.csv", row.names = 1, check.names = FALSE))
        saveRDS(SeuratObject::CreateSeuratObject(counts), "cells.rds")""")
    adata = cs.read(tmp_path / "cells.rds")
    cs.tl.annotate(adata)
    cs.export.table(adata[::-1], tmp_path / "labels.csv")
    (lines,) = re.findall(r"```r\n(.*?)```", (SAVED.parents[2] / "docs/coming-from.md").read_text(), re.DOTALL)
    assert len(lines.splitlines()) == 3
    run(f'library(SeuratObject)\n{lines}write.csv(obj[[]], "back.csv")')
    back = pd.read_csv(tmp_path / "back.csv", dtype={0: str}).set_index("Unnamed: 0")
    assert back["census_cell_type"].to_dict() == adata.obs["census_cell_type"].to_dict()
    np.testing.assert_allclose(back["census_confidence"], adata.obs["census_confidence"], rtol=1e-5)
