"""Parse the fields of a marker table as text, numbers or signs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sctopoprop._domain.cell_types import R_MISSING_VALUE, is_missing_value
from sctopoprop._utils.exceptions import InputError

SAMPLE_SIZE = 200  # values that determine the kind of a column

POSITIVE_WORDS = ("+", "++", "+++", "positive", "pos", "up", "upregulated", "up-regulated", "expressed", "present")
NEGATIVE_WORDS = ("-", "negative", "neg", "down", "downregulated", "down-regulated", "not expressed", "absent")
SIGN_WORDS = dict.fromkeys(POSITIVE_WORDS, 1.0) | dict.fromkeys(NEGATIVE_WORDS, -1.0) | {"+/-": 0.0, "±": 0.0}
# These are signs only below a header that says so: a column of "high" and "low" can also be a confidence.
LEVEL_WORDS = {"high": 1.0, "hi": 1.0, "medium": 1.0, "low": -1.0, "lo": -1.0}
BOOLEAN_WORDS = dict.fromkeys(("true", "yes", "y", "x", "✓"), 1.0) | dict.fromkeys(("false", "no", "n"), 0.0)
MATRIX_WORDS = SIGN_WORDS | LEVEL_WORDS | BOOLEAN_WORDS


def is_blank(text: str) -> bool:
    """Return whether a field is missing. R's NA is case-sensitive, because "na" and "nan" are Drosophila genes."""
    return text == R_MISSING_VALUE or is_missing_value(text)


def get_text(column: pd.Series) -> pd.Series:
    """Return the values as stripped strings, with "" for a missing value."""
    return column.astype("string").fillna("").astype(object).map(str.strip).replace(R_MISSING_VALUE, "")


def sample_values(column: pd.Series) -> list[str]:
    """Return the first non-blank values as strings."""
    values = column[column.notna() & (column.astype(object) != "")].head(SAMPLE_SIZE)
    return [text for text in get_text(values) if not is_blank(text)]


def parse_number(text: str, words: Mapping[str, float]) -> float | None:
    """Return the value of a number or of one of `words`, NaN for a blank field, and None for other text."""
    key = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-").casefold()
    try:
        # A comma is a decimal separator, as from R's write.csv2: no weight or log fold change is in the thousands.
        # "<0.001" is a rounded p-value.
        return float(key.replace(",", ".").removeprefix("<").removesuffix("%"))
    except ValueError:
        word = " ".join(key.replace("_", " ").split()).removesuffix(" marker")
        return np.nan if is_blank(text) else words.get(word)


def parse_numbers(column: pd.Series, words: Mapping[str, float] = {}) -> pd.Series:
    """Return floats, with NaN for a blank field."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, texts = pd.factorize(get_text(column))
    numbers = [parse_number(text, words) for text in texts]
    if None in numbers:
        expected = "numeric, or have signs such as 'positive' and 'negative'" if words else "numeric"
        raise InputError(f"The marker column {column.name!r} must be {expected}, got {texts[numbers.index(None)]!r}.")
    return pd.Series(np.array(numbers, float)[codes], column.index, name=column.name)


def is_numeric(column: pd.Series, words: Mapping[str, float] = {}) -> bool:
    """Return whether most values are numbers or `words`. `parse_numbers` then reports the others."""
    values = sample_values(column)
    return 2 * sum(parse_number(text, words) is not None for text in values) > len(values)


def parse_distinct_values(column: pd.Series, words: Mapping[str, float]) -> set[float | None]:
    """Return the results of `parse_number` for the non-blank values, from a sample of the distinct ones."""
    return {parse_number(text, words) for text in sample_values(column.drop_duplicates())}


def has_signs(column: pd.Series) -> bool:
    """Return whether the values are signs, whatever the header. A column of only "-" has placeholders instead."""
    values = sample_values(column.drop_duplicates())
    numbers = parse_distinct_values(column, SIGN_WORDS)
    if is_numeric(column):
        return {-1, 1} <= numbers <= {-1, 0, 1}
    return bool(numbers) and numbers <= {-1, 0, 1} and values != ["-"]
