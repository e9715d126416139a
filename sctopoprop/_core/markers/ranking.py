"""Differentially expressed genes of groups of cells."""

from dataclasses import dataclass, fields
from itertools import chain, zip_longest
from typing import Self

import numpy as np

from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import map_values
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class RankingParams:
    n_genes: Chosen[int] = 6
    variance_floor_quantile: Chosen[float] = 0.9  # keeps a gene that one cell expresses from ranking high
    min_variance: Chosen[float] = 1e-6

    # The comparison with neighboring populations.
    n_neighbor_populations: Chosen[int] = 2
    min_standard_errors: Chosen[float] = 3.5  # above most of the sampling noise among thousands of genes
    min_separation: Chosen[float] = 0.6  # of the mean excess of the `n_genes` largest effects over that limit
    max_absent_fraction: Chosen[float] = 0.2  # of a group's cells that are positive for a gene that it lacks


@dataclass(frozen=True, eq=False)
class Moments:
    """The means and variances of the genes: vectors for one group of cells, or a row per group."""

    means: FloatMatrix
    variances: FloatMatrix
    n_cells: IndexArray  # with a last axis of length 1

    @classmethod
    def from_values(cls, values: Matrix) -> Self:
        n_cells = max(values.shape[0], 1)
        weights = np.full(values.shape[0], 1 / n_cells, np.float32)
        means = weights @ values
        variances = np.nan_to_num(np.maximum(weights @ map_values(values, np.square) - means**2, 0))
        return cls(means, variances, np.array([n_cells]))

    @classmethod
    def from_parts(cls, parts: list[Self]) -> Self:
        return cls(*(np.array([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def select_genes(self, genes: IndexArray) -> Moments:
        return Moments(self.means[..., genes], self.variances[..., genes], self.n_cells)


class GeneRanker:
    """Ranks the genes in `gene_mask` by their effect, which is a regularized standardized difference of means."""

    def __init__(
        self,
        background: Moments,
        populations: list[Moments],
        gene_mask: BoolMask,
        params: RankingParams = RankingParams(),
    ) -> None:
        self.gene_mask = gene_mask
        self.params = params
        self.background = background
        self.populations = Moments.from_parts(populations or [background])
        variances = self.background.variances[gene_mask] if gene_mask.any() else [0]
        self.variance_floor = np.float32(np.quantile(variances, params.variance_floor_quantile) + params.min_variance)
        self._min_means = self.populations.means.min(axis=0)
        self._max_means = self.populations.means.max(axis=0)

    def rank_markers(self, group: Moments) -> IndexArray:
        """Return the top genes that are upregulated in `group` against the background."""
        effects = np.where(self.gene_mask, self._compute_effects(group, self.background), 0)
        return self._select_genes(effects[None])

    def compare_with_neighbors(self, group: Moments, positive_fractions: FloatVector) -> tuple[IndexArray, IndexArray]:
        """Return the top genes that are upregulated against the neighboring populations, and those that `group` lacks.

        These populations are the most similar ones that are separated from the group, and so are not of its own type.
        If too few are separated, the most different of the remaining populations are added.
        """
        params = self.params
        min_effects = params.min_standard_errors * np.sqrt((1 / group.n_cells + 1 / self.populations.n_cells) / 2)
        max_differences = np.maximum(group.means - self._min_means, self._max_means - group.means)
        genes = np.flatnonzero(self.gene_mask & (max_differences > min_effects.min() * np.sqrt(self.variance_floor)))
        if not len(genes):
            return genes, genes
        effects = self._compute_effects(group.select_genes(genes), self.populations.select_genes(genes))
        excesses = np.maximum(np.abs(effects) - min_effects, 0)
        margins = np.sort(excesses, axis=1)[:, -params.n_genes :].sum(axis=1) / params.n_genes - params.min_separation
        neighbors = np.lexsort((np.abs(margins), margins < 0))[: params.n_neighbor_populations]
        effects = np.where(excesses[neighbors] > 0, effects[neighbors], 0)
        deficits = np.where(positive_fractions[genes] <= params.max_absent_fraction, -effects, 0)
        return genes[self._select_genes(effects)], genes[self._select_genes(deficits)]

    def _compute_effects(self, group: Moments, other: Moments) -> FloatMatrix:
        deviations = np.sqrt(group.variances + other.variances + self.variance_floor)
        return np.nan_to_num((group.means - other.means) / deviations)

    def _select_genes(self, effects: FloatMatrix) -> IndexArray:
        """Return the top columns of positive effect, alternating between the rows."""
        rankings = []
        for row in effects:
            candidates = np.flatnonzero(row > 0)
            rankings.append(candidates[np.argsort(-row[candidates], kind="stable")[: self.params.n_genes]])
        genes = dict.fromkeys(chain.from_iterable(zip_longest(*rankings)))
        return np.array([gene for gene in genes if gene is not None][: self.params.n_genes], int)
