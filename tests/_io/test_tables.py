import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from census_sc._io import tables
from census_sc._io.delimited import clean

CELLS = pd.Index(["AAAC-1", "AAAG-1", "AATG-1"])
LABELS = "barcode,cell_type\nAAAG-1,01\nAAAC-1,NK/T\n"


@pytest.fixture
def typed(tmp_path):
    def typed(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return typed


@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        LABELS.replace(",", ";").replace("\n", "\r"),
        LABELS.replace(",", "\t").replace("cell_type", "Cell Type "),
        "My labels,\n,\n" + LABELS + ",\n",
        LABELS.replace("-1", ".1"),
        LABELS + "AATG-1,NA\nTTTT-1,B\n",
        "AAAG-1,01\nAAAC-1,NK/T\n",
        "x\nAAAG-1\t01\nAAAC-1\tNK/T\n",
        '"label"\n"AAAG-1" "01"\n"AAAC-1" "NK/T"\n',
        "note,label,id\nok,01,AAAG-1\n,NK/T,AAAC-1\n",
    ],
)
def test_labels(typed, text):
    labels = tables.read_labels(typed(text), CELLS)
    assert list(labels[:2]) == ["NK/T", "01"] and pd.isna(labels.iloc[2])


def test_repeated_barcodes_need_the_order_of_the_data(typed):
    path = typed("cell,label\na,T\na,B\n")
    assert list(tables.read_labels(path, pd.Index(["a", "a"]))) == ["T", "B"]
    with pytest.raises(ValueError, match=r"Line 3 .* a second label"):
        tables.read_labels(path, pd.Index(["a", "b"]))


@pytest.mark.parametrize(
    "text",
    [
        "cell_type,gene\nT cell,CD3D\nT cell,CD3E\nB,MS4A1\n",
        "Markers\n\nGenes;Cell type\nCD3D, CD3E;T\xa0cell\nMS4A1;B\n",
        ",p_val,cluster,gene\nCD3D,0,T cell,CD3D\nCD3E,0,T cell,CD3E\nMS4A1,0,B,MS4A1\n",
    ],
)
def test_markers(typed, text):
    assert tables.read_markers(typed(text)) == {"T cell": ["CD3D", "CD3E"], "B": ["MS4A1"]}


def test_rows_of_units_and_totals_are_no_cells(typed):
    table = tables.read_table(typed("Cell,Predicted,score\n,,%\na,T,5\nb,,1\nTotal,,6\n"), ["cell", "predicted"])
    assert table["predicted"].to_dict() == {3: "T", 4: ""}


def test_hierarchy(typed):
    path = typed("Parent,Child\n,all\nall,T\nT,CD4\n\nT,1\n")
    assert tables.read_hierarchy(path) == {"T": "all", "CD4": "T", "1": "T"}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (tables.read_hierarchy, "child,parent\na,b\na,c\n", "Line 3 .* a second parent"),
        (tables.read_hierarchy, "a,b\nc,b\n", "no column 'child'"),
        (tables.read_hierarchy, "child,parent\n", "no rows"),
        (tables.read_hierarchy, "child,parent\nB, naive,B\nT,all\n", "Line 2 .* more values than"),
        (tables.read_hierarchy, 'child,parent\n"B,all\nT,all\n', "Check its quotes"),
        (tables.read_markers, "cell_type,gene\nT,CD3D\n,CD3E\n", "Line 3 .* no cell type"),
        (tables.read_markers, "cell_type,gene\nT,CD3D,CD3E\n", "Line 2 .* more values than"),
        (tables.read_markers, "\n", "is empty"),
        (lambda path: tables.read_labels(path, CELLS), "cell,label\nx,T\n", "No row .* names a cell"),
        (lambda path: tables.read_labels(path, CELLS), "cell,a,b\nAAAC-1,T,B\n", "Cannot tell which column"),
        (lambda path: tables.read_labels(path, CELLS, "celltypes"), LABELS, "Did you mean 'cell_type'"),
    ],
)
def test_what_cannot_be_read_is_named(typed, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(typed(text))


def test_text_that_a_spreadsheet_would_run_is_marked(tmp_path):
    changed = ["=1+1", "+A", "-A", "@A", "\tA", " =A", "-1+1", "'=A"]
    kept = ["AAAC-1", "CD4+ T", "885123", "007", "1-2", "-1", "SEPT2", "TRUE", "'a'"]
    tables.write_table(pd.DataFrame({"label": pd.Categorical(changed + kept), "score": -0.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [[text, "-0.5"] for text in [f"'{text}" for text in changed] + kept]


@given(st.lists(st.text("abé='\"+-,;\t\n. ", max_size=6).map(clean), min_size=1, max_size=6))
def test_what_is_written_is_read_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    tables.write_table(pd.DataFrame({"label": texts, "n": range(len(texts))}), path)
    assert list(tables.read_table(path, ["label"])["label"]) == texts
