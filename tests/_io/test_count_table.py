import warnings

import numpy as np
import pandas as pd
import pytest

from census_sc._data.genes.var_table import genes_of
from census_sc._io.count_table import read_counts

PLAIN = "gene,a,b,c\nCD3E,1,0,2.5\nGNLY,0,1200,0\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "counts.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        with warnings.catch_warnings(action="ignore"):
            return read_counts(tmp_path / "counts.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",\n") + ",,,,\n",
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        "Counts of run 3,,,\n,,,\n" + PLAIN + "\nTotal,1,1200,2.5\n",
        ",day 1,,day 2\n" + PLAIN,
        '"a" "b" "c"\n"CD3E" 1 0 2.5\n"GNLY" 0 1.2e3 0\n',
        "c,b,a,gene\n2.5,0,1,CD3E\n0,1200,0,GNLY\n",
        ",gene,a,b,c\n0,CD3E,1,0,2.5\n1,GNLY,0,1200,0\n",
        "# featureCounts\nGeneid\tChr\tLength\ta\tb\tc\nCD3E\tchr11\t900\t1\t0\t2.5\nGNLY\tchr2\t800\t0\t1200\t0\n",
        "cell,CD3E,GNLY\na,1,0\nb,0,1200\nc,2.5,0\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text).to_df().to_dict("index") == {
        "a": {"CD3E": 1, "GNLY": 0},
        "b": {"CD3E": 0, "GNLY": 1200},
        "c": {"CD3E": 2.5, "GNLY": 0},
    }


@pytest.mark.parametrize(
    "text",
    [
        ",0,1\nCD3E,3,3\nGNLY,4,0\n",
        ",CD3E,GNLY\n0,3,4\n1,3,0\n",
        "CD3E,GNLY\n3,4\n3,0\n",
        "id,CD3E,GNLY\n0,3,4\n1,3,0\n",
    ],
)
def test_cells_that_are_numbered_or_not_named(read, text):
    assert read(text).to_df().to_dict("index") == {"0": {"CD3E": 3, "GNLY": 4}, "1": {"CD3E": 3, "GNLY": 0}}


@pytest.mark.parametrize("first", ["RP11-34P13.3", "ENSG00000243485", "Gm1992"])
def test_the_first_gene_is_not_taken_for_the_cells_names(read, first):
    table = read(f"{first},CD3E,GNLY\n0,3,4\n0,3,0\n1,0,2\n").to_df()
    assert table[first].to_dict() == {"0": 0, "1": 0, "2": 1}


def test_rows_that_describe_the_cells_go_to_obs(read):
    adata = read(
        "Cell,a,b,c\ntumor,53,54,54\nMax,9,9,9\ntype,0,T cell,B\nscore,NA,0.5,1\n"
        "RP11-34P13.3,0,1,0\nCD3E,1,0,2\nGNLY,0,9,0\nERCC-00002,4,4,4\nlabel,x,y,z\n"
    )
    assert list(adata.var_names) == ["RP11-34P13.3", "CD3E", "GNLY", "ERCC-00002"]
    assert adata.obs.loc["b"].to_dict() == {"tumor": 54, "Max": 9, "type": "T cell", "score": 0.5, "label": "y"}


def test_columns_that_describe_the_cells_go_to_obs(read):
    adata = read(
        "cell,nCount_RNA,sex,7SK,CD3E,percent.mt,GNLY,LYZ,UMAP_1,batch\n"
        "4070254200025100001,9,1,0,3,NA,0,1,-1.5,01\n4070254200025100002,8,2,1,0,0.1,9,0,2,02\n"
    )
    assert adata.to_df().loc["4070254200025100002"].to_dict() == {"7SK": 1, "CD3E": 0, "GNLY": 9, "LYZ": 0}
    assert adata.obs.iloc[1].to_dict() == {"nCount_RNA": 8, "sex": 2, "percent.mt": 0.1, "UMAP_1": 2, "batch": "02"}


