import warnings
from itertools import combinations

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import census_sc as cs


@pytest.fixture(autouse=True)
def no_screen():
    matplotlib.use("agg")
    yield
    plt.close("all")


@pytest.fixture
def blood(annotated_blood):
    return annotated_blood.copy()


@pytest.fixture(scope="session")
def tumour(real):
    """A pancreatic tumour as two samples, with calls, copy number and a stand-in for an embedding. Do not change it."""
    adata = real("pancreas_moncada_pdacA")
    adata.var_names_make_unique()
    adata = adata[::2].copy()
    adata.obs["half"] = np.where(np.arange(adata.n_obs) % 2, "odd", "even")
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    cs.tl.annotate(adata, organ="pancreas", cancer=True, sample_key="half", n_jobs=1)
    cs.tl.cnv(adata, n_jobs=1)
    return adata


@pytest.fixture(scope="session")
def awkward():
    """Cells and their own model, with labels that are markup, TeX, template code, or very long."""
    adata = cs.datasets.simulate(100, n_types=5, n_genes=300, n_donors=2)
    names = [
        "<script>document.title='ran'</script>",
        '"><img src=x> & co',
        r"$\nope{$",
        "_{{ 7 * 7 }}",
        "long " * 40 + "end",
    ]
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(names)
    adata.obs["donor"] = adata.obs["donor"].cat.rename_categories(["<b>one</b>", "zwei ü"])
    adata.obsm["X_umap"] = (
        np.random.default_rng(0).normal(size=(100, 2)) + 4 * adata.obs["cell_type"].cat.codes.to_numpy()[:, None]
    )
    model = cs.tl.train(adata, "cell_type", recipe=cs.Recipe(folds=0, rounds=3), name="<i>mine</i>", n_jobs=1)
    cs.tl.annotate(adata, model, n_jobs=1)
    return adata, model


@pytest.fixture
def as_mudata():
    def wrap(adata):
        with warnings.catch_warnings(action="ignore"):  # mudata's own deprecations
            import mudata

            return mudata.MuData({"rna": adata})

    return wrap


def corners(text):
    """Of the text's own rectangle, which is smaller than its bounding box if it is turned."""
    angle, centre = text.get_rotation(), text.get_window_extent().corners().mean(axis=0)
    text.set_rotation(0)
    half = text.get_window_extent().size / 2 - 0.5
    text.set_rotation(angle)
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return centre + half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ np.array([[cos, sin], [-sin, cos]])


def overlap(first, second):
    sides = np.vstack([np.diff(first[:3], axis=0), np.diff(second[:3], axis=0)]).T
    a, b = first @ sides, second @ sides
    return ((a.max(axis=0) > b.min(axis=0)) & (b.max(axis=0) > a.min(axis=0))).all()


@pytest.fixture
def legible(monkeypatch):
    """Draws a figure, checks that no text meets another or is clipped at any resolution, and returns the texts."""

    def check(axes):
        figure, drawn, draw = np.ravel(axes)[0].figure, {}, Text.draw

        def note(text, renderer):
            if text.get_visible() and text.get_text():
                drawn[text] = None
            draw(text, renderer)

        with monkeypatch.context() as patch:
            patch.setattr(Text, "draw", note)
            figure.canvas.draw()
        boxes = [(" ".join(text.get_text().split()), corners(text)) for text in drawn]
        assert [name for name, box in boxes if (box < 0).any() or (box > figure.bbox.size).any()] == []
        assert [(one[0], other[0]) for one, other in combinations(boxes, 2) if overlap(one[1], other[1])] == []
        for dpi in (50, 80, 96, figure.dpi):  # text is longest at the first three
            figure.set_dpi(dpi)
            reach = figure.get_tightbbox(figure.canvas.get_renderer())
            assert (reach.min >= 0).all(), dpi
            assert (reach.max <= figure.get_size_inches()).all(), dpi
        return [name for name, _ in boxes]

    return check
