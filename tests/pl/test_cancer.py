from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import census_sc as cs


def widths(ax):
    """Rows by categories."""
    bars = {part.get_label(): {round(bar.get_center()[1]): bar.get_width() for bar in part} for part in ax.containers}
    return pd.DataFrame(bars).fillna(0).sort_index()


def test_bars_are_each_samples_shares(tumour, legible):
    axes = cs.pl.origin(tumour, show=False)
    for ax, column in zip(axes, ("census_malignant", "census_cell_of_origin"), strict=True):
        expected = pd.crosstab(tumour.obs["half"], tumour.obs[column], normalize="index")
        np.testing.assert_allclose(widths(ax)[list(expected.columns)], expected)
    assert {"even (482)", "malignant", tumour.obs["census_cell_of_origin"].mode()[0]} <= set(legible(axes))


def test_samples_with_no_malignant_cell_say_so(tumour, legible):
    normal = tumour[tumour.obs["census_malignant"] == "normal"].copy()
    assert legible(cs.pl.origin(normal, show=False)).count("none") == 2


def test_cells_with_no_sample_are_a_row(tumour, legible):
    some = tumour[:100].copy()
    some.obs["number"] = [1.0] * 60 + [np.nan] * 40
    assert {"1.0 (60)", "(no value) (40)"} <= set(legible(cs.pl.origin(some, "number", show=False)))


def test_the_heat_map_holds_each_groups_profiles(tumour, legible):
    ax = cs.pl.cnv(tumour, "half", show=False)
    for image, half in zip(ax.images, ("even", "odd"), strict=True):
        expected = tumour.obsm["census_cnv"][tumour.obs["half"] == half]
        np.testing.assert_allclose(np.sort(image.get_array(), axis=0), np.sort(expected, axis=0))
        assert image.get_clim() == (-1, 1)
    assert {str(number) for number in range(1, 23)} <= set(legible(ax))
    chromosomes = tumour.uns["census_cnv"]["chromosome"]
    assert [chromosomes[int(tick.get_position()[0])] for tick in ax.get_xticklabels()] == list(
        map(str, range(1, 23, 2))
    )


def test_small_groups_are_pooled_but_never_malignant_cells(tumour, legible):
    malignant = (tumour.obs["census_cell_type"] == "malignant cell").to_numpy()
    few = tumour[~malignant | (malignant.cumsum() <= 3)].copy()
    ax = cs.pl.cnv(few, "census_cell_type", show=False)
    assert "malignant cell (3)" in legible(ax)
    assert ax.get_yticklabels()[-1].get_text().startswith("smaller groups")
    assert sum(len(image.get_array()) for image in ax.images) == few.n_obs


def test_the_missing_step_is_named(blood):
    with pytest.raises(ValueError, match="cancer=True"):
        cs.pl.origin(blood)
    with pytest.raises(ValueError, match=r"cs\.tl\.cnv"):
        cs.pl.cnv(blood)


@pytest.fixture(scope="module")
def clonal():
    adata = cs.datasets.simulate(700, n_clones=2, n_donors=2)
    return cs.tl.annotate(adata, organ="liver", cancer=True, sample_key="donor", copy=True)


def test_each_clone_is_a_band_of_its_segments_below_its_parent(clonal, legible, tmp_path):
    ax, tree = cs.pl.cnv(clonal, show=False), cs.get.clones(clonal).set_index("clone")
    names = [label.get_text().split(" (")[0] for label in ax.get_yticklabels()]
    assert sorted(names) == sorted(tree.index)
    assert [tree["parent"][name] for name in names] == ["normal", names[0], "normal", names[2]]
    assert f"{names[0]} ({tree['n_cells'][names[0]]})" in legible(ax)
    dots = [line.get_ydata()[0] for line in ax.lines if line.get_marker() == "o"]
    np.testing.assert_allclose(dots, ax.get_yticks())
    cs.export.segments(clonal, tmp_path / "clones.seg")
    segments = pd.read_csv(tmp_path / "clones.seg", sep="\t").groupby("ID")["seg.mean"]
    for name, image in zip(names, ax.images, strict=True):
        drawn, written = image.get_array().compressed(), segments.get_group(name).to_numpy()
        np.testing.assert_allclose(*(own[abs(np.diff(own, prepend=9)) > 0.01] for own in (drawn, written)), atol=1e-3)


def test_cells_are_drawn_by_clone_and_a_subset_keeps_its_own(clonal, legible):
    one = cs.tl.cnv(clonal, copy=True)[clonal.obs["donor"] == "donor 2"].copy()
    ax, sizes = cs.pl.cnv(one, show=False), one.obs["census_clone"].value_counts()
    assert {f"{name} ({size})" for name, size in sizes.items()} == {text for text in legible(ax) if "clone" in text}
    assert sum(len(image.get_array()) for image in ax.images) == one.n_obs
    one.obs["census_clone"] = one.obs["census_clone"].cat.rename_categories(["A", "B"])
    assert f"malignant cell ({sizes.sum()})" in legible(cs.pl.cnv(one, show=False))
    del one.obsm["census_cnv"]
    assert len(cs.pl.cnv(one, show=False).images) == 4


def test_the_cancer_types_and_the_notes_are_written(clonal, legible):
    texts = [" ".join(text.split()) for text in legible(cs.pl.origin(clonal, show=False))]
    assert sum(text.startswith("colorectal adenocarcinoma (COAD ") for text in texts) == 2
    assert any("'donor 2'" in text and "may be a metastasis" in text for text in texts)


@pytest.mark.parametrize("plot", ["origin", "composition", "cnv"])
def test_long_names_stay_clear_of_the_edge_of_a_coarse_picture(tumour, plot):
    adata = tumour.copy()
    adata.obs["half"] = adata.obs["half"].astype(str) + " cells of the initial biopsy, left lateral wall of the ileum"
    saved = BytesIO()
    np.ravel(getattr(cs.pl, plot)(adata, "half", show=False))[0].figure.savefig(saved, dpi=80)
    saved.seek(0)
    pixels = imread(saved)
    assert (pixels[[0, -1]] == 1).all()
    assert (pixels[:, [0, 1, -2, -1]] == 1).all()


def test_a_subset_without_cells_has_no_bars():
    adata = cs.tl.annotate(cs.datasets.simulate(200, n_clones=1), cancer=True, copy=True)
    assert [len(ax.patches) for ax in cs.pl.origin(adata[:0].copy(), show=False)] == [0, 0]
