import numpy as np
import pandas as pd
import pytest

from sctopoprop._domain.marker_sets import get_marker_set_names, load_marker_set
from sctopoprop._domain.marker_table import TableOptions, parse_marker_table
from sctopoprop._utils.exceptions import DataWarning, InputError

SIGNED_ROWS = [("T", "CD3D", 1), ("T", "CD19", -1), ("B", "CD19", 1)]
SIGNED_COLUMNS = {"cell_type": ["T", "T", "B"], "gene": ["CD3D", "CD19", "CD19"]}


def parse_rows(markers, **arguments):
    """Return the rows of the parsed table, after checking that parsing is idempotent."""
    table = parse_marker_table(markers, **arguments)
    pd.testing.assert_frame_equal(parse_marker_table(table), table)
    return list(table.itertuples(index=False, name=None))


def test_parse_marker_table_mapping_gives_weighted_rows():
    markers = {
        "T": ["CD3D", "CD3D", "nan", "mt-"],
        "B": {"CD19": 2, "CD3D": "\N{MINUS SIGN}1", "ACTB": 0},
        "NK": "NKG7",
    }
    assert parse_rows(markers) == [
        ("T", "CD3D", 1),
        ("T", "nan", 1),
        ("T", "mt-", 1),
        ("B", "CD19", 2),
        ("B", "CD3D", -1),
        ("NK", "NKG7", 1),
    ]


@pytest.mark.parametrize(
    "columns", [("source", "target", "weight"), ("group", "names", "logfoldchanges"), ("cluster", "gene", "avg_log2FC")]
)
def test_parse_marker_table_long_table_keeps_rows(columns):
    expected = [(0, "CD3D", 1.0), (0, "CD19", -1.0), (1, "CD19", 1.0)]
    assert parse_rows(pd.DataFrame(expected, columns=columns)) == expected


def test_parse_marker_table_scanpy_table_drops_insignificant_genes():
    table = pd.DataFrame({"group": pd.Categorical(["T", "T", "T", "rare"]), "names": list("abcd")})
    table = table.assign(scores=[9, 0.1, -7, 2], logfoldchanges=np.nan, pvals_adj=[0, 0.9, 0, 0.2])
    assert parse_rows(table) == [("T", "a", 1), ("T", "c", -1), ("rare", "d", 1)]


@pytest.mark.parametrize("name", get_marker_set_names())
def test_parse_marker_table_builtin_set_is_unchanged(name):
    table = load_marker_set(name)
    pd.testing.assert_frame_equal(parse_marker_table(table), table)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("direction", ["Positive", "NEGATIVE", None]),
        ("regulation", ["up-regulated", "down", "up"]),
        ("sign", [1, -1, 1]),
        ("expression", ["high", "low", "high"]),
        ("is_positive", [True, False, True]),
        ("negative", ["", "yes", ""]),
        ("type", ["+", "\N{MINUS SIGN}", "+"]),
        ("Vorzeichen", [1, -1, 1]),
        ("role", [None, "negative_marker", None]),
        ("fold change", [4, 0.25, 3]),
    ],
)
def test_parse_marker_table_sign_column_sets_sign(header, values):
    assert parse_rows(pd.DataFrame(SIGNED_COLUMNS | {header: values})) == SIGNED_ROWS


@pytest.mark.parametrize(
    ("header", "values"), [("confidence", ["high", "low", "high"]), ("notes", ["-"] * 3), ("strand", ["+", "-", "+"])]
)
def test_parse_marker_table_other_column_is_not_sign(header, values):
    assert list(parse_marker_table(pd.DataFrame(SIGNED_COLUMNS | {header: values}))["weight"]) == [1, 1, 1]


def test_parse_marker_table_sign_and_weight_are_combined():
    table = pd.DataFrame(SIGNED_COLUMNS | {"weight": [2, 3, -4], "sign": ["+", "-", "-"]})
    assert list(parse_marker_table(table)["weight"]) == [2, -3, -4]


