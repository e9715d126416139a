import json

import numpy as np
import pytest

import sctopoprop as stp


@pytest.fixture
def model_path(make_blobs_adata, select_labels, tmp_path):
    reference = make_blobs_adata()
    path = tmp_path / "model.npz"
    stp.tl.fit(reference, select_labels(reference)).save(path)
    return path


def test_load_saved_model_gives_identical_predictions(make_counts_adata, select_labels, method, tmp_path):
    reference = make_counts_adata()
    query = make_counts_adata(seed=1)
    model = stp.tl.fit(reference, select_labels(reference), method=method)
    model.save(tmp_path / "model")
    stp.tl.predict(query, model, key_added="expected")
    stp.tl.predict(query, stp.Model.load(tmp_path / "model"), key_added="actual")
    np.testing.assert_array_equal(query.obsm["actual_probs"], query.obsm["expected_probs"])


@pytest.mark.parametrize("corruption", ["truncated", "empty", "text"])
def test_load_corrupt_file_raises(model_path, corruption):
    contents = {"truncated": model_path.read_bytes()[:-500], "empty": b"", "text": b"cell,label"}
    model_path.write_bytes(contents[corruption])
    with pytest.raises(stp.InputError, match=model_path.name):
        stp.Model.load(model_path)


def test_load_unrelated_arrays_raises(model_path):
    np.savez(model_path, other=json.dumps({"format": 99}))
    with pytest.raises(stp.InputError, match=model_path.name):
        stp.Model.load(model_path)


def test_load_newer_format_raises_with_version(model_path):
    np.savez(model_path, sctopoprop_model=json.dumps({"format": 99}))
    with pytest.raises(stp.InputError, match=r"\s99\b"):
        stp.Model.load(model_path)
