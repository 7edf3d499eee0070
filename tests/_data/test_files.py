import anndata as ad
import numpy as np
import pytest
from scipy import sparse

from census_sc._data.matrix.expression import open_expression
from census_sc._io import files, on_disk


def test_every_format_reads_alike(saved, counted):
    adata = files.read(saved)
    assert list(adata.obs_names) == list(counted.obs_names)
    assert list(adata.var_names) == list(counted.var_names)
    np.testing.assert_array_equal(adata.X.toarray(), counted.X.toarray())


@pytest.mark.parametrize("source", [".h5ad", ".zarr"])
@pytest.mark.parametrize("target", [".h5ad", ".zarr"])
def test_large_matrices_stay_on_disk_and_are_copied(counted, tmp_path, monkeypatch, source, target):
    counted.layers.update({"dense": counted.X.toarray(), "by_gene": counted.X.tocsc()})
    counted.raw = counted.copy()
    counted.obsm["X_pca"], counted.uns["note"] = np.ones((320, 2)), "kept"
    files.write(counted, tmp_path / f"in{source}")
    monkeypatch.setattr(files, "LARGE_BYTES", 1000)
    monkeypatch.setattr(on_disk, "VALUES_PER_COPY", 50_000)
    opened = files.read(tmp_path / f"in{source}")
    for matrix in (opened.X, opened.raw.X, opened.layers["dense"], opened.layers["by_gene"]):
        assert not sparse.issparse(matrix) and not isinstance(matrix, np.ndarray)
    assert open_expression(opened, use_raw=True).read(slice(None)).nnz == counted.X.nnz
    opened.obs["new"] = 1
    files.write(opened, tmp_path / f"out{target}")
    back = files.read(tmp_path / f"out{target}", in_memory=True)
    for matrix in (back.X.toarray(), back.raw.X.toarray(), back.layers["dense"], back.layers["by_gene"].toarray()):
        np.testing.assert_array_equal(matrix, counted.X.toarray())
    assert (list(back.obs.columns), back.uns["note"], back.obsm["X_pca"].shape) == (["type", "new"], "kept", (320, 2))


def test_a_cell_ranger_run_gives_its_filtered_matrix(counted, tmp_path):
    for name, n_cells in (("raw", 3), ("filtered", 2)):
        folder = tmp_path / "outs" / f"{name}_feature_bc_matrix"
        folder.mkdir(parents=True)
        (folder / "matrix.mtx").write_text(f"%%MatrixMarket matrix coordinate integer general\n2 {n_cells} 1\n1 2 7\n")
        (folder / "features.tsv").write_text("e1\tCD4\tGene Expression\ne2\tCD4\tAntibody Capture\n")
        (folder / "barcodes.tsv").write_text("".join(f"c{i}\n" for i in range(n_cells)))
    adata = files.read(tmp_path)
    assert adata.X.toarray().tolist() == [[0, 0], [7, 0]]
    assert list(open_expression(adata).genes.symbols) == ["CD4", ""]
    (folder / "barcodes.tsv").unlink()
    with pytest.raises(OSError, match=r"no barcodes\.tsv"):
        files.read(tmp_path)


def test_unreadable_files_name_the_cause(counted, tmp_path):
    files.write(counted, tmp_path / "cut.h5ad")
    (tmp_path / "cut.h5ad").write_bytes((tmp_path / "cut.h5ad").read_bytes()[:5000])
    for name in ("page.h5ad", "seurat.rds", "counts.csv.gz"):
        (tmp_path / name).write_text("<html>")
    (tmp_path / "folder").mkdir()
    for name, message in {
        "cut.h5ad": "damaged or incomplete",
        "page.h5ad": "not an HDF5 file",
        "seurat.rds": "not an R data file",
        "counts.csv.gz": "not gzipped",
        "folder": "neither a zarr store nor a run's folder",
        "nothing.h5ad": "does not exist",
    }.items():
        with pytest.raises((OSError, ValueError), match=message):
            files.read(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(counted, multimodal, tmp_path):
    path = tmp_path / "out.h5ad"
    files.write(counted, path)
    counted.uns["unwritable"] = object()
    with pytest.raises(Exception, match="No method registered"):
        files.write(counted, path)
    with pytest.raises(ValueError, match=r"End the name with \.h5mu"):
        files.write(multimodal, path)
    assert list(tmp_path.iterdir()) == [path] and not ad.read_h5ad(path).uns
