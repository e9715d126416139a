import pytest

from sctopoprop._utils.exceptions import DataWarning, emit_warning


def test_emit_warning_is_attributed_to_caller_outside_package():
    with pytest.warns(DataWarning, match="few labels") as records:
        emit_warning("few labels")
    assert records[0].filename == __file__
