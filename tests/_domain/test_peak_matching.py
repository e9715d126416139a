import numpy as np
import pandas as pd
import pytest

from sctopoprop._domain.peak_matching import match_peaks


def make_intervals(rng, count):
    starts = rng.choice(5000, count, replace=False) + 10
    return list(zip(rng.choice(["1", "2", "X"], count), starts, starts + rng.integers(1, 400, count), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_match_peaks_random_intervals_equal_pairwise_comparison(seed):
    rng = np.random.default_rng(seed)
    reference = make_intervals(rng, 60)
    query = make_intervals(rng, 50)
    expected = {
        (reference_index, query_index)
        for reference_index, (contig, start, end) in enumerate(reference)
        for query_index, (query_contig, query_start, query_end) in enumerate(query)
        if contig == query_contig and max(start, query_start) < min(end, query_end)
    }
    reference_names = pd.Index([f"chr{contig}:{start}-{end}" for contig, start, end in reference])
    query_names = pd.Index([f"{contig}_{start}_{end}" for contig, start, end in query])
    assert set(zip(*match_peaks(reference_names, query_names), strict=True)) == expected


def test_match_peaks_identical_interval_matches_only_itself():
    names = pd.Index(["chr1:100-300", "chr1:200-400", "CD4"])
    assert [list(indices) for indices in match_peaks(names, names)] == [[0, 1], [0, 1]]
