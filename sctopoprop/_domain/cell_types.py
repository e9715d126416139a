"""Parse label values into a categorical of cell types."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask

# The last four are the strings to which `astype(str)` and R convert a missing value.
UNLABELLED: tuple[object, ...] = ("unassigned", "unknown", "unlabeled", "unlabelled", -1, "nan", "None", "<NA>", "NA")
MAX_TYPES = 2000
MAX_SPELLINGS = 10 * MAX_TYPES  # above this, the input is rejected before any per-name work
R_MISSING_VALUE = "NA"
R_NA_INTEGER = -(2**31)
# Spreadsheets write their error values to CSV in the language of the user interface.
MISSING_VALUE_PATTERN = re.compile(
    rf"""
      {R_NA_INTEGER}(?:\.0)?
    | \#?N/A | \#(?:NV|N/B|N/D|Н/Д)  # a failed lookup
    | \#[¡¿]?[^\W\d_]+(?:/0)?[!?]    # VALUE!, NAME?, DIV/0! and the like
    | \#GETTING_DATA
    | Err:\d+                        # LibreOffice
    """,  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE,
)


def normalize_type_name(name: object) -> str:
    """Return a comparison key that ignores letter case, whitespace, Unicode form and an integer's trailing ".0"."""
    text = unicodedata.normalize("NFC", str(name))
    text = " ".join(text.split()).casefold()
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def is_missing_value(value: object) -> bool:
    """Return whether a value is blank, a spreadsheet's error value or R's `NA_integer_`."""
    text = str(value).strip()
    return not text or MISSING_VALUE_PATTERN.fullmatch(text) is not None


def find_unlabelled(labels: pd.Series, unlabelled: Collection[object]) -> BoolMask:
    """Return the mask of the labels that are missing or in `unlabelled`."""
    codes, spellings = _count_spellings(labels, unlabelled)
    return np.append(spellings["is_unlabelled"].to_numpy(dtype=bool), True)[codes]


def parse_cell_types(labels: pd.Series, unlabelled: Collection[object] = UNLABELLED) -> pd.Categorical:
    """Return the cell type of each label, or NaN if the label is missing or in `unlabelled`.

    Spellings of one name are merged. The categories of a categorical keep their order; others are sorted naturally.
    """
    is_categorical = isinstance(labels.dtype, pd.CategoricalDtype)
    codes, spellings = _count_spellings(labels, unlabelled)
    is_labeled = ~spellings["is_unlabelled"]

    names = _select_most_frequent_spellings(spellings[is_labeled])
    keys = list(names)
    if not is_categorical:
        keys = natsorted(keys, key=lambda key: str(names[key]).casefold())
    categories = _build_categories([names[key] for key in keys])
    category_indices = pd.Index(keys, dtype=object).get_indexer(spellings["key"])

    is_used = is_labeled & (spellings["count"] > 0)
    _check_used_types(categories[np.unique(category_indices[is_used])])
    codes = np.append(category_indices, -1)[codes]  # the code -1 of a missing label selects the appended value
    return pd.Categorical.from_codes(codes, categories, ordered=bool(is_categorical and labels.cat.ordered))


def _count_spellings(labels: pd.Series, unlabelled: Collection[object]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the codes of `labels`, and the name, key, count and `is_unlabelled` flag of each distinct value."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        codes = labels.cat.codes.to_numpy()
        values = labels.cat.categories
    else:
        codes, values = pd.factorize(labels)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    if np.count_nonzero(counts) > MAX_SPELLINGS:
        raise _build_type_count_error(values[counts > 0])

    if isinstance(unlabelled, str):
        unlabelled = [unlabelled]
    unlabelled_keys = {normalize_type_name(value) for value in unlabelled}
    names = [_convert_to_name(value) for value in values]
    keys = [normalize_type_name(name) for name in names]
    is_unlabelled = np.array([key in unlabelled_keys or is_missing_value(key) for key in keys], dtype=bool)
    spellings = pd.DataFrame(
        {"name": pd.Series(names, dtype=object), "key": keys, "count": counts, "is_unlabelled": is_unlabelled}
    )

    dropped = spellings[is_unlabelled & (counts > 0)]
    if len(dropped):
        logger.info("Treating %s as unlabelled (%d values).", format_examples(dropped["name"]), dropped["count"].sum())
    return codes, spellings


def _convert_to_name(value: Any) -> str | int | float:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not is_number:
        return str(value).strip()
    return int(value) if float(value).is_integer() else float(value)


def _select_most_frequent_spellings(spellings: pd.DataFrame) -> dict[str, object]:
    """Return the most frequent name of each key, with the keys in order of first occurrence."""
    most_frequent = spellings.sort_values("count", ascending=False, kind="stable").drop_duplicates("key")
    names = dict(zip(most_frequent["key"], most_frequent["name"], strict=True))
    merged = spellings[spellings["key"].duplicated(keep=False)]
    for key, variants in merged.groupby("key", sort=False)["name"]:
        logger.info("Merged the spellings %s into the cell type %r.", format_examples(variants), names[key])
    return {key: names[key] for key in spellings["key"]}


def _build_categories(names: list[object]) -> pd.Index:
    # AnnData can't write categories that mix numbers and strings.
    if any(isinstance(name, str) for name in names):
        return pd.Index([str(name) for name in names])
    return pd.Index(names)


def _check_used_types(cell_types: pd.Index) -> None:
    if len(cell_types) > MAX_TYPES:
        raise _build_type_count_error(cell_types)
    numeric_names = [name for name in cell_types if re.fullmatch(r"-?\d+(\.\d+)?", str(name))]
    if 0 < len(numeric_names) < len(cell_types):
        emit_warning(
            f"The labels mix names with the numbers {format_examples(numeric_names)}. Each number is used as a cell "
            "type. If they are unnamed clusters, list them in `unlabelled`."
        )


def _build_type_count_error(cell_types: pd.Index) -> InputError:
    return InputError(
        f"The labels have {len(cell_types):,} distinct values ({format_examples(cell_types)}), and the limit is "
        f"{MAX_TYPES:,} cell types. Check that the column does not contain cell names or measurements."
    )