def test_descriptions_among_the_genes_or_named_like_them(read):
    adata = read("cell,TIME,PC1,CD3E,GNLY,donor,LYZ,NKG7,patient_101\na,48,-2,3,0,77,1,0,1\nb,24,1,0,9,78,0,2,0\n")
    assert list(adata.var_names) == ["CD3E", "GNLY", "LYZ", "NKG7"]
    assert adata.obs.loc["a"].to_dict() == {"TIME": 48, "PC1": -2, "donor": 77, "patient_101": 1}


def test_numbered_cells_above_rows_that_describe_them(read):
    adata = read("Cell_ID,1,2\n10x_barcode,AC,GT\nTSNE_x,-3,4\nCD3E,1,0\nGNLY,0,9\nLYZ,0,2\n")
    assert adata.shape == (2, 3) and adata.obs.loc["2"].to_dict() == {"10x_barcode": "GT", "TSNE_x": 4}


def test_decimal_commas_beside_whole_counts(read):
    assert list(read("cell;CD3E;GNLY;score\na;1;0;0,5\nb;0;9;2\n").obs["score"]) == [0.5, 2]


def test_bd_rhapsody(read):
    genes = [f"{name}|NM_0001.2|Reference_end" for name in ("CD3E", "GNLY")]
    adata = read(
        f"####\n## Sample: a, b\n####\nCell_Index,CD4|CD4|AHS0032|pAbO,{','.join(genes)}\n71,900,3,0\n84,7,0,9\n"
    )
    assert list(adata.obs_names) == ["71", "84"] and list(genes_of(adata.var).symbols) == ["", "CD3E", "GNLY"]


def test_wells_are_not_taken_for_genes(read):
    assert list(read("gene,C1,C2,C3,D1,D2\nCD3E,1,0,2,0,0\nGNLY,0,9,0,0,1\n").var_names) == ["CD3E", "GNLY"]


@pytest.mark.parametrize(
    "text",
    [
        "gene\tcell\tcount\nCD3E\t71\t3\nCD3E\t84\t1\nGNLY\t84\t9\n",
        "barcode,symbol,n\n71,CD3E,3\n84,CD3E,1\n84,GNLY,9\n",
        ",cell,gene,value\n0,71,CD3E,3\n1,84,CD3E,1\n2,84,GNLY,9\n",
        "## BD\nCell_Index\tGene\tRSEC_Reads\tRSEC_Adjusted_Molecules\n"
        "71\tCD3E\t30\t3\n84\tCD3E\t9\t1\n84\tGNLY\t99\t9\n",
        "names,,values\ngene,cell,count\n,,UMIs\nCD3E ,71,3\nCD3E,84,1\nGNLY,84,9\nTotal,,13\n,,\n",
        '"cell" "gene" "n"\n"1" "71" "CD3E" 3\n"2" "84" "CD3E" 1\n"3" "84" "GNLY" 9\n',
        "geneID,x,y,MIDCount,CellID\nCD3E,1,2,2,71\nCD3E,2,2,1,71\nCD3E,8,9,1,84\nGNLY,8,8,9,84\n",
        "CD3E c71 3\nCD3E c84 1\nGNLY c84 9\n",
    ],
)
def test_a_row_for_each_gene_and_cell(read, text):
    table = read(text).to_df().rename(index=lambda name: name[-2:])
    assert table.to_dict("index") == {"71": {"CD3E": 3, "GNLY": 0}, "84": {"CD3E": 1, "GNLY": 9}}


