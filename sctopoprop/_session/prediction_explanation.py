"""Reads from an AnnData what the explanation of a stored prediction requires."""

import numpy as np

from sctopoprop._anndata.dataset_reader import read_dataset
from sctopoprop._anndata.embeddings import replace_separate_pca, select_embedding_source
from sctopoprop._anndata.format_v1 import decode_replay_config
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset, CellSubset, Embedding
from sctopoprop._domain.gene_catalog import GeneOptions
from sctopoprop._pipeline.explanation import Explanation
from sctopoprop._pipeline.group_genes import GENE_SEPARATOR
from sctopoprop._pipeline.pipeline import AnnotationPipeline
from sctopoprop._pipeline.prediction_explanation import LabeledQuery, explain_prediction
from sctopoprop._session.registry import get_memos


def explain_stored_prediction(
    stored: StoredAnnotation, cell_index: int, options: GeneOptions, context: ComputeContext
) -> Explanation:
    # A stored mask is outdated if the data were subset after the prediction.
    config = decode_replay_config(stored.metadata).with_options(mask_obs=stored.has_scores)
    source = select_embedding_source(stored.adata, config)
    config = config.with_options(n_pcs=source.n_pcs, layer=source.layer)
    _, dataset = replace_separate_pca(stored.adata, config, source, read_dataset(stored.adata, config, source))
    with context:
        query = LabeledQuery(
            dataset=dataset,
            embedding=_get_embedding(stored, dataset, config, context),
            classes=stored.classes,
            probabilities=stored.probabilities,
            label_codes=stored.labels.codes,
            reference_markers=_read_reference_markers(stored),
        )
        return explain_prediction(query, cell_index, options, config.seed, context)


def _get_embedding(
    stored: StoredAnnotation, dataset: CellDataset, config: AnnotationConfig, context: ComputeContext
) -> Embedding:
    """Return the embedding that `propagate` would use. If the query can't have one, the probabilities replace it."""
    subset = CellSubset.from_mask(dataset.cell_mask)
    if len(subset) == 1 or (dataset.embedding is None and dataset.load_expression is None):
        return Embedding(stored.keys.probabilities, subset, subset.select_rows(stored.probabilities))
    features = AnnotationPipeline(dataset, config, context, get_memos(stored.adata, dataset)).get_features()
    return Embedding(features.embedding_key, features.subset, features.embedding)


def _read_reference_markers(stored: StoredAnnotation) -> list[list[str]] | None:
    """Return the marker genes of each class, or None. A merged class has those of all its stored classes."""
    if "reference_markers" not in stored.metadata:
        return None
    texts = np.asarray(stored.metadata["reference_markers"])
    markers = []
    for class_index in range(len(stored.classes)):
        text = GENE_SEPARATOR.join(texts[stored.class_by_stored_column == class_index])
        markers.append(list(dict.fromkeys(text.split(GENE_SEPARATOR))))
    return markers
