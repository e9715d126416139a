import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.cross_validation import FoldFits


def test_fold_fits_score_only_held_out_manual_labels(context):
    codes = np.repeat([-1, 0, 1, 2], [5, 10, 10, 1])
    weak_cells = [5, 15]
    labels = TrainingLabels.from_codes(codes, 3, ~np.isin(np.arange(26), weak_cells))

    def score_by_cell_index(training_cells, cell_indices):
        assert sorted([*cell_indices, *training_cells]) == list(labels.cell_indices)
        return np.tile(cell_indices[:, None], 3)

    folds = FoldFits.from_labels(lambda training: training.cell_indices, labels, 0, context)
    result = folds.predict(score_by_cell_index, context)
    expected = np.setdiff1d(np.arange(5, 25), weak_cells)
    np.testing.assert_array_equal(result.labels.cell_indices, expected)
    np.testing.assert_array_equal(result.scores[:, 0], expected)
