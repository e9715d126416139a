import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop import InputError
from sctopoprop.io import read_labels, write_labels

LABELS = ["=1+1", "+x", "-y", "@z", "'=q", "SEPT2", 'γδ "T", #1', None]


@pytest.fixture
def adata():
    columns = {"stp": pd.Categorical(LABELS), "stp_best": "T", "stp_prob": np.float32(0.9)}
    return ad.AnnData(obs=pd.DataFrame(columns, index=[f"{index}-1" for index in range(len(LABELS))]))


@pytest.mark.parametrize(
    ("file_format", "expected_lines"),
    [
        ("table", ["cell,stp,stp_best,stp_prob", "'0-1,'=1+1,T,0.9", "'7-1,,T,0.9"]),
        ("loupe", ["Barcode,stp", "0-1,'=1+1", "7-1,"]),
        ("cellxgene", ['"index","stp"', '"0-1","\'=1+1"', '"7-1","unassigned"']),
    ],
)
def test_write_labels_each_format_is_escaped_and_round_trips(tmp_path, adata, file_format, expected_lines):
    path = tmp_path / "labels.csv"
    write_labels(adata, path, format=file_format)
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    assert [lines[0], lines[1], lines[-1]] == expected_lines
    assert read_labels(path, adata).to_dict() == adata.obs["stp"].dropna().to_dict()


def test_write_labels_cellxgene_format_preserves_hash_characters(tmp_path):
    expected = pd.DataFrame({"type #2": ["T #1", "#B"]}, index=pd.Index(["s1#c1", "#c2"], name="index"))
    path = tmp_path / "labels.csv"
    write_labels(ad.AnnData(obs=expected), path, key="type #2", format="cellxgene")
    assert pd.read_csv(path, index_col=0, comment="#").to_dict() == expected.to_dict()


def test_write_labels_gzipped_tsv_is_tab_separated(tmp_path, adata):
    path = tmp_path / "labels.tsv.gz"
    write_labels(adata, path)
    assert list(pd.read_csv(path, sep="\t").columns) == ["cell", "stp", "stp_best", "stp_prob"]


@pytest.mark.parametrize("file_format", ["table", "loupe", "cellxgene"])
def test_write_labels_lazy_data_equals_in_memory_data(tmp_path, adata, file_format):
    pytest.importorskip("xarray")
    adata.write_zarr(tmp_path / "cells.zarr")
    write_labels(adata, tmp_path / "expected.csv", format=file_format)
    write_labels(ad.experimental.read_lazy(tmp_path / "cells.zarr"), tmp_path / "actual.csv", format=file_format)
    assert (tmp_path / "actual.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


@pytest.mark.parametrize(
    ("name", "options", "expected_message"),
    [
        ("labels.csv", {"format": "excel"}, "`format` must be one of"),
        ("labels.csv", {"key": "absent"}, "key='absent' is not an obs column"),
        ("labels.xlsx", {}, "written as CSV"),
    ],
)
def test_write_labels_invalid_argument_raises(tmp_path, adata, name, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        write_labels(adata, tmp_path / name, **options)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("new_names", [["x", "y", "z"], ["y", "x", "y"]], ids=["renamed", "merged"])
def test_write_labels_renamed_types_have_one_name_in_all_columns(tmp_path, make_blobs_adata, new_names):
    adata = make_blobs_adata((60, 60, 60), 3)
    adata.obs["labels"] = adata.obs["truth"].where(np.arange(adata.n_obs) % 6 == 0)
    stp.tl.propagate(adata, "labels")
    renaming = dict(zip(adata.obs["stp"].cat.categories, new_names, strict=True))
    expected_best = adata.obs["stp_best"].map(renaming).tolist()
    expected_sets = [{renaming[name] for name in names.split(" | ")} for names in adata.obs["stp_set"]]
    adata.obs["stp"] = adata.obs["stp"].map(renaming).astype("category")

    write_labels(adata, tmp_path / "labels.csv")

    table = pd.read_csv(tmp_path / "labels.csv")
    assert table["stp_best"].tolist() == expected_best
    assert [set(names.split(" | ")) for names in table["stp_set"]] == expected_sets


def test_write_labels_after_predict_appends_error_and_round_trips(tmp_path, make_blobs_adata):
    query = make_blobs_adata(seed=1)
    stp.tl.predict(query, stp.tl.fit(make_blobs_adata(), "truth"))
    write_labels(query, tmp_path / "labels.csv")
    table = pd.read_csv(tmp_path / "labels.csv")
    assert list(table.columns[-2:]) == ["stp_unknown", "stp_error"]
    np.testing.assert_allclose(table["stp_error"], query.obs["stp_error"], atol=1e-6)
    assert read_labels(tmp_path / "labels.csv", query).to_dict() == query.obs["stp"].dropna().to_dict()
