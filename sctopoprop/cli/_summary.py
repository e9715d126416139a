"""Print the summary of an annotation."""

import pandas as pd
from anndata import AnnData

from sctopoprop import get
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.match_summary import format_reference_match, get_reference_match
from sctopoprop._domain.result import CellStatus
from sctopoprop.cli._console import escape_control_characters, print_output

MAX_CELL_TYPE_ROWS = 60
MAX_TABLE_ROWS = 10
MAX_PREDICTION_SETS = 3
WIDE_COLUMNS = ["local_genes", "absent_genes", "proposal_markers"]  # too wide for a terminal
ARTIFACT_STATUSES = [CellStatus.LOW_QUALITY.value, CellStatus.DOUBLET.value]


def print_summary(adata: AnnData, key: str) -> None:
    """Print any reference match, the cells per type and status, the unknown populations and the suspect labels."""
    match = get_reference_match(get_run_metadata(adata, key))
    if match:
        print_output(f"{format_reference_match(match)}\n")
    _print_table("Cell types", get.summary(adata, key=key), MAX_CELL_TYPE_ROWS)
    print_output()
    keys = ResultKeys(key)
    statuses = adata.obs[keys.status]
    _print_statuses(statuses)
    _print_ambiguous_cells(adata.obs.loc[statuses == CellStatus.AMBIGUOUS.value, [keys.set_names, keys.set_size]], keys)
    print_output()
    populations = get.unknown_populations(adata, key=key).drop(columns=WIDE_COLUMNS, errors="ignore")
    _print_table("Unknown populations", populations, MAX_TABLE_ROWS)
    print_output()
    _print_table("Suspect labels", get.doubtful_labels(adata, key=key), MAX_TABLE_ROWS)


def _print_statuses(statuses: pd.Series) -> None:
    counts = statuses.value_counts(sort=False)
    counts = counts[(counts > 0) | ~counts.index.isin(ARTIFACT_STATUSES)]  # a zero would imply that the test ran
    print_output(f"Cells: {', '.join(f'{count:,} {status}' for status, count in counts.items())}.")


def _print_ambiguous_cells(cells: pd.DataFrame, keys: ResultKeys) -> None:
    has_one_type = cells[keys.set_size] == 1
    if has_one_type.any():
        print_output(f"  {has_one_type.sum():,} ambiguous with one type, whose error is too high for --max-error")
    set_counts = cells.loc[~has_one_type, keys.set_names].value_counts()
    for prediction_set, count in set_counts[set_counts > 0].head(MAX_PREDICTION_SETS).items():
        print_output(f"  {count:,} ambiguous with the prediction set {escape_control_characters(prediction_set)}")


def _print_table(title: str, table: pd.DataFrame, max_rows: int) -> None:
    print_output(f"{title}: {len(table) or 'none'}")
    if len(table):
        rows = table.head(max_rows).reset_index().astype(object).map(_format_value)
        print_output(rows.rename(columns=escape_control_characters).to_string(index=False))
    if len(table) > max_rows:
        print_output(f"... and {len(table) - max_rows:,} more")


def _format_value(value: object) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else escape_control_characters(value)
