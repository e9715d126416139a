"""Matches the genes of a query to those of a reference, by a sequence of rules from the strictest to the loosest."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctopoprop._domain.gene_names import COPY_SUFFIX, GeneNames, StringArray, normalize_symbol
from sctopoprop._domain.gene_tables import is_known_symbol
from sctopoprop._domain.genomes import Genome, pair_genomes
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True)
class GeneMatchingParams:
    complete_fraction: Chosen[float] = 0.99  # of the smaller side; once it is matched, no gene table is needed


@dataclass(frozen=True, eq=False)
class GeneAlignment:
    reference_indices: IndexArray  # the reference gene of each query gene, or -1; several query genes can share one
    match_counts: Mapping[str, int]  # the number of reference genes that each method matched, if not zero


def align_genes(reference: pd.Index, query: pd.Index, reference_abundances: FloatVector | None = None) -> GeneAlignment:
    """Match each query gene to a reference gene. `reference_abundances` decides between repeated reference genes."""
    if reference.equals(query):
        return GeneAlignment(np.arange(len(query)), {"name": len(query)} if len(query) else {})
    reference_names = GeneNames.from_index(reference)
    query_names = GeneNames.from_index(query)
    abundances = np.zeros(len(reference)) if reference_abundances is None else np.asarray(reference_abundances, float)
    matcher = _KeyMatcher(abundances, len(query))
    matcher.match_keys("name", reference_names.full_names, query_names.full_names)
    if all(map(len, matcher.get_unmatched_indices())):
        for genomes in pair_genomes(reference_names, query_names):
            _match_genomes(matcher, *genomes)
    _match_copies(matcher, reference_names, query_names)
    return GeneAlignment(matcher.matches, dict(Counter(filter(None, matcher.methods))))


class _KeyMatcher:
    """Accumulates the matches of successive rules. A gene that one rule has matched is excluded from the later ones."""

    def __init__(self, reference_abundances: FloatVector, n_query_genes: int) -> None:
        self.abundances = reference_abundances
        self.matches = np.full(n_query_genes, -1)
        self.methods = np.full(len(reference_abundances), "", object)
        self.is_available = np.ones(len(reference_abundances), bool)
        self.reference_scope = np.arange(len(reference_abundances))
        self.query_scope = np.arange(n_query_genes)

    def get_unmatched_indices(self) -> tuple[IndexArray, IndexArray]:
        """Return the reference genes and the query genes in scope that a rule can still match."""
        return (
            self.reference_scope[self.is_available[self.reference_scope]],
            self.query_scope[self.matches[self.query_scope] < 0],
        )

    def is_complete(self, params: GeneMatchingParams = GeneMatchingParams()) -> bool:
        """Return whether nearly all genes in scope are matched on one side."""
        scopes = (self.reference_scope, self.query_scope)
        return any(
            len(unmatched) <= (1 - params.complete_fraction) * len(scope)
            for unmatched, scope in zip(self.get_unmatched_indices(), scopes, strict=True)
        )

    def match_keys(
        self,
        method: str,
        reference_keys: StringArray,
        query_keys: StringArray,
        identities: tuple[StringArray, StringArray] | None = None,
    ) -> None:
        """Match the unmatched genes with equal, non-empty keys, unless their `identities` are known and differ."""
        reference_indices, query_indices = self.get_unmatched_indices()
        reference_indices = reference_indices[reference_keys[reference_indices] != ""]
        query_indices = query_indices[query_keys[query_indices] != ""]
        codes, keys = pd.factorize(np.concatenate([reference_keys[reference_indices], query_keys[query_indices]]))
        reference_codes, query_codes = np.split(codes, [len(reference_indices)])
        candidates = _pair_codes(reference_codes, query_codes, self.abundances[reference_indices], len(keys))
        targets = remap_codes(candidates, reference_indices)
        is_match = targets >= 0
        if identities is not None:
            is_match[is_match] = _are_compatible(
                identities[0][targets[is_match]], identities[1][query_indices[is_match]]
            )
        self.matches[query_indices[is_match]] = targets[is_match]
        self.methods[targets[is_match]] = method
        self.is_available[reference_indices[np.isin(reference_codes, query_codes[is_match])]] = False


def _pair_codes(
    reference_codes: IndexArray, query_codes: IndexArray, abundances: FloatVector, n_codes: int
) -> IndexArray:
    """Return an index in `reference_codes` for each query code, or -1.

    A code that is equally frequent on both sides is paired in order. Any other goes to its most abundant index.
    """
    order = np.lexsort((-abundances, reference_codes))
    present_codes, first_indices = np.unique(reference_codes[order], return_index=True)
    index_by_code = np.full(n_codes, -1)
    index_by_code[present_codes] = order[first_indices]
    pairs = index_by_code[query_codes]
    is_balanced = np.bincount(reference_codes, minlength=n_codes) == np.bincount(query_codes, minlength=n_codes)
    reference_order = np.argsort(reference_codes, kind="stable")
    query_order = np.argsort(query_codes, kind="stable")
    balanced_reference_indices = reference_order[is_balanced[reference_codes[reference_order]]]
    pairs[query_order[is_balanced[query_codes[query_order]]]] = balanced_reference_indices
    return pairs


def _are_compatible(left: StringArray, right: StringArray) -> BoolMask:
    return (left == right) | (left == "") | (right == "")


def _match_genomes(matcher: _KeyMatcher, reference: Genome, query: Genome) -> None:
    matcher.reference_scope = reference.indices
    matcher.query_scope = query.indices
    ensembl_ids = (reference.names.ensembl_ids, query.names.ensembl_ids)
    has_prefix = reference.names.prefixes.any() or query.names.prefixes.any()
    method = "genome prefix" if has_prefix else "whitespace"
    matcher.match_keys(method, reference.names.unprefixed_names, query.names.unprefixed_names)
    matcher.match_keys("Ensembl ID", *ensembl_ids)
    matcher.match_keys("symbol", reference.names.symbols, query.names.symbols, ensembl_ids)
    if matcher.is_complete() or reference.species is None or query.species is None:
        _match_spellings(matcher, reference.names, query.names, ensembl_ids)
    elif reference.species == query.species:
        _match_within_species(matcher, reference, query)
    else:
        _match_between_species(matcher, reference, query)


def _match_within_species(matcher: _KeyMatcher, reference: Genome, query: Genome) -> None:
    _match_spellings(matcher, reference.names, query.names, (reference.names.ensembl_ids, query.names.ensembl_ids))
    for method, include_previous in (("Ensembl ID", False), ("previous name", True)):
        keys = [genome.find_table_values("ids", include_previous) for genome in (reference, query)]
        matcher.match_keys(method, keys[0], keys[1])


def _match_between_species(matcher: _KeyMatcher, reference: Genome, query: Genome) -> None:
    genomes = (reference, query)
    for include_previous in (False, True):
        ortholog_keys = [genome.find_table_values("ortholog_keys", include_previous) for genome in genomes]
        matcher.match_keys("ortholog", ortholog_keys[0], ortholog_keys[1])
    # A known gene is identified by its ortholog pair, or else as having none. Two different identities never match.
    reference_identities, query_identities = (
        np.where((keys == "") & (genome.find_table_values("ids") != ""), "no ortholog", keys)
        for genome, keys in zip(genomes, ortholog_keys, strict=True)
    )
    identities = (reference_identities, query_identities)
    _match_spellings(matcher, reference.names, query.names, identities)
    reference_symbols, query_symbols = (_to_upper(genome.find_table_values("symbols")) for genome in genomes)
    matcher.match_keys("letter case", reference_symbols, query_symbols, identities)


def _match_spellings(
    matcher: _KeyMatcher, reference: GeneNames, query: GeneNames, identities: tuple[StringArray, StringArray]
) -> None:
    """Match symbols that differ in letter case or punctuation, unless that merges two symbols of one side."""
    for method, normalize in (("letter case", str.upper), ("punctuation", normalize_symbol)):
        keys = []
        for names, indices in zip((reference, query), matcher.get_unmatched_indices(), strict=True):
            key_by_symbol = {symbol: normalize(symbol) for symbol in names.symbols[indices]}
            symbol_counts = Counter(key_by_symbol.values())
            side_keys = np.full(len(names.symbols), "", object)
            candidate_keys = map(key_by_symbol.__getitem__, names.symbols[indices])
            side_keys[indices] = [key if symbol_counts[key] == 1 else "" for key in candidate_keys]
            keys.append(side_keys)
        matcher.match_keys(method, keys[0], keys[1], identities)


def _to_upper(strings: StringArray) -> StringArray:
    return np.array([string.upper() for string in strings], object)


def _match_copies(matcher: _KeyMatcher, reference: GeneNames, query: GeneNames) -> None:
    """Treat the unmatched names that `var_names_make_unique` or R's `make.unique` suffixed as repeats of their base."""
    is_query_matched = matcher.matches >= 0
    query_groups = _group_repeats(query, is_query_matched)
    if not query_groups:
        return
    reference_groups = _group_repeats(reference, matcher.methods != "")
    for query_indices in query_groups.values():
        target = matcher.matches[query_indices[0]]
        reference_indices = reference_groups.get(reference.full_names[target], np.array([target]))
        if len(reference_indices) == len(query_indices):
            matcher.matches[query_indices] = reference_indices
            matcher.methods[reference_indices[matcher.methods[reference_indices] == ""]] = "repeated name"
        else:
            matcher.matches[query_indices[~is_query_matched[query_indices]]] = target


def _group_repeats(names: GeneNames, is_matched: BoolMask) -> dict[str, IndexArray]:
    """Return for each matched name with repeats its indices, followed by those of its suffixed copies by number."""
    matched_names = set(names.full_names[is_matched])
    numbered_copies = defaultdict(list)
    for index in np.flatnonzero(~is_matched):
        match = COPY_SUFFIX.fullmatch(names.full_names[index])
        if match and match["base"] in matched_names and not is_known_symbol(names.symbols[index]):
            numbered_copies[match["base"]].append((int(match["number"]), index))
    full_names = pd.Index(names.full_names, dtype=object)
    base_names = numbered_copies.keys() | (matched_names & set(full_names[full_names.duplicated()]))
    groups = defaultdict(list)
    for index in np.flatnonzero(full_names.isin(base_names)):
        groups[names.full_names[index]].append(index)
    return {
        name: np.array(indices + [index for _, index in sorted(numbered_copies[name])])
        for name, indices in groups.items()
    }
