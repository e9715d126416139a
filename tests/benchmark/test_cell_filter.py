import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop.benchmark._cell_filter import compute_filter_mask

OBS = pd.DataFrame({"study": pd.Categorical(["a", "b", "c", "a"]), "day": [1, 1, 2, -2]})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("study == 'a'", [0, 3]),
        ("study != 'a'", [1, 2]),
        ("day in [2, -2]", [2, 3]),
        ("study not in ['b', 'c'] and day == 1", [0]),
    ],
)
def test_compute_filter_mask_comparison_selects_rows(expression, expected):
    assert np.flatnonzero(compute_filter_mask(OBS, expression)).tolist() == expected


@pytest.mark.parametrize(
    ("expression", "expected_message"),
    [
        ("study ==", "Cannot parse"),
        ("day > 1", "must compare"),
        ("day == len('a')", "must compare"),
        ("donor == 'a'", "donor"),
        ("study != 'A'", "'A', which is not in"),
    ],
)
def test_compute_filter_mask_invalid_expression_raises(expression, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        compute_filter_mask(OBS, expression)
