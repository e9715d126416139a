"""Applies `batch_key` to an embedding."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.batch_correction import correct_batches
from sctopoprop._domain.covariates import Covariates
from sctopoprop._domain.dataset import (
    COMPUTED_PCA_KEY,
    CORRECTED_EMBEDDING_KEY,
    JOINT_EMBEDDING_KEY,
    UNINTEGRATED_PCA_KEYS,
    Embedding,
)
from sctopoprop._domain.digests import compute_correction_input_digest
from sctopoprop._utils.logging import logger

# Takes the obsm key, the input digest, and the computation for a cache miss.
type EmbeddingLoader = Callable[[str, str, Callable[[], Embedding]], Embedding]


def correct_embedding_batches(
    embedding: Embedding, covariates: Covariates, seed: int, context: ComputeContext, load_or_compute: EmbeddingLoader
) -> Embedding:
    if embedding.key not in (COMPUTED_PCA_KEY, JOINT_EMBEDDING_KEY, *UNINTEGRATED_PCA_KEYS):
        logger.info("%s is assumed to be integrated, so `batch_key` does not correct it.", embedding.key)
        return embedding
    batch_codes = covariates.get_batch_codes(embedding.subset.indices)

    def compute_corrected() -> Embedding:
        coordinates = correct_batches(embedding.coordinates, batch_codes, seed, context)
        n_moved = np.count_nonzero((coordinates != embedding.coordinates).any(axis=1))
        logger.info("The data support a batch correction for %d of %d cells.", n_moved, len(coordinates))
        return replace(embedding, key=CORRECTED_EMBEDDING_KEY, coordinates=coordinates)

    input_digest = compute_correction_input_digest(embedding, batch_codes, seed)
    return load_or_compute(CORRECTED_EMBEDDING_KEY, input_digest, compute_corrected)
