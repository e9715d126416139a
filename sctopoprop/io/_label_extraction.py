"""Extract the labels from one raw table, and match their names to the data."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from sctopoprop._domain.cell_types import R_MISSING_VALUE, find_unlabelled, is_missing_value, normalize_type_name
from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop.io._barcode_matching import BARCODE_PATTERN, match_cell_names
from sctopoprop.io._column_detection import CELL_HEADERS, CLUSTER_HEADERS, LABEL_HEADERS, select_columns
from sctopoprop.io._header_detection import count_expected_headers, parse_table
from sctopoprop.io._raw_table import RawTable, normalize_unicode


@dataclass(frozen=True, eq=False)
class ExtractedLabels:
    """The labels of one table."""

    table: RawTable
    labels: pd.Series  # strings, indexed by unique cell or cluster names and named after the label column
    warning_messages: list[str]  # about ignored rows; emitted only if the table is used


@dataclass(frozen=True, eq=False)
class LabelExtractor:
    """The options of `read_labels`, applied to one table at a time."""

    data_names: pd.Series | None  # the cells or clusters of the data, indexed by their string form
    column: str | None
    cell_column: str | None
    groupby: str | None
    unlabelled: Collection[object]

    @property
    def known_names(self) -> pd.Index:
        """The cell or cluster names as strings. Empty without data."""
        return pd.Index([]) if self.data_names is None else self.data_names.index

    @property
    def name_headers(self) -> tuple[str, ...]:
        """The normalised headers of the name column, in order of precedence."""
        return CELL_HEADERS if self.groupby is None else (normalize_column_name(self.groupby), *CLUSTER_HEADERS)

    def contains_names(self, table: RawTable) -> bool:
        """Return whether a table has a name header, a barcode or a name of the data."""
        if count_expected_headers(table, self.name_headers) > 0:
            return True
        fields = (field.strip() for row in table.rows for field in row)
        return any(field in self.known_names or re.search(BARCODE_PATTERN, field) for field in fields)

    def extract_labels(self, table: RawTable) -> ExtractedLabels:
        """Return the labelled rows of a table, under the names of the data if there is any."""
        names, values = self._read_columns(table)
        values = values.mask(values == R_MISSING_VALUE, "")
        is_labeled = ~find_unlabelled(values, self.unlabelled)
        has_name = ~names.map(is_missing_value).to_numpy(dtype=bool)

        warning_messages = []
        unnamed_rows = names.index[is_labeled & ~has_name]
        if len(unnamed_rows):
            warning_messages.append(
                f"Ignoring the labels without a name in {table.location}, rows {format_examples(unnamed_rows)}."
            )

        labels = values.set_axis(names.tolist())[is_labeled & has_name]
        labels = labels.map(normalize_unicode).rename(str(values.name))
        labels = drop_duplicate_labels(labels, table.location)
        if self.data_names is None or labels.empty:
            return ExtractedLabels(table, labels, warning_messages)

        matches = self._match_names(labels.index, pd.Index(names[has_name].unique()))
        unmatched_names = labels.index[matches.isna()]
        if matches.isna().all():
            raise InputError(
                f"No labelled name in {table.location} matches the data. {self._describe_mismatch(unmatched_names)}"
            )
        if len(unmatched_names):
            warning_messages.append(
                f"Ignoring {len(unmatched_names)} of {len(labels)} labels in {table.location} that match no name in "
                f"the data. {self._describe_mismatch(unmatched_names)}"
            )
        labels = _rename_to_data_names(labels, matches, self.data_names, table.location)
        return ExtractedLabels(table, labels, warning_messages)

    def _read_columns(self, table: RawTable) -> tuple[pd.Series, pd.Series]:
        expected_headers = {*CELL_HEADERS, *CLUSTER_HEADERS, *LABEL_HEADERS}
        for header in (self.column, self.cell_column, self.groupby):
            if header and not str(header).isdigit():  # a number selects a column of a table without a header
                expected_headers.add(normalize_column_name(header))
        names, values = select_columns(
            parse_table(table, expected_headers, self.known_names),
            table.location,
            column=self.column,
            cell_column=self.cell_column,
            name_headers=self.name_headers,
            known_names=self.known_names,
        )
        logger.info("%s: name column %r, label column %r.", table.location, names.name, values.name)

        has_cluster_header = normalize_column_name(names.name) in CLUSTER_HEADERS
        if self.data_names is None:
            _check_first_row(names, values, table.location)
        elif has_cluster_header and self.groupby is None and self.cell_column is None:
            raise InputError(f"{table.location} labels clusters, not cells. Pass their obs column as `groupby`.")
        return names, values

    def _match_names(self, labeled_names: pd.Index, file_names: pd.Index) -> pd.Series:
        """Return the known name of each labelled name, or NaN. Unlabelled `file_names` can make a match ambiguous."""
        is_known = labeled_names.isin(self.known_names)
        if is_known.all():
            return labeled_names.to_series()
        if self.groupby is None:
            return match_cell_names(file_names, self.known_names.unique()).reindex(labeled_names)
        return labeled_names.to_series().where(is_known, _match_cluster_numbers(labeled_names, self.known_names))

    def _describe_mismatch(self, unmatched_names: pd.Index) -> str:
        message = f"The file has {format_examples(unmatched_names)}; the data has {format_examples(self.known_names)}."
        if self.groupby is None:
            message += (
                " Different samples share some barcodes by chance: check that the labels are for this sample, "
                "and use the data's prefixes and suffixes."
            )
        return message


def find_conflicting_names(labels: pd.Series) -> pd.Index:
    """Return the names that have several different labels."""
    repeated = labels[labels.index.duplicated(keep=False)]
    label_counts = repeated.map(normalize_type_name).groupby(level=0, sort=False).nunique()
    return label_counts.index[label_counts > 1]


def drop_duplicate_labels(labels: pd.Series, location: str) -> pd.Series:
    """Return one label per name. Different labels for one name are an error."""
    conflicting_names = find_conflicting_names(labels)
    if len(conflicting_names):
        first_labels = labels[labels.index == conflicting_names[0]].unique()
        raise InputError(
            f"{location} has conflicting labels for {format_examples(conflicting_names)}. "
            f"The first is labelled {format_examples(first_labels)}."
        )
    return labels[~labels.index.duplicated()]


def _check_first_row(names: pd.Series, values: pd.Series, location: str) -> None:
    """Reject a first row that can be a header as well as data, because it resembles no other row."""
    has_header = isinstance(names.name, str)
    resembles_name = re.search(rf"\d|{BARCODE_PATTERN}", names.iloc[0]) is not None
    has_repeated_label = (values == values.iloc[0]).sum() > 1
    if not (has_header or resembles_name or has_repeated_label):
        raise InputError(
            f"Cannot determine whether row {names.index[0]} of {location} ({names.iloc[0]!r}, {values.iloc[0]!r}) "
            "is a header. Add the header 'cell,label', or pass `adata`."
        )


def _match_cluster_numbers(file_names: pd.Index, cluster_names: pd.Index) -> pd.Series:
    """Match by numeric value, such as "1" to "1.0", unless fractions denote subclusters, such as "1.0" and "1.1"."""
    cluster_numbers = pd.to_numeric(cluster_names.to_series(), errors="coerce").astype(float).dropna()
    is_integer_numbering = cluster_numbers.is_unique and cluster_numbers.map(float.is_integer).all()
    names_by_number = dict(zip(cluster_numbers, cluster_numbers.index, strict=True)) if is_integer_numbering else {}
    return pd.to_numeric(file_names.to_series(), errors="coerce").map(names_by_number.get).astype(object)


def _rename_to_data_names(labels: pd.Series, matches: pd.Series, data_names: pd.Series, location: str) -> pd.Series:
    """Return the matched labels, indexed by the values of `data_names`."""
    matches = matches.dropna()
    repeated_names = data_names.index[data_names.index.duplicated()]
    ambiguous_names = matches[matches.isin(repeated_names)]
    if len(ambiguous_names):
        raise InputError(
            f"{location} labels names that occur more than once in the data: {format_examples(ambiguous_names)}. "
            "Make `obs_names` unique."
        )
    n_inexact = (matches.index != matches).sum()
    logger.info("Matched %d of %d labels in %s, %d of them inexactly.", len(matches), len(labels), location, n_inexact)
    renamed = labels[matches.index].set_axis(data_names[matches].tolist())
    return drop_duplicate_labels(renamed, location)  # "1" and "1.0" can denote one cluster
