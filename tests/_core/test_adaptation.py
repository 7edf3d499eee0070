import numpy as np
import pytest
from scipy import sparse

import census_sc as cs
from census_sc._core.classifier import linear, regression
from census_sc._core.classifier.features import cell_levels
from census_sc._core.classifier.routing import softmax
from census_sc._core.classifier.scoring import Evidence
from census_sc._core.stabilize import adaptation, clouds

TYPES = np.arange(1200) % 6
RNG = np.random.default_rng(0)
RATES = RNG.lognormal(-1.5, 1, 600) * RNG.lognormal(0, 0.3, (6, 600))


def draw(rates, seed, types=TYPES):
    return cell_levels(sparse.csr_array(np.random.default_rng(seed).poisson(rates[types]).astype(np.float32)))


@pytest.fixture(scope="module")
def model():
    """The weights, intercepts and expected logits of a model of six close types."""
    levels = draw(RATES, 1)
    examples = regression.Examples(levels, TYPES, np.full(1200, 1 / 200))
    weights, intercept = regression.fit_linear(examples, 1e-3, np.ones(600, np.float32), np.random.default_rng(0))
    return weights, intercept, linear.describe_types(levels, TYPES)[0] @ weights


@pytest.fixture(scope="module")
def adapted(model):
    """Gives the evidence of any levels, and what `adapt` makes of it."""
    weights, intercept, expected = model

    def run(query):
        has_genes = (np.diff(query.indptr) > 0).astype(np.float32)
        evidence = Evidence((query @ weights + intercept).astype(np.float32), has_genes, np.ones(query.shape[0]), None)
        return evidence, adaptation.adapt(evidence, evidence.calibrated, intercept, expected, need=1.0)

    return run


@pytest.fixture(scope="module")
def by_own_clouds(model):
    """Gives the logits of any levels, before and after `OwnClouds`."""
    weights, intercept, _ = model

    def run(query):
        logits = (query @ weights + intercept).astype(np.float32)
        own = logits.argmax(axis=1)
        return logits, logits + clouds.OwnClouds.of(logits, own, intercept, 1.0).gains(logits, own)

    return run


@pytest.fixture(scope="module")
def with_soup():
    """Two fifths of each cell's counts are the first type's."""
    return draw(0.6 * RATES + 0.4 * RATES[0], 3)


def accuracy(logits, types=TYPES):
    return np.mean(logits.argmax(axis=1) == types)


def test_cells_are_won_back_from_the_type_that_fills_the_soup(adapted, by_own_clouds, with_soup):
    evidence, (found, _, gains) = adapted(with_soup)
    assert found.shift.argmax() == 0
    assert accuracy(evidence.logits + gains) > accuracy(evidence.logits) + 0.05
    assert accuracy(by_own_clouds(with_soup)[1]) >= accuracy(evidence.logits)


def test_cells_join_a_cloud_that_is_clearly_theirs(by_own_clouds):
    before, after = by_own_clouds(draw(10 * (0.55 * RATES + 0.45 * RATES[0]), 3))
    assert accuracy(after) > accuracy(before) + 0.03


@pytest.mark.parametrize("types", [TYPES, np.full(300, 2)])
def test_cells_like_the_reference_lose_nothing_even_if_sorted(adapted, by_own_clouds, types):
    query = draw(RATES, 4, types)
    evidence, (_, _, gains) = adapted(query)
    for after in (evidence.logits + gains, by_own_clouds(query)[1]):
        assert accuracy(after, types) >= accuracy(evidence.logits, types) - 0.01 > 0.85


def test_a_type_too_rare_for_a_cloud_keeps_its_cells(by_own_clouds):
    before, after = by_own_clouds(draw(3 * RATES, 4, np.repeat([0, 1, 2], [3, 200, 200])))
    assert list(before[:3].argmax(axis=1)) == [0, 0, 0]
    np.testing.assert_array_equal(after[:3], before[:3])


def test_the_rest_of_a_sample_is_treated_as_the_cells_learnt_from(adapted, with_soup):
    evidence, (found, _, gains) = adapted(with_soup)
    later = found.gains(found.points(evidence))
    assert accuracy(evidence.logits + later, (evidence.logits + gains).argmax(axis=1)) > 0.98


def test_empty_cells_teach_nothing_and_a_few_cells_are_left_alone(adapted, with_soup):
    padded = sparse.vstack([with_soup, sparse.csr_array((500, 600), dtype=np.float32)], format="csr")
    np.testing.assert_allclose(adapted(padded)[1][2][:1200], adapted(with_soup)[1][2], atol=0.01)
    assert adaptation.need_to_adapt(np.ones(20), TYPES[:20], 6) == 0


