"""Detection of wrong labels."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import SubsampleParams, TrainingLabels
from sctopoprop._core.linalg.kernel_ridge import fit_with_leave_one_out
from sctopoprop._core.methods.cross_validation import OutOfFoldScores
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._core.uncertainty.temperature import apply_temperature
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class LabelErrorParams:
    label_error_threshold: Chosen[float] = 0.8  # a label with a higher score is suspect
    max_suspect_fraction: Chosen[float] = 0.25  # of a class's labels, for its suspect ones to be dropped
    max_log10_surprisal: Chosen[int] = 3
    max_support_points: Chosen[int] = 500
    max_class_support_points: Chosen[int] = 1000  # with many classes, it lowers `min_class_size` to as few as 2
    kernel_length_scale: Chosen[float] = 3.0
    ridge: Chosen[float] = 0.1


PARAMS = LabelErrorParams()
BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class LabelErrorScores:
    """One row per cross-validated label."""

    cell_indices: IndexArray
    scores: FloatVector  # from 0 to 1
    alternative_classes: IndexArray  # the most probable class, or -1 if that is the label's own

    @property
    def suspect_cell_indices(self) -> IndexArray:
        return self.cell_indices[self.scores > PARAMS.label_error_threshold]


def score_label_errors(
    embedding: SmoothedEmbedding,
    labels: TrainingLabels,
    out_of_fold: OutOfFoldScores,
    seed: int,
    context: ComputeContext,
) -> LabelErrorScores:
    """Average the surprisal of each held-out label, and the margin by which the nearby labels favor another class.

    The surprisal alone would also flag the only label of a distinct state, which is the most informative label.
    """
    tested = out_of_fold.labels
    label_entries = (np.arange(len(tested)), tested.class_indices)
    scores = out_of_fold.scores
    probabilities = context.map_row_blocks(lambda rows: apply_temperature(scores[rows], 1.0), len(scores), BLOCK_ROWS)
    surprisal = (-np.log10(probabilities[label_entries]) / PARAMS.max_log10_surprisal).clip(0, 1)
    votes = _compute_neighbor_votes(embedding, labels, tested.cell_indices, seed, context)
    margin = (votes.max(axis=1) - votes[label_entries]).clip(max=1)
    alternatives = np.where(probabilities.max(axis=1) > probabilities[label_entries], probabilities.argmax(axis=1), -1)
    return LabelErrorScores(tested.cell_indices, (surprisal + margin) / 2, alternatives)


def drop_suspect_labels(labels: TrainingLabels, errors: LabelErrorScores) -> TrainingLabels:
    """Drop the suspect labels of those classes whose other labels agree with each other."""
    is_suspect = np.isin(labels.cell_indices, errors.suspect_cell_indices)
    is_class_consistent = labels[is_suspect].class_counts <= PARAMS.max_suspect_fraction * labels.class_counts
    return labels[~(is_suspect & is_class_consistent[labels.class_indices])]


def _compute_neighbor_votes(
    embedding: SmoothedEmbedding, labels: TrainingLabels, cell_indices: IndexArray, seed: int, context: ComputeContext
) -> FloatMatrix:
    """Regress from the other labels at some labeled cells. The votes tend to zero far from all of those."""
    min_class_size = int(
        np.clip(PARAMS.max_class_support_points // labels.n_classes, 2, SubsampleParams().min_class_size)
    )
    support = labels[
        labels.get_balanced_subsample_mask(PARAMS.max_support_points, seed, SubsampleParams(min_class_size))
    ]
    support_points = embedding.smoothed[support.cell_indices]
    entries = (np.arange(len(support)), support.class_indices)
    targets = CSRMatrix((np.ones(len(support)), entries), (len(support), labels.n_classes))
    regression, leave_one_out = fit_with_leave_one_out(
        support_points, targets, PARAMS.kernel_length_scale, PARAMS.ridge
    )
    votes = context.map_row_blocks(
        lambda rows: regression.predict(embedding.smoothed[cell_indices[rows]]), len(cell_indices), BLOCK_ROWS
    )
    votes[np.isin(cell_indices, support.cell_indices)] = leave_one_out[np.isin(support.cell_indices, cell_indices)]
    return votes
