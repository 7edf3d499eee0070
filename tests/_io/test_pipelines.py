"""Folders and files as sequencing and imaging pipelines lay them out."""

import gzip
import io
import shutil

import anndata as ad
import h5py
import numpy as np
import pytest
from scipy.io import mmwrite

import census_sc as cs
from census_sc._data.genes.var_table import genes_of
from census_sc._io import files
from census_sc._io.output import check_writable


@pytest.fixture
def lay_out(cells, tmp_path):
    """Writes files by name: "rows" or "columns" is the matrix with the cells there, and a pair a header and a line."""

    def lay_out(contents):
        for name, content in contents.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content == "h5":
                write_tenx(cells, path)
                continue
            if content in ("rows", "columns"):
                mmwrite(stream := io.BytesIO(), cells.X if content == "rows" else cells.X.T)
                content = stream.getvalue().decode()
            elif isinstance(content, tuple):
                names = cells.var_names if "{gene}" in content[1] else cells.obs_names
                content = content[0] + "".join(
                    content[1].format(i=i, gene=n, cell=n) + "\n" for i, n in enumerate(names)
                )
            path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
        return tmp_path

    return lay_out


def write_tenx(cells, path, kind="i4", genome=None):
    with h5py.File(path, "a") as file:
        group = file.create_group(genome or "matrix")
        for name in ("data", "indices", "indptr"):
            group[name] = getattr(cells.X, name).astype(kind)
        group["shape"], group["barcodes"] = np.array(cells.shape[::-1], kind), np.array(list(cells.obs_names), "S")
        for name in ("genes", "gene_names") if genome else ("features/id", "features/name"):
            group[name] = np.array(list(cells.var_names), "S")


def assert_same(adata, cells):
    assert adata.to_df().to_dict() == cells.to_df().to_dict()


GENES, CELLS = ("", "{gene}"), ("", "{cell}")
RUNS = {
    "kallisto": {
        "counts_unfiltered/cells_x_genes.mtx": "rows",
        "counts_unfiltered/cells_x_genes.genes.names.txt": GENES,
        "counts_unfiltered/cells_x_genes.barcodes.txt": CELLS,
        "counts_unfiltered/spliced.mtx": "other",
        "counts_unfiltered/spliced.barcodes.txt": "other",
    },
    "parse": {
        "DGE_filtered/count_matrix.mtx": "rows",
        "DGE_filtered/all_genes.csv": ("gene_id,gene_name,genome\n", "id{i},{gene},hg38"),
        "DGE_filtered/cell_metadata.csv": ("bc_wells,sample,tscp_count\n", "{cell},s1,{i}"),
        "DGE_unfiltered/count_matrix.mtx": "other",
    },
    "alevin": {
        "alevin/quants_mat.mtx": "rows",
        "alevin/quants_mat_rows.txt": CELLS,
        "alevin/quants_mat_cols.txt": GENES,
    },
    "expression atlas": {"E-1.mtx": "columns", "E-1.mtx_rows": ("", "{gene}\t{gene}"), "E-1.mtx_cols": CELLS},
    "starsolo": {
        "Solo.out/Gene/filtered/matrix.mtx": "columns",
        "Solo.out/Gene/filtered/features.tsv": ("", "id{i}\t{gene}\tGene Expression"),
        "Solo.out/Gene/filtered/barcodes.tsv": CELLS,
        "Solo.out/Gene/raw/matrix.mtx": "other",
    },
    "written from R": {
        "GSE1_counts.mtx.gz": "columns",
        "GSE1_gene_names.csv.gz": ('"","x"\n', '"{i}","{gene}"'),
        "GSE1_cell_barcodes.csv.gz": ('"x"\n', '"{i}","{cell}"'),
    },
    "write.table": {
        "matrix.mtx": "columns",
        "genes.txt": ('"x"\n', '"{i}" "{gene}"'),
        "barcodes.txt": ('"x"\n', '"{i}" "{cell}"'),
    },
    "from an experiment": {
        "counts.mtx.txt": "columns",
        "rowData.csv": (",symbol\n", "id{i},{gene}"),
        "colData.csv": (",sample\n", "{cell},s"),
    },
    "from genomic ranges": {
        "counts.mtx": "columns",
        "genes.csv": ("seqnames,full_name,gene\n", "chr1,protein {i},{gene}"),
        "cells.csv": CELLS,
    },
    "genes with numbers beside them": {"matrix.mtx": "columns", "genes.tsv": ("", "{gene}\t{i}"), "cells.tsv": CELLS},
    "only the h5": {
        "outs/filtered_feature_bc_matrix.h5": "h5",
        "outs/raw_feature_bc_matrix.h5": "other",
        "outs/molecule_info.h5": "other",
    },
}


