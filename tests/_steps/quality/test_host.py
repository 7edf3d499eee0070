import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import KDTree

import census_sc as cs
from census_sc._data.results.stored import open_result
from census_sc.pl._cells import positions


@pytest.fixture(scope="module")
def parts(real):
    tumour, host = real("pancreas_moncada_pdacA"), real("mouse_pancreas_baron2016")[::6].copy()
    tumour.var_names_make_unique()
    return tumour, host


@pytest.fixture
def xenograft(parts, draw):
    """The last ten barcodes hold a cell of each species."""
    tumour, host = parts
    human, rng = sparse.csr_matrix(tumour.X[(tumour.obs["malignant"] == "yes").to_numpy()]), np.random.default_rng(0)
    mouse = sparse.csr_matrix(host.X)
    ambient = draw(human, 0.02 * np.asarray(mouse.sum(axis=1)).ravel(), rng)
    deep = [counts[np.argsort(np.asarray(counts.sum(axis=1)).ravel())[-110:-100]] for counts in (human, mouse)]
    var = pd.DataFrame(index=[*("GRCh38_" + tumour.var_names), *("mm10___" + host.var_names)])
    adata = ad.AnnData(sparse.bmat([[human, None], [ambient, mouse], deep], format="csr"), var=var)
    adata.obs["kind"] = np.repeat(["human", "mouse", "both"], [human.shape[0], host.n_obs, 10])
    return adata


def test_each_cell_is_read_by_its_own_genome(xenograft, parts):
    cs.tl.annotate(xenograft, organ="pancreas", cancer=True)
    human, mouse, both = (xenograft.obs[xenograft.obs["kind"] == kind] for kind in ("human", "mouse", "both"))
    assert set(human["census_species"]) == {"human"} and np.mean(human["census_malignant"] == "malignant") > 0.9
    assert set(mouse["census_species"]) == {"mouse"} and set(mouse["census_malignant"]) == {"normal"}
    alone = cs.tl.annotate(parts[1], organ="pancreas", copy=True).obs["census_cell_type"]
    assert np.mean(mouse["census_cell_type"].to_numpy(str) == alone.to_numpy(str)) > 0.95
    assert set(both["census_quality"]) == {"doublet"} and set(both["census_doublet_score"]) == {1}


def test_a_model_with_malignant_types_does_not_label_the_host(xenograft, parts):
    reference = parts[0][::4].copy()
    reference.obs["label"] = np.where(reference.obs["malignant"] == "yes", "tumour", "normal")
    cs.tl.annotate(xenograft, cs.tl.train(reference, "label", malignant="tumour"))
    mouse = xenograft.obs[xenograft.obs["kind"] == "mouse"]
    assert set(mouse["census_quality"]) == {"other species"} and set(mouse["census_cell_type"]) == {"unknown"}


def test_a_mouse_cells_evidence_and_place_come_from_its_own_genes(xenograft):
    adata = cs.tl.annotate(xenograft[::3], organ="pancreas", copy=True)
    labels = adata.obs["census_cell_type"].to_numpy(str)
    beta = np.flatnonzero((adata.obs["kind"] == "mouse") & (labels == "pancreatic beta cell"))
    assert "INS" in set(cs.get.evidence(adata, beta[0])["gene"])
    cells = positions(open_result(adata), None)
    nearest = KDTree(cells.points).query(cells.points, 2)[1][:, 1]
    is_beta = np.isin(cells.rows, beta)
    assert is_beta[nearest][is_beta].mean() > 0.9
