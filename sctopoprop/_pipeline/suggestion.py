"""Active learning: the table of cells or clusters to label next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._core.active_learning.clusters import rank_clusters
from sctopoprop._core.active_learning.entropy import rank_by_entropy_and_isolation
from sctopoprop._core.active_learning.params import ClusterRankingParams, Reason, StoppingParams
from sctopoprop._core.active_learning.selection import CurrentPrediction, count_region_sizes, select_cells
from sctopoprop._core.linalg.kmeans import find_nearest_centroids, fit_kmeans
from sctopoprop._core.topology.tomato import DensityParams
from sctopoprop._domain.config import DataConfig
from sctopoprop._domain.gene_catalog import GeneCatalog, GeneOptions, GenePanel
from sctopoprop._pipeline.annotation import AnnotationFit
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.group_sample import Background
from sctopoprop._pipeline.group_summary import summarize_groups
from sctopoprop._utils.arrays import compute_group_means, split_by_group
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatVector, IndexArray
from sctopoprop._utils.validation import check_choice, check_integer

MAX_SUGGESTIONS = 5000
DEFAULT_SAMPLER = "auto"

type CellSelection = tuple[IndexArray, list[Reason]]


@dataclass(frozen=True)
class BackgroundParams:
    n_populations: Chosen[int] = 20  # k-means clusters, with which the genes of a suggestion are compared


@dataclass(frozen=True, eq=False)
class SuggestionRequest:
    count: int
    sampler: str
    split_types: list[Any] | None
    genes: GeneOptions


@dataclass(frozen=True, eq=False)
class PartitionState:
    features: FeatureCache
    fit: AnnotationFit | None  # None without labels
    parent_type: Any = None

    @cached_property
    def labeled_indices(self) -> IndexArray:
        """The cells that are not suggested."""
        if self.fit is None:
            return np.empty(0, int)
        setup = self.fit.setup
        manual_indices = setup.labels.cell_indices[setup.labels.is_manual]
        if self.parent_type is not None:  # within a type, a coarse label adds no information
            return manual_indices
        return np.union1d(manual_indices, setup.prepared.coarse_label_indices)

    @cached_property
    def error_probabilities(self) -> FloatVector:
        if self.fit is None:
            return np.ones(len(self.features.subset))
        return np.where(self.fit.result.is_unassigned, 1, 1 - self.fit.result.probabilities.max(axis=1))

    def compute_priorities(self, count: int) -> FloatVector:
        """Return the sort keys of its next `count` suggestions, by the Sainte-Lague method of apportionment.

        The weight is the root of the expected number of errors, including those in a subtype that has no label yet.
        """
        unseen_fraction = 1 / (len(self.labeled_indices) + 1)
        n_errors = np.minimum(self.error_probabilities + unseen_fraction, 1).sum()
        return (np.arange(count) + 0.5) / np.sqrt(n_errors)


@dataclass(frozen=True, eq=False)
class Suggestion:
    """Cell indices are positions in the partition's subset."""

    index: int  # among all cells, or among the clusters
    reason: Reason
    region_size: int
    members: IndexArray
    neighborhood: IndexArray  # the cells whose marker genes are shown


def create_suggestion_request(
    config: DataConfig,
    count: int,
    sampler: str = DEFAULT_SAMPLER,
    split_types: Any = None,
    gene_panel: GenePanel = None,
    show_ribo_mito: bool = False,
) -> SuggestionRequest:
    check_integer("n", count)
    if count > MAX_SUGGESTIONS:
        raise InputError(f"`n` must be at most the limit of {MAX_SUGGESTIONS:,}, got {count:,}.")
    check_choice("sampler", sampler, SAMPLERS)
    if config.groupby and sampler != DEFAULT_SAMPLER:
        raise InputError(f"`sampler` must be {DEFAULT_SAMPLER!r} with `groupby`, got {sampler!r}.")
    if split_types is not None:
        if config.within is None:
            raise InputError("`split_types` requires `within`.")
        split_types = list(split_types) if pd.api.types.is_list_like(split_types) else [split_types]
    return SuggestionRequest(count, sampler, split_types, GeneOptions.from_arguments(show_ribo_mito, gene_panel))


