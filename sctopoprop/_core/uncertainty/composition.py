"""Intervals for the class fractions of samples, allowing for misclassification."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sctopoprop._utils.arrays import EPSILON, compute_group_means
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray


@dataclass(frozen=True)
class CompositionParams:
    n_draws: Chosen[int] = 1000
    count_prior: Chosen[float] = 0.5  # Jeffreys' prior
    # The errors of a class come from the same few labels, so more cells don't determine them any better.
    dirichlet_concentration: Chosen[float] = 2.0
    diagonal_prior: Chosen[float] = 0.01
    n_confused_types: Chosen[int] = 16  # per label; in a draw, the errors to all other types go to one of them
    new_type_probability: Chosen[float] = 0.5  # of an unassigned cell


def estimate_confusion_prior(
    probabilities: FloatMatrix, label_codes: IndexArray, n_labels: int, params: CompositionParams = CompositionParams()
) -> FloatMatrix:
    """Return, for the cells of each label, a Dirichlet distribution over their true type. The last is "unassigned"."""
    size = n_labels + 1
    means = compute_group_means(probabilities, label_codes.astype(int) % size, size)
    means = np.pad(means, ((0, 0), (0, size - probabilities.shape[1])))
    concentrations = params.dirichlet_concentration * means
    concentrations[-1] = means[-1] * (1 - params.new_type_probability)
    concentrations[-1, -1] = params.new_type_probability
    return concentrations + params.diagonal_prior * np.eye(size)


@dataclass(frozen=True, eq=False)
class MisclassificationModel:
    """Of the `counts` (samples by labels), the `predicted_counts` are subject to one confusion matrix."""

    counts: IndexArray
    predicted_counts: IndexArray
    confusion_prior: FloatMatrix
    params: CompositionParams = CompositionParams()

    def draw_counts(self, n_draws: int, seed: int) -> Iterator[FloatMatrix]:
        """Yield the expected counts of the true classes, each under another confusion matrix."""
        for confusion in _draw_confusion_matrices(
            self.confusion_prior, n_draws, np.random.default_rng(seed), self.params
        ):
            yield self.counts - self.predicted_counts + self.predicted_counts @ confusion

    def compute_fraction_intervals(self, coverage: float, seed: int) -> FloatMatrix:
        """Return the lower and upper bounds, by a Bayesian bootstrap with one confusion matrix per draw."""
        params = self.params
        rng = np.random.default_rng(seed)
        predicted_fractions = self.predicted_counts / np.maximum(self.counts, 1)
        draws = np.empty((*self.counts.shape, params.n_draws), np.float32)
        for draw, confusion in enumerate(_draw_confusion_matrices(self.confusion_prior, params.n_draws, rng, params)):
            weights = rng.gamma(self.counts + params.count_prior)
            weights = weights * (1 - predicted_fractions) + (weights * predicted_fractions) @ confusion
            draws[..., draw] = weights / weights.sum(axis=1, keepdims=True)
        return np.quantile(draws, [(1 - coverage) / 2, (1 + coverage) / 2], axis=-1, overwrite_input=True)


def _draw_confusion_matrices(
    prior: FloatMatrix, n_draws: int, rng: np.random.Generator, params: CompositionParams
) -> Iterator[CSRMatrix]:
    """Draw each row from its Dirichlet distribution, in time that is linear in the number of types.

    The types of least concentration are merged. A Dirichlet distribution of small concentrations puts nearly all weight
    on one type, so their weight goes to one that is drawn in proportion. This keeps the mean, and widens the intervals
    by a few percent.
    """
    size = len(prior)
    order = np.argsort(-prior, axis=1, kind="stable")
    n_separate = min(params.n_confused_types, size - 1)
    concentrations = np.take_along_axis(prior, order, axis=1).astype(float)
    merged = concentrations[:, n_separate:].cumsum(axis=1)
    concentrations = np.column_stack([concentrations[:, :n_separate], merged[:, -1]])
    rows = np.arange(size)
    boundaries = (rows[:, None] + merged / np.maximum(merged[:, -1:], EPSILON)).ravel()
    indptr = np.arange(size + 1) * (n_separate + 1)
    for _ in range(n_draws):
        ranks = (boundaries.searchsorted(rows + rng.random(size)) - rows * merged.shape[1]).clip(0, merged.shape[1] - 1)
        columns = np.column_stack([order[:, :n_separate], order[rows, n_separate + ranks]])
        values = rng.gamma(concentrations)
        values[:, 0] += EPSILON
        yield CSRMatrix(((values / values.sum(axis=1, keepdims=True)).ravel(), columns.ravel(), indptr), prior.shape)
