"""Keeps the in-memory features of an AnnData between calls of the tools, for as long as the AnnData exists."""

import weakref
from collections import defaultdict

from anndata import AnnData

from sctopoprop._domain.dataset import CellDataset
from sctopoprop._pipeline.memo import Memo
from sctopoprop._pipeline.pipeline import MemoTable
from sctopoprop._utils.hashing import compute_digest

# By id, because an AnnData is not hashable. The values must not refer to it.
_registry: dict[int, Memo] = {}


def clear_memos(adata: AnnData) -> None:
    if id(adata) in _registry:
        _registry[id(adata)] = Memo()


def get_memos(adata: AnnData, dataset: CellDataset) -> MemoTable:
    """Return the memos for all cells, or for the most recent subset or partitioning. Neither evicts the other."""
    if id(adata) not in _registry:
        _registry[id(adata)] = Memo()
        weakref.finalize(adata, _registry.pop, id(adata), None)
    parent_types = dataset.covariates.parent_types
    if parent_types is None and dataset.cell_mask.all():
        return _registry[id(adata)].get_or_compute("all cells", "", lambda: defaultdict(Memo))
    subset_digest = compute_digest(dataset.cell_mask, None if parent_types is None else parent_types.codes)
    return _registry[id(adata)].get_or_compute("subset", subset_digest, lambda: defaultdict(Memo))
