import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.preprocessing.count_scale import MAX_DEPTH, infer_count_scale, recover_counts
from sctopoprop._core.preprocessing.normalization import NormalizationState

COUNTS = NormalizationState("counts")
LOG = NormalizationState("log")
LAYOUTS = [np.asarray, sparse.csr_matrix]
LOG_BASES = [np.e, 2, 10]


@pytest.fixture
def counts(rng):
    return rng.poisson(rng.gamma(0.5, 3, 200) * rng.uniform(0.5, 2, (40, 1))).astype(np.float32)


def normalize_counts(counts, log_base, target_sum=1e4):
    values = target_sum * counts / counts.sum(axis=1, keepdims=True)
    return (values if log_base is None else np.log1p(values) / np.log(log_base)).astype(np.float32)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("log_base", LOG_BASES)
def test_infer_count_scale_gene_subset_finds_log_base(counts, log_base, layout):
    chunk = layout(normalize_counts(counts, log_base)[:, :120])
    assert infer_count_scale(chunk, LOG, is_expression=False) == NormalizationState("counts", log_base)


def test_infer_count_scale_small_multiples_of_counts_have_no_log(counts):
    assert infer_count_scale(normalize_counts(counts, None, 10)[:, :120], LOG, is_expression=False) == COUNTS


@pytest.mark.parametrize("log_base", LOG_BASES)
def test_infer_count_scale_continuous_values_with_equal_totals_finds_log_base(rng, log_base):
    chunk = normalize_counts(rng.lognormal(size=(20, 100)), log_base)
    assert infer_count_scale(chunk, LOG, is_expression=False) == NormalizationState("counts", log_base)


@pytest.mark.parametrize(("maximum", "log_base"), [(8, np.e), (18, 2), (500, None)])
def test_infer_count_scale_continuous_values_convert_only_if_expression(rng, maximum, log_base):
    chunk = rng.uniform(maximum / 2, maximum, (20, 100)).astype(np.float32)
    assert infer_count_scale(chunk, LOG, is_expression=False) is None
    assert infer_count_scale(chunk, LOG, is_expression=True) == NormalizationState("counts", log_base)


def test_infer_count_scale_scaled_or_negative_values_have_none(counts):
    assert infer_count_scale(counts, NormalizationState("scaled"), is_expression=True) is None
    assert infer_count_scale(counts - 1, NormalizationState("features"), is_expression=True) is None


def test_infer_count_scale_counts_keep_state(counts):
    state = NormalizationState("counts", 2)
    assert infer_count_scale(counts, state, is_expression=False) == state


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("log_base", [None, *LOG_BASES])
def test_recover_counts_inverts_normalization(counts, log_base, layout):
    actual = recover_counts(layout(normalize_counts(counts, log_base)), NormalizationState("counts", log_base))
    np.testing.assert_allclose(actual.toarray(), counts, rtol=1e-5, strict=True)


def test_recover_counts_explicit_zeros_and_unsorted_indices_leave_input_unchanged():
    chunk = sparse.csr_matrix((np.float32([6, 0, 2, 0, 5]), [2, 1, 0, 1, 1], [0, 0, 3, 4, 5, 5]), (5, 3))
    actual = recover_counts(chunk, COUNTS)
    assert actual.toarray().tolist() == [[0, 0, 0], [1, 0, 3], [0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert actual.nnz == 3
    assert chunk.data.tolist() == [6, 0, 2, 0, 5]
    assert chunk.indices.tolist() == [2, 1, 0, 1, 1]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_cells", [0, 2])
def test_recover_counts_no_values_give_empty_matrix(layout, n_cells):
    actual = recover_counts(layout(np.zeros((n_cells, 3), np.float32)), NormalizationState("counts", np.e))
    assert actual.shape == (n_cells, 3)
    assert actual.nnz == 0


def test_recover_counts_tiny_value_limits_depth():
    assert recover_counts(np.float32([[1e-30, 2, 3]]), COUNTS).sum() == pytest.approx(MAX_DEPTH, rel=1e-5)