def test_parse_marker_table_unused_negative_numbers_warn():
    table = pd.DataFrame(SIGNED_COLUMNS | {"coefficient": [2, -3, 1]})
    with pytest.warns(DataWarning, match="'coefficient'.*`weight_column`"):
        parse_marker_table(table)
    assert list(parse_marker_table(table, options=TableOptions(weight_column="coefficient"))["weight"]) == [2, -3, 1]


@pytest.mark.parametrize(
    "columns",
    [
        {"source": ["Atlas", "Paper"], "atlas_label": ["T", "B"]},
        {"source": ["Atlas", "Paper"], "Zelltyp": ["T", "B"], "ensembl_gene_id": ["ENSG1", "ENSG2"]},
        {"type": ["positive", "positive"], "label": ["T", "B"]},
        {"type": ["protein_coding", "lncRNA"], "cluster": ["T", "B"]},
        {"cluster": [0, 1], "annotation": ["T", "B"]},
    ],
)
def test_parse_marker_table_several_text_columns_selects_type(columns):
    assert parse_rows(pd.DataFrame(columns | {"symbol": ["CD3D", "CD19"]})) == [("T", "CD3D", 1), ("B", "CD19", 1)]


@pytest.mark.parametrize(
    "markers",
    [
        {"T": ["CD3D+", "CD19-"], "B": "CD19"},
        {"T": "CD3D -CD19", "B": "['CD19']"},
        {"T": {"markers": ["CD3D"], "anti_markers": ["CD19"], "description": "text"}, "B": {"genes": ["CD19"]}},
        {"T": {"+": ["CD3D"], "-": ["CD19"]}, "B": {"markers": {"positive": ["CD19"]}}},
        {"T": [{"gene": "CD3D"}, {"gene": "CD19", "direction": "down"}], "B": [{"CD19": 1}]},
        {"title": "Blood", "cell_types": [{"name": "T", "markers": [{"genes": ["CD3D+", "CD19-"]}]}, {"B": ["CD19"]}]},
        {"T": pd.DataFrame({"names": ["CD3D", "CD19"], "scores": [5, -5]}), "B": pd.DataFrame({"gene": ["CD19"]})},
        SIGNED_COLUMNS | {"weight": [1, -1, 1]},
        pd.DataFrame(SIGNED_COLUMNS | {"weight": [1, -1, 1]}).to_dict("records"),
        pd.DataFrame(SIGNED_COLUMNS | {"weight": [1, -1, 1]}).set_index("cell_type"),
        pd.DataFrame({"cell_type": ["T", "B"], "markers (+)": [["CD3D"], ["CD19"]], "markers (-)": ["CD19", None]}),
        pd.DataFrame({"T": [1, -1], "B": [np.nan, 1]}, index=["CD3D", "CD19"]),
        pd.DataFrame({"CD3D": [1, 0], "CD19": [-1, 1]}, index=["T", "B"]),
        pd.DataFrame({"T": ["CD3D", "CD19-"], "B": ["CD19", None]}),
        pd.Series({"T": ["CD3D", "CD19-"], "B": ["CD19"]}),
    ],
)
def test_parse_marker_table_python_layouts_give_same_rows(markers):
    assert parse_rows(markers) == SIGNED_ROWS


def test_parse_marker_table_punctuation_in_names_is_kept():
    genes = ["HLA-DRA", "NKX2-1", "Su(var)2-5", "Adh[n7]", "beta'COP", "GFP+", "CD3 TotalSeqB", "CD4|ENSG00000010610"]
    assert list(parse_marker_table({"T": genes})["gene"]) == genes


def test_parse_marker_table_type_list_is_split_only_into_known_types():
    cell_types = ["CD4 T", "CD8 T", "CD4 T, CD8 T", "CD4-positive, alpha-beta T cell"]
    rows = parse_rows(pd.DataFrame({"gene": ["CD4", "CD8A", "CD3D", "CD2"], "cell_type": cell_types}))
    assert rows[2:] == [("CD4 T", "CD3D", 1), ("CD8 T", "CD3D", 1), (cell_types[3], "CD2", 1)]


