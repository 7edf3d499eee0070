"""Many small samples are worked on in forked processes, which changes no result and leaves nothing behind."""

import multiprocessing
import os
import signal
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._core.numeric.processes import can_fork, forked
from census_sc._data.matrix import workers
from census_sc._data.matrix.slots import Slot

pytestmark = pytest.mark.skipif(not can_fork(), reason="Only Linux forks.")


@pytest.fixture(scope="module")
def atlas():
    adata = cs.datasets.simulate(1800, n_genes=9000, n_clones=1)
    adata.obs["sample"] = (np.arange(adata.n_obs) % 30).astype(str)
    return adata


@pytest.mark.parametrize(("stored", "n_forks"), [("memory", 1), ("backed", 1), ("lazy", 0)])
def test_processes_give_the_results_of_one_thread(atlas, stored, n_forks, tmp_path, monkeypatch):
    options = {"cancer": True, "sample_key": "sample"}
    expected = cs.tl.annotate(atlas, n_jobs=1, copy=True, **options)
    atlas.copy().write_h5ad(path := tmp_path / "atlas.h5ad")
    opened = {"memory": ad.read_h5ad, "backed": lambda p: ad.read_h5ad(p, "r"), "lazy": ad.experimental.read_lazy}
    adata, forks = opened[stored](path), []
    monkeypatch.setattr(workers, "forked", lambda *args: forks.append(args) or forked(*args))
    cs.tl.annotate(adata, n_jobs=2, **options)
    assert len(forks) == n_forks
    assert not multiprocessing.active_children()
    assert (expected.obs["census_malignant"] == "malignant").any()
    for key in expected.obs.filter(like="census_"):
        pd.testing.assert_series_equal(pd.Series(np.asarray(adata.obs[key])), pd.Series(np.asarray(expected.obs[key])))


def test_a_sample_on_disk_is_read_once_more_after_its_survey(atlas, tmp_path, monkeypatch):
    atlas.copy().write_h5ad(path := tmp_path / "atlas.h5ad")
    adata, counted, read = ad.read_h5ad(path, "r"), [], Slot.read
    monkeypatch.setattr(Slot, "read", lambda *args: counted.append(chunk := read(*args)) or chunk)
    adata.obs["half"] = (np.arange(adata.n_obs) // 900).astype(str)
    cs.tl.annotate(adata, cancer=True, sample_key="half", n_jobs=2)
    assert [chunk.shape[0] for chunk in counted if chunk.shape[0] > 100] == [900] * 4


def test_an_error_in_a_copy_is_raised_here():
    def work(item):
        if item == 20:
            raise ValueError(f"bad item in process {os.getpid()}")

    with pytest.raises(ValueError, match=f"bad item in process (?!{os.getpid()}$)"):
        list(forked(work, range(40), 2))
    assert not multiprocessing.active_children()


def test_a_killed_copy_is_reported():
    with pytest.raises(ChildProcessError, match="Lower n_jobs"):
        list(forked(lambda item: item == 20 and os.kill(os.getpid(), signal.SIGKILL), range(40), 2))


SCRIPT = """
import os, time
from census_sc._core.numeric.processes import forked
list(forked(lambda item: item and (os.write(1, b"%d\\n" % os.getpid()), time.sleep(60)), range(3), 2))
"""


def test_no_copy_outlives_a_killed_program():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE) as program:
        copies = [program.stdout.readline() for _ in range(2)]
        program.send_signal(signal.SIGKILL)
        assert program.communicate(timeout=20)[0] == b""  # the pipe closes when the last copy has ended
    assert len(set(copies)) == 2
