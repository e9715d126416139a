"""The bundled tables of human and mouse genes, which `scripts/build_gene_tables.py` writes.

A table has a row for each gene: its Ensembl ID, its symbol, its previous IDs, its previous symbols, and the ID of its
one-to-one ortholog in the other species. An ID is stored as its number, and a list is separated by spaces.
"""

import gzip
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from sctopoprop._domain.gene_names import CLONE_GENE, GeneNames, StringArray, normalize_symbol
from sctopoprop._utils.typing import IndexArray

ID_PREFIXES = {"human": "ENSG", "mouse": "ENSMUSG"}
ID_DIGIT_COUNT = 11
COLUMNS = ("id", "symbol", "previous_ids", "previous_symbols", "ortholog_id")


@dataclass(frozen=True, eq=False)
class GeneTable:
    """The genes of one species. The keys of both look-up tables are Ensembl IDs and normalized symbols."""

    ids: StringArray  # the number of each Ensembl ID
    symbols: StringArray
    ortholog_keys: StringArray  # the number of the human ID for both genes of a one-to-one pair, or ""
    row_by_current_name: dict[str, int]
    row_by_name: dict[str, int]  # includes previous IDs and symbols

    def find_rows(self, names: GeneNames, indices: IndexArray, include_previous: bool = True) -> IndexArray:
        """Return the row of each name at `indices`, by its ID or else by its symbol, or -1."""
        get_row = (self.row_by_name if include_previous else self.row_by_current_name).get
        rows = np.array([get_row(symbol, -1) for symbol in names.normalized_symbols[indices]], int)
        rows_by_id = np.array([get_row(ensembl_id, -1) for ensembl_id in names.ensembl_ids[indices]], int)
        return np.where(rows_by_id >= 0, rows_by_id, rows)


def is_known_symbol(symbol: str) -> bool:
    """Return whether `symbol` names a human or mouse gene. The tables lack many of the names based on a clone."""
    if CLONE_GENE.fullmatch(symbol):
        return True
    return any(normalize_symbol(symbol) in load_gene_table(species).row_by_name for species in ID_PREFIXES)


@cache
def load_gene_table(species: str) -> GeneTable:
    text = gzip.decompress(files(__name__).joinpath(f"{species}.tsv.gz").read_bytes()).decode()
    fields = text.replace("\n", "\t").split("\t")[len(COLUMNS) : -1]  # several times faster than read_csv
    columns = {name: fields[index :: len(COLUMNS)] for index, name in enumerate(COLUMNS)}

    def format_id(number: str) -> str:
        return ID_PREFIXES[species] + number.zfill(ID_DIGIT_COUNT)

    row_by_current_name = {}
    row_by_previous_name = {}
    for column_name, format_key in (("id", format_id), ("symbol", normalize_symbol)):
        row_by_current_name.update({format_key(value): row for row, value in enumerate(columns[column_name])})
        previous_values = enumerate(columns[f"previous_{column_name}s"])
        row_by_previous_name.update(
            {format_key(value): row for row, values in previous_values if values for value in values.split()}
        )
    del row_by_current_name[""]  # the genes without a symbol
    ids = np.array(columns["id"], object)
    ortholog_keys = np.array(columns["ortholog_id"], object)
    if species == "human":
        ortholog_keys = np.where(ortholog_keys == "", "", ids)
    symbols = np.array(columns["symbol"], object)
    return GeneTable(ids, symbols, ortholog_keys, row_by_current_name, row_by_previous_name | row_by_current_name)
