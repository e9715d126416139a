import re
from html import escape
from importlib.metadata import version
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp

SUGGESTIONS_TITLE = "Labelling suggestions"


def render_sections(adata, directory, **options):
    """Write a report, and return the HTML of each section by title."""
    path = directory / "report.html"
    stp.pl.report(adata, path, **options)
    return dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", path.read_text(encoding="utf-8"), re.DOTALL))


def test_report_in_browser_escapes_names_and_is_self_contained(adata, tmp_path, chromium):
    stp.pl.report(adata, tmp_path / "report.html")
    dom = chromium(tmp_path / "report.html", screenshot=tmp_path / "page.png")
    assert "<title>report: cell type annotation</title>" in dom
    assert "<td>&lt;script&gt;document.title='run'&lt;/script&gt;</td>" in dom
    assert not re.search("<script|<i>", dom)
    assert set(re.findall(r'(?:src|href)="(.{10})', dom)) == {"data:image"}
    pixels = plt.imread(tmp_path / "page.png")[..., :3]
    is_red = (pixels == [1, 0, 0]).all(axis=2)
    assert is_red.sum() > 50  # the plot is displayed, with the colours in `uns`


def test_report_backed_file_has_all_sections(adata, tmp_path):
    adata.obs.loc["c1", ["stp_doubt", "stp_likelier"]] = [1.0, "γδ T"]
    adata.write_h5ad(tmp_path / "data.h5ad")
    sections = render_sections(anndata.read_h5ad(tmp_path / "data.h5ad", backed="r"), tmp_path)
    assert re.search(f"<td>γδ T</td>.*{escape('<i>g2')}", sections["Cell types"])
    assert re.search(f"<td>unknown 1</td>.*{escape('<i>g4')}", sections["Unknown populations"])
    assert re.search("<td>c1</td><td>_x</td>.*<td>γδ T</td>", sections["Suspect labels"])
    suggested_cells = re.findall(r"<td>(c\d+)</td>", sections[SUGGESTIONS_TITLE])
    assert suggested_cells == list(stp.tl.suggest(adata, 15, labels="labels").index)
    for expected_text in ("32 labelled cells", "coverage=0.9", version("anndata")):
        assert expected_text in sections["Methods"]
    assert not plt.get_fignums()


def test_report_after_predict_shows_only_passed_suggestions(counts_adata, tmp_path):
    query = counts_adata.copy()
    stp.tl.predict(query, stp.tl.fit(counts_adata.copy(), "labels"), key_added="new")
    sections = render_sections(query, tmp_path, key="new")
    assert "fitted model" in sections[SUGGESTIONS_TITLE]

    table = stp.tl.suggest(query, 3)
    sections = render_sections(query, tmp_path, key="new", suggestions=table)
    assert f"<td>{table.index[0]}</td>" in sections[SUGGESTIONS_TITLE]


def test_report_cluster_labels_suggests_unlabeled_clusters(counts_adata, tmp_path):
    adata = counts_adata.copy()
    stp.tl.propagate(adata, {"$x$": "A", "_x": "B", "γδ T": "C"}, groupby="truth")
    sections = render_sections(adata, tmp_path)
    assert "<td>hidden</td>" in sections[SUGGESTIONS_TITLE]
    assert "<td>_x</td>" not in sections[SUGGESTIONS_TITLE]


def test_report_marker_seeds_are_named_and_used_for_suggestions(counts_adata, tmp_path):
    adata = counts_adata.copy()
    markers = {f"type {code}": [f"<i>g{code}.{gene}" for gene in range(3)] for code in range(5)}
    stp.tl.seed_from_markers(adata, markers)
    stp.tl.propagate(adata, "stp_seeds")
    sections = render_sections(adata, tmp_path)
    assert "from marker genes" in sections["Methods"]
    assert "<td>type " in sections[SUGGESTIONS_TITLE]


def test_report_on_error_keeps_existing_file(adata, tmp_path):
    (tmp_path / "report.html").write_text("previous report")
    with pytest.raises(stp.InputError, match="missing_cell"):
        render_sections(adata, tmp_path, suggestions=pd.DataFrame({"genes": ""}, index=["missing_cell"]))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous report"]


def test_report_adapted_prediction_starts_with_verdict_and_describes_steps(counts_adata, model, tmp_path):
    query = counts_adata.copy()
    stp.tl.predict(query, model, max_error=0.1)
    query.obs.loc["c0", "stp_status"] = "doublet"
    sections = render_sections(query, tmp_path)
    assert next(iter(sections)) == "Summary"
    assert re.search(r"fits the query \(match: good\).*150 genes matched \(150 by name\)", sections["Summary"])
    assert re.search("too high for max_error=0.1.*A doublet", sections["Annotation"])
    for expected_text in ("platform factors", "self-training", "error rate among them is at most 10%"):
        assert expected_text in sections["Methods"]


def test_report_independent_prediction_of_one_cell_claims_no_adaptation(counts_adata, model, tmp_path):
    query = counts_adata[:1].copy()
    del query.obsm["X_umap"]
    stp.tl.predict(query, model)
    sections = render_sections(query, tmp_path)
    assert re.search("labelled independently.*error probability of each is at most 5%", sections["Methods"])
    assert "self-training" not in sections["Methods"]
    assert "not searched for" in sections["Unknown populations"]