def build_suggestion_table(
    partitions: list[PartitionState],
    request: SuggestionRequest,
    catalog: GeneCatalog | None,
    params: StoppingParams = StoppingParams(),
) -> pd.DataFrame:
    """Interleave the suggestions of the partitions."""
    features = partitions[0].features
    clusters = features.dataset.covariates.clusters
    if clusters is None:
        counts = _allocate_cells(partitions, request.count)
        selections = [_suggest_cells(*arguments, request.sampler) for arguments in zip(partitions, counts, strict=True)]
    else:
        selections = [_suggest_clusters(state.features, state.fit, clusters, request.count) for state in partitions]
    tables = [_tabulate_partition(*arguments, catalog) for arguments in zip(partitions, selections, strict=True)]
    table = pd.concat([table for table in tables if len(table)] or tables[:1])
    table = table.sort_values("priority", kind="stable").drop_duplicates("index").head(request.count)
    names = features.dataset.cell_names.rename("cell") if clusters is None else clusters.categories.rename("cluster")
    table = table.set_axis(names[table["index"].to_numpy()]).drop(columns=["index", "priority"])

    expected_error = float(np.concatenate([state.error_probabilities for state in partitions]).mean())
    has_enough_labels = all(
        state.fit is not None and state.fit.classifier_fit.labels.class_counts.min() >= params.min_labels_per_class
        for state in partitions
    )
    has_unlabeled_group = table["reason"].isin([Reason.RARE.value, Reason.UNKNOWN.value]).any()
    has_converged = expected_error < params.max_expected_error and has_enough_labels and not has_unlabeled_group
    if has_converged:
        logger.warning("More labels are unlikely to change much: the expected error is %.1f%%.", 100 * expected_error)
    table.attrs = {"expected_change": expected_error, "settled": has_converged, "groupby": features.config.data.groupby}
    return table


def _allocate_cells(partitions: list[PartitionState], count: int) -> list[int]:
    """Divide `count` among the partitions before selecting, because a selection is not a prefix of a larger one."""
    priorities = [
        state.compute_priorities(min(count, len(state.features.subset) - len(state.labeled_indices)))
        for state in partitions
    ]
    owners = np.repeat(np.arange(len(partitions)), list(map(len, priorities)))
    order = np.concatenate(priorities).argsort(kind="stable")
    return np.bincount(owners[order[:count]], minlength=len(partitions)).tolist()


def _tabulate_partition(
    state: PartitionState, suggestions: list[Suggestion], catalog: GeneCatalog | None
) -> pd.DataFrame:
    features = state.features
    rows = [
        (suggestion.index, suggestion.reason.value, suggestion.region_size, *_predict_type(suggestion, state.fit))
        for suggestion in suggestions
    ]
    table = pd.DataFrame(rows, columns=["index", "reason", "stands_for", "guess", "probability"]).astype({"index": int})
    if state.parent_type is not None:
        table["coarse_type"] = state.parent_type
    cells = features.subset.indices
    groups = [cells[suggestion.neighborhood] for suggestion in suggestions]
    background = Background(cells, None if catalog is None else find_populations(features))
    table = table.join(summarize_groups(features.dataset, catalog, groups, background, features.seed, features.context))
    return table.assign(priority=state.compute_priorities(len(table)))


def find_populations(features: FeatureCache, params: BackgroundParams = BackgroundParams()) -> IndexArray:
    """Return the code of each cell's cluster in `groupby`, or else of its k-means cluster."""
    if (clusters := features.dataset.covariates.clusters) is not None:
        return clusters.codes[features.subset.indices]
    coordinates = features.get_smoothed_embedding().smoothed

    def find_clusters() -> IndexArray:
        centroids = fit_kmeans(coordinates, params.n_populations, features.seed, features.context)
        return find_nearest_centroids(coordinates, centroids, features.context)

    return features.get_or_compute("populations", find_clusters)


