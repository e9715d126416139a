"""The annotation at each level of a hierarchy."""

from numbers import Integral

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.format_v1 import decode_terms
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._domain.hierarchy import Parents, TypeHierarchy, is_ontology
from sctopoprop._domain.ontology.assignment import TermAssigner
from sctopoprop._domain.unique_rows import find_unique_rows
from sctopoprop._utils.arrays import encode_one_hot, remap_codes
from sctopoprop._utils.exceptions import InputError


@document_parameters
def labels(
    adata: AnnData, level: int | str | None = None, *, parents: Parents | None = None, key: str = DEFAULT_KEY
) -> pd.Series:
    """Return the annotation at one level of a hierarchy of cell types.

    Parameters
    ----------
    level
        0 is the coarsest level and 1 the next; -1 or `None` is the finest, and -2 the one above it. A type with no
        ancestor at that level stands for itself. A cell gets the ancestor whose types have the highest total
        probability, and a given label gets its own ancestor. `"sure"` gives the lowest common ancestor of the cell's
        prediction set, if there is one.
    parents
        A mapping from fine to coarse cell type, or `"ontology"`. By default, the one that the annotation was made with.

    Returns
    -------
    A categorical Series that is missing for unassigned cells.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> parents = {"fate 1": "fate", "fate 2": "fate", "rare": "fate 2"}
    >>> list(stp.get.labels(adata, 0, parents=parents).cat.categories)
    ['trunk', 'fate']
    """
    stored = StoredAnnotation(adata, key)
    hierarchy = stored.hierarchy if parents is None else TypeHierarchy.from_parents(parents)
    if is_ontology(parents):
        assigner = TermAssigner(decode_terms(stored.metadata), parents, tissue=None, term_ids=None)
        hierarchy = TypeHierarchy(terms=assigner.assign_terms(stored.labels.categories))
    if level is None or level == -1:
        cell_types = stored.labels
    elif level == "sure":
        cell_types = _get_common_ancestors(stored, hierarchy)
    elif not isinstance(level, Integral):
        raise InputError(f"`level` must be an integer (0 for the coarsest) or 'sure', got {level!r}.")
    elif not hierarchy:
        raise InputError("The annotation has one level. Give `parents`: a mapping to coarse types, or 'ontology'.")
    else:
        cell_types = _get_level_labels(stored, hierarchy, int(level))
    return pd.Series(cell_types, index=adata.obs_names, name=key)


def _get_level_labels(stored: StoredAnnotation, hierarchy: TypeHierarchy, level: int) -> pd.Categorical:
    paths = hierarchy.get_ancestor_paths(stored.labels.categories)
    ancestor_codes, ancestors = pd.factorize(
        pd.Index([path[np.clip(level, -len(path), len(path) - 1)] for path in paths])
    )
    totals = stored.probabilities @ encode_one_hot(ancestor_codes[: len(stored.classes)], len(ancestors))
    is_fixed = stored.is_manual | (stored.labels.codes < 0)
    codes = np.where(is_fixed, remap_codes(stored.labels.codes, ancestor_codes), totals.argmax(axis=1))
    return pd.Categorical.from_codes(codes, ancestors)


def _get_common_ancestors(stored: StoredAnnotation, hierarchy: TypeHierarchy) -> pd.Categorical:
    cell_types = stored.labels.categories
    unique_sets, set_codes = find_unique_rows(stored.prediction_sets)
    ancestors = hierarchy.find_lowest_common_ancestors(stored.classes, unique_sets)
    name_codes, names = pd.factorize(pd.Index([*cell_types, *ancestors], dtype=object))
    label_codes = remap_codes(stored.labels.codes, name_codes[: len(cell_types)])
    ancestor_codes = name_codes[len(cell_types) :][set_codes]
    is_fixed = stored.is_manual | (stored.labels.codes < 0)
    return pd.Categorical.from_codes(np.where(is_fixed, label_codes, ancestor_codes), names).remove_unused_categories()
