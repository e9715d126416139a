import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sctopoprop._core.active_learning.facility_location import FacilityLocationSolver

N_POINTS = 40
UNIT_MULTIPLIER = np.ones(N_POINTS)


@pytest.fixture
def solver(rng):
    points = rng.normal(size=(N_POINTS, 2))
    return FacilityLocationSolver(cdist(points, points), rng.random(N_POINTS), cdist(points, [[3, 3]]).ravel())


def compute_cost(solver, facilities):
    return solver.weights @ np.vstack([solver.distances[facilities], solver.initial_distances]).min(axis=0)


def test_add_facility_equals_brute_force_greedy_step(solver):
    for _ in range(6):
        expected = np.argmin([compute_cost(solver, [*solver.selected, point]) for point in range(N_POINTS)])
        assert solver.add_facility(UNIT_MULTIPLIER) == expected


def test_add_facility_preferred_points_come_first(solver):
    preferred_mask = np.arange(N_POINTS) == 7
    assert solver.add_facility(UNIT_MULTIPLIER, preferred_mask) == 7
    assert solver.add_facility(UNIT_MULTIPLIER, preferred_mask) != 7


def test_refine_by_swaps_lowers_cost(solver):
    solver.selected = [0, 1, 2]
    solver.refine_by_swaps(UNIT_MULTIPLIER, np.zeros(N_POINTS, int))
    assert compute_cost(solver, solver.selected) < compute_cost(solver, [0, 1, 2])


def test_compute_removal_losses_equals_brute_force(solver):
    solver.selected = [0, 1, 2]
    costs = np.array([compute_cost(solver, others) for others in ([1, 2], [0, 2], [0, 1])])
    np.testing.assert_allclose(solver.compute_removal_losses(), costs - compute_cost(solver, solver.selected))
