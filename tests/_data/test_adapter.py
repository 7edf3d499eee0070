import numpy as np
import pandas as pd
import pytest

from census_sc._data.adapter import resolve


def test_writing_to_every_storage(stored):
    handle = resolve(stored)
    labels = handle.column("type")
    handle.write(obs={"a": labels, "b": np.arange(320)}, obsm={"c": np.ones((320, 2))}, uns={"d": 1})
    handle.write(obs={"a": labels}, drop=["a", "b", "c", "d"])
    assert list(stored.obs.columns) == ["type", "a"]
    assert list(stored.obs["a"]) == list(labels)
    assert "c" not in stored.obsm and "d" not in stored.uns


def test_writing_to_a_view_leaves_its_parent_alone(counted):
    counted.uns["old"] = 1
    view = counted[:10]
    resolve(view).write(obs={"a": np.arange(10)}, drop=["old"])
    assert "a" in view.obs and "old" not in view.uns
    assert "a" not in counted.obs and "old" in counted.uns


def test_both_levels_of_a_mudata_are_aligned(multimodal):
    handle = resolve(multimodal)
    names = pd.Categorical(handle.adata.obs_names)
    handle.write(obs={"name": names, "number": np.arange(320.0)}, uns={"name_colors": np.array(["#000000"])})
    shared = multimodal.obs["rna:name"]
    assert sorted(shared.index[shared.isna()]) == [f"extra{i}" for i in range(5)]
    assert list(shared.dropna()) == list(shared.dropna().index)
    assert "rna:name_colors" in multimodal.uns
    handle.write(drop=["name", "name_colors"])
    assert "rna:name" not in multimodal.obs and "rna:name_colors" not in multimodal.uns


@pytest.mark.filterwarnings("ignore")  # about the repeats, and mudata's own deprecations
def test_a_mudata_with_repeated_barcodes_is_aligned_by_position(counted):
    import mudata

    counted.obs_names = ["a", "b"] * 160
    mdata = mudata.MuData({"rna": counted})
    resolve(mdata).write(obs={"row": np.arange(320)})
    assert list(mdata.obs["rna:row"]) == list(np.ravel(mdata.obsmap["rna"]) - 1)


def test_a_mudatas_own_columns_are_found(multimodal):
    multimodal.obs["barcode"] = multimodal.obs_names
    assert list(resolve(multimodal).column("barcode")) == list(multimodal["rna"].obs_names)


def test_the_modality_is_found_by_its_genes(multimodal):
    multimodal.mod["transcripts"] = multimodal.mod.pop("rna")
    assert resolve(multimodal).mod == "transcripts"


def test_errors(counted, multimodal):
    with pytest.raises(ValueError, match="Did you mean 'type'"):
        resolve(counted).column("Types")
    with pytest.raises(ValueError, match="Did you mean 'rna'"):
        resolve(multimodal, "RNA")
    with pytest.raises(ValueError, match="no modalities"):
        resolve(counted, "rna")
    with pytest.raises(TypeError, match="not DataFrame"):
        resolve(counted.to_df())
