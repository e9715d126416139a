"""A quick estimate of the cells of one class, without cross-validation and without the average over the graph."""

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import get_row_maxima
from sctopoprop._utils.typing import BoolMask, IndexArray


def estimate_members(
    embedding: SmoothedEmbedding, labels: TrainingLabels, class_index: int, cell_indices: IndexArray, seed: int
) -> BoolMask:
    """Mark the `cell_indices` that are predicted as `class_index`. LDA, which is cheap, preselects the candidates.

    It creates a separate `ComputeContext`, so it can run concurrently with another fit on the same embedding.
    """
    with ComputeContext() as context:
        classifier = AutoClassifier(embedding, seed, context)
        model = classifier.fit(labels).cell_model

        def classify_block(rows: slice) -> BoolMask:
            scaled = embedding.scaled[cell_indices[rows]]
            logits = model.discriminant.lda.decision_function(scaled)
            is_member = logits[:, class_index] > get_row_maxima(logits) - classifier.params.max_preview_logit_gap
            if (candidates := np.flatnonzero(is_member)).size:
                scores = model.predict(scaled[candidates], embedding.smoothed[cell_indices[rows][candidates]])
                is_member[candidates] = scores.argmax(axis=1) == class_index
            return is_member

        return context.map_row_blocks(classify_block, len(cell_indices))
