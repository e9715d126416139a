"""The interface of the PageRank paper."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._core.methods import pagerank
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import create_config
from sctopoprop._domain.label_table import LabelTable
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples


@document_parameters
@dataclass
class LabelPropagator:
    """Personalised PageRank with the interface of its paper: no calibration, and nothing is written to the data.

    Parameters
    ----------
    n_neighbors
        The number of nearest neighbours by cosine similarity.
    n_pcs
        The number of principal components.
    alpha
        The probability of a step along the graph, as opposed to a restart at the labels.
    max_iter
        The maximum number of power iterations.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.LabelPropagator().fit_predict(adata, range(30), adata.obs["cell_type"][:30]).shape
    (300,)
    """

    n_neighbors: int = pagerank.SPEC.graph.n_neighbors
    n_pcs: int = pagerank.SPEC.embedding_recipe.n_components
    alpha: float = pagerank.PageRankParams.alpha
    max_iter: int = pagerank.PageRankParams.max_iter

    @document_parameters
    def fit_predict(self, adata: AnnData, seed_indices: Any, seed_labels: Any) -> np.ndarray:
        """Label all cells from some labelled ones.

        Parameters
        ----------
        seed_indices
            The row indices of the labelled cells.
        seed_labels
            Their labels, as names or as one-hot rows.

        Returns
        -------
        A name per cell, or a class index for one-hot labels. A cell that no label reaches gets `None` or -1.
        """
        seed_labels = np.asarray(seed_labels)
        config = create_config(
            method=pagerank.SPEC.name,
            n_neighbors=self.n_neighbors,
            n_pcs=self.n_pcs,
            alpha=self.alpha,
            max_iter=self.max_iter,
        )
        labels = _create_label_table(adata, np.asarray(seed_indices), seed_labels)
        pipeline = BoundPipeline(adata, config)
        pipeline.set_labels(labels)
        with pipeline.context:
            setup = pipeline.build_setup()
            fit = setup.fit(setup.labels)
        class_indices = np.where(fit.scores.max(axis=1) > 0, fit.predicted_classes, -1)
        names = np.array([*setup.prepared.classes, -1 if seed_labels.ndim == 2 else None])
        return names[setup.features.subset.expand_rows(class_indices, -1)]


def _create_label_table(adata: AnnData, indices: np.ndarray, labels: np.ndarray) -> LabelTable:
    if indices.ndim != 1 or len(labels) != len(indices) or (indices.size and indices.dtype.kind not in "iu"):
        raise InputError("`seed_indices` must be row indices, and `seed_labels` must have one label for each.")
    if indices.size and not 0 <= indices.min() <= indices.max() < adata.n_obs:
        raise InputError(f"`seed_indices` must lie between 0 and {adata.n_obs - 1}.")
    if labels.ndim == 2 and not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
        raise InputError("Each row of `seed_labels` must be one-hot.")
    indices = indices.astype(int)
    cell_types = pd.Categorical(labels.argmax(axis=1) if labels.ndim == 2 else labels)
    codes = np.full(adata.n_obs, -1)
    codes[indices] = cell_types.codes
    if len(conflicts := indices[codes[indices] != cell_types.codes]):
        raise InputError(f"A cell has two different labels: {format_examples(adata.obs_names[conflicts])}.")
    return LabelTable.from_manual(pd.Categorical.from_codes(codes, dtype=cell_types.dtype))
