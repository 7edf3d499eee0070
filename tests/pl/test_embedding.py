import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.spatial import KDTree

import census_sc as cs
from census_sc._data.results.stored import open_result
from census_sc.pl import _cells


def at_points(ax, values, points):
    """`values` of the drawn points, in the order of `points`."""
    distances, order = KDTree(ax.collections[0].get_offsets()).query(points)
    assert distances.max() < 1e-5
    return np.asarray(values)[order]


def test_each_cell_has_its_types_stored_colour_and_each_type_is_named(blood, legible):
    ax = cs.pl.embedding(blood, show=False)
    labels = blood.obs["census_cell_type"]
    drawn = at_points(ax, [to_hex(color) for color in ax.collections[0].get_facecolors()], blood.obsm["X_umap"])
    assert list(drawn) == list(blood.uns["census_cell_type_colors"][labels.cat.codes])
    assert set(labels) <= set(legible(ax))
    assert labels.mode()[0] in [" ".join(text.get_text().split()) for text in ax.texts]


def test_no_line_passes_behind_another_name(blood):
    blood.obsm["X_umap"] = np.random.default_rng(0).standard_t(3, size=(blood.n_obs, 2))  # all types in one heap
    ax = cs.pl.embedding(blood, show=False)
    ax.figure.canvas.draw()
    paths = [line.get_path().transformed(line.get_transform()) for line in ax.lines]
    assert len(paths) > 3
    assert not any(path.intersects_bbox(text.get_window_extent().padded(-1)) for path in paths for text in ax.texts)


def test_scores_are_drawn_on_a_fixed_scale_beside_other_panels(blood, legible):
    blood.obs.loc[blood.obs_names[0], "census_confidence"] = np.nan
    axes = cs.pl.embedding(blood, ["confidence", "louvain", "n_genes"], basis="umap", show=False)
    points = axes[0].collections[0]
    drawn = at_points(axes[0], points.get_array().filled(np.nan), blood.obsm["X_umap"])
    np.testing.assert_allclose(drawn, blood.obs["census_confidence"])
    assert points.get_clim() == (0, 1)
    assert {"Confidence", "louvain", "n_genes", "10"} <= set(legible(axes))


def test_a_users_column_of_the_same_name_can_be_reached(blood, legible):
    blood.obs["cell_type"] = "mine"
    assert "mine" not in legible(cs.pl.embedding(blood, show=False))
    assert "mine" in legible(cs.pl.embedding(blood, "obs:cell_type", show=False))


def test_data_with_no_embedding_get_a_sketch_and_stay_unchanged(blood, legible, monkeypatch):
    monkeypatch.setattr(_cells, "SKETCHED_CELLS", 200)
    del blood.obsm["X_umap"]
    before = list(blood.obsm)
    ax = cs.pl.embedding(blood, "lineage", show=False)
    points = np.asarray(ax.collections[0].get_offsets())
    assert 150 < len(points) <= 200
    assert f"t-SNE of {len(points)} cells, with rare types favoured" in legible(ax)
    assert list(blood.obsm) == before

    cells = _cells.positions(open_result(blood), None)
    assert sorted(map(tuple, cells.points)) == sorted(map(tuple, points))
    broad = cs.get.labels(blood, level=2).to_numpy()[cells.rows]
    assert np.mean(broad[KDTree(cells.points).query(cells.points, 2)[1][:, 1]] == broad) > 0.85


@pytest.mark.parametrize("n_cells", [1, 3, 12])
def test_a_handful_of_cells(blood, legible, n_cells):
    few = blood[:n_cells].copy()
    del few.obsm["X_umap"]
    assert set(few.obs["census_cell_type"]) <= set(legible(cs.pl.embedding(few, show=False)))


def test_half_a_million_cells_of_every_type(blood, legible):
    rng, names = np.random.default_rng(0), cs.models.load("human").hierarchy.cell_types
    codes = rng.integers(len(names), size=500_000)
    large = ad.AnnData(
        obs=pd.DataFrame(
            {"census_cell_type": pd.Categorical.from_codes(codes, names)}, np.arange(len(codes)).astype(str)
        ),
        obsm={"X_umap": rng.normal(size=(len(codes), 2)) + 15 * rng.normal(size=(len(names), 2))[codes]},
        uns={"census": blood.uns["census"]},
    )
    ax = cs.pl.embedding(large, show=False)
    assert len(ax.collections[0].get_offsets()) == len(codes)
    ax.collections[0].set_visible(False)  # only the text is checked
    assert set(names) <= set(legible(ax))


def test_awkward_labels_are_plain_text(awkward, legible):
    names = awkward[0].obs["cell_type"].cat.categories
    for place in ("on data", "right margin"):
        texts = legible(cs.pl.embedding(awkward[0], legend_loc=place, show=False))
        assert set(names[:4]) <= set(texts)
        assert any("…" in text and text.endswith("end") for text in texts)


def test_a_mudata(blood, as_mudata, legible):
    assert "Cell type" in legible(cs.pl.embedding(as_mudata(blood), show=False))


@pytest.mark.filterwarnings("ignore::FutureWarning")  # mudata's own
@pytest.mark.parametrize("basis", [None, "wnn_umap"])
def test_the_joint_embedding_of_a_mudata(blood, basis):
    import mudata

    points = pd.DataFrame(blood.obsm.pop("X_umap"), blood.obs_names)
    mdata = mudata.MuData({"prot": ad.AnnData(obs=pd.DataFrame(index=["extra", *blood.obs_names[::-1]])), "rna": blood})
    mdata.obsm["X_wnn_umap"] = points.reindex(mdata.obs_names, fill_value=0).to_numpy()
    found = _cells.positions(open_result(mdata), basis)
    assert found.source == "X_wnn_umap"
    np.testing.assert_array_equal(found.points, points)


def test_ax_and_show(blood, monkeypatch):
    shown, settings = [], dict(plt.rcParams)
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    figure, ax = plt.subplots(figsize=(6, 6))
    assert cs.pl.embedding(blood, ax=ax) is ax
    assert (shown, plt.get_fignums(), tuple(figure.get_size_inches())) == ([], [figure.number], (6, 6))
    assert cs.pl.embedding(blood) is None
    assert shown == [True]
    assert dict(plt.rcParams) == settings
    with pytest.raises(ValueError, match="2 panel"):
        cs.pl.embedding(blood, ["cell_type", "confidence"], ax=ax)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "luvain"}, "louvain"),
        ({"color": []}, "at least one"),
        ({"basis": "X_umpa"}, "X_umap"),
        ({"legend_loc": "left"}, "legend_loc"),
        ({"key": "other"}, "census"),
    ],
)
def test_mistakes_are_named_and_leave_no_figure(blood, options, message):
    with pytest.raises(ValueError, match=message):
        cs.pl.embedding(blood, **options)
    assert plt.get_fignums() == []
