"""The default method's scores of a cell from its scaled and smoothed coordinates, before neighbor averaging."""

from dataclasses import dataclass

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.device_arrays import apply_softmax_to_columns, copy_to_device, get_namespace
from sctopoprop._backend.protocol import DeviceArray
from sctopoprop._core.linalg.kernel_ridge import KernelRidge
from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._utils.arrays import make_slices, split_by_group
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

MIN_BLOCK_ROWS = 512


@dataclass(frozen=True, eq=False)
class Discriminant:
    """LDA. With a hierarchy, `sibling_lda` divides the probability of each parent among its subtypes."""

    lda: LinearModel
    sibling_lda: LinearModel | None = None
    sibling_codes: IndexArray | None = None

    def transform_logits(self, factor: float, offsets: FloatVector) -> Discriminant:
        def transform(model: LinearModel) -> LinearModel:
            return LinearModel(factor * model.weights, factor * model.bias + offsets)

        return Discriminant(transform(self.lda), self.sibling_lda and transform(self.sibling_lda), self.sibling_codes)

    def predict_proba(self, scaled: DeviceArray) -> DeviceArray:
        probabilities = self.lda.predict_proba(scaled).T
        if self.sibling_lda is not None and self.sibling_codes is not None:
            logits = self.sibling_lda.decision_function(scaled).T
            for siblings in split_by_group(self.sibling_codes, self.sibling_codes.max() + 1):
                totals = probabilities[siblings].sum(axis=0)
                probabilities[siblings] = totals * apply_softmax_to_columns(logits[siblings])
        return probabilities.T


@dataclass(frozen=True, eq=False)
class WhitenedRegression:
    whitening: FloatMatrix
    kernel_ridge: KernelRidge

    def predict(self, smoothed: DeviceArray) -> DeviceArray:
        return self.kernel_ridge.predict(smoothed @ self.whitening)


@dataclass(frozen=True, eq=False)
class CellModel:
    """A weighted sum of the experts. A model of format 1 has no kernel regression, and can lack the logistic one."""

    discriminant: Discriminant
    discriminant_weight: float
    logistic: LinearModel | None
    logistic_weight: float
    regression: WhitenedRegression | None

    def predict(self, scaled: DeviceArray, smoothed: DeviceArray) -> DeviceArray:
        """Predict on the device of the model's arrays."""
        scores = self.discriminant.predict_proba(scaled)
        scores *= self.discriminant_weight
        if self.logistic is not None and self.logistic_weight:
            probabilities = self.logistic.predict_proba(get_namespace(scaled).hstack([scaled, smoothed]))
            probabilities *= self.logistic_weight
            scores += probabilities
        if self.regression is not None:
            scores += self.regression.predict(smoothed)
        return scores

    def predict_on_device(self, scaled: DeviceArray, smoothed: DeviceArray, context: ComputeContext) -> DeviceArray:
        """Predict in blocks, for coordinates that are on the context's device."""
        backend = context.backend
        model = copy_to_device(self, backend)
        n_classes = len(self.discriminant.lda.bias)
        n_support_points = 0 if self.regression is None else len(self.regression.kernel_ridge.support_points)
        scores = backend.allocate_like(scaled, (len(scaled), n_classes))

        def score_block(rows: slice) -> None:
            scores[rows] = model.predict(scaled[rows], smoothed[rows])

        block_rows = max(backend.block_values // max(n_classes, n_support_points), MIN_BLOCK_ROWS)
        context.map(score_block, make_slices(len(scaled), block_rows), "Scoring cells")
        return scores
