"""No output destroys other data, and a write that fails leaves nothing."""

import signal
import subprocess
import sys
import warnings

import pytest
from click.testing import CliRunner

from census_sc._io import files
from census_sc.cli import main


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def both(cells):
    with warnings.catch_warnings(action="ignore"):
        import mudata

        return mudata.MuData({"rna": cells, "protein": cells[:, :2].copy()})


REFUSED = {
    "annotate both.zarr/mod/rna -o both.zarr": "overwrite the input",
    "annotate link -o both.zarr": "overwrite the input",
    "annotate plain.zarr -o plain.zarr/inner.h5ad": "overwrite the input",
    "annotate plain.zarr -o new.csv --report plain.zarr/page.html": "overwrite the input",
    "annotate plain.zarr -o both.zarr": "it is a folder",
    "annotate plain.zarr -o noted.zarr": "it is a folder",
    "relabel both.zarr/mod/rna noted.zarr/notes.txt -o both.zarr": "overwrite the input",
    "train both.zarr/mod/rna --label x -o both.zarr": "overwrite the input",
}


def test_outputs_that_would_destroy_data_are_refused(cells, both, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for data, name in ((both, "both.zarr"), (cells, "plain.zarr"), (cells, "noted.zarr")):
        files.write(data, name)
    (tmp_path / "noted.zarr/notes.txt").write_text("mine")
    (tmp_path / "link").symlink_to("both.zarr/mod/rna")
    before = contents(tmp_path)
    for command, message in REFUSED.items():
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 1 and message in result.stderr, command
    assert contents(tmp_path) == before


def test_a_plain_store_is_replaced(cells, tmp_path):
    files.write(cells, tmp_path / "out.zarr")
    files.write(cells[:2].copy(), tmp_path / "out.zarr")
    assert files.read(tmp_path / "out.zarr").n_obs == 2 and len(list(tmp_path.iterdir())) == 1


def test_mudata_goes_from_one_format_to_the_other(both, tmp_path):
    files.write(both, tmp_path / "a.h5mu")
    files.write(files.read(tmp_path / "a.h5mu"), tmp_path / "b.zarr")
    back = files.read(tmp_path / "b.zarr")
    assert list(back.mod) == ["rna", "protein"] and (back["rna"].X != both["rna"].X).nnz == 0
    assert (tmp_path / "a.h5mu").read_bytes().startswith(b"MuData")


FAILING = """
import contextlib, os, resource, signal, threading, time, warnings
from pathlib import Path
warnings.simplefilter("ignore")
import anndata, mudata, numpy as np, pandas as pd
from census_sc._io import files, tables

values = np.random.default_rng(0).random((2000, 2000))
adata = anndata.AnnData(values, layers=dict.fromkeys("abcdefgh", values))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
jobs = [(files.write, adata, "old.h5ad"), (files.write, adata, "new.zarr")]
jobs += [(files.write, mudata.MuData({"rna": adata}), "new.h5mu")]
jobs += [(tables.write_table, pd.DataFrame(values[:, :9]), "new.csv")]
for write, data, name in jobs:
    try:
        write(data, name)
    except OSError as error:
        print(error, flush=True)
cells = anndata.AnnData(obs=pd.DataFrame({"type": "T"}, index=[f"{i:060}" for i in range(60_000)]))
for data, limit in [*((cells[:150].copy(), n) for n in range(0, 15_000, 500)), (cells, 10**5), (cells, 10**6)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    with contextlib.suppress(OSError):  # where the disk fills decides whether HDF5 crashes
        files.write(data, "old.h5ad")
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

def terminate():
    while not list(Path().glob("%s")):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=terminate, daemon=True).start()
files.write(adata, "%s")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs limits on file size and signals")
@pytest.mark.parametrize(("name", "begun"), [("old.h5ad", ".census-*/*"), ("new.zarr", ".census-*/*/X/*")])
def test_a_full_disk_or_sigterm_gives_one_line_and_leaves_nothing(tmp_path, name, begun):
    (tmp_path / "old.h5ad").write_text("old")
    done = subprocess.run([sys.executable, "-c", FAILING % (begun, name)], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (-signal.SIGTERM, f"Stopped while writing {name}.\n")
    assert [line.partition(": ")[2] for line in done.stdout.splitlines()] == [
        "File too large. Nothing was changed."
    ] * 4
    assert contents(tmp_path) == {tmp_path / "old.h5ad": b"old"}
