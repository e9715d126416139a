"""Matches marker genes by name."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from sctopoprop._domain.gene_matching import align_genes
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.typing import IndexArray

MAX_CACHED_ALIGNMENTS = 8


def normalize_gene_name(name: object) -> str:
    """Remove the letter case, and the version of an Ensembl ID."""
    return re.sub(r"^(ens[a-z]*\d+)\.\d+$", r"\1", str(name).strip().casefold())


def match_genes(requested: pd.Index, available: pd.Index) -> IndexArray:
    """Return the first index in `available` of each requested gene, or -1. Exact matches precede normalized ones."""
    if requested.equals(available):
        return np.arange(len(requested))
    matches = np.full(len(requested), -1)
    for normalize in (str, normalize_gene_name):
        unmatched = np.flatnonzero(matches < 0)
        left = pd.Index([normalize(name) for name in requested[unmatched]])
        right = pd.Index([normalize(name) for name in available])
        matches[unmatched] = remap_codes(right.drop_duplicates().get_indexer(left), np.flatnonzero(~right.duplicated()))
    return matches


def find_marker_columns(genes: pd.Index, expression: Modality) -> IndexArray:
    """Return the column of each gene among the selected features, or -1. Genes match as those of a reference do."""
    columns = np.flatnonzero(expression.feature_mask)
    matches = np.full(len(genes), -1)
    # The second pass also matches a gene that `genes` lists under two names.
    for names in (expression.feature_names, expression.display_names):
        if len(unmatched := np.flatnonzero(matches < 0)):
            gene_indices = _align_names(tuple(genes[unmatched].tolist()), tuple(names[columns].tolist()))
            matched_genes, first_columns = np.unique(gene_indices, return_index=True)
            matches[unmatched[matched_genes[matched_genes >= 0]]] = columns[first_columns[matched_genes >= 0]]
    return matches


@lru_cache(MAX_CACHED_ALIGNMENTS)
def _align_names(genes: tuple[str, ...], names: tuple[str, ...]) -> IndexArray:
    """Return the index in `genes` of each name, or -1. It is cached, because each suggestion round repeats it."""
    return align_genes(pd.Index(genes), pd.Index(names)).reference_indices
