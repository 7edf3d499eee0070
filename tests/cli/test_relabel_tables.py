import anndata as ad
import pandas as pd
import pytest
from click.testing import CliRunner

from census_sc._io import files
from census_sc.cli import main


@pytest.fixture
def relabel(annotated_blood, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(ad.AnnData(obs=annotated_blood.obs.copy(), uns=annotated_blood.uns), "in.h5ad")

    def invoke(text):
        (tmp_path / "fixes.csv").write_text(text)
        return CliRunner().invoke(main, "relabel in.h5ad fixes.csv -o out.csv --by louvain", catch_exceptions=False)

    return invoke


@pytest.mark.parametrize("text", ["7,mine\n", "0,\n1,\n7,mine\n8,\n", "My labels\n7,mine\n8,NA\n9,NA\n"])
def test_a_table_without_a_header_changes_only_the_clusters_that_it_labels(relabel, annotated_blood, text):
    assert relabel(text).exit_code == 0
    expected = annotated_blood.obs["census_cell_type"].astype(str).mask(annotated_blood.obs["louvain"] == "7", "mine")
    assert pd.read_csv("out.csv")["census_cell_type"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("text", "message"), [("70,mine\n1,yours\n", "Unknown group '70'"), ("7,3,mine\n8,2,yours\n", "Give it two")]
)
def test_a_faulty_table_without_a_header_is_refused(relabel, text, message):
    assert message in relabel(text).output


@pytest.mark.filterwarnings("ignore::FutureWarning")  # mudata's own
def test_the_header_may_name_a_column_of_a_mudata(annotated_blood, tmp_path, monkeypatch):
    import mudata

    monkeypatch.chdir(tmp_path)
    mdata = mudata.MuData({"rna": annotated_blood.copy()})
    mdata.obs["wnn"] = ["0"] * 100 + ["1"] * 600
    files.write(mdata, "in.h5mu")
    (tmp_path / "fixes.csv").write_text("wnn,label\n0,mine\n")
    CliRunner().invoke(main, "relabel in.h5mu fixes.csv -o out.csv", catch_exceptions=False)
    assert (pd.read_csv("out.csv")["census_cell_type"] == "mine").tolist() == [True] * 100 + [False] * 600
