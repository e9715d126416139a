import anndata
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp

# The cells of `blood_adata`.
B, CD4, CD8, OTHER = np.arange(320).reshape(4, 80)


def repeat_names(*names):
    return list(np.repeat(names, 80))


def label_coarse_types(app):
    for cells, name in [(B[:1], "B"), (B[1:2], "B"), (CD4[:1], "T"), (CD8[:1], "T"), (OTHER, "other type")]:
        app.label(cells, name)


def split_t_cells(app):
    app.label(CD4[5:6], "CD4", scope="T")
    app.label(CD8, "CD8", scope="T")


@pytest.fixture
def app(start_app, blood_adata):
    app = start_app(blood_adata, output="out.h5ad")
    label_coarse_types(app)
    return app


def test_labels_spread_without_changing_adata(app, blood_adata):
    assert app.get_labels() == repeat_names("B", "T", "T", "other type")
    assert (list(blood_adata.obs), dict(blood_adata.uns), dict(blood_adata.obsm)) == (["truth"], {}, {})


def test_group_label_is_overruled_and_keeps_cell_labels(app):
    reply = app.label([*OTHER, B[0], *B[-2:]], "other type")
    assert reply["nKeptLabels"] == 1
    assert app.get_labels() == repeat_names("B", "T", "T", "other type")
    app.label(B[-1:], "other type")
    assert app.get_labels()[B[-1]] == "other type"


