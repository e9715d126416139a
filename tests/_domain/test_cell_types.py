import numpy as np
import pandas as pd
import pytest

from sctopoprop._domain.cell_types import MAX_SPELLINGS, MAX_TYPES, find_unlabelled, parse_cell_types
from sctopoprop._utils.exceptions import DataWarning, InputError


@pytest.mark.parametrize("value", [np.nan, None, pd.NA, "", " ", -1, -1.0, "-1", "Unassigned", "UNKNOWN", "unlabeled"])
def test_parse_cell_types_default_unlabelled_value_is_missing(value):
    cell_types = parse_cell_types(pd.Series(["T", value, "B"]))
    assert list(cell_types.categories) == ["B", "T"]
    assert list(cell_types.codes) == [1, -1, 0]


@pytest.mark.parametrize(
    "value",
    [
        *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#GETTING_DATA"),
        *("#NV", "#WERT!", "#¡VALOR!", "Err:502", "n/a", "-2147483648"),
    ],
)
def test_parse_cell_types_error_value_is_always_missing(value):
    cell_types = parse_cell_types(pd.Series(["T", value], dtype="category"), unlabelled=())
    assert list(cell_types.categories) == ["T"]
    assert list(cell_types.codes) == [0, -1]


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "Int64", "category"])
def test_parse_cell_types_r_missing_integer_is_always_missing(dtype):
    cell_types = parse_cell_types(pd.Series([2, np.iinfo(np.int32).min, 1], dtype=dtype), unlabelled=())
    assert list(cell_types.categories) == [1, 2]
    assert list(cell_types.codes) == [1, -1, 0]


def test_parse_cell_types_names_that_resemble_error_values_are_kept():
    names = ["#1", "#B", "T #2", "NK?", "NV"]
    assert list(parse_cell_types(pd.Series(names))) == names


def test_parse_cell_types_custom_unlabelled_replaces_default(caplog):
    caplog.set_level("INFO", "sctopoprop")
    labels = pd.Series(["unknown", "todo", "", None])
    assert list(parse_cell_types(labels, ()).codes) == [1, 0, -1, -1]
    assert list(parse_cell_types(labels, ["TODO"]).categories) == ["unknown"]
    assert "'todo', '' as unlabelled" in caplog.text


def test_find_unlabelled_mixed_values_give_mask():
    labels = pd.Series(["T", "todo", "", None, "#N/A"])
    assert list(find_unlabelled(labels, "TODO")) == [False, True, True, True, True]


def test_parse_cell_types_spellings_merge_to_most_frequent(caplog):
    caplog.set_level("INFO", "sctopoprop")
    cell_types = parse_cell_types(pd.Series(["b cell", "B cell ", "B cell", "B cell", "CD4+", "CD4-"]))
    assert list(cell_types) == ["B cell"] * 4 + ["CD4+", "CD4-"]
    assert "into the cell type 'B cell'" in caplog.text


@pytest.mark.parametrize("dtype", [float, "Int64", object, "category"])
def test_parse_cell_types_integer_labels_give_integer_categories(dtype):
    cell_types = parse_cell_types(pd.Series([10, None, 2, -1], dtype=dtype))
    assert list(cell_types.categories) == [2, 10]
    assert cell_types.categories.dtype.kind == "i"
    assert list(cell_types.codes) == [1, -1, 0, -1]


def test_parse_cell_types_categorical_keeps_order_and_unused_categories():
    names = ["γδ T", "HSC/MPP", "unused", "$x$"]
    labels = pd.Series(pd.Categorical(["$x$", "γδ T", "unknown"], ["unknown", *names], ordered=True))
    cell_types = parse_cell_types(labels)
    assert list(cell_types.categories) == names
    assert list(cell_types.codes) == [3, 0, -1]
    assert cell_types.ordered


def test_parse_cell_types_numbers_among_names_warn():
    with pytest.warns(DataWarning, match="'3', '10'"):
        assert list(parse_cell_types(pd.Series(["T", 10, 3, "3"])).categories) == ["3", "10", "T"]


@pytest.mark.parametrize("values", [[], [None, None], ["unknown"]])
def test_parse_cell_types_without_labels_has_no_categories(values):
    cell_types = parse_cell_types(pd.Series(values, dtype=object))
    assert cell_types.categories.empty
    assert list(cell_types.codes) == [-1] * len(values)


@pytest.mark.parametrize("n_types", [MAX_TYPES + 1, MAX_SPELLINGS + 1])
def test_parse_cell_types_too_many_types_raise(n_types):
    names = pd.Series([f"cell{index}" for index in range(n_types)])
    assert len(parse_cell_types(names[:MAX_TYPES]).categories) == MAX_TYPES
    with pytest.raises(InputError, match="limit is 2,000"):
        parse_cell_types(names)
