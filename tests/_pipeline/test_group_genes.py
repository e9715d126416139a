"""The gene columns of suggestions, unknown populations and explanations."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import sctopoprop as stp
from sctopoprop._domain.gene_tables import load_gene_table
from sctopoprop.cli import main

HIDDEN_SYMBOLS = [*(f"RPL{number}" for number in range(3, 16)), "MT-CO1", "MT-ND1", "MT-CYB", "RPS6"]
SHOWN_SYMBOLS = ["RPS6KA1", "MT2A", "CD3E"]


@pytest.fixture
def adata(make_counts_adata):
    """The markers of type C are `HIDDEN_SYMBOLS` and `SHOWN_SYMBOLS`."""
    adata = make_counts_adata()
    adata.var_names = [*adata.var_names[:40], *HIDDEN_SYMBOLS, *SHOWN_SYMBOLS, *adata.var_names[60:]]
    return adata


def split_genes(gene_lists):
    return {gene for gene_list in gene_lists for gene in gene_list.split(", ")}


def test_suggest_ribo_mito_genes_are_shown_only_on_request(adata):
    columns = ["genes", "local_genes", "absent_genes"]
    table = stp.tl.suggest(adata, 3, groupby="truth")
    assert not split_genes(table[columns].stack()) & set(HIDDEN_SYMBOLS)
    assert set(table.loc["C", "genes"].split(", ")[:3]) == set(SHOWN_SYMBOLS)
    table = stp.tl.suggest(adata, 3, groupby="truth", show_ribo_mito=True)
    assert split_genes([table.loc["C", "genes"]]) & set(HIDDEN_SYMBOLS)


def test_suggest_ensembl_ids_give_the_table_of_symbols(adata):
    expected = stp.tl.suggest(adata.copy(), 6, gene_panel=["CD3E"])
    genes = load_gene_table("human")
    ids = {name: f"ENSG{genes.ids[genes.row_by_name[name]]:0>11}" for name in HIDDEN_SYMBOLS + SHOWN_SYMBOLS}
    adata.var_names = [ids.get(name, name) for name in adata.var_names]
    actual = stp.tl.suggest(adata, 6, gene_panel=[ids["CD3E"]])
    assert ids["CD3E"] in split_genes(actual["genes"])
    assert actual.assign(genes=actual["symbols"]).drop(columns="symbols").equals(expected)
    _, dot_plot_ax = stp.pl.suggestions(adata, actual, show=False)
    assert dot_plot_ax.get_xticklabels()[0].get_text() == "CD3E"


def test_suggest_absent_genes_are_markers_of_other_types(make_counts_adata):
    adata = make_counts_adata((150, 150))
    adata.X = adata.X.multiply(np.where(np.arange(300) < 20, (adata.obs[["truth"]] == "A").to_numpy(), 1)).tocsr()
    table = stp.tl.suggest(adata, 6)
    for class_index, (_, row) in zip(adata.obs["truth"].cat.codes[table.index], table.iterrows(), strict=True):
        assert set(adata.var_names.get_indexer(row["local_genes"].split(", ")) // 20) == {class_index}
        assert bool(set(row["absent_genes"].split(", ")) & set(adata.var_names[:20])) == (class_index > 0)


def test_suggest_gene_panel_gives_detected_fractions(adata):
    with pytest.warns(stp.DataWarning, match="'XIST'"):
        table = stp.tl.suggest(adata, 3, groupby="truth", gene_panel=["g0", "RPS6", "XIST"])
    expected = (adata.to_df()[["G0", "RPS6"]] > 0).groupby(adata.obs["truth"]).mean().loc[table.index]
    np.testing.assert_allclose(table[["panel_G0", "panel_RPS6"]], expected)


def test_suggest_intensities_keep_rps6_and_are_positive_above_the_mean(make_blobs_adata):
    blobs = make_blobs_adata((100, 100), n_dimensions=4)
    adata = AnnData(blobs.obsm["X_pca"] + 10, blobs.obs)
    adata.var_names = ["RPS6", "CD3", "CD4", "CD8"]
    table = stp.tl.suggest(adata, 2, groupby="truth", gene_panel="RPS6")
    assert table["panel_RPS6"].to_dict() == {"A": 1, "B": 0}
    assert table.loc["B", "absent_genes"] == "RPS6"


def test_suggest_unusable_gene_panel_raises(adata, make_blobs_adata):
    with pytest.raises(stp.InputError, match=r"No gene of `gene_panel`.*'XIST'.*'G0'"):
        stp.tl.suggest(adata, 3, gene_panel=["XIST"])
    with pytest.raises(stp.InputError, match="`gene_panel` requires expression"):
        stp.tl.suggest(make_blobs_adata(), 3, gene_panel=["G0"])


def test_unknown_populations_gene_options_apply_to_stored_result(adata, select_labels):
    stp.tl.propagate(adata, select_labels(adata)[:10])
    (_, default), *_ = stp.get.unknown_populations(adata).iterrows()
    assert set(default["local_genes"].split(", ")[:3]) == set(SHOWN_SYMBOLS)
    (_, row), *_ = stp.get.unknown_populations(adata, show_ribo_mito=True, gene_panel=["CD3E"]).iterrows()
    assert split_genes([row["genes"]]) & set(HIDDEN_SYMBOLS)
    assert row["panel_CD3E"] > 0.9
    assert row["n_cells"] == default["n_cells"]


@pytest.mark.parametrize("is_predicted", [False, True])
def test_explain_ribo_mito_genes_are_shown_only_on_request(adata, select_labels, is_predicted):
    if is_predicted:
        stp.tl.predict(adata, stp.tl.fit(adata.copy(), "truth"))
    else:
        stp.tl.propagate(adata, select_labels(adata))
    genes = set(stp.tl.explain(adata, 299).genes["C"])
    assert genes & {*HIDDEN_SYMBOLS, *SHOWN_SYMBOLS} == set(SHOWN_SYMBOLS)
    assert set(stp.tl.explain(adata, 299, show_ribo_mito=True).genes["C"]) & set(HIDDEN_SYMBOLS)


def test_suggest_command_extends_sheet_with_fewer_columns(adata, tmp_path):
    adata.var_names = ["CD4-1", "CD41", *adata.var_names[2:]]
    adata.obs["coarse"] = np.repeat(["T", "C"], [220, 80])
    adata.write_h5ad(tmp_path / "cells.h5ad")
    path = tmp_path / "sheet.csv"
    path.write_text("cell,label,reason,guess,Genes\ncell0,A,rare state,,G1\ncell150,B,rare state,,G21\n")
    options = ["--within", "coarse", "--split-types", "C", "--show-ribo-mito", "--gene-panel", "CD4-1", "CD41"]
    assert main(["suggest", str(tmp_path / "cells.h5ad"), "-n", "3", "-o", str(path), *options]) == 0
    sheet = pd.read_csv(path)
    assert list(sheet["coarse_type"].dropna()) == ["C"] * 3
    assert sheet[["Genes", "panel_CD4-1", "panel_CD41"]].count().tolist() == [5, 3, 3]
    assert stp.io.read_labels(path, adata).to_dict() == {"cell0": "A", "cell150": "B"}
