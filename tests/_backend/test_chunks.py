import h5py
import numpy as np
import pytest
from scipy import sparse

from sctopoprop._backend import chunks
from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._backend.context import ComputeContext
from sctopoprop._utils.arrays import to_dense

VALUES = np.arange(30).reshape(10, 3) % 7


@pytest.fixture(params=["dense", "sparse", "hdf5", "dask"])
def matrix(request, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "SPARSE_CHUNK_ROWS", 4)
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        sources = {"dense": VALUES, "sparse": sparse.csr_matrix(VALUES), "hdf5": file.create_dataset("X", data=VALUES)}
        if request.param == "dask":
            sources["dask"] = pytest.importorskip("dask.array").from_array(VALUES, chunks=(4, 2))
        yield ChunkedMatrix(sources[request.param])


def test_map_chunks_yields_float32_rows_in_order(matrix):
    results = matrix.map_chunks(
        lambda factor, chunk, rows: (factor * to_dense(chunk), rows), 2, ComputeContext(), "Reading"
    )
    blocks, slices = zip(*results, strict=True)
    assert slices == (slice(0, 4), slice(4, 8), slice(8, 10))
    np.testing.assert_array_equal(np.vstack(blocks), 2 * VALUES.astype(np.float32), strict=True)


@pytest.mark.parametrize("indices", [[], [0, 2], [1, 3, 4, 9], [9, 1, 4, 1]])
def test_load_rows_equals_indexing(matrix, indices):
    actual = matrix.load_rows(np.array(indices, int), ComputeContext())
    np.testing.assert_array_equal(to_dense(actual), VALUES[indices])


def test_sort_rows_any_storage_and_permutation_gives_same_rows(matrix):
    row_mask = np.arange(10) != 4
    permutation = np.random.default_rng(0).permutation(10)
    expected = permutation[ChunkedMatrix(VALUES[permutation]).sort_rows(row_mask[permutation], ComputeContext())]
    actual = matrix.sort_rows(row_mask, ComputeContext())
    assert sorted(actual) == list(np.flatnonzero(row_mask))
    np.testing.assert_array_equal(VALUES[actual], VALUES[expected])


def test_sort_rows_on_disk_needs_no_pass_after_digest(tmp_path):
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        matrix = ChunkedMatrix(file.create_dataset("X", data=VALUES))
        matrix.compute_digest(ComputeContext())
    assert sorted(matrix.sort_rows(np.ones(10, bool), ComputeContext())) == list(range(10))


def test_compute_digest_depends_on_last_chunk(monkeypatch):
    monkeypatch.setattr(chunks, "SPARSE_CHUNK_ROWS", 4)
    changed = VALUES.copy()
    changed[-1, -1] += 1
    digests = [ChunkedMatrix(values).compute_digest(ComputeContext()) for values in (VALUES, VALUES.copy(), changed)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("indices", [[0, 2], [1, 3, 9], list(range(10))])  # [1, 3, 9] has no row of the second chunk
def test_load_rows_convert_gets_float32_rows_of_one_chunk(matrix, indices):
    def convert(chunk):
        assert chunk.dtype == np.float32
        assert chunk.shape[0] <= chunks.SPARSE_CHUNK_ROWS
        return sparse.csr_matrix(2 * chunk[:, 1:])

    actual = matrix.load_rows(np.array(indices), ComputeContext(), convert)
    np.testing.assert_array_equal(actual.toarray(), 2 * VALUES[indices, 1:])


@pytest.mark.parametrize("n_columns", [3, 60])
def test_sort_rows_sparse_matrix_has_order_of_dense_one(n_columns):
    """With three columns most rows have the same pattern, and with 60 none has."""
    counts = np.random.default_rng(0).poisson(1, (200, n_columns)).astype(np.float32)
    mask = np.arange(200) % 7 > 0
    actual, expected = (
        ChunkedMatrix(matrix).sort_rows(mask, ComputeContext()) for matrix in (sparse.csr_matrix(counts), counts)
    )
    np.testing.assert_array_equal(actual, expected)
