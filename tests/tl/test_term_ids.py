"""Cell Ontology IDs that are known without loading the ontology."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp

COLUMN = "stp_ontology_term_id"
TERM_IDS = {"A": "CL:0000084", "B": "CL:0000236", "C": "CL:0000576"}


def get_expected_ids(adata, term_ids=TERM_IDS, key="stp"):
    return [term_ids.get(label, "unknown") for label in adata.obs[key]]


@pytest.fixture
def cellxgene_adata(make_blobs_adata):
    adata = make_blobs_adata()
    adata.obs["cell_type"] = adata.obs["truth"]
    adata.obs["cell_type_ontology_term_id"] = adata.obs["truth"].map(TERM_IDS)
    return adata


@pytest.mark.parametrize("options", [{"labels": "stp_seeds"}, {"labels": {}, "seeds_key": "stp_seeds"}])
def test_propagate_marker_seeds_with_term_ids_writes_them(make_counts_adata, options):
    adata = make_counts_adata()
    markers = {name: [f"G{20 * index + offset}" for offset in range(8)] for index, name in enumerate("ABC")}
    stp.tl.seed_from_markers(adata, markers)
    adata.uns["stp_seeds"]["term_ids"] = {"types": np.array(["A", "B"]), "ids": np.array(["CL:0000084", "CL_0000236"])}
    stp.tl.propagate(adata, **options)
    assert adata.obs[COLUMN].tolist() == get_expected_ids(adata, {"A": "CL:0000084", "B": "CL:0000236"})
    assert set(adata.obs[COLUMN].cat.categories) == {"CL:0000084", "CL:0000236", "unknown"}


def test_propagate_labels_that_are_ids_writes_them(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    names = {"A": "CL:0000084", "B": "cl_0000236", "C": "CL:0000548"}  # the schema forbids the last
    stp.tl.propagate(adata, select_labels(adata).map(names))
    expected = {"CL:0000084": "CL:0000084", "cl_0000236": "CL:0000236"}
    assert adata.obs[COLUMN].tolist() == get_expected_ids(adata, expected)


def test_propagate_unassigned_cell_has_unknown_term(cellxgene_adata, select_labels):
    adata = cellxgene_adata
    stp.tl.propagate(adata, select_labels(adata), mask_obs=np.arange(adata.n_obs) != 20)
    assert adata.obs[COLUMN].iloc[20] == "unknown"
    assert adata.obs[COLUMN].tolist() == get_expected_ids(adata)


def test_propagate_lazy_data_reads_ids(cellxgene_adata, select_labels, tmp_path):
    cellxgene_adata.write_zarr(tmp_path / "data.zarr")
    adata = ad.experimental.read_lazy(tmp_path / "data.zarr")
    stp.tl.propagate(adata, select_labels(cellxgene_adata))
    assert set(stp.get.term_ids(adata)[COLUMN]) >= set(TERM_IDS.values())


def test_propagate_label_with_several_ids_has_unknown_term(cellxgene_adata, select_labels):
    adata = cellxgene_adata
    adata.obs.loc["cell0", "cell_type"] = "B"
    stp.tl.propagate(adata, select_labels(adata))
    assert adata.obs[COLUMN].tolist() == get_expected_ids(adata, {"A": TERM_IDS["A"], "C": TERM_IDS["C"]})


def test_propagate_rerun_without_ids_removes_column(cellxgene_adata, select_labels):
    adata = cellxgene_adata
    stp.tl.propagate(adata, select_labels(adata))
    assert COLUMN in adata.obs
    del adata.obs["cell_type"]
    stp.tl.propagate(adata, select_labels(adata))
    assert COLUMN not in adata.obs
    assert "term_ids" not in adata.uns["stp"]


def test_predict_saved_model_writes_ids(cellxgene_adata, make_blobs_adata, tmp_path):
    stp.tl.fit(cellxgene_adata, "cell_type").save(tmp_path / "model.stp")
    query = make_blobs_adata(seed=1)
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"))
    assert query.obs[COLUMN].tolist() == get_expected_ids(query)


def test_propagate_within_keeps_ids_of_unsplit_types(cellxgene_adata, select_labels):
    adata = cellxgene_adata
    stp.tl.propagate(adata, select_labels(adata))
    del adata.obs["cell_type"]
    adata.obs["stp"] = adata.obs["stp"].cat.rename_categories({"B": "B cells"})
    labels = {f"cell{index}": "CL:0000624" if index < 5 else "other" for index in range(10)}
    stp.tl.propagate(adata, labels, within="stp", key_added="fine")
    expected = {"CL:0000624": "CL:0000624", "B cells": TERM_IDS["B"], "C": TERM_IDS["C"]}
    assert adata.obs["fine_ontology_term_id"].tolist() == get_expected_ids(adata, expected, "fine")


@pytest.mark.parametrize(
    ("new_names", "expected"),
    [
        ({"A": "T"}, {"T": TERM_IDS["A"], "B": TERM_IDS["B"], "C": TERM_IDS["C"]}),
        ({"A": "B"}, TERM_IDS),
        ({"A": "AB", "B": "AB"}, TERM_IDS),
    ],
)
def test_write_labels_renamed_types_exports_present_ids(cellxgene_adata, select_labels, tmp_path, new_names, expected):
    adata = cellxgene_adata
    stp.tl.propagate(adata, select_labels(adata))
    adata.write_h5ad(tmp_path / "data.h5ad")
    adata = ad.read_h5ad(tmp_path / "data.h5ad")
    adata.obs["stp"] = adata.obs["stp"].astype(object).replace(new_names).astype("category")
    stp.io.write_labels(adata, tmp_path / "labels.csv")
    assert pd.read_csv(tmp_path / "labels.csv")[COLUMN].tolist() == get_expected_ids(adata, expected)
    assert stp.io.read_labels(tmp_path / "labels.csv", adata).tolist() == adata.obs["stp"].dropna().tolist()
