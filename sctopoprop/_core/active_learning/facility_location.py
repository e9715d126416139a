"""Greedy facility location (weighted k-medians) with local search."""

import numpy as np

from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


class FacilityLocationSolver:
    """Selects points so as to minimize the weighted sum of the distances from all points to their nearest facility."""

    def __init__(self, distances: FloatMatrix, weights: FloatVector, initial_distances: FloatVector) -> None:
        """`initial_distances` holds each point's distance to the nearest facility that exists already."""
        self.distances = distances
        self.weights = weights
        self.initial_distances = initial_distances
        self.current_distances = initial_distances.copy()
        self.gains = np.maximum(initial_distances - distances, 0) @ weights
        self.selected: list[int] = []

    def add_facility(self, score_multiplier: FloatVector, preferred_mask: BoolMask | None = None) -> int:
        """Select the point of highest gain times `score_multiplier`, from `preferred_mask` if any of it is left."""
        scores = self.gains * score_multiplier
        scores[self.selected] = -np.inf
        if preferred_mask is not None and np.isfinite(scores[preferred_mask]).any():
            scores[~preferred_mask] = -np.inf
        facility = int(scores.argmax())
        self.selected.append(facility)

        served = np.flatnonzero(self.distances[facility] < self.current_distances)
        bounded_distances = np.maximum(self.distances[served], self.distances[facility, served, None])
        self.gains -= self.weights[served] @ np.maximum(self.current_distances[served, None] - bounded_distances, 0)
        self.current_distances[served] = self.distances[facility, served]
        return facility

    def refine_by_swaps(self, score_multiplier: FloatVector, strata: IndexArray) -> None:
        """Replace each facility by the best point of its Voronoi region and stratum."""
        regions = self._stack_facility_distances().argmin(axis=0)
        regions[self.selected] = np.arange(len(self.selected))  # duplicate points tie
        for index, region in enumerate(split_by_group(regions, len(self.selected) + 1)[:-1]):
            candidates = region[strata[region] == strata[self.selected[index]]]
            savings = np.maximum(self.initial_distances[region] - self.distances[np.ix_(candidates, region)], 0)
            scores = savings @ self.weights[region] * score_multiplier[candidates]
            self.selected[index] = int(candidates[scores.argmax()])

    def compute_removal_losses(self) -> FloatVector:
        """Return the increase of the objective without each selected facility."""
        distances = self._stack_facility_distances()
        nearest, second_nearest = np.partition(distances, 1, axis=0)[:2]
        return np.bincount(distances.argmin(axis=0), self.weights * (second_nearest - nearest), len(distances))[:-1]

    def _stack_facility_distances(self) -> FloatMatrix:
        """Return one row per selected facility, and a last row for the existing ones."""
        return np.vstack([self.distances[self.selected], self.initial_distances])
