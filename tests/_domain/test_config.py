import numpy as np
import pytest

from sctopoprop import InputError
from sctopoprop._domain.config import create_config


def test_create_params_takes_only_the_options_of_the_method():
    method = create_config(method="pagerank", alpha=np.float64(0.5), n_modes=10).method
    params = method.create_params()
    assert (type(params.alpha), params.alpha, params.max_iter) == (float, 0.5, 50)
    assert method.ignored_options == ["n_modes"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "knn"},
        {"alpha": 1},
        {"beta": 31},
        {"tau": 0},
        {"eps": np.nan},
        {"n_pcs": 2.5},
        {"coverage": "0.9"},
        {"ensemble": -1},
        {"batch_key": 3},
        {"root": ["a"]},
        {"rng": -1},
        {"root": "a", "time_key": "day"},
    ],
    ids=str,
)
def test_create_config_invalid_option_is_named(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        create_config(**options)
