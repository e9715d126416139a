"""Per-cell classification and artifact tests, under a multinomial model of each reference profile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._backend.chunk_operations import multiply_chunk, select_chunk_columns
from sctopoprop._core.mapping.doublets import find_doublets, fit_deconvolution
from sctopoprop._core.mapping.markers import MarkerCounter
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._utils.arrays import get_row_maxima, softmax
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, IndexArray


@dataclass(frozen=True)
class CellTestParams:
    n_genes: Chosen[int] = 2000  # of the highest deviance between the metacells
    max_effective_depth: Chosen[int] = 100  # counts are overdispersed, so the likelihood is scaled to this depth
    # A low-quality cell is shallower than both limits, and no profile explains it much better than the pooled one.
    max_low_quality_depth: Chosen[int] = 200
    max_relative_low_quality_depth: Chosen[float] = 0.25  # relative to the shallowest reference cells
    min_log_likelihood_ratio: Chosen[float] = 7.0


@dataclass(frozen=True, eq=False)
class CellTestResults:
    probabilities: FloatMatrix  # (n_cells, n_classes)
    marker_counts: FloatMatrix  # (n_cells, 2): observed and expected, for the most probable class
    is_low_quality: BoolMask
    is_doublet: BoolMask


@dataclass(frozen=True, eq=False)
class CellTester:
    """Tests each cell independently of the others. Its arrays are over `gene_indices`."""

    gene_indices: IndexArray
    profiles: ReferenceProfiles
    log_ratios: FloatMatrix  # (n_genes, n_metacells): each profile against the pooled one
    marker_counter: MarkerCounter
    deconvolution: FloatMatrix
    low_quality_depth: float
    n_total_rows: int  # of the matrix whose chunks are tested; it affects only the speed
    params: CellTestParams

    @classmethod
    def from_profiles(
        cls, profiles: ReferenceProfiles, n_total_rows: int = 0, params: CellTestParams = CellTestParams()
    ) -> Self:
        gene_indices = profiles.select_deviant_genes(params.n_genes)
        selected = profiles.select_genes(gene_indices)
        relative_limit = params.max_relative_low_quality_depth * profiles.shallow_depth
        return cls(
            gene_indices=gene_indices,
            profiles=selected,
            log_ratios=np.ascontiguousarray(np.log(selected.fractions / selected.pooled_fractions).T),
            marker_counter=MarkerCounter.from_profiles(selected),
            deconvolution=fit_deconvolution(selected),
            low_quality_depth=min(params.max_low_quality_depth, relative_limit),
            n_total_rows=n_total_rows,
            params=params,
        )

    def test_cells(self, counts: CSRMatrix) -> CellTestResults:
        selected = self._select_genes(counts)
        probabilities = softmax(self._compute_log_ratios(selected)) @ self.profiles.class_indicators
        marker_counts = self.marker_counter.count_markers(selected, probabilities.argmax(axis=1))
        return CellTestResults(probabilities, marker_counts, *self._find_artifacts(counts, selected))

    def find_artifacts(self, counts: CSRMatrix) -> tuple[BoolMask, BoolMask]:
        """Return only `is_low_quality` and `is_doublet` of `test_cells`."""
        return self._find_artifacts(counts, self._select_genes(counts))

    def find_uninformative_cells(self, counts: CSRMatrix) -> BoolMask:
        """Mark the cells whose highest log-likelihood ratio is below `min_log_likelihood_ratio`."""
        log_ratios = self._compute_log_ratios(self._select_genes(counts))
        return get_row_maxima(log_ratios) < self.params.min_log_likelihood_ratio

    def _select_genes(self, counts: CSRMatrix) -> CSRMatrix:
        return select_chunk_columns(counts, self.gene_indices, self.n_total_rows)

    def _find_artifacts(self, counts: CSRMatrix, selected: CSRMatrix) -> tuple[BoolMask, BoolMask]:
        is_low_quality = sum_entries(counts, counts.data) < self.low_quality_depth
        if is_low_quality.any():
            is_low_quality[is_low_quality] = self.find_uninformative_cells(counts[is_low_quality])
        mixtures = multiply_chunk(selected, self.deconvolution, self.n_total_rows)
        return is_low_quality, find_doublets(selected, mixtures, self.profiles)

    def _compute_log_ratios(self, selected: CSRMatrix) -> FloatMatrix:
        """Return the log-likelihood ratio of each profile against the pooled one, plus the log of its prior."""
        log_ratios = multiply_chunk(selected, self.log_ratios, self.n_total_rows)
        log_ratios /= np.maximum(sum_entries(selected, selected.data) / self.params.max_effective_depth, 1)[:, None]
        log_ratios += np.log(self.profiles.metacell_priors)
        return log_ratios
