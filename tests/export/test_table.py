import numpy as np
import openpyxl
import pandas as pd
import pytest

import census_sc as cs
from census_sc._io.tables import read_labels


def test_labels_and_barcodes_stay_text(annotated, tmp_path):
    annotated.obs_names = ["1-2", "@x", *annotated.obs_names[2:]]
    cs.export.table(annotated, tmp_path / "labels.csv")
    table = pd.read_csv(tmp_path / "labels.csv")
    assert list(table["barcode"][:3]) == ["1-2", "'@x", "cell2"]
    assert set(table["census_cell_type"]) == {"T cells", "'=1+1", "007", "bé"}
    assert all(name.startswith("census_") for name in table.columns[1:])
    np.testing.assert_allclose(table["census_confidence"], annotated.obs["census_confidence"], rtol=1e-6)


def test_a_workbook_keeps_text_as_text_and_reads_back(annotated, tmp_path):
    annotated.obs_names = ["1-2", "885123", "#N/A", *annotated.obs_names[3:]]
    cs.export.table(annotated, tmp_path / "labels.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "labels.xlsx").active.rows
    columns = {name.value: cells for name, cells in zip(header, zip(*rows, strict=True), strict=True)}
    for name, texts in {"barcode": annotated.obs_names, "census_cell_type": annotated.obs["census_cell_type"]}.items():
        assert [(cell.value, cell.data_type) for cell in columns[name]] == [(text, "s") for text in texts]
    assert {cell.data_type for cell in columns["census_confidence"]} == {"n"}
    labels = read_labels(tmp_path / "labels.xlsx", annotated.obs_names[::-1])
    assert labels.to_dict() == annotated.obs["census_cell_type"].to_dict()


def test_exact_text_for_programs(annotated, tmp_path):
    cs.export.table(annotated, tmp_path / "labels.tsv.gz", spreadsheet=False)
    table = pd.read_csv(tmp_path / "labels.tsv.gz", sep="\t", index_col="barcode")
    assert table["census_cell_type"].to_dict() == annotated.obs["census_cell_type"].to_dict()


@pytest.mark.parametrize("export", [cs.export.table, cs.export.cellxgene])
def test_data_must_be_annotated(annotated, tmp_path, export):
    with pytest.raises(ValueError, match="Unknown annotation key 'other'"):
        export(annotated, tmp_path / "out.h5ad", key="other")
    assert not any(tmp_path.iterdir())


def test_a_table_does_not_replace_a_file_of_cells(annotated, tmp_path):
    (path := tmp_path / "cells.h5ad").write_text("cells")
    with pytest.raises(ValueError, match=r"End the name with \.csv"):
        cs.export.table(annotated, path)
    assert path.read_text() == "cells"
