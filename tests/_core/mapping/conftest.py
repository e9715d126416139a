import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.mapping.clusters import ClusterParams, Microclusters
from sctopoprop._core.mapping.metacells import ReferenceProfiles

N_CLASSES = 4
N_GENES = 300
N_MARKERS = 20
MARKER_FOLD_CHANGE = 100
CELLS_PER_METACELL = 50


@pytest.fixture(autouse=True)
def raise_floating_point_errors():
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        yield


@pytest.fixture
def marker_mask():
    return np.arange(N_GENES) // N_MARKERS == np.arange(N_CLASSES)[:, None]


@pytest.fixture
def true_fractions(marker_mask):
    """The profiles of four classes, which differ in disjoint blocks of marker genes."""
    abundances = np.random.default_rng(1).uniform(0.5, 2, N_GENES)
    abundances[marker_mask.any(axis=0)] *= 5 / MARKER_FOLD_CHANGE
    fractions = abundances * np.where(marker_mask, MARKER_FOLD_CHANGE, 1)
    return fractions / fractions.sum(axis=1, keepdims=True)


@pytest.fixture
def make_profiles():
    def make(class_fractions, n_empty_classes=0):
        """Return profiles with one metacell per class, followed by classes that have no metacell."""
        fractions = np.asarray(class_fractions, np.float32)
        pooled = np.tile(fractions.mean(axis=0), (n_empty_classes, 1))
        return ReferenceProfiles(
            fractions=fractions,
            class_fractions=np.vstack([fractions, pooled]),
            class_indices=np.arange(len(fractions)),
            sizes=np.full(len(fractions), CELLS_PER_METACELL),
            shallow_depth=1000.0,
        )

    return make


@pytest.fixture
def profiles(make_profiles, true_fractions):
    return make_profiles(true_fractions)


@pytest.fixture
def sample_counts(rng):
    def sample(cell_fractions, depth=1000):
        """Draw one cell for each row of `cell_fractions`."""
        return sparse.csr_matrix(rng.multinomial(depth, cell_fractions).astype(np.float32))

    return sample


@pytest.fixture
def make_clusters():
    def make(codes, pooling=None):
        """Return clusters in which every cell is sampled. By default, no two of them are adjacent."""
        codes = np.asarray(codes)
        pooling = np.eye(codes.max() + 1) if pooling is None else pooling
        params = ClusterParams(pooling_factor=1)  # with which the flows equal the pooling
        return Microclusters(codes, np.arange(len(codes)), np.asarray(pooling, np.float32), params)

    return make


@pytest.fixture(params=["unsorted_indices", "explicit_zeros"])
def make_noncanonical(request):
    def make(matrix):
        """Return an equal CSR matrix in another layout."""
        if request.param == "unsorted_indices":
            flipped = sparse.csr_matrix(matrix.toarray()[:, ::-1])
            arrays = (flipped.data, matrix.shape[1] - 1 - flipped.indices, flipped.indptr)
        else:
            full = sparse.csr_matrix(np.ones(matrix.shape))
            arrays = (matrix.toarray().ravel(), full.indices, full.indptr)
        return sparse.csr_matrix(arrays, matrix.shape)

    return make