def _predict_type(suggestion: Suggestion, fit: AnnotationFit | None) -> tuple[str, float]:
    if fit is None:
        return "", np.nan
    probabilities = fit.result.probabilities[suggestion.members].mean(axis=0)
    name = "" if suggestion.reason is Reason.UNKNOWN else str(fit.setup.prepared.classes[probabilities.argmax()])
    return name, float(probabilities.max())


def _suggest_cells(state: PartitionState, count: int, sampler: str) -> list[Suggestion]:
    if not count:
        return []
    features = state.features
    cells, reasons = SAMPLERS[sampler](features, state.fit, state.labeled_indices, count)
    embedding = features.get_smoothed_embedding()
    region_sizes = count_region_sizes(embedding, cells, state.labeled_indices, features.seed, features.context)
    return [
        Suggestion(
            index=features.subset.indices[cell],
            reason=reason,
            region_size=region_size,
            members=np.array([cell]),
            neighborhood=np.r_[cell, embedding.transition_matrix[[cell]].indices],
        )
        for cell, reason, region_size in zip(cells, reasons, region_sizes, strict=True)
    ]


def _select_by_facility_location(
    features: FeatureCache, fit: AnnotationFit | None, labeled_indices: IndexArray, count: int
) -> CellSelection:
    prediction = None
    if fit is not None:
        n_labels = len(fit.classifier_fit.labels)
        prediction = CurrentPrediction(fit.result.probabilities, fit.result.population_ids, fit.label_errors, n_labels)
    batch_codes = features.dataset.covariates.get_joint_batch_codes(features.subset.indices)
    clusters = features.get_density_clusters(DensityParams().min_prominence)
    embedding = features.get_smoothed_embedding()
    return select_cells(
        embedding, clusters, prediction, labeled_indices, batch_codes, count, features.seed, features.context
    )


def _select_by_entropy(
    features: FeatureCache, fit: AnnotationFit | None, labeled_indices: IndexArray, count: int
) -> CellSelection:
    ranking = rank_by_entropy_and_isolation(features, None if fit is None else fit.setup.labels)
    cells = ranking[~np.isin(ranking, labeled_indices)][:count]
    return cells, [Reason.ENTROPY] * len(cells)


SAMPLERS = {DEFAULT_SAMPLER: _select_by_facility_location, "stdd": _select_by_entropy}


def _suggest_clusters(
    features: FeatureCache,
    fit: AnnotationFit | None,
    clusters: pd.Categorical,
    count: int,
    params: ClusterRankingParams = ClusterRankingParams(),
) -> list[Suggestion]:
    codes, cell_clusters = np.unique(clusters.codes[features.subset.indices], return_inverse=True)
    n_clusters = len(codes)
    sizes = np.bincount(cell_clusters)
    is_named = np.zeros(n_clusters, bool)
    unknown_fractions = np.zeros(n_clusters)
    uncertainty = np.ones(n_clusters)
    if fit is not None:
        is_named[cell_clusters[fit.classifier_fit.labels.cell_indices]] = True
        unknown_fractions = np.bincount(cell_clusters, fit.result.is_unassigned) / sizes
        confidence = compute_group_means(fit.result.probabilities, cell_clusters, n_clusters).max(axis=1)
        uncertainty = np.maximum(1 - confidence, unknown_fractions)

    def get_reason(cluster: int) -> Reason:
        if unknown_fractions[cluster] > params.min_unknown_fraction:
            return Reason.UNKNOWN
        is_uncertain = fit is not None and uncertainty[cluster] > params.min_boundary_uncertainty
        return Reason.BOUNDARY if is_uncertain else Reason.TYPICAL

    centroids = compute_group_means(features.get_smoothed_embedding().smoothed, cell_clusters, n_clusters)
    weights = np.sqrt(sizes) * (uncertainty + params.uncertainty_floor)
    members = split_by_group(cell_clusters, n_clusters)
    return [
        Suggestion(codes[cluster], get_reason(cluster), sizes[cluster], members[cluster], members[cluster])
        for cluster in rank_clusters(centroids, weights, is_named, (codes >= 0) & ~is_named, count)
    ]