def test_split_has_own_map_and_suggestions_and_keeps_coarse_fit(app):
    (coarse_serial,) = app.get_result()["levelSerials"]
    scope_id = app.get_type_id("T")
    coordinates = app.call("get_map", scope_id=scope_id, key="")["coordinates"].reshape(-1, 2)
    assert list(np.flatnonzero(np.isfinite(coordinates[:, 0]))) == [*CD4, *CD8]
    items = app.call("suggest_cells", scope_id=scope_id, skipped=[])["items"]
    assert {item["cell"] // 80 for item in items} == {1, 2}
    split_t_cells(app)
    assert app.get_labels() == repeat_names("B", "CD4", "CD8", "other type")
    assert app.get_result()["levelSerials"][0] == coarse_serial


def test_subtype_label_outside_parent_does_not_split_other_type(app):
    split_t_cells(app)
    app.label(B[10:12], "CD4", scope="T")  # overruled
    app.label(B[20:21], "CD8", scope="T")
    expected = repeat_names("B", "CD4", "CD8", "other type")
    expected[B[20]] = "CD8"
    assert app.get_labels() == expected


def test_undone_subtype_label_is_removed_from_coarse_level(app):
    split_t_cells(app)
    expected = app.get_labels()
    app.label(B[20:21], "CD8", scope="T")
    assert app.get_labels()[B[20]] == "CD8"
    app.edit("undo_edit")
    assert app.get_labels() == expected


def test_coarse_label_keeps_only_labels_of_its_own_subtypes(app):
    split_t_cells(app)
    for cells in (CD4[5:6], CD8):
        app.label(cells, "T")
    assert app.get_labels() == repeat_names("B", "CD4", "CD8", "other type")
    app.label(CD4[5:6], "B")
    assert app.get_labels()[CD4[5]] == "B"
    assert "CD4" not in app.get_labels()


@pytest.mark.parametrize(
    ("method", "params", "expected"),
    [
        ("rename_type", {"name": "lymphocyte", "origin": ""}, ("B", "CD4", "CD8", "other type")),
        ("merge_types", {"target_id": 2}, ("B", "CD4", "CD8", None)),
        ("delete_type", {}, ("B", None, None, "other type")),
    ],
)
def test_type_edit_is_undone_and_redone_with_stable_colors(app, method, params, expected):
    split_t_cells(app)
    before = (app.get_labels(), app.get_status()["types"])
    app.edit(method, type_id=app.get_type_id("T"), **params)
    after = (app.get_labels(), app.get_status()["types"])
    assert "T" not in {item["name"] for item in after[1]}
    assert all(name in (None, label) for name, label in zip(repeat_names(*expected), after[0], strict=True))
    assert {(item["id"], item["color"]) for item in after[1]} <= {(item["id"], item["color"]) for item in before[1]}
    for action, state in [("undo_edit", before), ("redo_edit", after)]:
        app.edit(action)
        assert (app.get_labels(), app.get_status()["types"]) == state


def test_removing_all_labels_gives_empty_result_and_suggestions(app):
    app.get_result()
    app.edit("unlabel_cells", scope_id=-1, cells=np.arange(320))
    assert set(app.get_labels()) == {""}
    assert len(app.call("suggest_cells", scope_id=-1, skipped=[])["items"]) == 10
    with pytest.raises(stp.InputError, match="nothing to save"):
        app.call("save_output", name="data")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"key_added": "types", "method": "pagerank", "mask_obs": np.arange(320) != 7, "rng": np.random.default_rng(0)},
        {"markers": "human_immune", "batch_key": ["sample"], "coverage": 0.8},
    ],
    ids=["default", "options", "markers"],
)
def test_shown_calls_reproduce_saved_result(start_app, blood_adata, options):
    blood_adata.obs["sample"] = pd.Categorical(np.resize(["first", "second"], 320))
    app = start_app(blood_adata, output="out.h5ad", **options)
    parent = "CD4 T cell" if "markers" in options else "T"
    if "markers" not in options:
        label_coarse_types(app)
    app.label(CD4[5:6], "first subtype", scope=parent)
    app.label(CD4[40:], "second subtype", scope=parent)
    app.label(B[20:21], "first subtype", scope=parent)
    app.call("save_output", name="data")
    saved = stp.io.read_data("out.h5ad")
    key = options.get("key_added", "stp")
    assert list(saved.obs[key].astype(object).fillna("")) == app.get_labels()
    assert saved.obs[f"{key}_input2_cell"].dropna().to_dict() == {"20": "first subtype", "85": "first subtype"}

    inputs = [name for name in saved.obs if name.startswith(f"{key}_input")]
    adata = saved.copy()
    adata.obs = saved.obs[["sample", *inputs]]
    adata.uns = {name: saved.uns[name] for name in inputs if name in saved.uns}
    adata.obsm = {}
    adata.obsp = {}
    exec(app.call("get_calls"), {"adata": adata})
    pd.testing.assert_frame_equal(adata.obs, saved.obs.drop(columns="truth"), check_like=True, check_categorical=False)
    np.testing.assert_array_equal(adata.obsm[f"{key}_probs"], saved.obsm[f"{key}_probs"])


def test_saved_outputs_open_and_resume(app, start_app, tmp_path):
    split_t_cells(app)
    app.call("get_map", scope_id=-1, key="")
    for name in ("data", "labels", "model", "report"):
        app.call("save_output", name=name)
    saved = stp.io.read_data("out.h5ad")
    colors = {item["name"]: item["color"] for item in app.get_status()["types"]}
    assert list(saved.uns["stp_colors"]) == [colors[name] for name in saved.obs["stp"].cat.categories]
    assert saved.obsm["X_stp_umap"].shape == (320, 2)
    assert list(stp.io.read_labels("out.labels.csv", saved, column="stp")) == app.get_labels()
    assert set(stp.Model.load("out.model.stp").classes) == {"B", "CD4", "CD8", "other type"}
    assert "labelled cells and weak labels" in (tmp_path / "out.report.html").read_text()

    reopened = start_app(saved, output="again.zarr")
    assert (reopened.get_labels(), reopened.get_status()["types"]) == (app.get_labels(), app.get_status()["types"])
    for name in ("CD4", "CD8"):
        reopened.edit("delete_type", type_id=reopened.get_type_id(name))
    reopened.call("save_output", name="data")
    assert not [name for name in stp.io.read_data("again.zarr").obs if "level1" in name or "input2" in name]


