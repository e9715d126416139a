"""Collects what is stored about an annotation from the fits of its partitions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._core.uncertainty.label_errors import LabelErrorScores
from sctopoprop._core.uncertainty.stability import compute_stability
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.label_table import LabelTable, get_type_indices
from sctopoprop._domain.result import Annotation, FitDetails, LabelAudit, Propagation
from sctopoprop._pipeline.annotation import AnnotationFit, TrainingSetup
from sctopoprop._pipeline.direction import expand_transition_matrix
from sctopoprop._pipeline.group_summary import summarize_unknown_populations
from sctopoprop._pipeline.partitions import merge_partitions
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatVector, IndexArray


@dataclass(frozen=True)
class MixedClusterParams:
    min_purity: Chosen[float] = 0.7


def build_propagation(
    dataset: CellDataset,
    labels: LabelTable,
    fits: list[AnnotationFit],
    coarse: Annotation | None,
    config: AnnotationConfig,
    context: ComputeContext,
) -> Propagation:
    annotation = merge_partitions(labels, fits, coarse)
    dtype = annotation.given_labels.dtype
    cell_indices = _list_predicted_cells(fits, annotation)
    pseudotime = None
    if config.direction.root is not None:
        pseudotime = _merge_cell_values(fits, [fit.setup.direction.time for fit in fits])
    stability = None
    if config.uncertainty.ensemble:
        stability = _merge_cell_values(fits, [_compute_stability(fit, config) for fit in fits])
    result = annotation.result
    return Propagation(
        annotation=annotation,
        error_control=ErrorControl(
            result.error_probabilities,
            config.uncertainty.max_error,
            is_pooled=True,
            predicted_classes=result.best_classes,
        ),
        training_labels=_merge_training_labels(fits, dtype),
        dropped_label_indices=np.concatenate([_find_dropped_labels(fit) for fit in fits]),
        audit=merge_label_errors([(fit.setup, fit.label_errors) for fit in fits], dtype),
        pseudotime=pseudotime,
        stability=stability,
        classifier_digests=[fit.setup.digest for fit in fits],
        details=_get_fit_details(fits[0]) if dataset.covariates.parent_types is None else None,
        unknown_populations=summarize_unknown_populations(dataset, annotation, cell_indices, config.seed, context),
        mixed_clusters=_find_mixed_clusters(dataset.covariates.clusters, annotation.best_labels),
    )


def merge_label_errors(parts: list[tuple[TrainingSetup, LabelErrorScores]], dtype: pd.CategoricalDtype) -> LabelAudit:
    n_obs = parts[0][0].features.subset.n_obs
    scores = np.full(n_obs, np.nan, np.float32)
    codes = np.full(n_obs, -1)
    for setup, errors in parts:
        cells = setup.features.subset.indices[errors.cell_indices]
        scores[cells] = errors.scores
        codes[cells] = remap_codes(
            errors.alternative_classes, get_type_indices(setup.prepared.classes, dtype.categories)
        )
    return LabelAudit(scores, pd.Categorical.from_codes(codes, dtype=dtype))


def _list_predicted_cells(fits: list[AnnotationFit], annotation: Annotation) -> IndexArray:
    """Return the cells of the fits, then those that keep a coarse prediction, in an order independent of the rows."""
    fitted_cells = np.concatenate([fit.setup.features.subset.indices for fit in fits])
    result = annotation.result
    is_inherited = result.has_scores & ((annotation.given_labels.codes < 0) | (result.population_ids >= 0))
    is_inherited[fitted_cells] = False
    inherited_cells = np.flatnonzero(is_inherited)
    return np.r_[fitted_cells, inherited_cells[result.novelty_scores[inherited_cells].argsort(kind="stable")]]


def _merge_training_labels(fits: list[AnnotationFit], dtype: pd.CategoricalDtype) -> pd.Categorical:
    codes = np.full(fits[0].setup.features.subset.n_obs, -1)
    for fit in fits:
        setup = fit.setup
        class_codes = get_type_indices(setup.prepared.classes, dtype.categories)
        codes[setup.features.subset.indices[setup.labels.cell_indices]] = class_codes[setup.labels.class_indices]
    return pd.Categorical.from_codes(codes, dtype=dtype)


def _merge_cell_values(fits: list[AnnotationFit], parts: list[FloatVector | None]) -> FloatVector:
    values = np.full(fits[0].setup.features.subset.n_obs, np.nan, np.float32)
    for fit, part in zip(fits, parts, strict=True):
        values[fit.setup.features.subset.indices] = part
    return values


def _find_dropped_labels(fit: AnnotationFit) -> IndexArray:
    positions = np.setdiff1d(fit.setup.labels.cell_indices, fit.classifier_fit.labels.cell_indices)
    return fit.setup.features.subset.indices[positions]


def _compute_stability(fit: AnnotationFit, config: AnnotationConfig) -> FloatVector:
    labels = fit.classifier_fit.labels
    predicted_classes = fit.classifier_fit.predicted_classes
    return compute_stability(fit.setup.classifier, labels, predicted_classes, config.uncertainty.ensemble, config.seed)


def _get_fit_details(fit: AnnotationFit) -> FitDetails:
    features = fit.setup.features
    outputs = fit.setup.classifier.get_outputs()
    selected_params = {
        "use_rep": features.embedding_key,
        "metric": features.get_metric(CONNECTIVITY_GRAPH),
        **outputs.selected_params,
    }
    transition_matrix = None
    if outputs.transition_matrix is not None:
        transition_matrix = expand_transition_matrix(outputs.transition_matrix, features.subset)
    eigenpairs = None
    if outputs.eigenpairs is not None:
        vectors = features.subset.expand_rows(outputs.eigenpairs.vectors.copy(), 0)
        eigenpairs = Eigenpairs(outputs.eigenpairs.values.copy(), vectors)
    return FitDetails(selected_params, fit.calibration, transition_matrix, eigenpairs)


def _find_mixed_clusters(
    clusters: pd.Categorical | None, labels: pd.Categorical, params: MixedClusterParams = MixedClusterParams()
) -> list[str]:
    if clusters is None:
        return []
    purities = pd.crosstab(clusters, labels, normalize="index").max(axis=1)
    mixed_clusters = list(purities.index[purities < params.min_purity].astype(str))
    if mixed_clusters:
        logger.warning(
            "These clusters contain several cell types: %s. `get.cluster_labels` lists them.",
            format_examples(mixed_clusters, 20),
        )
    return mixed_clusters
