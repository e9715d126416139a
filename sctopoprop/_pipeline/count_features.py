"""The label-independent inputs of open-set detection that come from the counts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._core.mapping.cell_tests import CellTester
from sctopoprop._core.novelty.artifacts import fit_cell_tester
from sctopoprop._core.novelty.cluster_tree import ClusterTree
from sctopoprop._core.novelty.gene_test import count_leaf_molecules
from sctopoprop._core.preprocessing.count_scale import recover_counts
from sctopoprop._core.preprocessing.normalization import NormalizationState, validate_chunk
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, Matrix


@dataclass(frozen=True, eq=False)
class CountFeatures:
    leaf_halves: FloatMatrix  # (2, n_leaves, n_genes) molecules
    is_low_quality: BoolMask
    is_doublet: BoolMask


def get_count_features(features: FeatureCache, tree: ClusterTree) -> CountFeatures | None:
    """Return None without transcript counts, or if the embedding is precomputed and the matrix is on disk."""
    dataset = features.dataset
    if dataset.load_expression is None:
        return None
    fingerprint = None  # a computed embedding changes with the matrix
    if dataset.embedding is not None and (fingerprint := dataset.load_expression_fingerprint()) is None:
        return None

    def compute_features() -> CountFeatures | None:
        try:
            return _compute_count_features(features, tree)
        except InputError as error:  # the embedding does not need the matrix
            logger.warning("Skipping the tests in gene space. %s", error)
            return None

    data = features.config.data
    return features.get_or_compute("count features", compute_features, fingerprint, data.layer, data.assay)


def read_counts(state: NormalizationState, feature_mask: BoolMask, chunk: Matrix) -> CSRMatrix:
    chunk = validate_chunk(chunk, state, feature_mask.astype(np.float32))
    return recover_counts(chunk if feature_mask.all() else chunk[:, feature_mask], state)


def _compute_count_features(features: FeatureCache, tree: ClusterTree) -> CountFeatures | None:
    expression = features.dataset.get_expression().to_count_scale()
    if not expression.has_transcript_counts or expression.normalization.kind != "counts":
        return None
    subset = features.subset
    sample = tree.leaves.sample_indices
    read_chunk = partial(read_counts, expression.normalization, expression.feature_mask)
    counts = expression.matrix.load_rows(subset.indices[sample], features.context, read_chunk)
    if not np.median(np.diff(counts.indptr)):
        return None

    def find_artifacts() -> tuple[BoolMask, BoolMask]:
        tester = fit_cell_tester(tree, counts)
        if len(sample) == len(subset):
            return tester.find_artifacts(counts)
        job = (read_chunk, tester)
        chunks = expression.matrix.map_chunks(_test_chunk, job, features.context, "Testing cells for artifacts")
        is_low_quality, is_doublet = (subset.select_rows(np.concatenate(parts)) for parts in zip(*chunks, strict=True))
        return is_low_quality, is_doublet

    artifacts, leaf_halves = features.context.run_concurrently(
        find_artifacts, partial(count_leaf_molecules, tree.leaves, counts)
    )
    return CountFeatures(leaf_halves, *artifacts)


def _test_chunk(job: tuple[partial[CSRMatrix], CellTester], chunk: Matrix, _: slice) -> tuple[BoolMask, BoolMask]:
    read_chunk, tester = job
    return tester.find_artifacts(read_chunk(chunk))
