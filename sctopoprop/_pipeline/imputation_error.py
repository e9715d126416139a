"""The errors that a model makes because antibodies of the query were predicted from its RNA."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.neighbors.protocol import NeighborIndex
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.result import AnnotationResult
from sctopoprop._pipeline.query import Query
from sctopoprop._pipeline.scoring import score_query
from sctopoprop._utils.arrays import sample_indices
from sctopoprop._utils.params import Chosen


@dataclass(frozen=True)
class ImputationErrorParams:
    sample_size: Chosen[int] = 5000


def add_imputation_error(
    result: AnnotationResult,
    model: ReferenceModel,
    index: NeighborIndex,
    query: Query,
    context: ComputeContext,
    params: ImputationErrorParams = ImputationErrorParams(),
) -> AnnotationResult:
    """Scale each certainty by the precision of the cell's class on reference cells that lack the same antibodies.

    The model is calibrated for measured antibodies, so it is too certain of the classes that only they separate.
    """
    is_missing = query.is_antibody_missing
    if model.antibodies is None or is_missing is None or not is_missing.any():
        return result
    scorer = model.scorer
    sample = sample_indices(len(scorer.reference_embedding), params.sample_size, 0)
    imputed = model.antibodies.projection.impute_joint_coordinates(scorer.reference_embedding[sample], is_missing)
    predicted = score_query(model, index, imputed, context)[0].argmax(axis=1)
    is_correct = predicted == scorer.reference_scores[sample].argmax(axis=1)
    n_classes = len(model.classes)
    # Laplace's rule of succession also covers a class that is never predicted.
    precisions = (np.bincount(predicted, is_correct, n_classes) + 1) / (np.bincount(predicted, minlength=n_classes) + 2)
    certainties = (1 - result.error_probabilities) * precisions[result.best_classes].astype(np.float32)
    return replace(result, error_probabilities=1 - certainties)
