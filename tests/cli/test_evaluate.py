import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from census_sc.cli import main

OBS = pd.DataFrame({"truth": list("aabb"), "census_cell_type": list("aaba")}, ["c1", "c2", "c3", "c4"])


def run(*args):
    return CliRunner().invoke(main, ["evaluate", *map(str, args), "--truth", "truth"])


def accuracy(folder):
    return pd.read_csv(folder / "overall.csv", index_col="metric").loc["accuracy", "value"]


@pytest.fixture(params=["cells.h5ad", "cells.csv"])
def cells(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".csv":
        path.write_text("Labels of 2 May\n\n" + OBS.rename(columns=str.upper).to_csv(sep=";"))
    else:
        ad.AnnData(np.ones((4, 1)), OBS.copy()).write_h5ad(path)
    return path


def test_a_column_is_scored(cells, tmp_path):
    result = run(cells, "-o", tmp_path / "out")
    assert "accuracy  0.750" in result.stdout
    assert accuracy(tmp_path / "out") == 0.75


def test_predictions_come_from_a_table_in_any_order(cells, tmp_path):
    (tmp_path / "tool.csv").write_text("barcode,call\nc4,b\nc3,NA\nc1,b\nc2,a\n")
    run(cells, "--predictions", tmp_path / "tool.csv", "-o", tmp_path / "out")
    assert accuracy(tmp_path / "out") == 0.5


def test_a_wrong_column_is_named(cells, tmp_path):
    result = run(cells, "--predicted", "celltype", "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "'celltype'" in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_input_is_never_overwritten(tmp_path):
    OBS.to_csv(path := tmp_path / "by_type.csv")
    assert "would overwrite the input" in run(path, "-o", tmp_path).stderr
    assert list(tmp_path.iterdir()) == [path]


def test_two_spellings_of_one_column_are_refused(tmp_path):
    OBS.to_csv(tmp_path / "cells.csv")
    result = run(tmp_path / "cells.csv", "--predicted", "Truth")
    assert result.exit_code == 1 and "has no column" in result.output