@pytest.mark.parametrize("run", RUNS)
def test_runs(lay_out, cells, run):
    assert_same(cs.read(lay_out(RUNS[run])), cells)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"genes.tsv": ("ACTB\n", "{gene}")}, "has 6 genes, but the file beside it lists 7"),
        ({"genes.tsv": ("ENSG00000075624\tACTB\n", "id{i}\t{gene}")}, "has 6 genes"),
        ({"barcodes.tsv": ("TTTTGGGG-1\n", "{cell}")}, "has 4 cells, but the file beside it lists 5"),
        ({"barcodes.tsv": ("9\tTTTTGGGG-1\n", "{i}\t{cell}")}, "has 4 cells"),
    ],
)
def test_a_list_with_one_name_too_many_does_not_shift_the_names(lay_out, lists, message):
    with pytest.raises(ValueError, match=message):
        cs.read(lay_out({"matrix.mtx": "columns", "genes.tsv": GENES, "barcodes.tsv": CELLS} | lists))


def test_text_is_known_by_its_content(lay_out, cells):
    folder = lay_out({"gene_count.txt.gz": "columns", "gene_annotate.csv": GENES, "cell_annotate.csv": CELLS})
    cells.to_df().T.to_csv(folder / "run.counts.gz", sep="\t")
    for name in ("gene_count.txt.gz", "run.counts.gz"):
        assert_same(cs.read(folder / name), cells)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_of_a_run(lay_out, cells, kind, tmp_path_factory):
    name = tmp_path_factory.mktemp("packed") / "run"
    assert_same(cs.read(shutil.make_archive(name, kind, lay_out(RUNS["starsolo"]))), cells)
    with pytest.raises(ValueError, match=r"run\.[\w.]+ holds several matrices"):
        cs.read(shutil.make_archive(name, kind, lay_out({"a.h5": "h5", "b.h5": "h5"})))


