import pandas as pd
import pytest

from sctopoprop import InputError
from sctopoprop._domain.gene_catalog import GeneOptions, remove_ribo_mito_genes

RIBO_MITO_GENES = [
    *("RPL13", "RPL13A", "RPL36AL", "RPL22L1", "RPLP0", "RPSA", "RPS4X", "RPS4Y1", "RPS6", "FAU", "RPL13AP5"),
    *("Rps3a1", "Rpl9-ps6", "Rps27rt", "Rn45s", "RNA28S5", "RPS17.1", "rpl-13"),
    *("MT-CO1", "mt-Nd4l", "MT.CYB", "mt:CoI", "ND1", "MTRNR2L8", "MTATP6P1"),
    *("ENSG00000137154", "ENSG00000198804.2", "ENSMUSG00000064351", "ENSG00000137154_RPS6"),
]
OTHER_GENES = [
    *("RPS6KA1", "Rps6kb1", "RPS19BP1", "RPL34-DT", "MRPL13", "RP11-34P13.7", "RPA1", "RNASE1"),
    *("MT2A", "Mt1", "MTOR", "MTHFD2", "COX4I2", "COX17", "ATP6V0E1"),
    *("ENSG00000117676", "ENSG00000125148", "ENSG99999999999"),
]


def test_remove_ribo_mito_genes_keeps_only_similar_names():
    assert remove_ribo_mito_genes(RIBO_MITO_GENES + OTHER_GENES) == OTHER_GENES


def test_remove_ribo_mito_genes_ignores_genome_prefix():
    assert remove_ribo_mito_genes(["GRCh38_RPL13", "GRCh38_CD4", "mm10___mt-Co1"]) == ["GRCh38_CD4"]


@pytest.mark.parametrize(
    "gene_panel",
    [["CD4", " CD8A", "", "CD4"], "CD4, CD8A", pd.Index(["CD4", "CD8A"]), {"helper": "CD4", "killer": ["CD8A"]}],
)
def test_gene_options_panel_forms_give_same_genes(gene_panel):
    assert GeneOptions.from_arguments(False, gene_panel).panel == ("CD4", "CD8A")


@pytest.mark.parametrize(
    ("gene_panel", "expected_message"),
    [
        (5, "strings, got a int"),
        (["CD4", None], "strings, got a NoneType"),
        (pd.DataFrame({"gene": ["CD4"]}), "strings, got a DataFrame"),
        ([f"G{index}" for index in range(501)], "at most 500 genes"),
    ],
)
def test_gene_options_invalid_panel_raises(gene_panel, expected_message):
    with pytest.raises(InputError, match=expected_message):
        GeneOptions.from_arguments(False, gene_panel)
