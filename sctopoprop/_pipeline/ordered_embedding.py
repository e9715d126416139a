"""Loads or computes the embedding of a set of cells, and decides the order in which they are processed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.spectral import compute_eigenpairs
from sctopoprop._core.graph.weights import compute_adjacency
from sctopoprop._core.linalg.partition import order_by_locality
from sctopoprop._domain import digests
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import (
    COMPUTED_PCA_KEY,
    JOINT_EMBEDDING_KEY,
    CellDataset,
    CellSubset,
    ComputedFeatures,
    Embedding,
)
from sctopoprop._domain.modality import Modality
from sctopoprop._pipeline.antibodies import fit_joint_embedding
from sctopoprop._pipeline.batch_correction import correct_embedding_batches
from sctopoprop._pipeline.embedding import compute_input_digest, fit_embedding
from sctopoprop._pipeline.memo import Memo
from sctopoprop._utils.arrays import is_sorted
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.logging import logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, IndexArray

SPECTRAL_EMBEDDING_NAME = "the graph's modes"  # stored as the chosen `use_rep`


@dataclass(frozen=True)
class SpectralEmbeddingParams:
    n_modes: Chosen[int] = 20  # for data that have a graph and nothing else


@dataclass(frozen=True, eq=False)
class OrderedEmbedding:
    embedding: Embedding  # in the order of the data set
    order: IndexArray
    digest: str

    @cached_property
    def subset(self) -> CellSubset:
        return CellSubset(self.embedding.subset.indices[self.order], self.embedding.subset.n_obs)


@dataclass(frozen=True, eq=False)
class EmbeddingProvider:
    """An embedding that it computes is cached in `memo`, and added to `computed`."""

    dataset: CellDataset
    config: AnnotationConfig
    context: ComputeContext
    memo: Memo
    computed: ComputedFeatures

    def get_embedding(self, cell_mask: BoolMask, uncorrected_embedding: Embedding | None) -> OrderedEmbedding:
        ordered = self._order_cells(uncorrected_embedding or self._create_embedding(cell_mask))
        covariates = self.dataset.covariates
        if not covariates.batches:
            return ordered
        uncorrected = ordered.embedding.reorder_cells(ordered.order, self.context)
        corrected = correct_embedding_batches(
            uncorrected, covariates, self.config.seed, self.context, self._load_or_compute_embedding
        )
        return ordered if corrected is uncorrected else self._order_cells(corrected)

    def _order_cells(self, embedding: Embedding) -> OrderedEmbedding:
        """The digest is of the rows in their own order, because the order by locality depends on rounding."""
        if not is_sorted(embedding.subset.indices):
            embedding = embedding.reorder_cells(embedding.subset.indices.argsort(), self.context)
        digest = digests.compute_embedding_digest(embedding, self.config.seed)
        if self.config.keeps_row_order:
            return OrderedEmbedding(embedding, np.arange(len(embedding.subset)), digest)
        order = self.memo.get_or_compute(
            f"order of {embedding.key}", digest, lambda: order_by_locality(embedding.coordinates, self.context)
        )
        return OrderedEmbedding(embedding, order, compute_digest(digest, "canonical"))

    def _create_embedding(self, cell_mask: BoolMask) -> Embedding:
        dataset = self.dataset
        if dataset.embedding is not None:
            embedding = dataset.embedding.select_cells(cell_mask)
        elif dataset.load_expression is None and dataset.connectivities is not None:
            subset = CellSubset.from_mask(cell_mask)
            if not self.config.keeps_row_order:
                subset = replace(dataset, cell_mask=cell_mask).sort_cells(self.context)
            adjacency = compute_adjacency(subset.select_graph(dataset.connectivities))
            vectors = compute_eigenpairs(adjacency, SpectralEmbeddingParams().n_modes, self.context).vectors
            embedding = Embedding(SPECTRAL_EMBEDDING_NAME, subset, vectors.astype(np.float32))
        else:
            expression = dataset.get_expression()

            def compute_pca() -> Embedding:
                return fit_embedding(expression, cell_mask, self.config, self.context).cells.select_cells(cell_mask)

            input_digest = compute_input_digest(expression, cell_mask, self.config, self.context)
            embedding = self._load_or_compute_embedding(COMPUTED_PCA_KEY, input_digest, compute_pca)
        if dataset.load_antibodies is not None:
            embedding = self._append_antibodies(embedding, dataset.load_antibodies())
        logger.info("Using the embedding %s with %d dimensions.", embedding.key, embedding.coordinates.shape[1])
        return embedding

    def _append_antibodies(self, rna: Embedding, antibodies: Modality) -> Embedding:
        def compute_joint() -> Embedding:
            _, joint = fit_joint_embedding(antibodies, rna, rna.subset.to_mask(), self.config, self.context)
            return replace(joint, key=JOINT_EMBEDDING_KEY)

        matrix_digest = antibodies.matrix.compute_digest(self.context)
        input_digest = digests.compute_joint_input_digest(rna, antibodies, matrix_digest, self.config.seed)
        return self._load_or_compute_embedding(JOINT_EMBEDDING_KEY, input_digest, compute_joint)

    def _load_or_compute_embedding(self, key: str, input_digest: str, compute: Callable[[], Embedding]) -> Embedding:
        if not self.config.keeps_row_order:  # the two orders give different samples
            input_digest = compute_digest(input_digest, "canonical")
        embedding = self.dataset.load_stored_embedding(key, input_digest)
        if embedding is None:
            embedding = self.memo.get_or_compute(
                key, input_digest, compute, lambda value: compute_digest(value.coordinates)
            )
            self.computed.embeddings.append((embedding, input_digest))
        return embedding
