import numpy as np
from scipy import sparse

from sctopoprop._core.graph.paths import find_most_probable_paths


def test_find_most_probable_paths_prefers_probability_to_length():
    matrix = sparse.csr_matrix([[0, 0.9, 0.1, 0], [0, 0, 1, 0], [1, 0, 0, 0], [1, 0, 0, 0]])
    paths = find_most_probable_paths(matrix, 0, np.array([2, 3, 0]))
    assert [path.tolist() for path in paths] == [[2, 1, 0], [], [0]]
