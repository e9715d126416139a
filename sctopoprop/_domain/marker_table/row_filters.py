"""Select the marker records of a species and of tissues."""

from collections.abc import Callable, Collection, Iterable

import pandas as pd

from sctopoprop._domain.cell_types import normalize_type_name
from sctopoprop._domain.marker_table.columns import MAX_LISTED_CHOICES
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger

SPECIES_CODES = {"human": "hs", "homo sapiens": "hs", "mouse": "mm", "mus musculus": "mm"}


def filter_records(records: pd.DataFrame, species: str | None, tissue: str | Collection[str] | None) -> pd.DataFrame:
    if species is not None:
        records = _filter_rows(records, "species", [species], _get_species_keys)
    if tissue is not None:
        records = _filter_rows(records, "tissue", [tissue] if isinstance(tissue, str) else tissue, _get_tissue_keys)
    return records


def _get_species_keys(value: object) -> set[str]:
    key = normalize_type_name(value)
    return set(SPECIES_CODES.get(key, key).split())  # PanglaoDB lists two species as "Mm Hs"


def _get_tissue_keys(value: object) -> set[str]:
    return {normalize_type_name(value)}


def _filter_rows(
    records: pd.DataFrame, column: str, requested_values: Iterable[str], get_keys: Callable[[object], set[str]]
) -> pd.DataFrame:
    """Return the rows whose value in `column` shares a key with a requested value."""
    if column not in records:
        logger.warning("Ignoring `%s`: the marker table has no such column.", column)
        return records
    available_values = records[column].dropna().unique()
    selected_values = []
    for requested in requested_values:
        matches = [value for value in available_values if get_keys(value) & get_keys(requested)]
        if not matches:
            choices = format_examples(sorted(map(str, available_values)), MAX_LISTED_CHOICES)
            raise InputError(f"{column}={requested!r} matches no marker. Available values: {choices}.")
        selected_values += matches
    return records[records[column].isin(selected_values)]