def test_a_column_of_labels_goes_to_obs(read):
    adata = read("type,barcode,CD3E,GNLY\nT,x,3,0\nNK,y,0,9\nT,z,1,0\n")
    assert adata.obs["type"].to_dict() == {"x": "T", "y": "NK", "z": "T"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("1200", '"1,200"'), "Line 3 .* has '1,200' under 'b'"),
        (PLAIN.replace(",", ";").replace("1200", "1,200"), "Line 3 .* has '1,200' under 'b'"),
        (PLAIN.replace(",", ";").replace(".", ",").replace("1200", "1.200"), r"Line 3 .* has '1\.200' under 'b'"),
        (PLAIN.replace("1200", "NaN"), "Line 3 .* has 'NaN'"),
        (PLAIN.replace("1200", ""), "Line 3 .* has '' under 'b'"),
        (PLAIN + "INS,1,0,0\nGCG,1", "Line 5 .* has 2 values"),
        ("CD3E,0,0,0,1\nGNLY,0,1,0,1\n", "no header"),
        ("gene,a,b\n", "no rows of numbers"),
        ("", "is empty"),
        ("gene;a;b\nCD3E;1;0\nGNLY;2;1.200\n", r"Line 3 .* '1\.200' among whole numbers"),
        ("x,LYZ,INS\nCD3E,1,0\nGNLY,0,1\n", "Both the rows and the columns"),
        ("geneID,x,y,MIDCount\n" + "CD3E,1,2,1\nGNLY,4,2,1\n" * 3, "many rows for each gene"),
        ("gene,cell,count\nCD3E,a,1\nCD3E,b,NA\nGNLY,a,2\nGNLY,b,2\n", "'CD3E', 'b', 'NA' .* lacks"),
        ("gene,cell,count\nCD3E,a,\nCD3E,b,1\nGNLY,a,2\nGNLY,b,2\n", "'CD3E', 'a', '' .* lacks"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("cells", [["N_AAACCTGA", "N_1", "T_1"], ["PC1", "PC2", "PD1"], ["Total_AAACCTGA", "Total_2"]])
def test_cells_are_not_taken_for_descriptions_of_the_genes(read, cells):
    values = ",1" * len(cells)
    adata = read(f"gene,n_cells,{','.join(cells)},mean_counts\nCD3E,7{values},0.5\nGNLY,8{values},0.5\n")
    assert list(adata.obs_names) == cells and list(adata.var.columns) == ["n_cells", "mean_counts"]


@pytest.mark.parametrize(
    "text",
    [
        "barcode,sorted,CD3E,GNLY\nx,Total,3,0\ny,Total,1,9\nz,lymphoid,2,0\nSum,,6,9\n",
        "cell,sorted,gene,count\nx,Total,CD3E,3\ny,Total,CD3E,1\ny,Total,GNLY,9\nz,lymphoid,CD3E,2\n,Sum,,15\n",
    ],
)
def test_cells_of_a_sample_named_total_are_no_rows_of_totals(read, text):
    assert read(text).to_df()["CD3E"].to_dict() == {"x": 3, "y": 1, "z": 2}


def test_rows_above_the_header_that_describe_the_cells_go_to_obs(read):
    adata = read("Run 3,,,\npatient,p1,p1,p2\n,T,N,N\n" + PLAIN)
    assert adata.obs.loc["c"].to_dict() == {"patient": "p2", "header 2": "N"}
    assert adata.to_df().equals(read(PLAIN).to_df())


@pytest.mark.parametrize("header", [",a", "gene,a", '"a"', "My cell\ngene,a"])
def test_a_single_cell(read, header):
    assert read(f"{header}\nCD3E,1\nGNLY,4\nLYZ,0\n").to_df().to_dict("index") == {
        "a": {"CD3E": 1, "GNLY": 4, "LYZ": 0}
    }


@pytest.mark.parametrize(
    ("n_genes", "mean", "is_cell"), [(2000, 0.2, False), (2000, 5, True), (100, 0.2, True)], ids=str
)
def test_a_column_without_zeros_among_sparse_cells_describes_the_genes(read, n_genes, mean, is_cell):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(mean, (n_genes, 3)), [f"G{i}" for i in range(n_genes)], ["a", "b", "c"])
    table.insert(1, "GC", rng.uniform(0.3, 0.7, n_genes))
    adata = read(table.to_csv(index_label="gene"))
    assert adata.obs_names.tolist() == (["a", "GC", "b", "c"] if is_cell else ["a", "b", "c"])
    np.testing.assert_allclose(adata.to_df().loc["GC"] if is_cell else adata.var["GC"], table["GC"], rtol=1e-6)
    np.testing.assert_array_equal(adata[["a", "b", "c"]].X.toarray().T, table[["a", "b", "c"]])