def test_start_from_model_gives_weak_labels_and_unknown_population(start_app, blood_adata):
    model = stp.tl.fit(blood_adata[:240].copy(), "truth")
    app = start_app(blood_adata, model=model)
    assert app.get_labels() == repeat_names("B cell", "CD4 T cell", "CD8 T cell", "")
    assert app.get_status()["nCellLabels"] == 0
    assert [item["nCells"] for item in app.get_result()["populations"]] == [80]
    app.label(OTHER, "new")
    assert app.get_labels()[-80:] == ["new"] * 80


def test_start_from_cluster_labels_keeps_colors(start_app, blood_adata):
    blood_adata.uns["truth_colors"] = ["#111111", "#222222ff", "red", "#444444"]
    app = start_app(blood_adata, "truth", groupby="truth")
    assert [item["color"] for item in app.get_status()["types"]] == ["#111111", "#222222", "#1f77b4", "#444444"]
    assert (app.get_status()["nCellLabels"], app.get_status()["nGroupLabels"]) == (0, 200)


def test_duplicate_cell_names_are_labelled_by_row(start_app, make_blobs_adata):
    adata = make_blobs_adata()
    adata.obs.index = pd.Index(["same"] * adata.n_obs)
    app = start_app(adata)
    for item in app.call("suggest_cells", scope_id=-1, skipped=[])["items"]:
        app.label([item["cell"]], adata.obs["truth"].iloc[item["cell"]])
    app.call("save_output", name="data")
    assert list(adata.obs["stp"]) == list(adata.obs["truth"])
    assert set(adata.obs_names) == {"same"}


def test_selection_gets_genes_and_names_of_its_level(start_app, blood_adata):
    app = start_app(blood_adata)
    description = app.call("describe_cells", scope_id=-1, cells=CD8)
    genes = {gene["name"]: gene for gene in description["genes"]}
    is_positive = blood_adata[:, "CD8A"].X[:, 0] > 0
    assert genes["CD8A"]["fraction"] == pytest.approx(is_positive[CD8].mean())
    assert genes["CD8A"]["otherFraction"] == pytest.approx(np.delete(is_positive, CD8).mean())

    def list_names(scope):
        options = app.call("rank_names", scope_id=app.get_type_id(scope), cells=CD8, proposal=description["proposal"])
        return [option["name"] for option in options]

    assert list_names(None) == ["T cell", "CD8 T cell"]
    label_coarse_types(app)
    app.get_result()
    assert list_names(None)[0] == "T"
    assert "T cell" not in list_names(None)
    app.edit("rename_type", type_id=app.get_type_id("T"), name="lymphocyte", origin="")
    assert list_names(None)[:2] == ["lymphocyte", "T cell"]
    assert list_names("lymphocyte") == ["CD8 T cell"]


def test_completed_names_get_term_ids(start_app, blood_adata):
    app = start_app(blood_adata)
    assert app.call("complete_name", text="cd8 t")[0] == {"name": "CD8 T cell", "origin": "built-in"}
    assert {"name": "type B pancreatic cell", "origin": "ontology"} in app.call("complete_name", text="type b pancr")
    app.label(B, "B cell")
    app.edit("label_cells", scope_id=-1, cells=OTHER, name="type B pancreatic cell", origin="ontology")
    app.call("save_output", name="data")
    assert list(blood_adata.obs["stp_ontology_term_id"].iloc[[0, -1]]) == ["CL:0000236", "CL:0000169"]


def test_gene_and_columns_equal_dense_values(app, blood_adata):
    counts = blood_adata.X
    expected = np.log1p(1e4 * counts[:, blood_adata.var_names.get_loc("CD3D")] / counts.sum(axis=1))
    np.testing.assert_allclose(app.call("get_gene", name="cd3d")["values"], expected, rtol=1e-5)
    column = app.call("get_column", name="truth")
    assert list(np.array(column["names"])[column["codes"]]) == list(blood_adata.obs["truth"])
    assert app.call("get_overview")["columns"] == ["truth"]


