"""The option `parents="ontology"`."""

import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop._domain.ontology.graph import load_ontology

TERM_IDS = {"CD4 T": "CL:0000624", "CD8 T": "CL:0000625", "B": "CL:0000236"}
COMMON_TERMS = {
    "CD4 T | CD8 T": ("mature alpha-beta T cell", "CL:0000791"),
    "CD4 T | B": ("lymphocyte", "CL:0000542"),
    "CD8 T | B": ("lymphocyte", "CL:0000542"),
    "CD4 T | CD8 T | B": ("lymphocyte", "CL:0000542"),
} | {name: (name, term_id) for name, term_id in TERM_IDS.items()}


@pytest.fixture
def make_named_adata(make_blobs_adata):
    def make_adata(names=tuple(TERM_IDS), separation=2, seed=0):
        adata = make_blobs_adata((100,) * len(names), separation, seed=seed)
        adata.obs["truth"] = adata.obs["truth"].cat.rename_categories(list(names))
        return adata

    return make_adata


def check_common_terms(obs):
    predicted = obs[obs["stp_status"].isin(["confident", "ambiguous"])]
    assert "CD4 T | CD8 T" in set(predicted["stp_set"])
    actual = list(zip(predicted["stp_sure"], predicted["stp_sure_ontology_term_id"], strict=True))
    assert actual == [COMMON_TERMS[name] for name in predicted["stp_set"]]
    assert obs["stp_ontology_term_id"].tolist() == [TERM_IDS.get(name, "unknown") for name in obs["stp"]]


def test_propagate_ambiguous_cell_gets_term_that_covers_its_set(make_named_adata, select_labels):
    adata = make_named_adata()
    stp.tl.propagate(adata, select_labels(adata, 15), parents="ontology")
    check_common_terms(adata.obs)
    assert stp.get.labels(adata, "sure").tolist() == adata.obs["stp_sure"].tolist()
    assert set(stp.get.labels(adata, 1).dropna()) == {"mature alpha-beta T cell", "B"}


def test_propagate_type_with_labelled_subtype_stays_a_class(make_named_adata, select_labels):
    adata = make_named_adata(["T cell", "regulatory T cell", "B cell"])
    labels = select_labels(adata, 15)
    stp.tl.propagate(adata, labels, key_added="flat")
    stp.tl.propagate(adata, labels, parents="ontology")
    np.testing.assert_array_equal(adata.obsm["stp_probs"], adata.obsm["flat_probs"])
    assert adata.obs["stp"].equals(adata.obs["flat"])
    is_pair = (adata.obs["stp_set"] == "T cell | regulatory T cell") & (adata.obs["stp_status"] == "ambiguous")
    assert set(adata.obs.loc[is_pair, "stp_sure"]) == {"T cell"}
    assert stp.tl.explain(adata, 50).label == adata.obs["stp_best"].iloc[50]


@pytest.mark.parametrize("names", [["NK", "cluster 2"], ["cluster 1", "cluster 2"]])
def test_propagate_unresolved_name_has_unknown_term(make_named_adata, select_labels, caplog, tmp_path, names):
    adata = make_named_adata(names)
    stp.tl.propagate(adata, select_labels(adata, 15), parents="ontology")
    assert "'cluster 2'" in caplog.text
    adata.write_h5ad(tmp_path / "data.h5ad")
    adata = ad.read_h5ad(tmp_path / "data.h5ad")
    pd.testing.assert_frame_equal(adata.obs[stp.get.term_ids(adata).columns], stp.get.term_ids(adata))
    assert (adata.obs["stp_ontology_term_id"] == "unknown").equals(adata.obs["stp"] != "NK")
    is_pair = (adata.obs["stp_set_size"] == 2) & (adata.obs["stp_status"] == "ambiguous")
    assert set(adata.obs.loc[is_pair, "stp_sure_ontology_term_id"]) == {"unknown"}


def test_fit_tissue_and_term_ids_select_terms(make_named_adata):
    adata = make_named_adata(["beta", "NK", "B", "mine"], separation=8)
    term_ids = {"nk": "CL:0000084", "B": "unknown", "mine": "mast cell"}
    model = stp.tl.fit(adata, "truth", parents="ontology", tissue="pancreas", term_ids=term_ids)
    assert model.term_ids == {"beta": "CL:0000169", "NK": "CL:0000084", "mine": "CL:0000097"}


def test_propagate_term_ids_table_works_with_parent_mapping(make_named_adata, select_labels):
    adata = make_named_adata(separation=8)
    table = stp.ontology.resolve_terms(adata.obs["truth"])
    stp.tl.propagate(adata, select_labels(adata), parents={"CD4 T": "T", "CD8 T": "T"}, term_ids=table)
    assert adata.obs["stp_ontology_term_id"].tolist() == [TERM_IDS.get(name, "unknown") for name in adata.obs["stp"]]
    assert "stp_sure_ontology_term_id" not in adata.obs


