"""Attributes the label of one cell to the labeled cells, graph paths and genes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.paths import find_most_probable_paths
from sctopoprop._domain.gene_catalog import GeneCatalog, GeneOptions
from sctopoprop._pipeline.annotation import ClassifierFit
from sctopoprop._pipeline.group_genes import create_gene_catalog, find_marker_genes
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray

MAX_PATHS_PER_TYPE = 10


@dataclass(frozen=True, eq=False)
class Explanation:
    """The attribution of one cell's label, as returned by :func:`sctopoprop.tl.explain`.

    Attributes
    ----------
    cell
        The cell's name.
    position
        The cell's row index.
    label
        The most probable cell type.
    runner_up
        The other cell type with the highest score, or `None` if only one type is labelled.
    score
        The decision score of `label`, before calibration. After `predict`, its stored probability.
    labels
        The labelled cells of the two types, by descending contribution within each: their row index (`position`),
        `label` and contribution (`share`), and for the top ten of each type the most probable `path` of row indices
        from there to the cell. The contributions of `label` sum to `score`. The decomposition is exact for the
        published methods. `"auto"` is not linear, so its score is divided in proportion to kernel regression weights.
        After `predict`, these are the supporting query cells that :func:`sctopoprop.tl.explain` describes.
    genes
        For each of the two types, the genes that are upregulated in it against the other. After `predict`, its
        reference markers that the other lacks, if the model provides them. Ribosomal and mitochondrial genes
        are left out by default.
    """

    cell: str
    position: int
    label: Any
    runner_up: Any
    score: float
    labels: pd.DataFrame
    genes: dict[Any, list[str]]


def explain_cell(
    fit: ClassifierFit, cell_index: int, class_names: pd.Index, options: GeneOptions, best_class: int = -1
) -> Explanation:
    """Explain the cell in row `cell_index` of the data set, with `class_names` for the classes of `fit`.

    `best_class`, unless it is -1, comes first whatever its score, because an earlier release can have chosen it.
    """
    features = fit.setup.features
    cell_name = str(features.dataset.cell_names[cell_index])
    position = features.subset.find_position(cell_index)
    if position is None or fit.scores[position].max() <= 0:
        raise create_no_scores_error(cell_name)
    top_classes = np.lexsort((-fit.scores[position], np.arange(len(class_names)) != best_class))[:2]
    tables = [_tabulate_attributions(fit, position, class_index, class_names) for class_index in top_classes]
    has_runner_up = len(top_classes) == 2
    return Explanation(
        cell=cell_name,
        position=cell_index,
        label=class_names[top_classes].tolist()[0],
        runner_up=class_names[top_classes].tolist()[1] if has_runner_up else None,
        score=float(fit.scores[position, top_classes[0]]),
        labels=pd.concat(tables),
        genes=_find_genes(fit, top_classes, class_names, options) if has_runner_up else {},
    )


def create_no_scores_error(cell_name: str) -> InputError:
    return InputError(
        f"Cell {cell_name!r} has no scores to explain: it has no counts, is masked out, is not reached by any label, "
        "or keeps its result from `within`."
    )


def _tabulate_attributions(fit: ClassifierFit, position: int, class_index: int, class_names: pd.Index) -> pd.DataFrame:
    features = fit.setup.features
    cell_indices = features.subset.indices
    attributions = fit.fitted.compute_attributions(position, class_index)
    label_rows = np.flatnonzero(fit.labels.class_indices == class_index)
    label_rows = label_rows[np.argsort(-attributions[label_rows], kind="stable")]
    sources = fit.labels.cell_indices[label_rows]
    paths = find_most_probable_paths(fit.setup.classifier.transition_matrix, position, sources[:MAX_PATHS_PER_TYPE])
    columns = {
        "position": cell_indices[sources],
        "label": class_names[class_index],
        "share": attributions[label_rows],
        "path": [cell_indices[path].tolist() for path in paths] + [[] for _ in sources[MAX_PATHS_PER_TYPE:]],
    }
    return pd.DataFrame(columns, index=features.dataset.cell_names[cell_indices[sources]].rename("cell"))


def _find_genes(
    fit: ClassifierFit, class_pair: IndexArray, class_names: pd.Index, options: GeneOptions
) -> dict[Any, list[str]]:
    features = fit.setup.features
    groups = []
    for class_index in class_pair:
        labeled = fit.labels.cell_indices[fit.labels.class_indices == class_index]
        groups.append(
            features.subset.indices[np.union1d(np.flatnonzero(fit.predicted_classes == class_index), labeled)]
        )
    catalog = create_gene_catalog(features.dataset, options)
    return find_separating_genes(catalog, groups, class_names[class_pair], features.seed, features.context)


def find_separating_genes(
    catalog: GeneCatalog | None, groups: list[IndexArray], names: pd.Index, seed: int, context: ComputeContext
) -> dict[Any, list[str]]:
    """Return the genes that are upregulated in each of two groups of cells against the other."""
    genes = {}
    for name, group, background in zip(names, groups, groups[::-1], strict=True):
        (genes[name],) = find_marker_genes(catalog, [group], background, seed, context)
    return genes
