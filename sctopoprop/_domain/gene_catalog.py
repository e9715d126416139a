"""Which genes describe a group of cells to the user, and under which names."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from sctopoprop._domain.gene_names import (
    MAX_CACHED_GENE_LISTS,
    GeneNames,
    StringArray,
    normalize_symbol,
    parse_gene_names,
)
from sctopoprop._domain.gene_tables import ID_PREFIXES, load_gene_table
from sctopoprop._domain.genes import find_marker_columns
from sctopoprop._domain.modality import TRANSCRIPT_ASSAYS, Modality
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, IndexArray

type GenePanel = str | Collection[str] | Mapping[str, Collection[str]] | None

MAX_PANEL_GENES = 500
# The patterns match a whole normalized symbol.
MITOCHONDRIAL_GENE = re.compile(r"MT-[A-Z].*|ND[1-6]|ND4L|COX[1-3]|ATP[68]|CYTB")  # RefSeq has no prefix
RIBO_MITO_GENE = re.compile(
    rf"""
    (?:
        (?:RP[LS]-?\d+[AXY]?\d?|RPLP\d|RPSA\d?|FAU|UBA52)  # a ribosomal protein, but not a kinase such as RPS6KA1
        (?:L\d?)?(?:P\d*|-PS\d*|RT)?  # its paralog or pseudogene
        |RNA?(?:5|5-8|18|28|45)S.*  # ribosomal RNA
        |{MITOCHONDRIAL_GENE.pattern}
        |MTRNR2L\d+|MT(?:ND\dL?|CO\d|ATP\d|CYB)P\d+  # a nuclear copy of a mitochondrial gene
    )(?:-\d+)?  # the suffix of a repeated name
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class GeneOptions:
    show_ribo_mito: bool = False
    panel: tuple[str, ...] = ()

    @classmethod
    def from_arguments(cls, show_ribo_mito: bool, gene_panel: GenePanel) -> Self:
        gene_lists = gene_panel.values() if isinstance(gene_panel, Mapping) else [gene_panel]
        genes = dict.fromkeys(gene for gene_list in gene_lists for gene in _parse_gene_list(gene_list))
        if len(genes) > MAX_PANEL_GENES:
            raise InputError(f"`gene_panel` must have at most {MAX_PANEL_GENES} genes, got {len(genes):,}.")
        return cls(show_ribo_mito, tuple(genes))


class GeneCatalog:
    """The display names and filters of the genes. Each array has an entry per column of `expression`."""

    def __init__(self, expression: Modality, options: GeneOptions = GeneOptions()) -> None:
        self.expression = expression
        self.options = options
        self.panel_columns = self._find_panel_columns()  # at once, so that an invalid panel fails early

    @cached_property
    def readable_names(self) -> StringArray:
        """The display names, with the symbol in place of a bare Ensembl ID."""
        return np.where(self.is_named_by_id, self._symbols, self._names.full_names)

    @cached_property
    def is_named_by_id(self) -> BoolMask:
        return self._symbols != self._names.symbols

    @cached_property
    def is_mitochondrial(self) -> BoolMask:
        return self._match_transcripts(MITOCHONDRIAL_GENE)

    @cached_property
    def is_shown(self) -> BoolMask:
        if self.options.show_ribo_mito:
            return self.expression.feature_mask
        return self.expression.feature_mask & ~self._match_transcripts(RIBO_MITO_GENE)

    def _find_panel_columns(self) -> IndexArray:
        if not self.options.panel:
            return np.empty(0, int)
        genes = pd.Index(self.options.panel)
        columns = find_marker_columns(genes, self.expression)
        if (columns < 0).all():
            raise InputError(
                f"No gene of `gene_panel` is among the selected features. It has {format_examples(genes)}, and the "
                f"data have {format_examples(self.readable_names[self.expression.feature_mask])}."
            )
        if len(missing_genes := genes[columns < 0]):
            emit_warning(f"Genes of `gene_panel` not among the selected features: {format_examples(missing_genes)}.")
        return columns[columns >= 0]

    @cached_property
    def _names(self) -> GeneNames:
        return parse_gene_names(tuple(self.expression.display_names.tolist()))

    @cached_property
    def _symbols(self) -> StringArray:
        return _resolve_symbols(self._names)

    def _match_transcripts(self, pattern: re.Pattern[str]) -> BoolMask:
        """Return the mask of the matching genes. No antibody matches, because one such as RPS6 is a valid marker."""
        if self.expression.assay not in TRANSCRIPT_ASSAYS:
            return np.zeros(len(self.expression.feature_mask), bool)
        return _match_symbols(pattern, self._names)


def remove_ribo_mito_genes(genes: list[str]) -> list[str]:
    is_removed = _match_symbols(RIBO_MITO_GENE, GeneNames.from_index(pd.Index(genes)))
    return [genes[index] for index in np.flatnonzero(~is_removed)]


def _resolve_symbols(names: GeneNames) -> StringArray:
    """Return the symbol in each name, or else that of its Ensembl ID, or "". Only such an ID loads a gene table."""
    symbols = names.symbols.copy()
    unnamed = np.flatnonzero(symbols == "")
    for species, prefix in ID_PREFIXES.items():
        indices = unnamed[[ensembl_id.startswith(prefix) for ensembl_id in names.ensembl_ids[unnamed]]]
        if len(indices):
            table = load_gene_table(species)
            rows = table.find_rows(names, indices)
            symbols[indices[rows >= 0]] = table.symbols[rows[rows >= 0]]
    return symbols


@lru_cache(2 * MAX_CACHED_GENE_LISTS)
def _match_symbols(pattern: re.Pattern[str], names: GeneNames) -> BoolMask:
    symbols = _resolve_symbols(names)
    return np.array([pattern.fullmatch(normalize_symbol(symbol)) is not None for symbol in symbols], bool)


def _parse_gene_list(gene_list: Any) -> list[str]:
    """Return the genes in a string or an iterable of strings. A string can have several, separated by commas."""
    if gene_list is None:
        return []
    is_list = isinstance(gene_list, Iterable) and not isinstance(gene_list, str | pd.DataFrame)
    genes = []
    for text in gene_list if is_list else [gene_list]:
        if not isinstance(text, str):
            raise InputError(f"`gene_panel` must list gene names as strings, got a {type(text).__name__}.")
        genes += [field.strip() for field in text.split(",") if field.strip()]
    return genes