def test_preview_agrees_with_annotation(app):
    app.call("suggest_cells", scope_id=-1, skipped=[])
    expected = np.flatnonzero(app.get_result()["typeIds"][::2] == app.get_type_id("T")) * 2
    preview = app.call("preview_type", type_id=app.get_type_id("T"), cells=np.arange(0, 320, 2))
    np.testing.assert_array_equal(preview["cells"], expected)


def test_wrong_label_is_listed_and_explained(start_app, blood_adata, select_labels):
    app = start_app(blood_adata, select_labels(blood_adata, 8))
    app.label(B[-1:], "other")
    (suspect,) = app.get_result()["suspects"]
    assert (suspect["cell"], suspect["label"], suspect["likelier"]) == (B[-1], "other", "B cell")
    best, _ = app.call("explain_cell", cell=int(CD8[-1]))["types"]
    assert best["name"] == "CD8 T cell"
    assert all(label["path"][0] == label["cell"] in CD8[:8] for label in best["labels"])


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("undo_edit", {"base": 4}, "another tab"),
        ("label_cells", {"name": "unknown"}, "means unlabelled"),
        ("label_cells", {"name": " "}, "means unlabelled"),
        ("label_cells", {"name": "a\x00"}, "printable"),
        ("label_cells", {"name": "a" * 201}, "at most 200"),
        ("label_cells", {"name": 3}, "must be of type str"),
        ("label_cells", {"cells": []}, "No cell is selected"),
        ("label_cells", {"scope_id": 99}, "no longer exists"),
        ("rename_type", {"base": 5, "type_id": 0, "name": "t", "origin": ""}, "exists already"),
        ("merge_types", {"base": 5, "type_id": 0, "target_id": 0}, "same parent"),
        ("save_output", {"name": "../other.h5ad"}, "no output"),
        ("get_gene", {"name": "absent"}, "no gene"),
        ("get_map", {"scope_id": -1, "key": "absent"}, "not a 2-D map"),
        ("explain_cell", {"cell": 320}, "`cell` must be"),
        ("close", {}, "request is invalid"),
    ],
)
def test_invalid_request_names_cause_and_changes_nothing(app, method, params, message):
    defaults = {"base": 5, "scope_id": -1, "cells": [0], "name": "new", "origin": ""} if method == "label_cells" else {}
    with pytest.raises(stp.InputError, match=message):
        app.call(method, **defaults | params)
    assert app.get_status()["revision"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "truth"}, "`within` does not apply"),
        ({"method": "absent"}, "method"),
        ({"output": "out.csv"}, "must be .h5ad or .zarr"),
        ({"output": "absent/out.h5ad"}, "does not exist"),
        ({"markers": "auto", "seeds_key": "truth"}, "Only one of"),
    ],
)
def test_invalid_option_raises_at_start(start_app, blood_adata, tmp_path, options, message):
    with pytest.raises(stp.InputError, match=message):
        start_app(blood_adata, **options)
    assert not list(tmp_path.iterdir())


def test_failed_annotation_is_reported_until_next_edit(start_app, blood_adata):
    app = start_app(blood_adata, mask_obs=np.arange(320) > 0)
    app.label([0], "B")
    with pytest.raises(stp.InputError, match="excluded by `mask_obs`"):
        app.get_result()
    assert "mask_obs" in app.get_status()["error"]
    app.label([1], "B")
    assert app.get_labels()[:80] == ["B"] * 80
    assert app.get_status()["error"] == ""


def test_lazy_data_are_labelled_and_saved(start_app, blood_adata, tmp_path):
    stp.io.write_data(blood_adata, tmp_path / "blood.zarr")
    app = start_app(anndata.experimental.read_lazy(tmp_path / "blood.zarr"), output="out.h5ad")
    label_coarse_types(app)
    app.call("save_output", name="data")
    assert list(stp.io.read_data("out.h5ad").obs["stp"]) == repeat_names("B", "T", "T", "other type")
