import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from scipy.spatial.distance import pdist

import census_sc as cs
from census_sc._core.classifier.hierarchy import ward
from census_sc._data.results.palette import node_colors, oklab

layouts = pytest.mark.parametrize("layout", ["straight", "circular"])


@layouts
def test_every_type_of_the_built_in_model_can_be_read_and_has_its_colour(layout, legible):
    tree = cs.models.load("human").hierarchy
    ax = cs.pl.hierarchy(layout=layout, show=False)
    groups = [tree.names[node] for node in tree.splits[1:]] if layout == "straight" else ["immune cell"]
    assert {*groups, *tree.cell_types} <= set(legible(ax))
    outline = [tree.names[node] for node in tree.depth_first if not tree.children(node)]
    assert [to_hex(color) for color in ax.collections[1].get_facecolors()] == list(map(node_colors(tree).get, outline))


@layouts
def test_the_175_names_of_tabula_sapiens(layout, shared, legible):
    names = (shared / "published" / "tabula_sapiens_leaves.txt").read_text().strip().splitlines()
    tree = ward(np.random.default_rng(0).normal(size=(len(names), 4)) ** 3, names)
    table = pd.DataFrame({"child": tree.names[1:], "parent": [tree.names[node] for node in tree.parents[1:]]})
    assert sorted(legible(cs.pl.hierarchy(table, layout=layout, show=False))) == sorted(names)


@layouts
def test_a_query_shows_its_types_and_counts(layout, blood, legible):
    texts, counts = (
        legible(cs.pl.hierarchy(blood, layout=layout, show=False)),
        blood.obs["census_cell_type"].value_counts(),
    )
    assert {f"{name} ({count})" for name, count in counts.items()} | {"700 cells"} <= set(texts)
    assert "hepatocyte" not in texts


def test_a_circle_of_few_types_fits_a_page(blood):
    assert cs.pl.hierarchy(blood, layout="circular", show=False).figure.get_figwidth() < 13


def test_a_subtree_with_the_types_that_were_not_found(blood, legible):
    texts = legible(cs.pl.hierarchy(blood, node="t cell", all_types=True, show=False))
    assert f"T cell ({(cs.get.labels(blood, level='T cell') == 'T cell').sum()})" in texts
    assert "thymocyte" in texts
    assert not any("B cell" in text for text in texts)


def test_malignant_cells_are_not_counted_as_their_normal_type(tumour, legible):
    calls = tumour.obs["census_malignant"]
    n_epithelial = ((calls == "normal") & (tumour.obs["census_lineage"] == "epithelial")).sum()
    texts = legible(cs.pl.hierarchy(tumour, show=False))
    assert {f"malignant cell ({(calls == 'malignant').sum()})", f"epithelial cell ({n_epithelial})"} <= set(texts)


def test_a_users_label_hangs_from_its_nearest_node_in_its_own_colour(blood, legible):
    cs.tl.relabel(blood, cells=np.arange(700) < 30, label="mine", terms={"mine": "CD8 T cell"})
    ax = cs.pl.hierarchy(blood, node="CD8 T cell", show=False)
    assert "mine (30)" in legible(ax)
    color = blood.uns["census_cell_type_colors"][blood.obs["census_cell_type"].cat.categories.get_loc("mine")]
    assert color in map(to_hex, ax.collections[1].get_facecolors())


def test_a_type_is_still_named_when_a_users_label_is_a_kind_of_it(blood, legible):
    name = blood.obs["census_cell_type"].mode()[0]
    cells = blood.obs_names[blood.obs["census_cell_type"] == name]
    cs.tl.relabel(blood, cells=cells[:9], label="mine", terms={"mine": name})
    assert {"mine (9)", f"{name} ({len(cells) - 9})"} <= set(legible(cs.pl.hierarchy(blood, show=False)))


def test_mistakes():
    with pytest.raises(ValueError, match="circular"):
        cs.pl.hierarchy(layout="circle")
    with pytest.raises(ValueError, match="'child' and 'parent'"):
        cs.pl.hierarchy(pd.DataFrame({"a": [1]}))


def test_related_types_are_told_apart():
    tree = cs.models.load("human").hierarchy
    colors, below = node_colors(tree), tree.below

    def least_distance(names):
        return pdist(oklab(np.array([to_rgb(colors[name]) for name in names]))).min()

    def types_of(name):
        return np.array(tree.cell_types)[below[tree.names.index(name)]]

    assert least_distance(types_of("immune cell")) > 0.06  # three times what can just be seen
    assert least_distance(types_of("T cell")) > 0.1
    assert all(least_distance([tree.names[at] for at in tree.children(node)]) > 0.04 for node in tree.splits)


def test_oklab_has_its_published_values():
    expected = [[1, 0, 0], [0.628, 0.225, 0.126]]
    np.testing.assert_allclose(oklab(np.array([[1.0, 1, 1], [1, 0, 0]])), expected, atol=1e-3)