def test_report_poor_match_with_no_assigned_cell_explains_empty_sections(counts_adata, model, tmp_path):
    query = counts_adata.copy()
    query.var_names = np.roll(query.var_names, 75)
    query.X[:, query.var_names.isin(counts_adata.var_names[:50])] = 0  # the reference's markers
    with pytest.warns(stp.DataWarning, match="does not fit"):
        stp.tl.predict(query, model)
    sections = render_sections(query, tmp_path)
    assert re.search('class="verdict poor">Do not use.*The reference does not fit', sections["Summary"])
    assert "0 of 500 cells have" in sections["Summary"]
    assert "does not fit" in sections["Unknown populations"]
    assert "all cells were left unassigned" in sections["Methods"]


def test_report_format_1_prediction_has_no_verdict_or_new_steps(tmp_path):
    query = anndata.read_h5ad(Path(__file__).parents[1] / "data" / "format1" / "predictions.h5ad")
    sections = render_sections(query, tmp_path, key="adapted")
    assert "match:" not in sections["Summary"]
    assert "batch-corrected" in sections["Methods"]
    assert not re.search("self-training|Confident cells", sections["Methods"])


def test_report_study_has_sections_in_order_and_states_its_design(adata, tmp_path):
    adata.obs["mouse"] = np.arange(adata.n_obs) % 6
    adata.obs["Treatment"] = np.where(adata.obs["mouse"] < 3, "<b>", "drug")
    adata = adata[(adata.obs["truth"] != "_x") | (adata.obs["mouse"] < 3) | (np.arange(adata.n_obs) < 60)].copy()
    sections = render_sections(adata, tmp_path, sample_key="mouse", name="<i>Study")
    assert list(sections) == [
        *("Summary", "Annotation", "Cell types", "Composition", "Batch mixing", "Unknown populations"),
        *("Suspect labels", "Methods", SUGGESTIONS_TITLE),
    ]
    assert "<h1>&lt;i&gt;Study" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(
        r"with caution.*match no labelled cell type: 1.*_x \(\d\.\d-fold lower in drug", sections["Summary"]
    )
    assert [sections[title].count("<img") for title in ("Annotation", "Cell types", "Composition")] == [1, 1, 2]
    assert re.search("&lt;b&gt;: n = 3, drug: n = 3.*independent replicate.*Phipson", sections["Methods"])


def test_report_condition_without_labels_gives_warning(adata, tmp_path):
    adata.obs["condition"] = np.where(np.arange(adata.n_obs) < 250, "control", "treated")
    assert re.search("have no input label[^<]*: treated.", render_sections(adata, tmp_path)["Summary"])


def test_report_change_of_mostly_ambiguous_type_gives_warning(adata, tmp_path):
    adata.obs["sample"] = np.where(adata.obs["stp"] == "_x", np.arange(adata.n_obs) % 3, np.arange(adata.n_obs) % 6)
    adata.obs["condition"] = adata.obs["sample"] < 3
    adata.obs.loc[adata.obs["stp"] == "_x", "stp_status"] = "ambiguous"
    assert "mostly ambiguous labels: _x." in render_sections(adata, tmp_path)["Summary"]


def test_report_lazy_data_with_stored_embedding_equals_in_memory_report(adata, tmp_path):
    del adata.obsm["X_umap"]
    adata.write_zarr(tmp_path / "data.zarr")
    actual = render_sections(anndata.experimental.read_lazy(tmp_path / "data.zarr"), tmp_path)
    assert actual["Summary"] == render_sections(adata, tmp_path)["Summary"]


def test_report_skipped_checks_are_not_claimed(counts_adata, tmp_path):
    adata = counts_adata.copy()
    del adata.obs["donor"]
    stp.tl.propagate(adata, "labels", find_unknown=False, calibrate=False)
    sections = render_sections(adata, tmp_path)
    assert re.search(
        "calibrate=False.*Not checked.*were not searched for.*Batch mixing was not checked", sections["Summary"]
    )
    assert "detected" not in sections["Unknown populations"]
    assert not re.search("temperature-scaled|corrected|propeller|unassigned", sections["Methods"])


@pytest.mark.parametrize("shift", [0, 30])
def test_report_warns_only_of_separate_batches(make_blobs_adata, select_labels, tmp_path, shift):
    adata = make_blobs_adata()
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    adata.obsm["X_pca"][:, -1] += shift * adata.obs["batch"].to_numpy()
    stp.tl.propagate(adata, select_labels(adata, 10))
    summary = render_sections(adata, tmp_path)["Summary"]
    assert ("3 of 3 tested types separate" in summary) == bool(shift)
    assert ("found no problem" in summary) == (not shift)


def test_report_methods_count_only_annotated_cells_and_name_later_edits(counts_adata, tmp_path):
    adata = counts_adata.copy()
    stp.tl.propagate(adata, "labels", mask_obs=np.arange(adata.n_obs) < 400, batch_key="donor")
    adata.obs.loc["c100", "stp"] = "_x"
    methods = render_sections(adata, tmp_path)["Methods"]
    assert re.search("400 cells were annotated.*corrected for &#x27;donor.*labels of 1 cells were afterwards", methods)
