import numpy as np
import pytest
from scipy import sparse, stats

from sctopoprop import InputError
from sctopoprop._core.preprocessing.normalization import (
    NormalizationState,
    detect_normalization,
    log_normalize,
    validate_chunk,
)

N_GENES = 300
ALL_GENES = np.ones(N_GENES, bool)
UNIT_WEIGHTS = np.ones(N_GENES, np.float32)
COUNTS = NormalizationState("counts")


def normalize_totals(values, total=1e4):
    return values / values.sum(axis=1, keepdims=True) * total


def divide_by_size_factors(counts):
    return counts / np.linspace(0.6, 1.7, len(counts))[:, None]


def subtract_ambient_counts(counts):
    return counts * np.random.default_rng(0).uniform(0.8, 1, counts.shape)


TRANSFORMS = {
    "counts": (lambda counts: counts, COUNTS),
    "cpm": (lambda counts: normalize_totals(counts, 1e6), COUNTS),
    "tpm": (lambda counts: normalize_totals(counts / np.linspace(1, 9, N_GENES), 1e6), COUNTS),
    "fractions": (lambda counts: normalize_totals(counts, 1), COUNTS),
    "log": (lambda counts: np.log1p(normalize_totals(counts)), NormalizationState("counts", np.e)),
    "log2": (lambda counts: np.log2(1 + normalize_totals(counts, 1e6)), NormalizationState("counts", 2)),
    "log10": (lambda counts: np.log10(1 + normalize_totals(counts)), NormalizationState("counts", 10)),
    "scran": (lambda counts: np.log2(1 + divide_by_size_factors(counts)), NormalizationState("log")),
    "rounded": (lambda counts: np.log1p(normalize_totals(counts)).round(1), NormalizationState("log")),
    "scaled": (lambda counts: stats.zscore(np.log1p(normalize_totals(counts))), NormalizationState("scaled")),
}


@pytest.fixture
def counts(make_counts_adata):
    return make_counts_adata().X.toarray()


@pytest.fixture(params=[np.asarray, sparse.csr_matrix])
def convert(request):
    return lambda values: request.param(values.astype(np.float32))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_detect_normalization_uniform_scale_is_recognized_and_valid(counts, convert, name):
    transform, expected = TRANSFORMS[name]
    chunk = convert(transform(counts))
    assert detect_normalization(chunk, ALL_GENES) == expected
    for rows in (chunk, chunk[:1], chunk[:2]):
        assert validate_chunk(rows, expected, UNIT_WEIGHTS) is rows


@pytest.mark.parametrize(("scale", "expected"), [(1, "counts"), (0.37, "features"), (1000, "features")])
def test_detect_normalization_few_columns_are_features_unless_small_integers(counts, scale, expected):
    assert detect_normalization(counts[:, :20] * scale, ALL_GENES[:20]).kind == expected


@pytest.mark.parametrize("name", ["counts", "cpm", "fractions", "log", "log2", "log10"])
def test_log_normalize_any_invertible_scale_gives_same_values(counts, convert, name):
    transform, state = TRANSFORMS[name]
    values, has_data = log_normalize(convert(np.vstack([transform(counts), np.zeros(N_GENES)])), state, UNIT_WEIGHTS)
    np.testing.assert_allclose(sparse.csr_matrix(values).toarray()[:-1], np.log1p(normalize_totals(counts)), atol=1e-4)
    assert has_data.tolist() == [True] * len(counts) + [False]


@pytest.mark.parametrize("name", ["log", "log2", "scran", "scaled"])
@pytest.mark.parametrize("is_counts_first", [True, False])
def test_validate_chunk_mixed_scales_raises(counts, convert, name, is_counts_first):
    transform, state = TRANSFORMS[name]
    chunk = convert(np.vstack([counts, transform(counts)]))
    with pytest.raises(InputError, match="mixed scales"):
        validate_chunk(chunk, COUNTS if is_counts_first else state, UNIT_WEIGHTS)


@pytest.mark.parametrize("transform", [subtract_ambient_counts, divide_by_size_factors, normalize_totals])
def test_validate_chunk_fractional_counts_beside_raw_counts_is_valid(counts, convert, transform):
    chunk = convert(np.vstack([counts, transform(counts)]))
    assert validate_chunk(chunk, COUNTS, UNIT_WEIGHTS) is chunk


@pytest.mark.parametrize("distinct_values", [[3], [1, 3]], ids=["rounded_log", "square_root"])
def test_validate_chunk_shallow_cell_with_integer_values_is_valid(counts, convert, distinct_values):
    values = np.sqrt(counts)
    values[0] = np.resize([0, *distinct_values], N_GENES)
    chunk = convert(values)
    assert validate_chunk(chunk, NormalizationState("log"), UNIT_WEIGHTS) is chunk


def test_validate_chunk_antibody_counts_among_log_values_are_zeroed(counts, convert):
    genes = np.log1p(normalize_totals(counts))
    chunk = convert(np.hstack([genes, 100 * counts[:, :5]]))
    gene_mask = np.arange(N_GENES + 5) < N_GENES
    state = detect_normalization(chunk, gene_mask)
    assert state == NormalizationState("counts", np.e)
    actual = sparse.csr_matrix(validate_chunk(chunk, state, gene_mask.astype(np.float32))).toarray()
    np.testing.assert_array_equal(actual, np.pad(genes, ((0, 0), (0, 5))))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_validate_chunk_non_finite_value_raises(counts, convert, value):
    counts[3, 4] = value
    with pytest.raises(InputError, match="NaN or inf: 1 values"):
        validate_chunk(convert(counts), COUNTS, UNIT_WEIGHTS)
