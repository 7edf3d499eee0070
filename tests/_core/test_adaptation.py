import numpy as np
import pytest
from scipy import sparse

from census_sc._core.classifier import linear, regression
from census_sc._core.classifier.features import cell_levels
from census_sc._core.classifier.scoring import Evidence
from census_sc._core.stabilize import adaptation

TYPES = np.arange(1200) % 6
RNG = np.random.default_rng(0)
RATES = RNG.lognormal(-1.5, 1, 600) * RNG.lognormal(0, 0.3, (6, 600))


def draw(rates, seed, types=TYPES):
    return cell_levels(sparse.csr_array(np.random.default_rng(seed).poisson(rates[types]).astype(np.float32)))


@pytest.fixture(scope="module")
def adapted():
    """Gives the evidence of any levels under a model of six close types, and what `adapt` makes of it."""
    levels = draw(RATES, 1)
    examples = regression.Examples(levels, TYPES, np.full(1200, 1 / 200))
    weights, intercept = regression.fit_linear(examples, 1e-3, np.ones(600, np.float32), np.random.default_rng(0))
    expected = linear.describe_types(levels, TYPES)[0] @ weights

    def run(query):
        has_genes = (np.diff(query.indptr) > 0).astype(np.float32)
        evidence = Evidence((query @ weights + intercept).astype(np.float32), has_genes, np.ones(query.shape[0]), None)
        return evidence, adaptation.adapt(evidence, evidence.calibrated, intercept, expected)

    return run


@pytest.fixture(scope="module")
def with_soup():
    """Two fifths of each cell's counts are the first type's."""
    return draw(0.6 * RATES + 0.4 * RATES[0], 3)


def accuracy(logits, types=TYPES):
    return np.mean(logits.argmax(axis=1) == types)


def test_cells_are_won_back_from_the_type_that_fills_the_soup(adapted, with_soup):
    evidence, (found, gains) = adapted(with_soup)
    assert found.shift.argmax() == 0
    unguarded = found._replace(guard=None).gains(evidence)
    assert accuracy(evidence.logits + unguarded) > accuracy(evidence.logits) + 0.05
    assert accuracy(evidence.logits + gains) >= accuracy(evidence.logits)


def test_the_guard_lets_cells_join_a_cloud_that_is_clearly_theirs(adapted):
    evidence, (_, gains) = adapted(draw(10 * (0.55 * RATES + 0.45 * RATES[0]), 3))
    assert accuracy(evidence.logits + gains) > accuracy(evidence.logits) + 0.03


@pytest.mark.parametrize("types", [TYPES, np.full(300, 2)])
def test_cells_like_the_reference_lose_nothing_even_if_sorted(adapted, types):
    evidence, (_, gains) = adapted(draw(RATES, 4, types))
    assert accuracy(evidence.logits + gains, types) >= accuracy(evidence.logits, types) - 0.01 > 0.85


def test_the_rest_of_a_sample_is_treated_as_the_cells_learnt_from(adapted, with_soup):
    evidence, (found, gains) = adapted(with_soup)
    assert accuracy(evidence.logits + found.gains(evidence), (evidence.logits + gains).argmax(axis=1)) > 0.98


def test_empty_cells_teach_nothing_and_a_few_cells_are_left_alone(adapted, with_soup):
    padded = sparse.vstack([with_soup, sparse.csr_array((500, 600), dtype=np.float32)], format="csr")
    np.testing.assert_allclose(adapted(padded)[1][1][:1200], adapted(with_soup)[1][1], atol=0.01)
    assert adapted(with_soup[:20])[1] is None


@pytest.mark.parametrize(("variety", "is_measured"), [(0.0, False), (1.0, True)])
def test_a_related_type_shows_a_shift_only_in_a_mixed_sample(variety, is_measured):
    directions = np.eye(8, dtype=np.float32)
    directions[1] = 0.75 * directions[0] + 0.5 * directions[1]
    directions = adaptation._directions(directions)
    types = np.zeros(200, np.intp)
    own = 10 * directions[types] + np.eye(8, dtype=np.float32)[1]
    assert (adaptation._shift(own, types, directions, variety)[1] > 0.5) == is_measured


def test_only_the_boosted_clouds_of_a_small_model_soften_confidence(adapted, with_soup):
    found = adapted(with_soup)[1][0]
    assert found.softening == pytest.approx(1 + found.clouds.strength)
    assert found.clouds.strength > 0
    assert found._replace(candidates=np.arange(64)).softening == found._replace(clouds=None).softening == 1


def test_the_border_through_one_cloud_does_not_drift(adapted):
    """Cells between two types get either label by chance, and the sample cannot say which is right."""
    rates = np.vstack([RATES[2:], 0.55 * RATES[0] + 0.45 * RATES[1]])
    evidence, (found, gains) = adapted(draw(rates, 5, TYPES % 5))
    before = evidence.logits.argmax(axis=1)
    unguarded = found._replace(guard=None).gains(evidence)
    assert accuracy(evidence.logits + gains, before) > 0.99 > accuracy(evidence.logits + unguarded, before)


@pytest.mark.parametrize(("shortfall", "n_present", "need"), [(0.4, 8, 0), (0.4, 6, 1), (2.0, 8, 1)])
def test_a_sample_is_adapted_if_it_is_foreign_or_lacks_types(shortfall, n_present, need):
    assert adaptation._need(np.full(80, shortfall), np.arange(80) % n_present, 8) == need
