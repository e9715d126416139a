"""Builds the obs columns of Cell Ontology IDs, in the form of the CELLxGENE schema."""

import numpy as np
import pandas as pd

from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._domain.type_terms import UNKNOWN_TERM, TypeTerms
from sctopoprop._domain.unique_rows import find_unique_rows
from sctopoprop._utils.typing import BoolMask, IndexArray


def build_term_columns(
    keys: ResultKeys,
    terms: TypeTerms,
    labels: pd.Categorical,
    classes: pd.Index,
    prediction_sets: BoolMask,
    uses_set: BoolMask,
) -> dict[str, pd.Categorical]:
    """Return the term ID columns. The common term covers a cell's prediction set if `uses_set`, or else its label."""
    if not terms:
        return {}
    label_terms = [None, *map(terms.get_term_id, labels.categories)]
    label_indices = labels.codes.astype(int) + 1
    columns = {keys.term_id: _select_terms(label_terms, label_indices)}
    if terms.is_hierarchy:
        unique_sets, set_codes = find_unique_rows(prediction_sets)
        set_terms = [terms.find_common_term(classes[row]) for row in unique_sets]
        indices = np.where(uses_set, len(label_terms) + set_codes, label_indices)
        columns[keys.common_term_id] = _select_terms(label_terms + set_terms, indices)
    return columns


def _select_terms(term_ids: list[str | None], indices: IndexArray) -> pd.Categorical:
    """Return `term_ids[indices]` without missing values or unused categories, which the CELLxGENE schema forbids."""
    return pd.Categorical([term or UNKNOWN_TERM for term in term_ids]).take(indices).remove_unused_categories()
