import pytest
from matplotlib.colors import to_hex
from scanpy.plotting.legacy._utils import _ADDITIONAL_COLORS as SCANPY_COLOR_NAMES

import sctopoprop as stp
from sctopoprop.pl._colors import GRAY, get_type_colors, make_palette


def get_hex_colors(adata, user_colors):
    """Return the colours of the four labelled cell types and of unassigned cells."""
    adata.uns["stp_colors"] = user_colors
    return [to_hex(color) for color in get_type_colors(adata, "stp", adata.obs["stp"].cat.categories[:4])]


def test_make_palette_many_colors_are_distinct():
    assert len({to_hex(color) for color in make_palette(60)}) == 60


def test_get_type_colors_scanpy_names_match_scanpy(adata):
    actual = {name: get_hex_colors(adata, [name])[0] for name in SCANPY_COLOR_NAMES}
    # scanpy's value for "orchid3" is that of R's "mediumorchid3".
    assert actual == SCANPY_COLOR_NAMES | {"orchid3": "#cd69c9"}


def test_get_type_colors_r_and_matplotlib_formats_are_resolved(adata):
    actual = get_hex_colors(adata, ["darkolivegreen3", "FireBrick2", "green", (0, 0, 1)])
    assert actual == ["#a2cd5a", "#ee2c2c", "#008000", "#0000ff", GRAY]


def test_get_type_colors_invalid_color_warns_and_uses_default(adata):
    with pytest.warns(stp.DataWarning, match="stp_colors.*'blurple'"):
        actual = get_hex_colors(adata, ["red", "blurple", "blue", "black"])
    assert actual == ["#ff0000", to_hex(make_palette(1)[0]), "#0000ff", "#000000", GRAY]


@pytest.mark.parametrize("user_colors", [["tab:green", "#1F77B4"], ["tab:red", GRAY, "tab:orange"]])
def test_get_type_colors_partial_user_colors_are_not_repeated(adata, user_colors):
    actual = get_hex_colors(adata, user_colors)
    assert actual[: len(user_colors)] == [to_hex(color) for color in user_colors]
    assert len(set(actual)) == len(actual)
