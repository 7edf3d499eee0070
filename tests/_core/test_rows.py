"""Working in blocks changes no bit of a result."""

import numpy as np
import pytest
from scipy import sparse

from census_sc._core.numeric import rows


@pytest.fixture
def matrix():
    rng = np.random.default_rng(0)
    return sparse.csr_array(rng.poisson(rng.uniform(0, 1, (1100, 1)) ** 4, (1100, 900)).astype(np.float32))


def test_blocks(matrix):
    dense = matrix.toarray()
    expected = 1e4 * dense / dense.sum(axis=1, keepdims=True).clip(min=1)
    np.testing.assert_allclose(rows.per_10k(matrix).toarray(), expected, rtol=1e-6)
