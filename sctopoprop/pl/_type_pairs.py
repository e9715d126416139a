"""Select the cell types that a heatmap of type pairs shows."""

import numpy as np
import pandas as pd
from scipy import sparse

from sctopoprop._utils.typing import IndexArray, Matrix
from sctopoprop.pl._style import MAX_NAMES


def select_confused_types(fractions: Matrix) -> IndexArray:
    """Return the sorted row indices of at most `MAX_NAMES` cell types: those of the largest off-diagonal entries."""
    n_types = fractions.shape[0]
    entries = sparse.coo_array(fractions)
    order = np.argsort(-entries.data, kind="stable")
    pairs = np.c_[entries.row, entries.col][order]
    candidates = pd.unique(np.r_[pairs[pairs[:, 0] != pairs[:, 1]].ravel(), np.arange(n_types)])
    return np.sort(candidates[candidates < n_types][:MAX_NAMES])


def format_selection_note(n_selected: int, n_types: int) -> str:
    """Return a second title line if cell types are omitted, and otherwise an empty string."""
    return f"\nThe {n_selected} most confused of {n_types:,} types are shown" if n_selected < n_types else ""
