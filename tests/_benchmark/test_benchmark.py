import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import census_sc as cs
from census_sc._benchmark.methods import BUILT_IN
from census_sc._benchmark.methods.interface import Method
from census_sc._io import files


def benchmark(data, methods, **options):
    return cs.tl.benchmark(data, "type", methods=methods, **{"n_bootstrap": 0, "n_jobs": 1, **options})


@pytest.fixture
def probe(monkeypatch):
    """Registers a method that calls every cell a T cell; returns the splits that it has trained on."""

    def register(name, stop_at=None, error=RuntimeError):
        trained = []

        def train(split):
            if split.name == stop_at:
                raise error("out of\nluck")
            assert split.query.obs.columns.empty and split.study.obs.columns.empty
            trained.append(split.name)

        monkeypatch.setitem(BUILT_IN, name, Method(train, lambda _, split: ["T cell"] * split.query.n_obs))
        return trained

    return register


def test_the_summary_of_every_protocol(tumour):
    data = {"a": tumour(), "b": tumour(1)}
    before = data["a"].copy()
    options = {
        "protocols": ["Balanced", "patients", "studies"],
        "patient_key": "patient",
        "sizes": [50],
        "n_bootstrap": 50,
    }
    result = benchmark(data, {"common": DummyClassifier(), "mean": "nearest_mean"}, **options)
    best, worst = result.summary.to_dict("records")
    assert (best["method"], best["weighted_f1"], best["balanced_f1_change"], best["rare_f1"]) == ("mean", 1, 0, 1)
    assert (best["patients_f1"], best["studies_f1"], best["failures"]) == (1, 1, 0)
    assert (worst["weighted_f1"], worst["macro_f1"]) == pytest.approx((0.4 * 4 / 7, 1 / 7))
    assert (worst["rare_f1"], worst["balanced_f1_change"]) == pytest.approx((0, (4 / 7 + 2 / 5) / 4))
    assert set(result.by_type.query("under_represented and protocol == 'cells'")["cell_type"]) == {
        "B cell",
        "Fibroblast",
    }
    assert set(result.by_type.query("protocol == 'balanced'")["n_cells"]) == {50}
    accuracy = result.scores.query("metric == 'accuracy'")
    assert (accuracy["low"].isna() == (accuracy["protocol"] == "balanced")).all()
    assert result.malignant[["n_malignant", "n_other"]].to_numpy().tolist() == [[2, 6]] * 2
    assert (data["a"].X != before.X).nnz == 0
    pd.testing.assert_frame_equal(data["a"].obs, before.obs)


def test_the_svm_on_real_cells_is_what_scikit_learn_gives_on_the_exported_folds(real):
    cells = real("pancreas_peng2019")
    result = cs.tl.benchmark(cells, "author_label", methods="svm", n_bootstrap=0)
    true, called = [], []
    for _, split in result.folds.groupby("split", observed=True):
        train, test = (cells[split["cell"][split["role"] == role].tolist()] for role in ("train", "test"))
        model = LinearSVC(random_state=0).fit(np.log10(train.X.toarray() + 1), train.obs["author_label"])
        true += test.obs["author_label"].tolist()
        called += model.predict(np.log10(test.X.toarray() + 1)).tolist()
    assert result.summary["weighted_f1"][0] == pytest.approx(f1_score(true, called, average="weighted"), abs=0.003)


def test_a_failure_is_recorded_and_the_rest_go_on(tumour, probe):
    probe("frail", "a/cells/2")
    last = DummyClassifier(strategy="constant", constant=1)
    result = benchmark({"a": tumour(), "b": tumour(1)}, ["frail", last])
    assert result.failures[["dataset", "fold", "error"]].to_numpy().tolist() == [["a", 2, "RuntimeError: out of luck"]]
    assert set(result.scores.query("method == 'frail'")["dataset"]) == {"b"}
    assert result.summary[["method", "failures"]].to_numpy().tolist() == [["DummyClassifier", 0], ["frail", 1]]
    assert result.summary["weighted_f1"].is_monotonic_increasing


