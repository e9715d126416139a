import pytest
from scipy import sparse

import sctopoprop as stp

MARKERS = {"A": ["G0", "G1", "G2"], "B": ["G20", "G21"], "C": [f"G{index}" for index in range(40, 60)]}


def get_true_types_of_seeds(adata, cell_type):
    return set(adata.obs["truth"][adata.obs["stp_seeds"] == cell_type])


def test_seed_from_markers_annotates_and_reports_missing_genes(make_counts_adata, compute_accuracy):
    adata = make_counts_adata()
    stp.tl.seed_from_markers(adata, {**MARKERS, "A": ["g0", "G1", "missing1"], "absent": ["missing2"]})
    stp.tl.propagate(adata, "stp_seeds")
    assert compute_accuracy(adata) == 1
    assert "given" not in set(adata.obs["stp_status"])
    assert list(adata.uns["stp_seeds"]["missing_genes"]) == ["missing1", "missing2"]
    assert list(adata.uns["stp_seeds"]["missing_types"]) == ["absent"]


def test_seed_from_markers_uninformative_genes_give_no_seeds(make_counts_adata, compute_accuracy):
    adata = make_counts_adata()
    stp.tl.seed_from_markers(adata, {**MARKERS, "absent": [f"G{index}" for index in range(200, 204)]})
    assert set(adata.obs["stp_seeds"].dropna()) == {"A", "B", "C"}
    assert list(adata.uns["stp_seeds"]["missing_types"]) == ["absent"]
    stp.tl.propagate(adata, "stp_seeds")
    assert compute_accuracy(adata) == 1


def test_seed_from_markers_negative_marker_excludes_coexpressing_type(make_counts_adata):
    adata = make_counts_adata()
    counts = adata.X.toarray()
    is_type_b = adata.obs["truth"] == "B"
    counts[is_type_b, :10] = counts[is_type_b, 30:40]
    adata.X = sparse.csr_matrix(counts)
    positive_markers = {"G0": 1, "G1": 1}
    stp.tl.seed_from_markers(adata, {"A": positive_markers, "C": MARKERS["C"]})
    assert get_true_types_of_seeds(adata, "A") == {"A", "B"}
    stp.tl.seed_from_markers(adata, {"A": {**positive_markers, "G20": -1, "G21": -1}, "C": MARKERS["C"]})
    assert get_true_types_of_seeds(adata, "A") == {"A"}


def test_propagate_seeds_leave_unlisted_type_unknown(make_counts_adata):
    adata = make_counts_adata((120, 100, 80, 60))
    stp.tl.seed_from_markers(adata, MARKERS)
    stp.tl.propagate(adata, "stp_seeds")
    assert list(adata.obs["stp"].isna()) == [False] * 300 + [True] * 60


def test_propagate_manual_label_overrides_seed(make_counts_adata):
    adata = make_counts_adata()
    stp.tl.seed_from_markers(adata, MARKERS)
    cell_name = adata.obs_names[adata.obs["stp_seeds"] == "A"][0]
    stp.tl.propagate(adata, {cell_name: "B"}, seeds_key="stp_seeds")
    assert list(adata.obs.query("truth == 'A' and stp == 'B'").index) == [cell_name]


def annotate_from_markers(adata, markers, **options):
    stp.tl.seed_from_markers(adata, markers)
    stp.tl.propagate(adata, "stp_seeds", **options)
    return set(zip(adata.obs["truth"], adata.obs["stp"].astype(object).fillna(""), strict=True))


@pytest.mark.parametrize("markers", ["human_immune", "auto", ["human_immune", "human_lung"]])
def test_built_in_markers_give_subtypes_terms_and_unknown_population(blood_adata, markers):
    expected = {("B cell", "B cell"), ("CD4 T cell", "CD4 T cell"), ("CD8 T cell", "CD8 T cell"), ("other", "")}
    assert annotate_from_markers(blood_adata, markers) == expected
    assert set(blood_adata.obs["stp_ontology_term_id"]) == {"CL:0000236", "CL:0000624", "CL:0000625", "unknown"}
    match = blood_adata.uns["stp"]["reference_match"]
    assert (match["status"], match["unknown_fraction"]) == ("partial", 0.25)
    assert "T cell" not in blood_adata.uns["stp_seeds"]["missing_types"]


def test_propagate_undescribed_cells_get_manual_or_nearest_type(blood_adata):
    assert not any(label == "" for _, label in annotate_from_markers(blood_adata, "auto", find_unknown=False))
    stp.tl.propagate(blood_adata, dict.fromkeys(blood_adata.obs_names[-5:], "new"), seeds_key="stp_seeds")
    assert set(blood_adata.obs["stp"][blood_adata.obs["truth"] == "other"]) == {"new"}


def test_seed_from_markers_sorted_sample_gets_only_its_type(simulate_types, get_markers):
    adata = simulate_types(dict.fromkeys(["first", "second"], get_markers("human_immune", "B cell")))
    assert annotate_from_markers(adata, "human_immune") == {("first", "B cell"), ("second", "B cell")}


def test_seed_from_markers_gene_in_four_cells_gives_no_type(make_counts_adata):
    adata = make_counts_adata()
    counts = adata.X.toarray()
    counts[:, -1] = 0
    counts[[0, 50, 150, 250], -1] = 20
    adata.X = sparse.csr_matrix(counts)
    stp.tl.seed_from_markers(adata, {**MARKERS, "absent": [adata.var_names[-1]]})
    assert list(adata.uns["stp_seeds"]["missing_types"]) == ["absent"]


def test_seed_from_markers_auto_selects_species_and_organ(simulate_types, get_markers):
    cell_types = ["Astrocyte", "Oligodendrocyte", "Microglia"]
    adata = simulate_types({name: get_markers("mouse_brain", name) for name in cell_types}, "mouse_brain")
    assert annotate_from_markers(adata, "auto") == {(name, name) for name in cell_types}
    assert list(adata.uns["stp"]["marker_sets"]) == ["mouse_brain"]


@pytest.mark.parametrize("rename", ["GRCh38_{}".format, str.capitalize], ids=["genome prefix", "mouse case"])
def test_seed_from_markers_matches_renamed_genes(blood_adata, rename):
    expected = annotate_from_markers(blood_adata.copy(), "human_immune")
    blood_adata.var_names = blood_adata.var_names.map(rename)
    assert annotate_from_markers(blood_adata, "human_immune") == expected


@pytest.mark.parametrize(("markers", "message"), [("auto", "None of the built-in"), ("human_immune", "do not fit")])
def test_seed_from_markers_other_tissue_raises_and_writes_nothing(simulate_types, markers, message):
    adata = simulate_types({"alpha": [], "beta": []})
    with pytest.raises(stp.InputError, match=message):
        stp.tl.seed_from_markers(adata, markers)
    assert (list(adata.obs), dict(adata.uns), dict(adata.obsm)) == (["truth"], {}, {})
