import pytest

import sctopoprop as stp
from sctopoprop._domain.gene_tables import load_gene_table


def list_proposals(adata, **options):
    table = stp.tl.suggest(adata, 12, **options)
    return set(zip(adata.obs["truth"][table.index], table["proposed_name"], strict=True))


def test_suggest_proposes_finest_type_with_own_markers(blood_adata):
    expected = {("B cell", "B cell"), ("CD4 T cell", "CD4 T cell"), ("CD8 T cell", "CD8 T cell"), ("other", "")}
    assert list_proposals(blood_adata) == expected
    table = stp.tl.suggest(blood_adata, 4, groupby="truth")
    assert {"CD8A", "CD8B"} < set(table.loc["CD8 T cell", "proposal_markers"].split(", "))
    _, dot_plot_ax = stp.pl.suggestions(blood_adata, table.loc[["B cell", "other"]], show=False)
    assert [label.get_text() for label in dot_plot_ax.get_yticklabels()] == ["1: B cell (B cell?)", "2: other"]


def test_suggest_within_proposes_subtypes_from_ensembl_ids(blood_adata):
    genes = load_gene_table("human")
    blood_adata = blood_adata[:, blood_adata.var_names.isin(genes.symbols)].copy()
    id_by_symbol = dict(zip(genes.symbols, genes.ids, strict=True))
    blood_adata.var_names = [f"ENSG{id_by_symbol[symbol]:0>11}" for symbol in blood_adata.var_names]
    blood_adata.obs["coarse"] = blood_adata.obs["truth"].str.contains("T cell").map({True: "T", False: "rest"})
    expected = {("CD4 T cell", "CD4 T cell"), ("CD8 T cell", "CD8 T cell")}
    assert list_proposals(blood_adata, within="coarse", split_types="T") == expected


def test_suggest_negative_markers_prevent_subtype(simulate_types, get_markers):
    adata = simulate_types(
        {
            "B": get_markers("human_immune", "B cell"),
            "T": get_markers("human_immune", "T cell"),
            "double positive": get_markers("human_immune", "T cell", "CD4 T cell", "CD8 T cell"),
        }
    )
    assert list_proposals(adata) == {("B", "B cell"), ("T", "T cell"), ("double positive", "T cell")}


def test_suggest_selects_species_and_tissue(simulate_types, get_markers):
    cell_types = ["Astrocyte", "Oligodendrocyte", "Microglia"]
    adata = simulate_types({name: get_markers("mouse_brain", name) for name in cell_types}, "mouse_brain")
    assert list_proposals(adata) == {(name, name) for name in cell_types}


@pytest.mark.parametrize("n_genes", [None, 1000])
def test_suggest_tissue_without_set_gets_no_name(n_genes, simulate_types):
    adata = simulate_types({"alpha": [], "beta": ["CD3D"]})[:, :n_genes].copy()
    assert list_proposals(adata) == {("alpha", ""), ("beta", "")}


def test_unknown_populations_get_proposed_name(blood_adata, select_labels):
    stp.tl.propagate(blood_adata, select_labels(blood_adata)[5:])
    assert list(stp.get.unknown_populations(blood_adata)["proposed_name"]) == ["B cell"]


def test_empty_tables_have_column_of_proposed_names(blood_adata):
    stp.tl.propagate(blood_adata, "truth")
    assert stp.get.unknown_populations(blood_adata)["proposed_name"].empty
    assert stp.tl.suggest(blood_adata, 5, labels="truth")["proposed_name"].empty


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_read_labels_sheet_with_proposals_gives_only_entered_labels(blood_adata, tmp_path, suffix):
    path = tmp_path / f"sheet{suffix}"
    stp.io.write_suggestions(stp.tl.suggest(blood_adata, 8), path)
    assert stp.io.read_labels(path, blood_adata, allow_empty=True).empty
    assert "B cell" in set(stp.io.read_labels(path, blood_adata, column="proposed_name"))
