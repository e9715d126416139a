"""Classification and calibration metrics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._utils.arrays import normalize_scores
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class ScoringParams:
    n_calibration_bins: Chosen[int] = 10
    max_rare_fraction: Chosen[float] = 0.05


@dataclass(frozen=True, eq=False)
class Predictions:
    """The output of a method or a baseline for some cells. Baselines have no prediction sets."""

    class_indices: IndexArray  # -1 for no prediction
    probabilities: FloatMatrix
    prediction_sets: BoolMask | None = None

    @classmethod
    def from_scores(cls, scores: FloatMatrix) -> Self:
        return cls(np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), -1), normalize_scores(scores))

    @classmethod
    def concatenate(cls, parts: list[Predictions]) -> Self:
        sets = [part.prediction_sets for part in parts if part.prediction_sets is not None]
        return cls(
            np.concatenate([part.class_indices for part in parts]),
            np.vstack([part.probabilities for part in parts]),
            np.vstack(sets) if sets else None,
        )


def find_rare_classes(true_classes: IndexArray, n_classes: int, params: ScoringParams = ScoringParams()) -> BoolMask:
    """Mark the classes below `max_rare_fraction` of the cells, and always the smallest."""
    counts = np.bincount(true_classes, minlength=n_classes)
    is_rare = (counts < params.max_rare_fraction * len(true_classes)) | (counts == counts[counts > 0].min())
    return is_rare & (counts > 0)


def compute_class_metrics(true_classes: IndexArray, predictions: Predictions) -> dict[str, FloatVector]:
    """Return precision, recall and F1. They are NaN for a class with no cell, and 0 for one that is never predicted."""
    n_classes = predictions.probabilities.shape[1]
    predicted = predictions.class_indices
    true_counts = np.bincount(true_classes, minlength=n_classes)
    predicted_counts = np.bincount(predicted[predicted >= 0], minlength=n_classes)
    correct_counts = np.bincount(true_classes[true_classes == predicted], minlength=n_classes)
    denominators = {"precision": predicted_counts, "recall": true_counts, "f1": (predicted_counts + true_counts) / 2}
    return {
        name: np.where(true_counts > 0, correct_counts / np.maximum(denominator, 1), np.nan)
        for name, denominator in denominators.items()
    }


def compute_hierarchical_f1(true_classes: IndexArray, predictions: Predictions, ancestor_mask: BoolMask) -> float:
    """Return the mean over cells of the F1 score between the ancestor sets of the true and the predicted class."""
    ancestors = ancestor_mask.astype(np.float32)
    sizes = ancestors.sum(axis=1)
    scores = 2 * (ancestors @ ancestors.T) / (sizes[:, None] + sizes)
    predicted = predictions.class_indices
    return float(np.where(predicted >= 0, scores[true_classes, predicted], 0).mean(dtype=float))


def compute_calibration_error(
    true_classes: IndexArray, probabilities: FloatMatrix, params: ScoringParams = ScoringParams()
) -> float:
    """Return the expected calibration error (ECE) of the top class, over bins of equal width."""
    confidence = probabilities.max(axis=1).astype(float)
    bins = np.minimum(confidence * params.n_calibration_bins, params.n_calibration_bins - 1).astype(int)
    is_correct = probabilities.argmax(axis=1) == true_classes
    return float(np.abs(np.bincount(bins, is_correct - confidence)).sum() / len(true_classes))


def compute_summary_metrics(true_classes: IndexArray, predictions: Predictions, is_rare: BoolMask) -> dict[str, float]:
    class_metrics = compute_class_metrics(true_classes, predictions)
    rare_recalls = class_metrics["recall"][is_rare & np.isfinite(class_metrics["recall"])]
    metrics = {
        "accuracy": np.mean(true_classes == predictions.class_indices),
        "macro_f1": np.nanmean(class_metrics["f1"]),
        "rare_recall": rare_recalls.mean() if rare_recalls.size else np.nan,
        "calibration_error": compute_calibration_error(true_classes, predictions.probabilities),
    }
    if predictions.prediction_sets is not None:
        metrics["coverage"] = predictions.prediction_sets[np.arange(len(true_classes)), true_classes].mean()
        metrics["set_size"] = predictions.prediction_sets.sum(axis=1).mean()
    return {name: float(value) for name, value in metrics.items()}
