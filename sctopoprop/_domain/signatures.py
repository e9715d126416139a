"""A marker table, matched to the genes of a data set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sctopoprop._core.markers.scoring import Signatures
from sctopoprop._domain.cell_types import parse_cell_types
from sctopoprop._domain.gene_tables import is_known_symbol
from sctopoprop._domain.genes import find_marker_columns
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True)
class MissingMarkerParams:
    """Unexpressed genes are usually filtered out, so a missing one is evidence against its type.

    The evidence is weaker in a matrix of few genes, and there is none in a panel.
    """

    max_weight: Chosen[float] = 0.65
    transcriptome_size: Chosen[int] = 10_000
    size_exponent: Chosen[float] = 0.4
    # Missing markers pad a list to this fraction of its length, so that one gene can't decide a long list.
    min_list_fraction: Chosen[float] = 0.3
    strict_list_fraction: Chosen[float] = 0.6
    max_padded_length: Chosen[int] = 8


@dataclass(frozen=True, eq=False)
class MatchedMarkers:
    cell_types: pd.Index
    signatures: Signatures
    columns: IndexArray  # of the expression matrix, for each gene of `signatures`
    missing_genes: pd.Index

    @classmethod
    def from_table(cls, markers: pd.DataFrame, expression: Modality, *, is_strict: bool = False) -> Self:
        """`markers` has the columns `type`, `gene` and `weight`, and can have `parent`.

        With `is_strict`, a type needs several of its markers also in a panel, which often has one per type.
        """
        cell_types = parse_cell_types(pd.Series(pd.Categorical(markers["type"], markers["type"].unique())), ())
        gene_codes, genes = pd.factorize(markers["gene"])
        weights = np.zeros((len(genes), len(cell_types.categories)))
        weights[gene_codes, cell_types.codes] = markers["weight"]
        # Relative to a type's typical marker, so that the unit of the weights does not matter.
        positive = np.maximum(weights, 0)
        weights /= np.where(positive.any(axis=0), positive.sum(axis=0) / (positive > 0).sum(axis=0).clip(1), 1)
        columns = find_marker_columns(pd.Index(genes), expression)
        is_present = columns >= 0
        missing_genes = pd.Index(genes[~is_present])

        present_totals = np.maximum(weights[is_present], 0).sum(axis=0)
        missing_totals = _find_gene_symbols(missing_genes, genes) @ np.maximum(weights[~is_present], 0)
        missing_weights = _weight_missing_markers(present_totals, missing_totals, expression, is_strict)
        signatures = Signatures(weights[is_present], missing_weights, _find_parents(markers, cell_types.categories))
        return cls(cell_types.categories, signatures, columns[is_present], missing_genes)


def _find_gene_symbols(missing_genes: pd.Index, genes: pd.Index) -> BoolMask:
    """Return the mask of the missing genes that count as unexpressed: known symbols, not misspellings or proteins.

    If none of `genes` is a known symbol, they are of another species, and all count.
    """
    is_known = np.array([is_known_symbol(str(gene)) for gene in missing_genes], bool)
    return is_known if not is_known.size or any(is_known_symbol(str(gene)) for gene in genes) else ~is_known


def _weight_missing_markers(
    present_totals: FloatVector,
    missing_totals: FloatVector,
    expression: Modality,
    is_strict: bool,
    params: MissingMarkerParams = MissingMarkerParams(),
) -> FloatVector:
    weights = np.zeros_like(missing_totals)
    if expression.assay == "rna":
        size_factor = min(expression.feature_mask.sum() / params.transcriptome_size, 1) ** params.size_exponent
        # The square root discounts long lists, which include weak markers that gene filtering removes.
        weights = params.max_weight * size_factor * np.sqrt(missing_totals)
    if expression.assay == "panel" and not is_strict:
        return weights
    fraction = params.strict_list_fraction if is_strict else params.min_list_fraction
    padded_lengths = fraction * np.minimum(present_totals + missing_totals, params.max_padded_length)
    return np.maximum(weights, padded_lengths - present_totals)


def _find_parents(markers: pd.DataFrame, cell_types: pd.Index) -> IndexArray:
    """Return the nearest ancestor of each type that has markers of its own, or -1."""
    pairs = markers.dropna(subset="parent")[["type", "parent"]].to_numpy() if "parent" in markers else []
    paths = TypeHierarchy(dict(pairs)).get_ancestor_paths(cell_types)
    all_ancestors = get_type_indices([name for path in paths for name in path[:-1]], cell_types)
    ancestors = np.split(all_ancestors, np.cumsum([len(path) - 1 for path in paths])[:-1])
    return np.array([np.r_[-1, indices[indices >= 0]][-1] for indices in ancestors], int)
