from sctopoprop._core.methods.registry import METHODS
from sctopoprop._domain.marker_table.columns import LAYOUTS
from sctopoprop.cli._options import MARKER_LAYOUT_CHOICES, METHOD_CHOICES


def test_method_choices_equal_registered_methods():
    assert list(METHOD_CHOICES) == list(METHODS)


def test_marker_layout_choices_equal_layouts():
    assert MARKER_LAYOUT_CHOICES == LAYOUTS
