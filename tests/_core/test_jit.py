"""The first run, which compiles."""

import os
import subprocess
import sys

import numba

from census_sc._core.numeric.jit import kernel

SCRIPT = """
import numpy as np
from scipy.sparse import eye_array
from census_sc._core.numeric import product, rows

identity = eye_array(2, format="csr", dtype=np.float32)
print(rows.group_sums(identity, np.zeros(2, int), 1).sum() + product.multiply(identity, np.ones((2, 1))).sum())
"""


def messages(**variables):
    run = subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | variables, capture_output=True, text=True)
    assert run.stdout.strip() == "4.0", run.stderr
    return run.stderr


def test_only_the_first_run_says_that_it_compiles_and_only_once(tmp_path):
    assert messages(NUMBA_CACHE_DIR=str(tmp_path)).count("compiling") == 1
    assert messages(NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_kernels_run_with_nowhere_to_keep_them(tmp_path):
    (tmp_path / "file").touch()
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert "compiling" in messages(NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **only_there)


def test_a_function_of_no_module_still_compiles_beside_our_kernels():
    made = {}
    exec("def twice(x): return 2 * x", made)  # as pynndescent does
    assert made["twice"].__module__ is None
    assert numba.njit(made["twice"])(2) == kernel(made["twice"])(2) == 4
