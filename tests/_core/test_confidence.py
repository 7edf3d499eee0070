import numpy as np
import pytest

from census_sc._core.classifier.routing import softmax
from census_sc._core.stabilize.confidence import MOST_CELLS, Neighborhood
from census_sc._core.stabilize.neighbors import smallest


def clusters(sizes):
    """Points in a cluster for each type, which each cell gives a probability of 0.85."""
    types = np.repeat(np.arange(len(sizes)), sizes)
    points = np.eye(3)[types] + np.random.default_rng(0).normal(scale=0.1, size=(len(types), 3))
    return points.astype(np.float32), np.where(np.eye(3)[types], 0.85, 0.075).astype(np.float32)


def weighed(points, types, shift=None):
    result = types.copy()
    Neighborhood.among(points, types).weigh(points, result, np.zeros(types.shape[1]) if shift is None else shift)
    return result


def test_a_label_gains_among_its_like_and_loses_among_others():
    points, types = clusters([50, 50])
    types[0] = 0.01, 0.98, 0.01
    confidence = weighed(points, types).max(axis=1)
    assert confidence[0] < 0.8
    assert np.median(confidence) > 0.9


def test_a_cell_between_two_types_is_doubted_although_its_neighbours_agree():
    points, types = clusters([50, 50])
    points[0] = 0.6, 0.4, 0
    confidence = weighed(points, types).max(axis=1)
    assert confidence[0] < 0.8 < np.median(confidence)


def test_the_type_that_fills_the_soup_needs_more_evidence():
    points, types = clusters([50, 50])
    confidence = weighed(points, types, shift=np.array([2, 0, 0])).max(axis=1)
    assert confidence[:50].max() < 0.9 < np.median(confidence[50:])


@pytest.mark.parametrize("seed", range(3))
def test_no_label_changes_and_what_is_ruled_out_stays_so(seed):
    rng = np.random.default_rng(seed)
    logits = (rng.normal(size=(700, 6)) * rng.lognormal(1, 2, (700, 1))).astype(np.float32)
    logits[:, 5] = -1e6
    types = softmax(logits)
    result = weighed(rng.normal(size=(700, 4)).astype(np.float32), types)
    np.testing.assert_array_equal(result.argmax(axis=1), types.argmax(axis=1))
    np.testing.assert_allclose(result.sum(axis=1), 1, atol=1e-5)
    assert result[:, 5].max() < 1e-20


def test_a_rare_type_in_a_large_sample_keeps_its_neighbours_in_any_order():
    points, types = clusters([4000, 4000, 20])
    assert len(Neighborhood.among(points, types).points) <= MOST_CELLS
    result = weighed(points, types)
    assert np.median(result[-20:, 2]) > 0.9
    np.testing.assert_allclose(weighed(points[::-1], types[::-1])[::-1], result, atol=1e-6)


def test_the_smallest_values_are_numpys():
    distances = np.random.default_rng(0).random((40, 90), np.float32)
    np.testing.assert_array_equal(smallest(distances, 7), np.argsort(distances)[:, :7])
