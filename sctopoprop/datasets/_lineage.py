"""The simulated branching lineage of the STDD paper."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import Rng
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray
from sctopoprop._utils.validation import check_integer, check_interval

CELL_TYPES = ("trunk", "fate 1", "fate 2", "rare")
TRUNK_CODE = CELL_TYPES.index("trunk")
RARE_PARENT_CODE = CELL_TYPES.index("fate 2")
RARE_CODE = CELL_TYPES.index("rare")
BRANCH_PROBABILITIES = (0.4, 0.3, 0.3)  # trunk, fate 1, fate 2

N_DIMENSIONS = 16
NOISE_STD = 0.7

# The lineage lies in the first two dimensions, and time runs from 0 to 1.
TRUNK_END = np.array([3, 0])
BRANCH_POINT = np.array([1.35, 0])
BRANCH_TIME = 0.45
FATE_ENDS = np.array([[5, 4], [5, -4]])
RARE_MIN_TIME = 0.8
RARE_OFFSET = np.array([1.5, 1])

GROUP_COUNTS = {"donor": 8, "batch": 4, "condition": 5}
CONDITION_SHIFT_STEP = 0.3
CONDITION_SHIFT_STD = 0.15


@document_parameters
def lineage(n_cells: int = 3000, *, rare_share: float = 0.04, rng: Rng = 0) -> AnnData:
    """Simulate the STDD paper's data: a trunk that branches into two fates, with a rare state late in the second.

    Donors and batches have no effect. Each condition except the first shifts all its cells.

    Parameters
    ----------
    n_cells
        The number of cells.
    rare_share
        The fraction of cells in the rare state. They are drawn from the late cells of the second fate, so the actual
        fraction is at most about 0.11.

    Returns
    -------
    An AnnData without genes. It has 16 dimensions in `obsm["X_pca"]`, and the obs columns `cell_type`, `time`,
    `donor`, `batch` and `condition`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> int((stp.datasets.lineage().obs["cell_type"] == "rare").sum())
    120
    """
    check_integer("n_cells", n_cells)
    check_interval("rare_share", rare_share, 0, 1)
    generator = np.random.default_rng(rng)
    type_codes = generator.choice(len(BRANCH_PROBABILITIES), n_cells, p=BRANCH_PROBABILITIES)
    trunk_times = generator.random(n_cells)
    fate_times = generator.uniform(BRANCH_TIME, 1, n_cells)
    times = np.where(type_codes == TRUNK_CODE, trunk_times, fate_times)
    embedding = NOISE_STD * generator.standard_normal((n_cells, N_DIMENSIONS))
    embedding[:, :2] += _compute_lineage_coordinates(type_codes, times)

    candidate_indices = np.flatnonzero((type_codes == RARE_PARENT_CODE) & (times > RARE_MIN_TIME))
    rare_indices = generator.permutation(candidate_indices)[: round(rare_share * n_cells)]
    type_codes[rare_indices] = RARE_CODE
    embedding[rare_indices, :2] += RARE_OFFSET

    group_codes = {name: generator.integers(n_groups, size=n_cells) for name, n_groups in GROUP_COUNTS.items()}
    embedding += _draw_condition_shifts(generator)[group_codes["condition"]]

    columns = {"cell_type": pd.Categorical.from_codes(type_codes, CELL_TYPES), "time": times}
    for name, n_groups in GROUP_COUNTS.items():
        columns[name] = pd.Categorical.from_codes(group_codes[name], np.arange(n_groups).astype(str))
    obs = pd.DataFrame(columns, index=[f"cell{index}" for index in range(n_cells)])
    return AnnData(obs=obs, obsm={"X_pca": embedding.astype(np.float32)})


def _compute_lineage_coordinates(type_codes: IndexArray, times: FloatVector) -> FloatMatrix:
    """Return the noise-free 2-D coordinates of each cell on its branch."""
    trunk_coordinates = np.outer(times, TRUNK_END)
    fate_progress = (times - BRANCH_TIME) / (1 - BRANCH_TIME)
    fate_coordinates = BRANCH_POINT + (FATE_ENDS[type_codes - 1] - BRANCH_POINT) * fate_progress[:, None]
    is_trunk = type_codes == TRUNK_CODE
    return np.where(is_trunk[:, None], trunk_coordinates, fate_coordinates)


def _draw_condition_shifts(generator: np.random.Generator) -> FloatMatrix:
    """Return one shift vector per condition. That of the first condition is zero."""
    n_conditions = GROUP_COUNTS["condition"]
    shifts = CONDITION_SHIFT_STD * generator.standard_normal((n_conditions, N_DIMENSIONS))
    shifts += CONDITION_SHIFT_STEP * np.arange(n_conditions)[:, None]
    shifts[0] = 0
    return shifts
