"""Splits feature names into a genome prefix, an Ensembl ID and a symbol. Needs no gene table."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sctopoprop._utils.params import Chosen

type StringArray = NDArray[Any]  # of dtype object, with "" for a missing value

ENSEMBL_NAME = re.compile(
    r"(?:(?P<before>.+?)[\s_|:(-]+)??"
    r"(?P<id>ENS[A-Z]*G\d+)(?:\.\d+(?:_\d+)?)?(?:_PAR_Y)?"
    r"(?:\)|[\s_|:(-]+(?P<after>.*[A-Z].*?)\)?)?",
    re.IGNORECASE,
)
GENE_ID_PATTERN = re.compile(r"ENS[A-Z]*G\d{11}|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}")
# Gene families and housekeeping genes that most matrices and panels contain, and ATAC peaks.
GENE_NAME_PATTERN = re.compile(
    rf"{GENE_ID_PATTERN.pattern}|(?i:^(RP[LS]\d+[A-Z]?|CD\d+[A-Z]?|MT-\w+|ACTB|GAPDH|B2M|MALAT1|gene[ _-]?\d+)$)"
    r"|^chr\w+[:_-]\d+[_-]\d+$"
)
FIRST_TOKEN = re.compile(r"[A-Za-z][A-Za-z0-9.]*[_-]+")
# Assembly names (hg19, GRCh38, danRer11) are neither in upper case nor capitalized, unlike symbols (H2-K1, Cd3d_...).
GENOME_TOKEN = re.compile(r"(?![A-Z][a-z])[A-Za-z]+[a-z]\d[A-Za-z0-9.]*[_-]+")
KNOWN_GENOME_TOKEN = re.compile(r"(?i:human|mouse|(?:grc.|hg|mm)\d+)[_-]+")
TWO_LETTERS = re.compile(r"[A-Za-z]{2}")
COPY_SUFFIX = re.compile(r"(?P<base>.+)[.-](?P<number>[1-9]\d*)")
CLONE_GENE = re.compile(r"(?:[A-Z]{1,2}\d{5,6}|\w+-\d+[A-Z]\d+)\.\d+")  # AL627309.1 or RP11-34P13.7
MAX_CACHED_GENE_LISTS = 2


@dataclass(frozen=True)
class GenomePrefixParams:
    min_prefix_fraction: Chosen[float] = 0.05  # of the names, for each prefix
    min_prefixed_fraction: Chosen[float] = 0.5  # of the names, for all prefixes together
    min_arbitrary_prefix_count: Chosen[int] = 500  # more names than an antibody panel ("ADT_") or a gene family has


@dataclass(frozen=True, eq=False)
class GeneNames:
    """The parts of each name. A part that a name lacks is ""."""

    full_names: StringArray
    prefixes: StringArray
    unprefixed_names: StringArray
    ensembl_ids: StringArray  # in upper case, without the version
    symbols: StringArray

    @classmethod
    def from_index(cls, names: pd.Index) -> Self:
        full_names = np.array(list(map(str, names.to_numpy(object, na_value=""))), object)
        stripped_names = list(map(str.strip, full_names))
        prefixes = detect_genome_prefixes(stripped_names)
        unprefixed_names = np.array(list(map(str.removeprefix, stripped_names, prefixes, strict=True)), object)
        ensembl_ids = np.full(len(names), "", object)
        symbols = unprefixed_names.copy()
        for index, name in enumerate(unprefixed_names):
            if ("ENS" in name or "ens" in name) and (match := ENSEMBL_NAME.fullmatch(name)):
                ensembl_ids[index] = match["id"].upper()
                symbols[index] = match["after"] or match["before"] or ""
        full_names[unprefixed_names == ""] = ""
        return cls(full_names, prefixes, unprefixed_names, ensembl_ids, symbols)

    @cached_property
    def normalized_symbols(self) -> StringArray:
        return np.array([normalize_symbol(symbol) for symbol in self.symbols], object)


@lru_cache(MAX_CACHED_GENE_LISTS)
def parse_gene_names(names: tuple[object, ...]) -> GeneNames:
    """Return the parsed names. They are cached, because each relabeling parses the same genes."""
    return GeneNames.from_index(pd.Index(names, dtype=object))


def normalize_symbol(symbol: str) -> str:
    """Remove the letter case, and the changes that Seurat and R's `make.names` make to a symbol."""
    key = symbol.upper().replace("_", "-").replace(".", "-").replace(" ", "-").replace(":", "-")
    return key[1:] if key[:1] == "X" and key[1:2].isdigit() else key


def detect_genome_prefixes(names: list[str], params: GenomePrefixParams = GenomePrefixParams()) -> StringArray:
    """Return the genome prefix of each name, with its separator, or ""."""
    tokens = [match[0] if (match := FIRST_TOKEN.match(name)) else "" for name in names]
    prefix_by_token = {}
    for token, name_count in Counter(filter(None, tokens)).items():
        if name_count >= params.min_prefix_fraction * len(names):
            prefix_by_token[token] = _find_prefix(token, [name for name in names if name.startswith(token)], params)
    prefixes = np.array([prefix_by_token.get(token, "") for token in tokens], object)
    if np.count_nonzero(prefixes) < params.min_prefixed_fraction * len(names):
        prefixes[:] = ""
    return prefixes


def _find_prefix(token: str, names: list[str], params: GenomePrefixParams) -> str:
    """Return the genome prefix of `names`, which all start with `token`, or "" if `token` is a part of the names."""
    is_known = KNOWN_GENOME_TOKEN.fullmatch(token) is not None
    if len(names) >= params.min_arbitrary_prefix_count:
        common_text = os.path.commonprefix(names)  # noqa: RUF071 (these are not paths)
        prefix = common_text[: max(map(common_text.rfind, "_-")) + 1]
    elif is_known or GENOME_TOKEN.fullmatch(token):
        prefix = token
    else:
        return ""
    # In "chr1_100_200" or "feature_7", the rest has no letters, so the token is a part of the name.
    n_with_letters = sum(TWO_LETTERS.search(name, len(prefix)) is not None for name in names)
    return prefix if is_known or n_with_letters >= params.min_prefixed_fraction * len(names) else ""
