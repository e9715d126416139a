"""Recognize gene names, and split the fields that list several."""

import re
from collections.abc import Iterable

import pandas as pd

from sctopoprop._domain.gene_names import GENE_NAME_PATTERN
from sctopoprop._domain.gene_tables import is_known_symbol
from sctopoprop._domain.marker_table.values import is_blank, sample_values

LIST_SEPARATOR_PATTERN = re.compile(r"[,;\r\n]")
# These occur inside names too, so they separate only the symbols of known genes.
AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[\s|/]+")
# CellMarker's "[CD3D, CD3E]", and lists as Python and R print them. A bracket inside a name is kept.
LIST_ITEM_PATTERN = re.compile(r"""(?:\[|c\((?=["']))?\s*(?:(["'])(?P<quoted>.*)\1[\])]?|(?P<bare>[^\[\]]*?)\s*\]?)""")
SIGNED_NAME_PATTERN = re.compile(
    r"(?P<prefix>[+\-\N{MINUS SIGN}])\s*(?P<prefixed>\w.*)"
    r"|(?P<suffixed>.*?\w)\s*\(?(?P<suffix>\++|[\-\N{MINUS SIGN}])\)?"
)
# Antibodies, and the genes of C. elegans and Drosophila that no bundled table has.
OTHER_GENE_PATTERN = re.compile(r"CD\d+[A-Za-z]{0,2}|[a-z]{3,4}-\d+(?:\.\d+)?|CG\d{4,5}")


def is_gene(name: str) -> bool:
    """Return whether a name is recognized as that of a gene. "T" is a gene too, but far more often a cell type."""
    if GENE_NAME_PATTERN.search(name) or OTHER_GENE_PATTERN.fullmatch(name):
        return True
    return len(name) > 1 and is_known_symbol(name)


def compute_gene_fraction(fields: Iterable[object]) -> float:
    """Return the fraction of recognized genes among the names that `fields` list."""
    names = [name for field in fields for name, _ in split_gene_list(str(field))]
    return sum(map(is_gene, names)) / max(len(names), 1)


def are_genes(fields: Iterable[object]) -> bool:
    return 2 * compute_gene_fraction(fields) > 1


def has_genes(column: pd.Series) -> bool:
    return are_genes(sample_values(column))


def split_gene_list(field: str) -> list[tuple[str, int]]:
    """Return the name and the sign of each gene in a field."""
    genes = []
    for item in map(str.strip, LIST_SEPARATOR_PATTERN.split(field)):
        match = LIST_ITEM_PATTERN.fullmatch(item)
        name = item if match is None else match["quoted"] or match["bare"] or ""
        if not is_blank(name) and any(map(str.isalnum, name)):
            genes += _split_symbols(name)
    return genes


def _split_symbols(text: str) -> list[tuple[str, int]]:
    genes = [_split_sign(part) for part in AMBIGUOUS_SEPARATOR_PATTERN.split(text)]
    # "CD3D|ENSG00000167286" and "CD3 TotalSeqB" each name one feature.
    if len(genes) > 1 and 2 * sum(not name.startswith("ENS") and is_gene(name) for name, _ in genes) > len(genes):
        return [(name, sign) for name, sign in genes if name]
    return [_split_sign(text)]


def _split_sign(text: str) -> tuple[str, int]:
    """Return a name without its sign, and the sign. A trailing sign is removed only from a recognized gene."""
    match = SIGNED_NAME_PATTERN.fullmatch(text)
    if match is None or (match["suffix"] and not is_gene(match["suffixed"])):
        return text, 1
    sign = match["prefix"] or match["suffix"]
    return match["prefixed"] or match["suffixed"], 1 if sign.startswith("+") else -1
