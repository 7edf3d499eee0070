import subprocess
import sys

import anndata as ad
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import census_sc as cs
from census_sc._io import files
from census_sc.cli import main


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_demo_writes_labels_and_a_figure(tmp_path):
    printed = run("demo", "-o", tmp_path / "new")
    labels = ad.read_h5ad(tmp_path / "new" / "census_demo.h5ad").obs["census_cell_type"]
    assert len(labels) == 700 and all(name in printed for name in labels.cat.categories)
    assert imread(tmp_path / "new" / "census_demo.png").std() > 0.05


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    run("demo", "--output=~/new")
    assert [path.name for path in tmp_path.glob("*/census_demo.h5ad")] == ["census_demo.h5ad"]
    assert not (tmp_path / "~").exists()


def test_train_then_annotate(simulated_query, tmp_path):
    files.write(simulated_query, source := tmp_path / "cells.h5ad")
    options = "--label cell_type --donor-key donor --max-cells-per-type 30"
    run("train", source, *options.split(), "-o", tmp_path / "own.census")
    assert "own, version 1" in run("models", "show", tmp_path / "own.census")
    run("annotate", source, "--model", tmp_path / "own.census", "-o", tmp_path / "out.h5ad")
    cs.tl.annotate(simulated_query, tmp_path / "own.census")
    assert (
        ad.read_h5ad(tmp_path / "out.h5ad").obs["census_cell_type"].tolist()
        == simulated_query.obs["census_cell_type"].tolist()
    )


def test_models_lists_the_catalogue():
    assert [line.split()[0] for line in run("models").splitlines()] == list(cs.models.available().index)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import census_sc.cli as c; c.main(['--help'], standalone_mode=False)", "numpy pandas anndata numba"),
        (
            "import census_sc as cs; cs.tl.annotate(cs.datasets.simulate(60, n_genes=9000), cancer=True)",
            "scanpy xgboost sklearn matplotlib pynndescent pooch",
        ),
    ],
)
def test_slow_imports_stay_deferred(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "census_sc" in modules and not set(modules) & set(unwanted.split())
