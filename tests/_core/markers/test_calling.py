import numpy as np
import pytest
from scipy.linalg import block_diag

from sctopoprop._core.markers.calling import call_types, select_seed_cells
from sctopoprop._core.markers.scoring import Signatures

# Each type has one gene. Types 2 and 3 are subtypes of type 0, and type 4 is absent.
SIGNATURES = Signatures(np.eye(5), np.zeros(5), np.array([-1, -1, 0, 0, -1]))
LEVELS = np.repeat([[2.0, 0, 2, 0, 0], [2, 0, 0, 2, 0], [0, 2, 0, 0, 0], [0, 0, 0, 0, 0]], 4, axis=0)


def call_blocks(block_sizes):
    flows = block_diag(*(np.ones((size, size)) for size in block_sizes))
    return call_types(LEVELS, np.full(len(LEVELS), 20), flows, SIGNATURES)


@pytest.mark.parametrize(
    ("block_sizes", "expected"),
    [([4, 4, 4, 4], [2, 3, 1, -1]), ([8, 4, 4], [0, 0, 1, -1])],
    ids=["separated", "mixed"],
)
def test_call_types_gives_subtypes_only_if_graph_separates_them(block_sizes, expected):
    calls = call_blocks(block_sizes)
    np.testing.assert_array_equal(calls.type_indices, np.repeat(expected, 4))
    np.testing.assert_array_equal(calls.coarse_indices, np.repeat([0, 0, 1, -1], 4))
    np.testing.assert_array_equal(calls.is_undescribed, np.repeat([False, False, False, True], 4))


def test_select_seed_cells_samples_each_called_type():
    calls = call_blocks([4, 4, 4, 4])
    cluster_codes = np.repeat(np.arange(len(LEVELS)), 20)
    codes = select_seed_cells(calls, cluster_codes, 0)
    is_seed = codes >= 0
    np.testing.assert_array_equal(codes[is_seed], calls.type_indices[cluster_codes[is_seed]])
    assert list(np.bincount(codes[is_seed])) == [0, 50, 50, 50]
