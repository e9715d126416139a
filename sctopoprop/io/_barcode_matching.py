"""Match the cell names of a file to those of the data, which may differ by a sample prefix or suffix."""

import re
from dataclasses import dataclass

import pandas as pd

from sctopoprop._utils.params import Chosen

BARCODE_PATTERN = r"[ACGT]{8,}(?:[-_+.][ACGT]{6,})*"
# velocyto writes "x" instead of "-1", so the "x" identifies no sample.
CELL_NAME_PATTERN = re.compile(rf"(?P<prefix>.*?)(?P<barcode>{BARCODE_PATTERN})(?:X(?![A-Z0-9]))?(?P<suffix>.*)", re.S)
TOKEN_PATTERN = re.compile(r"[^\W_]+")

# Two unrelated samples of n and m cells share about n * m / WHITELIST_SIZE barcodes by chance. This is the size of
# the 10x Genomics v2 whitelist; the larger v3 whitelist gives fewer collisions.
WHITELIST_SIZE = 737_280


@dataclass(frozen=True)
class CollisionParams:
    """Up to `factor * expected + margin` shared barcodes are attributed to chance, if they are below `max_fraction`."""

    factor: Chosen[float] = 3
    margin: Chosen[int] = 3
    max_fraction: Chosen[float] = 0.1  # of the smaller sample


def match_cell_names(file_names: pd.Index, data_names: pd.Index) -> pd.Series:
    """Return the matching data name of each file name that has one. Both indexes must be unique.

    Equal names match. Other names match one-to-one if they have the same barcode and compatible affixes. Barcode
    collisions between different samples do not match.
    """
    pairs = _parse_cell_names(file_names).merge(_parse_cell_names(data_names), on="barcode", suffixes=("", "_data"))
    pairs = pairs[~_find_collisions(pairs)]
    is_exact = pairs["name"] == pairs["name_data"]
    compatibilities = map(_are_samples_compatible, pairs["sample"], pairs["sample_data"], strict=True)
    is_compatible = pd.Series(compatibilities, index=pairs.index, dtype=bool)
    has_exact_match = pairs["name"].isin(data_names)
    pairs = pairs[is_exact | (is_compatible & ~has_exact_match)]

    is_ambiguous = pairs["name"].duplicated(keep=False) | pairs["name_data"].duplicated(keep=False)
    pairs = pairs[is_exact[pairs.index] | ~is_ambiguous]
    return pairs.set_index("name")["name_data"]


def _parse_cell_names(names: pd.Index) -> pd.DataFrame:
    """Return the barcode and the sample of each name. A sample is a pair of prefix tokens and suffix tokens."""
    rows = []
    for name in names:
        match = CELL_NAME_PATTERN.fullmatch(name.upper())
        if match is None:
            rows.append((name, name.upper(), ((), ()), False))
            continue
        # Both affixes start at the barcode, so that one name can extend the other outwards.
        prefix_tokens = tuple(reversed(TOKEN_PATTERN.findall(match["prefix"])))
        suffix_tokens = tuple(TOKEN_PATTERN.findall(match["suffix"]))
        rows.append((name, match["barcode"], (prefix_tokens, suffix_tokens), True))
    table = pd.DataFrame(rows, columns=["name", "barcode", "sample", "has_barcode"])
    table["sample_index"] = pd.factorize(table["sample"])[0]
    table["sample_size"] = table.groupby("sample_index")["name"].transform("size")
    return table


def _find_collisions(pairs: pd.DataFrame, params: CollisionParams = CollisionParams()) -> pd.Series:
    """Return the mask of the pairs whose two samples share no more barcodes than is plausible by chance."""
    n_shared = pairs.groupby(["sample_index", "sample_index_data"])["barcode"].transform("size")
    n_expected = pairs["sample_size"] * pairs["sample_size_data"] / WHITELIST_SIZE
    smaller_sample_size = pairs[["sample_size", "sample_size_data"]].min(axis="columns")
    is_chance_level = n_shared <= params.factor * n_expected + params.margin
    is_small_fraction = n_shared < params.max_fraction * smaller_sample_size
    return pairs["has_barcode"].astype(bool) & is_chance_level & is_small_fraction


def _are_samples_compatible(first: tuple[tuple[str, ...], ...], second: tuple[tuple[str, ...], ...]) -> bool:
    """Return whether one prefix extends the other, and one suffix the other. "-1" and "-2" are incompatible."""
    return all(
        first_tokens[: len(second_tokens)] == second_tokens[: len(first_tokens)]
        for first_tokens, second_tokens in zip(first, second, strict=True)
    )
