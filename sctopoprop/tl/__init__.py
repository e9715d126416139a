"""The tools. Each runs the preceding steps that it needs, so one call is enough."""

from sctopoprop._pipeline.explanation import Explanation
from sctopoprop.tl._audit_labels import audit_labels
from sctopoprop.tl._compare_composition import compare_composition
from sctopoprop.tl._compute_fate_probabilities import compute_fate_probabilities
from sctopoprop.tl._compute_umap import compute_umap
from sctopoprop.tl._conformal import conformal
from sctopoprop.tl._diagnostics import diagnostics
from sctopoprop.tl._evaluate import evaluate
from sctopoprop.tl._explain import explain
from sctopoprop.tl._fit import fit
from sctopoprop.tl._label_propagator import LabelPropagator
from sctopoprop.tl._model import Model
from sctopoprop.tl._neighbors import neighbors
from sctopoprop.tl._persistence import persistence
from sctopoprop.tl._predict import predict
from sctopoprop.tl._propagate import propagate
from sctopoprop.tl._seed_from_markers import seed_from_markers
from sctopoprop.tl._spectral import spectral_modes
from sctopoprop.tl._suggest import suggest
from sctopoprop.tl._transitions import transitions

__all__ = [
    "Explanation",
    "LabelPropagator",
    "Model",
    "audit_labels",
    "compare_composition",
    "compute_fate_probabilities",
    "compute_umap",
    "conformal",
    "diagnostics",
    "evaluate",
    "explain",
    "fit",
    "neighbors",
    "persistence",
    "predict",
    "propagate",
    "seed_from_markers",
    "spectral_modes",
    "suggest",
    "transitions",
]
