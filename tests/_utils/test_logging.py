from itertools import count

import pytest

from sctopoprop._utils.logging import format_examples


@pytest.mark.parametrize(("values", "expected"), [([], "none"), (["a", "b"], "'a', 'b'"), (count(), "'0', '1', ...")])
def test_format_examples_quotes_and_truncates(values, expected):
    assert format_examples(values, 2) == expected
