import os
import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import anndata as ad
import pytest
from hypothesis import settings

import census_sc as cs

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--network", action="store_true", help="also run the tests that need the internet")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--network"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("network")])
        items[:] = [item for item in items if not item.get_closest_marker("network")]


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the repository."""
    folder = Path(os.environ.get("CENSUS_SC_DATA", Path(__file__).resolve().parents[2] / "shared"))
    if not (folder / "data" / "benchmark").is_dir():
        pytest.skip("needs the real data: set CENSUS_SC_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def real(shared):
    """Reads a fresh copy of a labelled data set, by name."""

    def read(name):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # some repeat gene names
            return ad.read_h5ad(next((shared / "data").rglob(f"{name}.h5ad")))

    return read


@pytest.fixture(scope="session")
def alter():
    """The benchmark's ways to change real cells."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "altered_cells.py")))


@pytest.fixture(scope="session")
def simulated_reference():
    return cs.datasets.simulate(480, n_types=4, n_genes=600, depth=800)


@pytest.fixture(scope="session")
def simulated_model(simulated_reference):
    """Trained on the first half of the simulated cells."""
    return cs.tl.train(simulated_reference[:240], "cell_type", recipe=cs.Recipe(rounds=10), donor_key="donor")


@pytest.fixture
def simulated_query(simulated_reference):
    """The other half."""
    return simulated_reference[240:].copy()


@pytest.fixture(scope="session")
def annotated_blood():
    """Shared between tests: copy it before any change."""
    adata = cs.datasets.pbmc()
    cs.tl.annotate(adata, organ="blood")
    return adata
