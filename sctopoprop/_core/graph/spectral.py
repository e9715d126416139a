"""The leading eigenpairs of the symmetrically normalized adjacency matrix (the graph Fourier modes)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import eigsh

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.chebyshev import solve_by_filtering
from sctopoprop._core.graph.transitions import normalize_symmetrically
from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

TIE_DECIMALS = 9
INVERSION_SHIFT = 1 + 1e-9  # just above the largest eigenvalue


@dataclass(frozen=True)
class EigensolverParams:
    max_dense_size: Chosen[int] = 800
    max_dense_size_per_mode: Chosen[int] = 3
    max_banded_bandwidth: Chosen[int] = 200  # a narrower matrix is solved by shift-invert
    max_float64_size: Chosen[int] = 10_000
    float64_tolerance: Chosen[float] = 1e-8
    float32_tolerance: Chosen[float] = 1e-4


@dataclass(frozen=True, eq=False)
class Eigenpairs:
    values: FloatVector
    vectors: FloatMatrix  # orthonormal columns


def compute_eigenpairs(
    graph: CSRMatrix, n_modes: int, context: ComputeContext, params: EigensolverParams = EigensolverParams()
) -> Eigenpairs:
    """Return the `n_modes` largest eigenpairs of `D^-1/2 A D^-1/2` in descending order.

    Each connected component is solved separately, so that each eigenvector of the eigenvalue 1 is on one of them. Among
    equal eigenvalues, that of the larger component comes first.
    """
    n_modes = min(n_modes, graph.shape[0])
    matrix = normalize_symmetrically(graph)
    n_components, component_codes = connected_components(graph, directed=False)
    components = sorted(split_by_group(component_codes, n_components), key=len, reverse=True)[:n_modes]
    # Each other component with an edge contributes the eigenvalue 1.
    max_modes = n_modes - sum(len(rows) > 1 for rows in components) + 1
    candidates = []
    for rows in components:
        pairs = _solve_connected(
            matrix[rows][:, rows] if n_components > 1 else matrix, min(max_modes, len(rows)), context, params
        )
        candidates += [(value, vector, rows) for value, vector in zip(pairs.values, pairs.vectors.T, strict=True)]
    selected = sorted(candidates, key=lambda candidate: -round(candidate[0], TIE_DECIMALS))[:n_modes]

    vectors = np.zeros((graph.shape[0], len(selected)), order="F")
    for column, (_, vector, rows) in enumerate(selected):
        vectors[rows, column] = vector * np.sign(vector[np.abs(vector).argmax()])
    return Eigenpairs(np.array([value for value, _, _ in selected]), np.ascontiguousarray(vectors))


def _solve_connected(matrix: CSRMatrix, n_modes: int, context: ComputeContext, params: EigensolverParams) -> Eigenpairs:
    size = matrix.shape[0]
    if size <= max(params.max_dense_size, params.max_dense_size_per_mode * n_modes):
        values, vectors = linalg.eigh(matrix.toarray(), subset_by_index=[size - n_modes, size - 1])
    elif (order := _find_banded_order(matrix, params)) is not None:
        # The eigenvalues of a long chain are too close for an iterative solver, but it is cheap to factorize.
        start_vector = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(matrix[order][:, order].tocsc(), n_modes, sigma=INVERSION_SHIFT, v0=start_vector)
        vectors = vectors[order.argsort()]
    elif size <= params.max_float64_size:
        values, vectors = solve_by_filtering(matrix, n_modes, np.float64, params.float64_tolerance, context)
    else:
        values, vectors = solve_by_filtering(matrix, n_modes, np.float32, params.float32_tolerance, context)
    if size > 1:
        values[values.argmax()] = 1  # exactly, so that the components tie
    return Eigenpairs(values, np.asfortranarray(vectors))


def _find_banded_order(matrix: CSRMatrix, params: EigensolverParams) -> IndexArray | None:
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    positions = order.argsort()
    bandwidth = np.abs(positions[matrix.indices] - repeat_per_nonzero(matrix, positions)).max()
    return order if bandwidth < params.max_banded_bandwidth else None
