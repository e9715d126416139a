"""Plots and the HTML report. Each plot takes `ax` and `show`, and returns its Axes if it is not shown."""

from sctopoprop.pl._annotation import annotation, novelty
from sctopoprop.pl._composition import composition
from sctopoprop.pl._composition_changes import composition_changes
from sctopoprop.pl._evaluation import confusion, evaluation, reliability
from sctopoprop.pl._explanation import explanation
from sctopoprop.pl._fates import fate_probabilities
from sctopoprop.pl._markers import markers
from sctopoprop.pl._persistence import barcode
from sctopoprop.pl._prediction_sets import sets
from sctopoprop.pl._report import report
from sctopoprop.pl._suggestions import suggestions
from sctopoprop.pl._transitions import flow, modes

__all__ = [
    "annotation",
    "barcode",
    "composition",
    "composition_changes",
    "confusion",
    "evaluation",
    "explanation",
    "fate_probabilities",
    "flow",
    "markers",
    "modes",
    "novelty",
    "reliability",
    "report",
    "sets",
    "suggestions",
]
