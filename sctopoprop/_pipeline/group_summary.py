"""Describes groups of cells by their marker genes and by signs of artifacts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.normalization import validate_chunk
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.gene_catalog import GeneCatalog
from sctopoprop._domain.result import Annotation
from sctopoprop._pipeline.group_genes import GENE_COLUMNS, create_gene_catalog, tabulate_genes
from sctopoprop._pipeline.group_sample import Background, GroupSample, GroupSampleParams
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.logging import logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray

MIN_LIBRARY_SIZE = 1e-6
MAIN_VALUE_PREFIX = "main_"
CONFINED_PREFIX = "one_"


@dataclass(frozen=True)
class GroupSummaryParams:
    sample: GroupSampleParams = GroupSampleParams()
    min_confined_fraction: Chosen[float] = 0.9


def summarize_groups(
    dataset: CellDataset,
    catalog: GeneCatalog | None,
    groups: list[IndexArray],
    background: Background,
    seed: int,
    context: ComputeContext,
    params: GroupSummaryParams = GroupSummaryParams(),
) -> pd.DataFrame:
    """Return a row per group: its genes against `background`, and the available quality measures."""
    table = pd.DataFrame({"genes": [""] * len(groups)}) if groups else pd.DataFrame(columns=GENE_COLUMNS)
    columns: dict[str, Any] = {}
    if groups and catalog is not None:
        sample = GroupSample(catalog.expression, groups, background, seed, context, params.sample)
        table = tabulate_genes(catalog, sample)
        columns = _compute_library_measures(catalog, sample)
    samples = [subsample(cells, params.sample.max_group_cells, seed) for cells in groups]
    quality = dataset.covariates.load_quality()
    for name, values in quality.measures.items():
        columns[name] = [float(values.iloc[cells].median()) for cells in samples]
    for name, grouping in quality.groupings.items():
        columns |= _find_main_values(name, pd.Series(grouping), groups, background.cells, params)
    return table.join(pd.DataFrame(columns))


def summarize_unknown_populations(
    dataset: CellDataset, annotation: Annotation, cell_indices: IndexArray, seed: int, context: ComputeContext
) -> pd.DataFrame | None:
    """`cell_indices` are the processed cells in canonical order."""
    names = annotation.population_names
    if names.empty:
        return None
    population_ids = annotation.result.population_ids[cell_indices]
    best_labels = pd.Series(annotation.best_labels)
    groups = [cell_indices[population_ids == population_id] for population_id in range(len(names))]
    known_cells = cell_indices[(population_ids < 0) & annotation.result.has_scores[cell_indices]]
    background = Background(known_cells, annotation.result.best_classes[known_cells])
    table = summarize_groups(dataset, create_gene_catalog(dataset), groups, background, seed, context)
    table.insert(0, "n_cells", [len(cells) for cells in groups])
    table.insert(1, "nearest_type", [str(best_labels.iloc[cells].value_counts().index[0]) for cells in groups])
    table = table.set_axis(names.rename("population"))
    for sentence in describe_confined_populations(table):
        logger.info("%s", sentence)
    return table


def describe_confined_populations(populations: pd.DataFrame) -> list[str]:
    """Return a sentence for each unknown population that is confined to one sample, condition or other batch."""
    names = [column.removeprefix(CONFINED_PREFIX) for column in populations if column.startswith(CONFINED_PREFIX)]
    sentences = []
    for population, row in populations.iterrows():
        sources = [f"{name} {row[MAIN_VALUE_PREFIX + name]!r}" for name in names if row[CONFINED_PREFIX + name]]
        if sources:
            sentences.append(
                f"The population {population!r} is confined to {' and '.join(sources)}, so it may be a batch effect "
                "or a state of a labelled type."
            )
    return sentences


def _compute_library_measures(catalog: GeneCatalog, sample: GroupSample) -> dict[str, list[float]]:
    """Return each group's medians. Mitochondrial genes are counted even if `mask_var` excludes them."""
    expression = catalog.expression
    state = expression.normalization
    if state.kind != "counts":
        return {}
    mitochondrial_weights = catalog.is_mitochondrial.astype(np.float32)
    weights = np.maximum(expression.feature_mask, mitochondrial_weights)
    counts = state.undo_log(validate_chunk(sample.chunk, state, weights))
    totals = counts @ weights
    measures = {} if state.log_base else {"library_size": totals}
    if mitochondrial_weights.any():
        measures["mito_share"] = counts @ mitochondrial_weights / np.maximum(totals, MIN_LIBRARY_SIZE)
    return {name: [float(np.median(values[rows])) for rows in sample.group_rows] for name, values in measures.items()}


def _find_main_values(
    name: str, values: pd.Series, groups: list[IndexArray], background: IndexArray, params: GroupSummaryParams
) -> dict[str, list[Any]]:
    """Return each group's most frequent value, and whether it dominates the group but not the background."""
    background_fractions = values.iloc[background].value_counts(normalize=True)
    main_values = []
    is_confined = []
    for cells in groups:
        fractions = values.iloc[cells].value_counts(normalize=True)
        has_value = bool(fractions.max() > 0)
        main_values.append(str(fractions.idxmax()) if has_value else "")
        is_confined.append(
            has_value
            and bool(fractions.max() >= params.min_confined_fraction > background_fractions.loc[fractions.idxmax()])
        )
    return {MAIN_VALUE_PREFIX + name: main_values, CONFINED_PREFIX + name: is_confined}
