"""Matches the peaks of a query to those of a reference. Each study calls its own peaks, so they match by overlap."""

import numpy as np
import pandas as pd

from sctopoprop._domain.feature_kinds import PEAK_PATTERN
from sctopoprop._utils.typing import IndexArray

CONTIG_STRIDE = 2**40  # lays the contigs along one axis; it exceeds the length of any


def match_peaks(reference: pd.Index, query: pd.Index) -> tuple[IndexArray, IndexArray]:
    """Return the reference index and the query index of each pair of overlapping peaks.

    A query peak that has the same interval as a reference peak matches only that one.
    """
    contig_codes: dict[str, int] = {}
    reference_indices, reference_starts, reference_ends = _parse_intervals(reference, contig_codes)
    query_indices, starts, ends = _parse_intervals(query, contig_codes)
    first = np.searchsorted(np.maximum.accumulate(reference_ends), starts, side="right")
    counts = np.maximum(np.searchsorted(reference_starts, ends) - first, 0)
    right = np.repeat(np.arange(len(starts)), counts)
    left = first[right] + np.arange(len(right)) - (counts.cumsum() - counts)[right]
    is_identical = (reference_starts[left] == starts[right]) & (reference_ends[left] == ends[right])
    is_match = np.where(np.isin(right, right[is_identical]), is_identical, reference_ends[left] > starts[right])
    return reference_indices[left[is_match]], query_indices[right[is_match]]


def _parse_intervals(names: pd.Index, contig_codes: dict[str, int]) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return the index, start and end of each name that is an interval, by start. It extends `contig_codes`."""
    rows = []
    for index, name in enumerate(names.tolist()):
        if match := PEAK_PATTERN.fullmatch(str(name)):
            contig = (match[1] or match[2]).lower().rpartition("chr")[2]
            offset = contig_codes.setdefault(contig, len(contig_codes)) * CONTIG_STRIDE
            rows.append((offset + int(match[3]), offset + int(match[4]), index))
    starts, ends, indices = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    return indices, starts, ends
