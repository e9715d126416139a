import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop._domain.ontology.graph import UNINFORMATIVE_TERMS, load_ontology
from sctopoprop._domain.ontology.tissues import parse_tissues
from sctopoprop._domain.ontology.vocabulary import EXTRA_SYNONYMS, TISSUE_ABBREVIATIONS

CD4_T = "CD4-positive, alpha-beta T cell"


def resolve_label(name, tissue=None):
    label = stp.ontology.resolve_terms([name], tissue=tissue).loc[name, "term_label"]
    return None if pd.isna(label) else label


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["CD4 T cells", "CD4+ T", "cd4_t_cell", "CD4T", "CD4-T cells", "T cells (CD4-positive)", "CD4"], CD4_T),
        (["NK", "NK cells", "nk.cells", "Natural Killers", "NK_3", "NK2", "GZMK+ NK"], "natural killer cell"),
        (["CD14+ Mono", "CD14 monocytes", "Mono CD14pos"], "CD14-positive monocyte"),
        (["γδ T", "gdT", "gamma-delta T-cells"], "gamma-delta T cell"),
        (["Naïve B", "B naive", "NaiveB"], "naive B cell"),
        (["Tregs", "T reg", "cycling Treg"], "regulatory T cell"),
        (["T cell 1", "CD4- T", "CD4+CD8+ T", "CD4- CD8- T", "CL_0000084", "NK-like T cells"], "T cell"),
        (["B_1", "B cell 2"], "B cell"),
        (["NKT", "NK-T cells"], "mature NK T cell"),
        (["Mφ", "foamy macrophages", "monocyte-derived macrophage", "Macrophage Spp1"], "macrophage"),
        (["AT2", "alveolar type II cells"], "pulmonary alveolar type 2 cell"),
        (["cDC2", "DC2"], "CD1c-positive myeloid dendritic cell"),
        (["RBCs", "red blood cell"], "erythrocyte"),
        (["Excitatory", "excitatory neurons 4"], "glutamatergic neuron"),
        (["CL:0000003"], "cell"),  # the replacement of the obsolete "native cell"
    ],
)
def test_resolve_terms_spellings_of_one_type_give_its_term(names, expected):
    assert stp.ontology.resolve_terms(names)["term_label"].to_dict() == dict.fromkeys(names, expected)


@pytest.mark.parametrize(
    "name",
    [
        *("beta", "alpha cell", "stellate", "Neu", "tip", "D", "7", "cluster B", "type B cells", "", "low quality"),
        *("T/NK", "NK_T", "B/plasma", "Mono+DC", "B cell doublets", "non-T cells", "not B cells", "monocyte-like"),
        *("hepatocyte precursor", "blood vessel", "plasma membrane", "basal ganglia", "Calb1_Th"),
        *("CL:9999999", "CL:0000548", "animal cell"),
    ],
)
def test_resolve_terms_ambiguous_name_is_unresolved(name):
    assert resolve_label(name) is None


@pytest.mark.parametrize(
    ("name", "tissue", "expected"),
    [
        ("beta", "pancreas", "type B pancreatic cell"),
        ("β cells", "Islet of Langerhans", "type B pancreatic cell"),
        ("beta", "UBERON:0001264", "type B pancreatic cell"),
        ("beta", ["blood", "pancreas"], "type B pancreatic cell"),
        ("beta", "liver", None),
        ("B cell", "pancreas", "B cell"),
        ("B", "pancreas", "B cell"),
        ("activated stellate", "liver", "hepatic stellate cell"),
        ("stellate", ["liver", "pancreas"], None),
        ("fibroblast", "lung", "fibroblast of lung"),
        ("fibroblasts", ["lung", "heart"], "fibroblast"),
        ("macrophages", "lung", "macrophage"),
        ("Pvalb", "primary visual cortex", "pvalb GABAergic interneuron"),
        ("EC", "colon", None),
        ("NK", "no such organ", "natural killer cell"),
    ],
)
def test_resolve_terms_tissue_selects_term(name, tissue, expected):
    assert resolve_label(name, tissue) == expected


@pytest.mark.parametrize(
    ("name", "expected_ids"),
    [("beta", ["CL:0000169"]), ("T/NK", ["CL:0000084", "CL:0000623"]), ("macrophge", ["CL:0000235"])],
)
def test_resolve_terms_unresolved_name_lists_candidates(name, expected_ids):
    candidates = stp.ontology.resolve_terms(name).loc[name, "candidates"]
    assert all(term_id in candidates for term_id in expected_ids)


def test_resolve_terms_every_label_gives_its_term():
    terms = load_ontology().terms
    table = stp.ontology.resolve_terms(term.label for term in terms.values())
    assert table["term_id"].tolist() == list(terms)


def test_resolve_terms_column_gives_row_per_distinct_name():
    table = stp.ontology.resolve_terms(pd.Series(["NK", None, "other", "NK"], dtype="category"))
    assert table.index.tolist() == ["NK", "other"]
    assert table["term_id"].isna().tolist() == [False, True]
    assert stp.ontology.resolve_terms([]).columns.tolist() == ["term_id", "term_label", "candidates"]


@pytest.mark.parametrize(
    ("names", "tissue", "expected_message"),
    [(3, None, "`names` must be"), (range(30_000), None, "limit"), ("NK", 3, "`tissue`"), ("NK", "", "`tissue`")],
)
def test_resolve_terms_invalid_argument_raises(names, tissue, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.ontology.resolve_terms(names, tissue=tissue)


def test_vocabulary_refers_to_current_terms_and_tissues():
    assert {*EXTRA_SYNONYMS.values(), *UNINFORMATIVE_TERMS} <= load_ontology().terms.keys()
    for name, tissue in zip(TISSUE_ABBREVIATIONS, parse_tissues(list(TISSUE_ABBREVIATIONS)), strict=True):
        assert len(tissue.names) > 1
        assert TISSUE_ABBREVIATIONS[name].items() <= tissue.abbreviations.items()
