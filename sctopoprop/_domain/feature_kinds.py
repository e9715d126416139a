"""Recognizes genes, peaks, antibodies and controls by their names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask

# Any contig can precede ":". Only a standard contig can precede "_" or "-", which gene names contain too.
PEAK_PATTERN = re.compile(
    r"(?:([^\s:]+):|(?:\w+[._-])??((?i:chr)[\w.]+?|\d{1,2}[LR]?|[XYZW]|MT|[A-Z]{2}_?\d+\.\d+)[_-])(\d+)[_:-](\d{2,})"
)
ANTIBODY_PATTERN = re.compile(r"(?i)total-?seq|^(?:adt|hto)[_-]|[_-]adt$|pabo$")
CD_MARKER_PATTERN = re.compile(r"(?<![A-Za-z])CD\d")
CONTROL_PROBE_PATTERN = re.compile(
    r"(?i)^(?:blank[_-]?\d|neg(?:control|prb|ative\d)|(?:unassigned|deprecated)codeword|systemcontrol|falsecode)"
)
# Isotype controls, sample hashtags, a cytometer's acquisition channels, and worm genes named like antibodies.
CONTROL_MARKER_PATTERN = re.compile(
    r"(?i)isotype|control|ctrl|igg[12]|(?:mouse|rat|hamster).?igg"
    r"|hash|(?<![a-z])(?:hto|cmo)(?![a-z])|sample.?tag|^(?:sample|donor|patient).?\d|(?<![a-z])[abc]0(?:25\d|30\d)(?!\d)"
    r"|^(?:time|event.?length|cell.?length|(?-i:adt-\d))$"
)
# A running number, unless its prefix is that of a gene ID.
PLACEHOLDER_PATTERN = re.compile(r"(?i)^(?!g|ens|wb|fb|loc)[a-z]*[_. -]?\d+$")
MAX_CACHED_MATCHES = 8


@dataclass(frozen=True)
class NamingParams:
    min_peak_fraction: Chosen[float] = 0.99  # the other names are then of contigs that the pattern misses
    min_cd_marker_fraction: Chosen[float] = 0.5  # few gene panels have so many CD genes


def match_names(pattern: re.Pattern[str], names: pd.Index) -> BoolMask:
    return _apply_matcher(pattern.search, tuple(names.tolist())).copy()


@lru_cache(MAX_CACHED_MATCHES)
def _apply_matcher(match: Callable[[str], object], names: tuple[object, ...]) -> BoolMask:
    """Return the mask of the matching names. It is cached, because each call on a data set tests the same names."""
    return np.fromiter(map(match, map(str, names)), bool, len(names))


def find_peaks(names: pd.Index, params: NamingParams = NamingParams()) -> BoolMask:
    is_peak = _apply_matcher(PEAK_PATTERN.fullmatch, tuple(names.tolist()))
    return is_peak | (is_peak.mean() >= params.min_peak_fraction)


def find_marker_channels(names: pd.Index) -> BoolMask:
    """Return the mask of the intensity channels that are not controls, hashtags or acquisition channels."""
    return ~match_names(CONTROL_MARKER_PATTERN, names)


def exclude_controls(names: pd.Index, feature_mask: BoolMask, source: str) -> BoolMask:
    """Return the markers among the channels in `feature_mask`, and log the others."""
    marker_mask = feature_mask.copy()
    marker_mask[feature_mask] = find_marker_channels(names[feature_mask])
    controls = names[feature_mask & ~marker_mask]
    if not marker_mask.any():
        raise InputError(f"{source} has no marker, only controls and hashtags: {format_examples(controls)}.")
    if len(controls):
        logger.info("Leaving out %d controls and hashtags of %s: %s.", len(controls), source, format_examples(controls))
    return marker_mask


def are_cd_markers(names: pd.Index, params: NamingParams = NamingParams()) -> bool:
    return bool(match_names(CD_MARKER_PATTERN, names).mean() >= params.min_cd_marker_fraction)


def are_placeholders(names: pd.Index) -> bool:
    return all(PLACEHOLDER_PATTERN.match(str(name)) for name in names)
