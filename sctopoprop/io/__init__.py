"""Read and write data, labels, marker genes and suggestion sheets."""

from sctopoprop.io._markers import read_markers
from sctopoprop.io._parents import read_parents
from sctopoprop.io._read_data import read_data
from sctopoprop.io._read_labels import read_labels
from sctopoprop.io._suggestions import read_suggested, write_suggestions
from sctopoprop.io._write_data import write_data
from sctopoprop.io._write_labels import write_labels

__all__ = [
    "read_data",
    "read_labels",
    "read_markers",
    "read_parents",
    "read_suggested",
    "write_data",
    "write_labels",
    "write_suggestions",
]