@pytest.mark.parametrize(("kind", "name"), [("zip", "RUN.ZIP"), ("gztar", "RUN.TAR.GZ"), ("tar", "RUN.TAR")])
def test_an_archive_named_in_capitals(lay_out, cells, kind, name, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    shutil.move(shutil.make_archive(folder / "made", kind, lay_out(RUNS["starsolo"])), folder / name)
    assert_same(cs.read(folder / name), cells)


def test_a_file_that_geo_compressed(cells, tmp_path):
    files.write(cells, tmp_path / "a.h5ad")
    packed = gzip.compress((tmp_path / "a.h5ad").read_bytes())
    (tmp_path / "a.h5ad.gz").write_bytes(packed)
    assert_same(cs.read(tmp_path / "a.h5ad.gz"), cells)
    (tmp_path / "a.h5ad.gz").write_bytes(packed[:-99])
    with pytest.raises(OSError, match="Cannot unpack"):
        cs.read(tmp_path / "a.h5ad.gz")


def test_columns_that_anndata_refuses_to_write_are_renamed(cells, tmp_path):
    cells.obs["_index"], cells.obs["CD4/CD8"] = list("abcd"), 2
    files.write(cells, tmp_path / "a.h5ad")
    assert_same(adata := cs.read(tmp_path / "a.h5ad"), cells)
    assert adata.obs.iloc[0].to_dict() == {"original_index": "a", "CD4_CD8": 2}


def test_samples_in_one_folder_are_not_mixed_up(lay_out, cells):
    own = {"GSM1_matrix_a.mtx": "columns", "GSM1_genes_a.tsv": GENES, "GSM1_barcodes_a.tsv": CELLS}
    folder = lay_out(own | {"GSM2_matrix_b.mtx": "columns", "GSM2_genes_b.tsv": ("", "x{gene}")})
    assert_same(cs.read(folder / "GSM1_matrix_a.mtx"), cells)
    with pytest.raises(ValueError, match="several matrices"):
        cs.read(folder)
    with pytest.raises(OSError, match=r"no barcodes\.tsv"):
        cs.read(folder / "GSM2_matrix_b.mtx")


def test_no_file_of_a_run_is_overwritten(lay_out):
    folder = lay_out(RUNS["parse"] | {"labels.csv": "earlier"})
    check_writable(folder / "labels.csv", [folder])
    with pytest.raises(ValueError, match="overwrite the input"):
        check_writable(folder / "DGE_filtered/cell_metadata.csv", [folder])


@pytest.mark.parametrize("kind", ["u4", "u8", "i8", "f8"])
def test_10x_files_of_any_number_type(cells, tmp_path, kind):
    write_tenx(cells, tmp_path / "m.h5", kind)
    assert_same(cs.read(tmp_path / "m.h5"), cells)


def test_a_cell_ranger_2_file_of_two_genomes(cells, tmp_path):
    write_tenx(cells, tmp_path / "m.h5", genome="hg19")
    cells.var_names = ["Cd3e", "Trp53", "Ms4a1", "Lyz2", "Nkg7", "H2-Aa"]
    write_tenx(cells, tmp_path / "m.h5", genome="mm10")
    adata = cs.read(tmp_path / "m.h5")
    assert_same(adata[:, genes_of(adata.var).other_genome.known], cells)


def test_loom(cells, tmp_path):
    with h5py.File(tmp_path / "m.loom", "w") as file:
        file["matrix"], file["row_attrs/Gene"] = cells.X.T.toarray(), np.array(list(cells.var_names), "S")
        file["col_attrs/CellID"], file["col_attrs/Age"] = list(cells.obs_names), [1, 2, 3, 4]
    assert_same(adata := cs.read(tmp_path / "m.loom"), cells)
    assert list(adata.obs["Age"]) == [1, 2, 3, 4]


def test_what_seurat_disk_converted_can_be_written(cells, tmp_path):
    cells.raw = cells
    files.write(cells[:, :2].copy(), tmp_path / "in.h5ad", nullable_strings=False)
    with h5py.File(tmp_path / "in.h5ad", "r+") as file:
        for name in ("/", "raw", "raw/var", "raw/var/_index"):
            for key in ("encoding-type", "encoding-version", "column-order"):
                file[name].attrs.pop(key, None)
    files.write(cs.read(tmp_path / "in.h5ad"), tmp_path / "out.h5ad")
    assert_same(ad.read_h5ad(tmp_path / "out.h5ad").raw.to_adata(), cells)


@pytest.mark.parametrize(
    ("entry", "message"), [("assays", "h5Seurat"), ("barcode_idx", "molecules"), ("x", "'x', not")]
)
def test_a_sound_file_of_another_kind_is_not_called_damaged(tmp_path, entry, message):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file[entry] = [1]
    with pytest.raises(ValueError, match=message):
        cs.read(tmp_path / "m.h5")


def test_xenium(lay_out, cells):
    table = "cell_id,x_centroid,y_centroid\n" + "".join(
        f"{name},{i},9\n" for i, name in enumerate(cells.obs_names[::-1])
    )
    adata = cs.read(lay_out({"cell_feature_matrix.h5": "h5", "cells.csv.gz": table}))
    assert_same(adata, cells)
    assert adata.obsm["spatial"].tolist() == [[3, 9], [2, 9], [1, 9], [0, 9]]


def test_cosmx(lay_out):
    counts = "fov,cell_ID,CD3E,GNLY,NegPrb3\n1,0,90,90,9\n1,1,3,0,0\n2,0,80,80,8\n2,1,0,7,1\n"
    table = "fov,cell_ID,Area,CenterX_global_px,CenterY_global_px\n2,1,50,3.5,4\n1,1,60,1.5,2\n"
    adata = cs.read(
        lay_out({"Lung_exprMat_file.csv": counts, "Lung_metadata_file.csv": table, "Lung_tx_file.csv": "x"})
    )
    assert adata.to_df()["GNLY"].to_dict() == {"1_1": 0, "1_2": 7} and list(adata.obs["fov"]) == [1, 2]
    assert adata.obsm["spatial"].tolist() == [[1.5, 2], [3.5, 4]]


@pytest.mark.parametrize(("first", "key"), [("cell", "EntityID"), ("", "")])
def test_merscope(lay_out, first, key):
    one, two = "110883424764611924400221639916314253469", "110883424764611924400221639916314253470"
    counts = f"{first},Gad1,Slc17a7,Blank-1\n{one},3.0,0.0,1.0\n{two},0.0,7.0,0.0\n"
    table = f"{key},fov,volume,center_x,center_y\n{two},0,9.5,3.5,4\n{one},0,8.5,1.5,2\n"
    adata = cs.read(lay_out({"region_0/cell_by_gene.csv": counts, "region_0/cell_metadata.csv": table}))
    assert adata.to_df()["Gad1"].to_dict() == {one: 3, two: 0} and adata.obsm["spatial"].tolist() == [
        [1.5, 2],
        [3.5, 4],
    ]