def test_propagate_obsolete_id_is_replaced(make_named_adata, select_labels):
    ontology = load_ontology()
    obsolete_id, current_id = next(pair for pair in ontology.replacements.items() if pair[1] in ontology.terms)
    adata = make_named_adata([obsolete_id, "B"], separation=8)
    stp.tl.propagate(adata, select_labels(adata), parents="ontology")
    assert adata.obs["stp_ontology_term_id"].iloc[0] == current_id


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"parents": "Ontology.csv"}, "or 'ontology', got 'Ontology.csv'"),
        ({"tissue": "blood"}, "`tissue` requires"),
        ({"term_ids": {"B": "CL:9999999"}}, "maps 'B' to 'CL:9999999'"),
        ({"term_ids": {"B": "CL:0000236", "b": "CL:0000084"}}, "two different terms"),
        ({"term_ids": ["CL:0000236"]}, "`term_ids` must be a mapping"),
    ],
)
def test_propagate_invalid_term_option_raises(make_named_adata, options, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.propagate(make_named_adata(), "truth", **options)


def test_predict_and_conformal_need_no_ontology(make_named_adata, monkeypatch, tmp_path):
    stp.tl.fit(make_named_adata(), "truth", parents="ontology").save(tmp_path / "model.stp")
    monkeypatch.setitem(sys.modules, "cellxgene_ontology_guide.supported_versions", None)
    query = make_named_adata(seed=1)
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"))
    check_common_terms(query.obs)
    query.write_zarr(tmp_path / "query.zarr")
    query = ad.read_zarr(tmp_path / "query.zarr")
    stp.tl.conformal(query, query.obs["truth"][::2], coverage=0.98)
    check_common_terms(query.obs)


def test_get_term_ids_merged_types_get_common_term(make_named_adata, select_labels):
    adata = make_named_adata(separation=8)
    stp.tl.propagate(adata, select_labels(adata), parents="ontology")
    adata.obs["stp"] = adata.obs["stp"].map({"CD4 T": "T", "CD8 T": "T", "B": "B"}).astype("category")
    expected = [{"T": "CL:0000791", "B": "CL:0000236"}.get(name, "unknown") for name in adata.obs["stp"]]
    assert stp.get.term_ids(adata)["stp_ontology_term_id"].tolist() == expected
    stp.tl.conformal(adata, adata.obs["truth"][10::20])
    assert adata.obs["stp_ontology_term_id"].tolist() == expected


def test_propagate_corrected_name_is_resolved_again(make_named_adata, select_labels):
    adata = make_named_adata(separation=8)
    stp.tl.propagate(adata, select_labels(adata), parents="ontology")
    adata.obs["stp"] = adata.obs["stp"].cat.rename_categories({"CD4 T": "NK"})
    stp.tl.propagate(adata, "stp", parents="ontology", key_added="second")
    assert adata.obs["second_ontology_term_id"].iloc[0] == "CL:0000623"


def test_get_labels_ontology_applies_to_flat_annotation(make_named_adata, select_labels):
    adata = make_named_adata()
    stp.tl.propagate(adata, select_labels(adata, 15))
    assert "mature alpha-beta T cell" in set(stp.get.labels(adata, "sure", parents="ontology"))
    with pytest.raises(stp.InputError, match="has no terms"):
        stp.get.term_ids(adata)


def test_session_new_types_get_terms(make_named_adata, select_labels):
    adata = make_named_adata()
    session = stp.AnnotationSession(adata, parents="ontology")
    session.update_labels(select_labels(adata, 15))
    check_common_terms(session.annotate())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["monocyte", "hematopoietic stem cell"], "hematopoietic cell"),  # both are precursor cells too
        (["monocyte", "dendritic cell"], "mononuclear phagocyte"),
        (["memory B cell", "dendritic cell"], "mononuclear leukocyte"),
        (["plasma cell", "type B pancreatic cell"], None),
    ],
)
def test_find_common_name_skips_uninformative_terms(names, expected):
    terms = load_ontology().build_type_terms(stp.ontology.resolve_terms(names)["term_id"].to_dict())
    assert terms.find_common_name(names) == expected


@pytest.mark.parametrize(("parents", "sibling_credit"), [({"CD4 T": "T", "CD8 T": "T"}, 1 / 2), ("ontology", 2 / 3)])
def test_evaluate_confused_siblings_get_partial_credit(make_named_adata, parents, sibling_credit):
    adata = make_named_adata(separation=10)
    adata.obsm["X_pca"][:200, :2] = [10, 0]
    table = stp.tl.evaluate(adata, "truth", parents=parents, methods="knn", labels_per_type=None, draws=2)
    scores = table[table["type"] == ""].set_index("metric")["mean"]
    assert scores["accuracy"] < 0.8
    assert scores["hierarchical_f1"] == pytest.approx(scores["accuracy"] + sibling_credit * (1 - scores["accuracy"]))