@pytest.mark.parametrize(("variety", "is_measured"), [(0.0, False), (1.0, True)])
def test_a_related_type_shows_a_shift_only_in_a_mixed_sample(variety, is_measured):
    directions = np.eye(8, dtype=np.float32)
    directions[1] = 0.75 * directions[0] + 0.5 * directions[1]
    directions = clouds.directions(directions)
    types = np.zeros(200, np.intp)
    own = 10 * directions[types] + np.eye(8, dtype=np.float32)[1]
    assert (adaptation._shift(own, types, directions, variety)[1] > 0.5) == is_measured


def test_the_border_through_one_cloud_does_not_drift(adapted, by_own_clouds):
    """Cells between two types get either label by chance, and the sample cannot say which is right."""
    rates = np.vstack([RATES[2:], 0.55 * RATES[0] + 0.45 * RATES[1]])
    query = draw(rates, 5, TYPES % 5)
    evidence, (_, _, refitted) = adapted(query)
    before = evidence.logits.argmax(axis=1)
    assert accuracy(by_own_clouds(query)[1], before) > 0.99 > accuracy(evidence.logits + refitted, before)


@pytest.mark.parametrize(("shortfall", "n_present", "need"), [(0.4, 8, 0), (0.4, 6, 1), (2.0, 8, 1)])
def test_a_sample_is_adapted_if_it_is_foreign_or_lacks_types(shortfall, n_present, need):
    assert adaptation.need_to_adapt(np.full(80, shortfall), np.arange(80) % n_present, 8) == need


def test_a_small_model_does_not_cost_the_ducts_of_another_study_their_cells(real):
    reference, query = real("pancreas_cells_and_nuclei"), real("pancreas_baron2016_h2h4")
    obs = cs.tl.annotate(query, cs.tl.train(reference, "author_label"), copy=True).obs
    is_right = obs.loc[obs["author_label"] == "ductal", ["census_cell_type_unsmoothed", "census_cell_type"]]
    before, after = (is_right.astype(str) == "Ductal cells").mean()
    assert after > before - 0.05 > 0.5


def test_the_border_between_stages_of_a_lineage_does_not_drift(real):
    marrow = real("aml_vangalen")
    is_early = (marrow.obs["author_label"] == "earlyEry") & (marrow.obs["malignant"] == "no")
    labels = cs.tl.annotate(marrow, organ="bone marrow", copy=True).obs[is_early].filter(regex="type(_unsmoothed)?$")
    is_right = labels.astype(str).isin(["erythroid progenitor", "erythroblast", "erythrocyte"]).mean()
    assert is_right["census_cell_type"] > is_right["census_cell_type_unsmoothed"] - 0.05 > 0.3


def test_a_cell_that_gets_its_own_label_back_is_not_confident(adapted, with_soup):
    evidence, (found, points, gains) = adapted(with_soup)
    types = softmax((evidence.logits + gains) * np.float32(3))
    found = found.with_neighbors(points, types[::-1], evidence.trust > 0)._replace(related=np.ones((6, 6), bool))
    own = (types.argmax(axis=1) + 1) % 6
    found.weigh(points, types, own)
    assert 0.5 < types.max(axis=1)[types.argmax(axis=1) == own].max() < 0.51


def test_cells_that_the_soup_gives_a_wrong_label_are_seldom_confident(real):
    cells, rng = real("pbmc_hao2021"), np.random.default_rng(0)
    counts, author = sparse.csr_array(cells.X).toarray().astype(int), cells.obs["author_label"].astype(str)
    soup, share = counts[author == "Monocytes"].sum(axis=0), rng.beta(1, 3, len(counts))
    ambient = rng.poisson(np.outer(share * counts.sum(axis=1), soup / soup.sum()))
    cells.X = sparse.csr_array(rng.binomial(counts, 1 - share[:, None]) + ambient, dtype=np.float32)
    obs = cs.tl.annotate(cells, organ="blood", copy=True).obs[~author.str.contains("Mono|DC")]
    confidence = obs["census_confidence"][obs["census_cell_type"].str.contains("monocyte")]
    assert len(confidence) > 50
    assert (confidence >= 0.9).mean() < 0.15


@pytest.mark.parametrize(
    ("source", "share", "label"),
    [("regular atrial cardiac myocyte", 0.2, "atrial cardiomyocyte"), ("fibroblast", 0.35, "fibroblast")],
)
def test_the_type_that_fills_the_soup_keeps_its_own_cells(real, alter, source, share, label):
    nuclei = real("heart_nuclei_kanemaru2023")
    sheds = (nuclei.obs["author_label"] == source).to_numpy()
    obs = cs.tl.annotate(alter.with_ambient(nuclei, sheds, share), organ="heart", copy=True).obs[sheds]
    assert obs["census_cell_type"].str.contains(label).mean() > 0.95