@pytest.mark.parametrize(
    "markers",
    [
        {"T": {"markers": ["CD3D"], "cl_id": "cl_0000084", "subtypes": {"CD4 T": ["-CD8A"]}}},
        {"T": {"markers": ["CD3D"], "term_id": "CL:84"}, "CD4 T": {"negative": ["CD8A"], "parent": "t"}},
        pd.DataFrame(
            [("T", "CD3D", 1, "None", "http://purl.obolibrary.org/obo/CL_0000084"), ("CD4 T", "CD8A", -1, "T", "NA")],
            columns=["type", "gene", "weight", "Parent", "cellontology_id"],
        ),
    ],
)
def test_parse_marker_table_parent_and_term_id_are_normalized(markers):
    table = parse_marker_table(markers)
    assert list(table.columns) == ["type", "gene", "weight", "parent", "term_id"]
    assert table.fillna("").to_numpy().tolist() == [["T", "CD3D", 1, "", "CL:0000084"], ["CD4 T", "CD8A", -1, "T", ""]]


@pytest.mark.parametrize(
    "markers",
    [
        {"human": {"blood": {"T": ["CD3D"]}, "liver": {"Hep": ["ALB"]}}, "mouse": {"blood": {"T": ["Cd3e"]}}},
        {"blood": {"T": {"human": ["CD3D"], "mouse": ["Cd3e"]}}, "liver": {"Hep": {"human": ["ALB"]}}},
    ],
)
def test_parse_marker_table_nested_mapping_is_filtered(markers):
    assert parse_rows(markers, species="human", tissue="blood") == [("T", "CD3D", 1)]


def test_parse_marker_table_mean_expression_matrix_warns():
    matrix = pd.DataFrame(0.5, index=[f"Gene{index}" for index in range(200)], columns=["T", "B"])
    with pytest.warns(DataWarning, match="mean expression"):
        parse_marker_table(matrix)


def test_parse_marker_table_repeated_gene_gets_mean_weight():
    table = pd.DataFrame({"type": "T", "gene": ["a", "a", "b", "b"], "weight": [1, 2, 1, -1]})
    assert parse_rows(table) == [("T", "a", 1.5)]


def test_parse_marker_table_error_values_are_dropped():
    table = pd.DataFrame({"type": ["T", "T", "#N/A"], "gene": ["CD3D", "#NAME?", "CD19"]})
    with pytest.warns(DataWarning, match="no cell type: 'CD19'"):
        assert parse_rows(table) == [("T", "CD3D", 1)]


@pytest.mark.parametrize(
    ("markers", "filters", "expected_message"),
    [
        (["CD3D"], {}, "got list"),
        ({}, {}, "no genes"),
        ({"T": 3}, {}, "list of genes"),
        ({"T": [["CD3D"]]}, {}, "list of genes"),
        ({"T": {"CD3D": "high"}}, {}, "must be numeric"),
        ({"T": {"CD3D": np.inf}}, {}, "must be finite"),
        ({"T": {"rna": ["CD3D"]}, "B": {"rna": ["CD19"]}}, {}, "can be 'T', 'B' or 'rna'"),
        ({"T": ["CD3D"]}, {"options": TableOptions(layout="rows")}, "only to a table"),
        (pd.DataFrame(SIGNED_COLUMNS | {"direction": ["up", "flat", "up"]}), {}, "'direction' must be.*got 'flat'"),
        (pd.DataFrame(SIGNED_COLUMNS | {"parent": ["L", "M", "L"]}), {}, "'T' has two parents: 'L' and 'M'"),
        (pd.DataFrame(SIGNED_COLUMNS | {"parent": ["B", "B", "T"]}), {}, "cycle"),
        (
            pd.DataFrame({"label": list("TTBB"), "type": ["surface", "TF"] * 2, "gene": list("abcd")}),
            {},
            "several candidate cell type columns: 'type', 'label'",
        ),
        (pd.DataFrame({"a": [1]}), {}, "got the columns 'a'"),
        (pd.DataFrame({"type": ["T"], "gene": ["a"], "organ": ["Blood"]}), {"tissue": "Lung"}, "values: 'Blood'"),
    ],
)
def test_parse_marker_table_invalid_input_raises(markers, filters, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_marker_table(markers, **filters)
