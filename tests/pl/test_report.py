import json
import os
import re
import shutil
import subprocess
from html import unescape

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest

import census_sc as cs
from census_sc._io import files

# The report forbids scripts, so a page of ours frames it and looks inside.
INSPECTOR = """<pre id="found"></pre><iframe src="report.html" width="1200" height="800" onload="
const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
const shown = () => all('#hierarchy summary, #hierarchy div').filter((node) => node.checkVisibility()).length;
const before = shown();
page.querySelector('#hierarchy summary').click();
found.textContent = JSON.stringify({
  title: page.title,
  tags: all('*').map((node) => node.localName),
  pictures: Object.fromEntries(all('img').map((image) => [image.id, image.naturalWidth])),
  requests: this.contentWindow.performance.getEntriesByType('resource').length,
  brokenLinks: all('a').filter((link) => !page.querySelector(link.getAttribute('href'))).length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  folding: [before, shown()],
  bars: all('.bar').map((bar) => [...bar.children].map((part) => [part.title, part.offsetWidth / bar.offsetWidth])),
  sections: Object.fromEntries(all('section').map((section) => [section.id, section.textContent])),
});"></iframe>"""
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture
def in_chromium(tmp_path):
    """Writes a report, and returns what the browser made of it."""
    # Chrome first: Ubuntu lets it start its sandbox, but not a Chromium that was unpacked by hand, as on GitHub.
    if not (chromium := next(filter(None, map(shutil.which, ("google-chrome", "chromium", "chromium-browser"))), None)):
        pytest.skip("needs chromium on PATH")

    def look(data, **options):
        cs.pl.report(data, tmp_path / "report.html", **options)
        (inspector := tmp_path / "inspector.html").write_text(INSPECTOR)
        flags = [*FLAGS.split(), f"user-data-dir={tmp_path / 'profile'}", "allow-file-access-from-files", "dump-dom"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("no-sandbox")
        command = [chromium, *(f"--{flag}" for flag in flags), inspector.as_uri()]
        page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
        return json.loads(unescape(re.search(r'<pre id="found">(.*?)</pre>', page, re.DOTALL)[1]))

    return look


def section(path, name):
    return unescape(re.search(rf'<section id="{name}">(.*?)</section>', path.read_text("utf-8"), re.DOTALL)[1])


def test_a_tumours_report_in_a_browser(tumour, in_chromium):
    page = in_chromium(tumour)
    expected = ("cell_type", "confidence", "novelty", "markers", "origin", "malignant_score", "cnv")
    assert set(page["pictures"]) >= {f"{name}-picture" for name in expected}
    assert list(page["sections"])[:3] == ["findings", "doubts", "malignancy"]
    assert min(page["pictures"].values()) > 300
    assert (page["requests"], page["brokenLinks"], page["overflow"]) == (0, 0, 0)
    assert page["folding"][0] > page["folding"][1] > 0

    record, even = tumour.uns["census"], tumour.obs["census_cell_type"][tumour.obs["half"] == "even"]
    drawn = {title.split(": ")[0]: width for title, width in page["bars"][0]}
    assert drawn == pytest.approx(even.astype(str).value_counts(normalize=True).to_dict(), abs=0.003)
    assert "963 cells in 2 samples" in page["sections"]["findings"]
    assert f"{(tumour.obs['census_malignant'] == 'malignant').sum()} malignant cells" in page["sections"]["findings"]
    samples, text = record["malignancy"]["samples"], page["sections"]["malignancy"]
    for found in (
        f"{samples['malignant_share'][0]:.1%}",
        f"{samples['copy_number_evidence'][0]:+.1f}",
        samples["origin"][0],
        samples["cancer_type"][0],
    ):
        assert found in text
    for fact in (cs.__version__, record["model"]["hash"][:12], "btad714", "in: pancreas.", "Each sample"):
        assert fact in page["sections"]["methods"]
    for clone in cs.get.clones(tumour).itertuples():
        assert f"{clone.clone}{clone.parent}{clone.n_cells}{clone.changes}" in page["sections"]["copy-number"]
    assert all(step in page["sections"]["methods"] for step in ("score of 0.8", "clones", "TCGA", "cell of origin"))
    assert cs.models.load("human").classifier.describe() in page["sections"]["methods"]
    assert not re.search("programs|corrected|Mouse|hepatocyte", page["sections"]["methods"])


def test_users_text_stays_text_in_a_browser(awkward, in_chromium):
    adata, model = awkward[0].copy(), awkward[1]
    cs.tl.relabel(adata, cells=np.arange(adata.n_obs) < 1, label="<u>corrected</u>")
    cs.tl.states(adata, {"<u>state</u>": adata.var_names[:20]}, within=adata.obs["cell_type"].cat.categories[0])
    page = in_chromium(adata, model=model, sample_key="donor", groupby="cell_type", title="</title><u>mine</u>")
    assert page["title"] == "</title><u>mine</u>"
    assert not {"script", "u"} & set(page["tags"])
    assert page["tags"].count("img") == len(page["pictures"]) >= 4
    assert all("<u>corrected</u>" in page["sections"][name] for name in ("findings", "doubts", "corrections"))
    for name in ("composition", "hierarchy", "review"):
        assert all(label in page["sections"][name] for label in adata.obs["cell_type"].cat.categories)
    assert all(donor in page["sections"]["composition"] for donor in ("<b>one</b>", "zwei ü"))
    assert "<i>mine</i>" in page["sections"]["methods"]
    assert {title.rsplit(": ", 1)[0] for bar in page["bars"] for title, _ in bar} == set(adata.obs["census_cell_type"])


def test_doubtful_novel_and_mixed_groups_are_listed_and_sound_ones_are_not(awkward, tmp_path):
    adata = awkward[0].copy()
    groups = np.array(["unsure", "strange", "sound", "blend", "blend"])[adata.obs["cell_type"].cat.codes]
    adata.obs["cluster"] = groups
    adata.obs["census_confidence"] = np.where(groups == "unsure", 0.3, 0.9)
    adata.obs["census_novelty"] = np.where(groups == "strange", 0.8, 0.1)
    cs.pl.report(adata, tmp_path / "report.html", groupby="cluster")
    listed, rest = section(tmp_path / "report.html", "review").split("<details>")
    rows = {re.match("<td>(\\w+)", row)[1]: row for row in listed.split("<tr>")[2:]}
    assert set(rows) == {"unsure", "strange", "blend"}
    assert "100% have low confidence" in rows["unsure"]
    assert "100% are unlike every known type" in rows["strange"]
    assert "50% are" in rows["blend"]
    assert "sound" in rest
    assert all(f"cluster {name}" in section(tmp_path / "report.html", "doubts") for name in rows)
    assert "not at hand" in section(tmp_path / "report.html", "markers")
    assert not re.search(r">[^<]*\bcell\d+\b", (tmp_path / "report.html").read_text("utf-8"))
    assert plt.get_fignums() == []


def test_a_file_on_disk_and_a_mudata_give_the_same_text(awkward, as_mudata, tmp_path):
    adata, path = awkward[0].copy(), tmp_path / "report.html"
    cs.tl.annotate(adata, awkward[1], sample_key="donor", node_probabilities=False, key_added="mine")
    files.write(adata, tmp_path / "cells.h5ad")
    backed, texts = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r"), []
    for data in (adata, backed, as_mudata(adata)):
        cs.pl.report(data, path, key="mine")
        texts.append([section(path, name) for name in ("composition", "hierarchy", "review", "methods")])
    backed.file.close()
    assert texts[0] == texts[1] == texts[2]
    assert "zwei ü" in texts[0][0]


def test_a_note_stands_once_and_a_subset_says_that_the_table_is_of_more_cells(tumour, tmp_path):
    subset = tumour[:100].copy()
    subset.uns["census"]["malignancy"]["samples"]["note"] = np.array(["Mind this."] * 2)
    cs.pl.report(subset, tmp_path / "report.html")
    text = section(tmp_path / "report.html", "malignancy")
    assert section(tmp_path / "report.html", "doubts").count("Mind this.") == 1
    assert f"was made on {tumour.n_obs} cells" in section(tmp_path / "report.html", "doubts")
    assert "<small>0.00<" not in text


def test_a_raw_matrix_with_states_and_a_correction_by_assignment(tmp_path):
    adata, path = cs.datasets.tumour(), tmp_path / "report.html"
    adata = adata[::3].copy()
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    cs.tl.annotate(adata, organ="colon", cancer=True, n_jobs=1)
    cs.tl.states(adata, n_jobs=1)
    obs, named = adata.obs, cs.get.states(adata, named=True)
    for state in ("cycling", "hypoxia", "exhausted"):
        assert named[state][obs[f"true_{state}"]].mean() > 0.9
    is_b, n_empty = obs["true_type"] == "B cell", (obs["census_quality"] == "empty").sum()
    obs["census_cell_type"] = obs["census_cell_type"].astype(str).mask(is_b, "neutrophil")
    obs["census_quality"] = obs["census_quality"].astype(str).mask(obs["true_type"] == "fibroblast", "doublet")
    cs.pl.report(adata, path)
    assert n_empty == obs["true_type"].isna().sum()
    for fact in ("<b>400 cells</b>", f"{n_empty:,} barcodes held no cell", "cycling", f"corrected {is_b.sum()} cells"):
        assert fact in section(path, "findings")
    assert "100% are doublets" in section(path, "doubts")
    assert "CL:0000775" in section(path, "corrections")
    assert "<th>T cell<td>exhausted" in section(path, "states")
    assert not any("unknown" in section(path, name) for name in ("findings", "doubts", "composition", "review"))
    assert all(fact in section(path, "methods") for fact in ("empty droplets", "Gavish", "corrected by the user"))


def test_a_failure_leaves_the_old_file(blood, awkward, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="louvain"):
        cs.pl.report(blood, path, groupby="luvain")
    with pytest.raises(ValueError, match="hash"):
        cs.pl.report(blood, path, model=awkward[1])
    with pytest.raises(ValueError, match=r"\.html"):
        cs.pl.report(blood, tmp_path / "cells.h5ad")
    with pytest.raises(OSError, match="Cannot write"):
        cs.pl.report(blood, tmp_path / "missing" / "report.html")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("report.html", "old")]


def test_data_that_were_scaled_after_annotation_get_a_report_without_markers(tmp_path):
    adata = cs.datasets.simulate(200, n_clones=1)
    cs.tl.annotate(adata, cancer=True)
    values = adata.X.toarray()
    adata.X = values - values.mean(axis=0)
    adata.obsm["X_umap"] = adata.X[:, np.argsort(-values.var(axis=0))[:2]]
    cs.pl.report(adata, tmp_path / "report.html")
    assert "no markers can be shown" in section(tmp_path / "report.html", "markers")
    table = cs.get.summary(adata)
    assert table["n_cells"].sum() == 200
    assert "markers" not in table
