"""Reads the Cell Ontology IDs that an AnnData already holds for its cell types."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.format_v1 import decode_terms, get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_reader import StoredAnnotation, find_annotation_key
from sctopoprop._anndata.term_columns import build_term_columns
from sctopoprop._domain.type_terms import TypeTerms, parse_term_id
from sctopoprop._utils.exceptions import InputError

CELLXGENE_LABEL_COLUMN = "cell_type"


def read_known_terms(adata: AnnData, columns: Iterable[object], *, follows_renames: bool) -> TypeTerms:
    """Return the IDs of the types in the given obs columns or Series. A later column takes precedence."""
    names = [CELLXGENE_LABEL_COLUMN, *(column.name if isinstance(column, pd.Series) else column for column in columns)]
    term_ids = {}
    for name in names:
        if isinstance(name, str):
            for cell_type, value in _read_term_ids(adata, name, follows_renames).items():
                if term_id := parse_term_id(value):
                    term_ids[str(cell_type)] = term_id
    return TypeTerms(term_ids)


def read_term_columns(stored: StoredAnnotation) -> dict[str, pd.Series]:
    """Return the obs columns of terms, for the labels as they are now."""
    uses_set = stored.is_predicted & ~stored.is_manual
    columns = build_term_columns(
        stored.keys, stored.hierarchy.terms, stored.labels, stored.classes, stored.prediction_sets, uses_set
    )
    return {name: pd.Series(values, stored.adata.obs_names) for name, values in columns.items()}


def _read_term_ids(adata: AnnData, column: str, follows_renames: bool) -> Mapping[str, str]:
    key = find_annotation_key(adata, column)
    if not (metadata := get_run_metadata(adata, key or column)):
        return _read_column_pair(adata, column, ResultKeys(column).term_id)
    terms = decode_terms(metadata)
    if terms and follows_renames and key is not None:
        with suppress(InputError):  # concatenated runs; the stored names still apply
            terms = StoredAnnotation(adata, key).hierarchy.terms
    return terms.term_ids


def _read_column_pair(adata: AnnData, label_column: str, term_column: str) -> Mapping[str, str]:
    """Return the ID of each label whose cells all have the same one."""
    if label_column not in adata.obs.columns or term_column not in adata.obs.columns:
        return {}
    pairs = pd.DataFrame({name: read_column(adata.obs, name).array for name in (label_column, term_column)})
    pairs = pairs.drop_duplicates().dropna().drop_duplicates(label_column, keep=False)
    return dict(zip(pairs[label_column], pairs[term_column], strict=True))
