"""Reduce marker records to one row per cell type and gene."""

import re

import pandas as pd

from sctopoprop._domain.cell_types import MAX_TYPES, normalize_type_name, parse_cell_types
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.marker_table.gene_lists import split_gene_list
from sctopoprop._domain.marker_table.values import get_text, is_blank
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger

TERM_ID_PATTERN = re.compile(r"(?i)(?<![a-z])CL[:_ ]?(\d{1,7})(?!\d)")
TERM_ID_DIGIT_COUNT = 7
NO_PARENT_NAMES = ("none", "null", "nan", "root", "-")


def aggregate_records(records: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of the distinct weights of each cell type and gene, with the type's parent and term ID."""
    n_types = records["type"].nunique()
    if n_types > MAX_TYPES:
        raise InputError(
            f"`markers` has {n_types:,} cell types, and the limit is {MAX_TYPES:,}. Select rows with `tissue`."
        )
    records = _split_type_lists(records.reset_index(drop=True))
    records = records.assign(type=parse_cell_types(records["type"], unlabelled=()).astype(object))
    rows = _split_gene_lists(records)
    untyped_genes = rows.loc[rows["type"].isna(), "gene"]
    if len(untyped_genes):
        emit_warning(f"Ignoring {len(untyped_genes)} marker genes with no cell type: {format_examples(untyped_genes)}.")

    rows = rows.drop_duplicates().groupby(["type", "gene"], sort=False, as_index=False)["weight"].mean()
    rows = rows[rows["weight"] != 0]  # a gene that is both a positive and a negative marker
    if rows.empty:
        raise InputError("`markers` contains no genes.")
    records = records.dropna(subset="type")
    empty_types = records.loc[~records["type"].isin(rows["type"]), "type"].unique()
    if len(empty_types):
        logger.warning("Ignoring the cell types that have no marker genes: %s.", format_examples(empty_types))
    if "parent" in records:
        rows["parent"] = rows["type"].map(_get_parents(records, set(empty_types)))
    if "term_id" in records:
        rows["term_id"] = rows["type"].map(_get_term_ids(records))
    empty_columns = rows.columns[rows.isna().all()]
    return rows.reset_index(drop=True).infer_objects().astype(dict.fromkeys(empty_columns, "str"))


def _split_type_lists(records: pd.DataFrame) -> pd.DataFrame:
    """Split "CD4 T, CD8 T" if each part is a type elsewhere, unlike in "CD4-positive, alpha-beta T cell"."""
    names = {name for name in records["type"].unique() if isinstance(name, str)}
    parts = {name: re.split(r"\s*[,;]\s*", name) for name in names}
    type_lists = {name: items for name, items in parts.items() if len(items) > 1 and names.issuperset(items)}
    if not type_lists:
        return records
    cell_types = [type_lists.get(name, name) for name in records["type"]]
    return records.assign(type=cell_types).explode("type", ignore_index=True)


def _split_gene_lists(records: pd.DataFrame) -> pd.DataFrame:
    """Return one row per listed gene, without missing genes and zero weights."""
    gene_lists = {field: split_gene_list(field) for field in records["gene"].unique()}
    rows = [
        (cell_type, gene, weight if sign > 0 else -abs(weight))
        for cell_type, field, weight in records[["type", "gene", "weight"]].itertuples(index=False)
        for gene, sign in gene_lists[field]
        if weight != 0
    ]
    return pd.DataFrame(rows, columns=["type", "gene", "weight"], dtype=object).astype({"weight": float})


def _get_parents(records: pd.DataFrame, empty_types: set[object]) -> dict[object, object]:
    """Return the parent of each type. One that has no markers is replaced by its nearest ancestor that has some."""
    names = {normalize_type_name(name): name for name in records["type"].unique()}
    parents: dict[object, object] = {}
    for cell_type, text in dict.fromkeys(zip(records["type"], get_text(records["parent"]), strict=True)):
        key = normalize_type_name(text)
        if is_blank(text) or key == normalize_type_name(cell_type) or (key in NO_PARENT_NAMES and key not in names):
            continue
        parent = names.setdefault(key, text)
        if parents.setdefault(cell_type, parent) != parent:
            raise InputError(f"The cell type {cell_type!r} has two parents: {parents[cell_type]!r} and {parent!r}.")

    paths = TypeHierarchy(parents).get_ancestor_paths(parents)
    return {
        path[-1]: next((name for name in reversed(path[:-1]) if name not in empty_types), path[-2]) for path in paths
    }


def _get_term_ids(records: pd.DataFrame) -> pd.Series:
    """Return the most frequent Cell Ontology ID of each type. CellMarker has several for some."""
    numbers = get_text(records["term_id"]).str.extract(TERM_ID_PATTERN, expand=False)
    term_ids = "CL:" + numbers.dropna().str.zfill(TERM_ID_DIGIT_COUNT)
    return term_ids.groupby(records["type"], sort=False).agg(lambda values: values.value_counts().index[0])
