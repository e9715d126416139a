"""Absorption probabilities of a Markov chain."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, IndexArray


@dataclass(frozen=True)
class AbsorptionParams:
    # Relative residual norms. An ill-conditioned system has a larger error, and needs the later ones.
    tolerances: Chosen[tuple[float, ...]] = (1e-6, 1e-8, 1e-10, 1e-13)
    max_iterations: Chosen[int] = 5000  # per tolerance
    # The error is measured by the deviation of each cell's total probability from 1.
    target_error: Chosen[float] = 1e-5
    max_error: Chosen[float] = 1e-3


def compute_absorption_probabilities(
    graph: CSRMatrix,
    state_indices: IndexArray,
    n_states: int,
    context: ComputeContext,
    params: AbsorptionParams = AbsorptionParams(),
) -> FloatMatrix:
    """Solve `(I - Q) X = R`, where `Q` is the transitions among the other cells and `R` those into each state.

    The transitions are proportional to the float64 weights of `graph`. `state_indices` is -1 for a cell that is not
    absorbing. The row of a cell with no path to any state is NaN. A row sums to less than 1 if the cell has a path to
    such a cell.
    """
    probabilities = (np.arange(n_states)[:, None] == state_indices).astype(float).T  # with contiguous columns
    transient = np.flatnonzero(state_indices < 0)
    rows = graph[transient]
    is_reaching = _find_reaching_cells(rows, transient, state_indices >= 0)
    exits = probabilities
    if not is_reaching.all():  # the other cells absorb too, as one more state
        exits = np.c_[probabilities, ~is_reaching]
        rows = rows[is_reaching[transient]]
        transient = transient[is_reaching[transient]]
    if len(transient):
        probabilities[transient] = _solve_systems(rows, transient, exits, context, params)[:, :n_states]
    probabilities[~is_reaching] = np.nan
    return probabilities


def _find_reaching_cells(rows: CSRMatrix, transient: IndexArray, is_absorbing: BoolMask) -> BoolMask:
    """Return the cells that have a path to an absorbing one. This takes fewer products than the solver."""
    is_reaching = is_absorbing.copy()
    while (is_remaining := ~is_reaching[transient]).any():
        is_new = is_remaining & (rows @ is_reaching.astype(float) > 0)
        if not is_new.any():
            break
        is_reaching[transient[is_new]] = True
    return is_reaching


def _solve_systems(
    rows: CSRMatrix, transient: IndexArray, exits: FloatMatrix, context: ComputeContext, params: AbsorptionParams
) -> FloatMatrix:
    """Solve for each column of `exits` by BiCGSTAB, and refine until each row of the solution sums to 1."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    weights, (degrees, *exit_weights) = context.run_concurrently(
        lambda: rows[:, transient], lambda: context.map(rows.dot, [np.ones(len(exits)), *exits.T])
    )
    right_sides = np.array(exit_weights) / degrees
    system = LinearOperator(weights.shape, lambda values: values - weights @ values / degrees, dtype=float)
    # From zero, the first residual is sparse, and on a graph without cycles the iteration then breaks down.
    solutions = np.random.default_rng(0).random(len(degrees)) * right_sides.mean(axis=1, keepdims=True)

    def refine_solution(tolerance: float, state: int) -> None:
        solutions[state], _ = bicgstab(
            system, right_sides[state], solutions[state], rtol=tolerance, maxiter=params.max_iterations
        )

    for tolerance in params.tolerances:
        context.map(partial(refine_solution, tolerance), range(len(solutions)))
        error = np.abs(solutions.sum(axis=0) - 1).max()
        if error <= params.target_error:
            break
    if not error <= params.max_error:
        raise InputError(
            "The fate probabilities did not converge, because the walk almost never leaves some cells that are in no "
            "terminal state. Add those to `terminal_states`, or use a weaker direction, such as a smaller `beta`."
        )
    solutions = solutions.clip(0, 1)
    return (solutions / solutions.sum(axis=0)).T
