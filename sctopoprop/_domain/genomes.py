"""Divides the genes of a data set by genome, and detects the species of each."""

import string
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sctopoprop._domain.gene_names import MAX_CACHED_GENE_LISTS, GeneNames, StringArray
from sctopoprop._domain.gene_tables import ID_PREFIXES, load_gene_table
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray


@dataclass(frozen=True)
class SpeciesDetectionParams:
    min_known_fraction: Chosen[float] = 0.25  # of the names in a species' table; worm and fly share a few symbols
    sufficient_known_count: Chosen[int] = 2000  # for genes among many more ATAC peaks
    min_genome_fraction: Chosen[float] = 0.05  # of the names; fewer IDs of another species are transgenes


@dataclass(frozen=True, eq=False)
class Genome:
    """The genes at `indices` of `names`, which are of one species. Its cached properties load the gene tables."""

    names: GeneNames
    indices: IndexArray
    params: SpeciesDetectionParams = SpeciesDetectionParams()

    @cached_property
    def rows_by_species(self) -> dict[str, IndexArray]:
        return {species: load_gene_table(species).find_rows(self.names, self.indices) for species in ID_PREFIXES}

    @cached_property
    def species(self) -> str | None:
        """The species whose table has more of the names, or None. Letter case only breaks a tie."""
        scores = {}
        for species, rows in self.rows_by_species.items():
            is_known = rows >= 0
            is_exact = load_gene_table(species).symbols[rows[is_known]] == self.names.symbols[self.indices[is_known]]
            scores[species] = (is_known.sum(), is_exact.sum())
        best_species = max(scores, key=scores.__getitem__)
        min_count = min(self.params.min_known_fraction * len(self.indices), self.params.sufficient_known_count)
        return best_species if scores[best_species][0] >= min_count else None

    def find_table_values(self, column: str, include_previous: bool = True) -> StringArray:
        """Return the value in a column of the species' table for each of `names`, and "" for those that it lacks."""
        values = np.full(len(self.names.symbols), "", object)
        if self.species is not None:
            table = load_gene_table(self.species)
            rows = self.rows_by_species[self.species]
            if not include_previous:
                rows = table.find_rows(self.names, self.indices, include_previous=False)
            values[self.indices[rows >= 0]] = getattr(table, column)[rows[rows >= 0]]
        return values


def pair_genomes(reference: GeneNames, query: GeneNames) -> list[tuple[Genome, Genome]]:
    """Return the pairs of genomes to match: those of the same species if there are any, else all."""
    query_genomes = _split_genomes(query)
    pairs = [(left, right) for left in _split_genomes(reference) for right in query_genomes]
    if len(pairs) == 1:
        return pairs
    return [(left, right) for left, right in pairs if left.species and left.species == right.species] or pairs


def _split_genomes(names: GeneNames, params: SpeciesDetectionParams = SpeciesDetectionParams()) -> list[Genome]:
    """Return one genome, or for barnyard data one per genome prefix or kind of Ensembl ID, with the largest first."""
    id_prefixes = np.array([ensembl_id.rstrip(string.digits) for ensembl_id in names.ensembl_ids], object)
    labels = np.where(names.prefixes == "", id_prefixes, names.prefixes)
    label_counts = Counter(labels[labels != ""])
    frequent_labels = [
        label for label in label_counts if label_counts[label] >= params.min_genome_fraction * len(labels)
    ]
    if len(frequent_labels) <= 1:
        return [Genome(names, np.flatnonzero(names.unprefixed_names != ""))]
    frequent_labels.sort(key=lambda label: (-label_counts[label], label))
    return [Genome(names, np.flatnonzero(labels == label)) for label in frequent_labels]


@lru_cache(MAX_CACHED_GENE_LISTS)
def detect_species(names: GeneNames) -> str | None:
    return Genome(names, np.arange(len(names.symbols))).species
