import numpy as np
import pytest

from sctopoprop import InputError
from sctopoprop._utils.validation import check_choice, check_integer, check_interval, import_optional


@pytest.mark.parametrize("value", [0, 1.0, "1", None])
def test_check_integer_invalid_value_raises(value):
    check_integer("count", np.int64(1))
    with pytest.raises(InputError, match=f"`count` must be an integer >= 1, got {value!r}"):
        check_integer("count", value)


@pytest.mark.parametrize(
    ("value", "closed"), [(0, "neither"), (1, "neither"), (1.1, "both"), (np.nan, "both"), ("1", "both")]
)
def test_check_interval_invalid_value_raises(value, closed):
    check_interval("alpha", 1, 0, 1)
    with pytest.raises(InputError, match=r"`alpha` must be a number in .0, 1."):
        check_interval("alpha", value, 0, 1, closed)


@pytest.mark.parametrize("value", ["c", ["a"], None])
def test_check_choice_invalid_value_lists_choices(value):
    with pytest.raises(InputError, match="`method` must be one of 'a', 'b'"):
        check_choice("method", value, {"a": 1, "b": 2})


def test_import_optional_missing_module_names_extra():
    with pytest.raises(ImportError, match=r"sctopoprop\[gpu\]"):
        import_optional("sctopoprop.absent_module", "gpu")