def test_an_interrupted_run_resumes(tumour, probe, tmp_path):
    probe("slow", "data/cells/4", KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        benchmark(tumour(), ["svm", "slow"], output=tmp_path)
    trained = probe("slow")
    resumed = benchmark(tumour(), ["svm", "slow"], output=tmp_path)
    assert trained == ["data/cells/4", "data/cells/5"]
    pd.testing.assert_frame_equal(resumed.by_type, benchmark(tumour(), ["svm", "slow"]).by_type)
    assert pd.read_csv(tmp_path / "summary.csv")["method"].tolist() == ["svm", "slow"]


def test_nothing_stale_is_resumed(tumour, probe, tmp_path):
    trained, changed, relabelled = probe("probe"), tumour(), tumour()
    changed.X.data[0] += 1
    relabelled.obs["type"] = relabelled.obs["type"].replace("Tumor", "Tumour")
    for cells, seed in ((tumour(), 0), (tumour(), 0), (changed, 0), (relabelled, 0), (tumour(), 1)):
        benchmark(cells, "probe", output=tmp_path, rng=seed)
    assert len(trained) == 4 * 5
    scores = [
        benchmark(tumour(), DummyClassifier(strategy="constant", constant=code), output=tmp_path).summary["macro_f1"][0]
        for code in (0, 1)
    ]
    assert scores[0] != scores[1]


def test_other_tools_are_scored_from_tables(tumour, tmp_path):
    cells = tumour()
    folds = benchmark(cells, []).folds.query("role == 'test'").astype(str)
    trained = folds.assign(predicted=cells.obs["type"][folds["cell"]].str.upper().to_numpy())
    trained.rename(columns=str.title).to_csv(tmp_path / "trained.tsv", sep="\t", index=False)
    fixed = pd.DataFrame({"cell": cells.obs_names, "predicted": cells.obs["type"].map({"T cell": "T", "Tumor": "bad"})})
    tables = {"trained": tmp_path / "trained.tsv", "fixed": fixed, "short": fixed[1:]}
    result = benchmark(cells, [], predictions=tables, mapping={"T": "T cell", "bad": "Tumor"})
    assert result.summary["weighted_f1"].tolist() == pytest.approx([1, 0.7, np.nan], nan_ok=True)
    assert result.summary["rejected"][1] == pytest.approx(0.3)
    assert result.summary["cpu_seconds"].isna().all()
    assert "lacks 1 of the 30 test cells, such as 'c0'" in result.failures["error"].item()
    other_folds = benchmark(cells, [], predictions=tmp_path / "trained.tsv", rng=1)
    assert "same options" in other_folds.failures["error"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "smv"}, "Did you mean 'svm'"),
        ({"methods": LinearSVC}, "neither the name"),
        ({"methods": [LinearSVC(), LinearSVC(C=2)]}, "Two methods"),
        ({"protocols": "patient"}, "Did you mean 'patients'"),
        ({"protocols": "patients"}, "needs a patient_key"),
        ({"patient_key": "donor"}, "needs a patient_key"),
        ({"protocols": "studies"}, "needs two data sets"),
        ({"n_folds": 1}, "at least 2"),
        ({"n_folds": 50}, "fewer than two types"),
        ({"max_cells": 3}, "at least 5"),
        ({"markers": {"a": ["CD3E"]}}, "are for ora"),
        ({"ontology_key": "typ"}, "data: Unknown obs column 'typ'"),
        ({"predictions": {"svm": None}}, "name of another method"),
        ({"predictions": pd.DataFrame({"cell": ["c0", "c0"], "predicted": ["a", "b"]})}, "two labels"),
    ],
)
def test_bad_arguments_write_nothing(tumour, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        benchmark(tumour(), **{"methods": "svm", "output": tmp_path / "out", **options})
    assert not (tmp_path / "out").exists()


def test_a_gmt_file_without_tabs_is_refused(tumour, tmp_path):
    (path := tmp_path / "sets.gmt").write_text("B\tna\tCD19\nT na CD3E\n")
    with pytest.raises(ValueError, match=r"Line 2 .* not a name, a description and genes"):
        benchmark(tumour(), "ora", markers=path)


def test_the_tables_are_not_written_into_an_input(tumour, tmp_path):
    files.write(tumour(), store := tmp_path / "cells.zarr")
    with pytest.raises(ValueError, match="would overwrite the input"):
        benchmark(store, "svm", output=store / "results")
    assert not (store / "results").exists()
