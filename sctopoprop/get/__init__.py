"""Results as labelled tables. These functions don't modify the data."""

from sctopoprop.get._composition import composition
from sctopoprop.get._fates import fate_probabilities
from sctopoprop.get._labels import labels
from sctopoprop.get._tables import cluster_labels, doubtful_labels, probabilities, sets, summary, unknown_populations
from sctopoprop.get._term_ids import term_ids

__all__ = [
    "cluster_labels",
    "composition",
    "doubtful_labels",
    "fate_probabilities",
    "labels",
    "probabilities",
    "sets",
    "summary",
    "term_ids",
    "unknown_populations",
]
