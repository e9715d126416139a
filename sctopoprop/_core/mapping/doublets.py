"""Detects cells that express two classes at once."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._utils.arrays import EPSILON, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class DoubletParams:
    deconvolution_ridge: Chosen[float] = 0.1
    min_mixture_fraction: Chosen[float] = 0.1  # of the second class, for a cell to be tested
    min_relative_depth: Chosen[float] = 0.6  # relative to the sum of both classes' depths, where those are known
    min_specific_fold_change: Chosen[int] = 10
    detection_limit: Chosen[float] = 0.5  # in molecules of all reference cells of a class
    # A doublet has the specific genes of each class at this fraction of their usual level, in this many genes.
    min_level: Chosen[float] = 0.22
    min_specific_gene_count: Chosen[int] = 5


def fit_deconvolution(profiles: ReferenceProfiles, params: DoubletParams = DoubletParams()) -> FloatMatrix:
    """Return the linear map from counts to their mixture of classes, by ridge regression with Poisson weights."""
    weighted = profiles.class_fractions / profiles.pooled_fractions
    weighted[profiles.class_sizes == 0] = 0  # such a class has the pooled profile, which would absorb doublets
    gram = weighted @ profiles.class_fractions.T + params.deconvolution_ridge * np.eye(len(weighted))
    return np.ascontiguousarray(np.linalg.solve(gram, weighted).T, np.float32)


def find_doublets(
    counts: CSRMatrix, mixtures: FloatMatrix, profiles: ReferenceProfiles, params: DoubletParams = DoubletParams()
) -> BoolMask:
    """Test the two largest classes of each cell's mixture, on the genes that are specific to either."""
    if mixtures.shape[1] < 2:
        return np.zeros(len(mixtures), bool)
    depths = sum_entries(counts, counts.data)
    top_classes = _find_top_classes(mixtures)
    is_doublet = mixtures[np.arange(len(mixtures)), top_classes[:, 1]] > params.min_mixture_fraction * depths
    if profiles.class_depths is not None:
        is_doublet &= depths >= params.min_relative_depth * profiles.class_depths[top_classes].sum(axis=1)
    for pairs in (top_classes[:, ::-1], top_classes):  # most cells lack the second class, so it comes first
        if (cells := np.flatnonzero(is_doublet)).size:
            is_doublet[cells] = _has_specific_genes(counts[cells], pairs[cells, 0], pairs[cells, 1], profiles, params)
    return is_doublet


def _find_top_classes(mixtures: FloatMatrix) -> IndexArray:
    first = mixtures.argmax(axis=1)
    others = mixtures.copy()
    others[np.arange(len(mixtures)), first] = -np.inf
    return np.column_stack([first, others.argmax(axis=1)])


def find_specific_genes(
    profiles: ReferenceProfiles,
    tested_classes: IndexArray,
    other_classes: IndexArray,
    params: DoubletParams = DoubletParams(),
) -> BoolMask:
    """Return, for each pair of classes, the genes that the first has and the second lacks."""
    return profiles.class_fractions[tested_classes] > _compute_specificity_limits(profiles, params)[other_classes]


def _compute_specificity_limits(profiles: ReferenceProfiles, params: DoubletParams) -> FloatMatrix:
    # A small class can lack a gene by chance.
    detection_limits = params.detection_limit / (profiles.class_sizes * profiles.shallow_depth + 1)
    return params.min_specific_fold_change * (profiles.class_fractions + detection_limits[:, None])


def _has_specific_genes(
    counts: CSRMatrix,
    tested_classes: IndexArray,
    other_classes: IndexArray,
    profiles: ReferenceProfiles,
    params: DoubletParams,
) -> BoolMask:
    """Return whether each cell has the genes that distinguish one class from another."""
    fractions = profiles.class_fractions
    limits = _compute_specificity_limits(profiles, params)

    def look_up_entries(table: FloatMatrix, classes: IndexArray) -> FloatVector:
        return table.take(repeat_per_nonzero(counts, classes * counts.shape[1]) + counts.indices)

    depths = np.maximum(sum_entries(counts, counts.data), 1)
    levels = look_up_entries(fractions, tested_classes)
    levels *= levels > look_up_entries(limits, other_classes)
    # Each count is capped near its level in a singlet, so that a few induced genes can't imply a class.
    capped_counts = np.minimum(counts.data, np.ceil(repeat_per_nonzero(counts, depths) * levels))
    is_expressed = sum_entries(counts, capped_counts > 0) >= params.min_specific_gene_count
    observed = (sum_entries(counts, capped_counts) / depths)[is_expressed]

    pair_codes, pair_indices = np.unique(
        (tested_classes * len(limits) + other_classes)[is_expressed], return_inverse=True
    )
    tested, other = np.divmod(pair_codes, len(limits))
    is_specific = fractions[tested] > limits[other]
    baselines = sum_rows(fractions[other] * is_specific)[pair_indices]
    ranges = sum_rows(fractions[tested] * is_specific)[pair_indices] - baselines + EPSILON
    is_expressed[is_expressed] = (observed - baselines) / ranges >= params.min_level
    return is_expressed
