import numpy as np
import pytest

from sctopoprop import InputError
from sctopoprop._domain.hierarchy import TypeHierarchy

HIERARCHY = TypeHierarchy({"CD4 T": "T", "CD8 T": "t", "T": "lymphoid", "B": "lymphoid", "lymphoid": "lymphoid"})
CELL_TYPES = ["cd4 t", "CD8 T", "B", "monocyte"]


def test_get_descendant_mask_ignores_spelling_and_excludes_self():
    mask = HIERARCHY.get_descendant_mask(["T", "Lymphoid", "B"], CELL_TYPES)
    assert mask.astype(int).tolist() == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]]


def test_find_lowest_common_ancestors_returns_finest_or_none():
    sets = np.array([[0, 0, 1, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]], bool)
    assert HIERARCHY.find_lowest_common_ancestors(CELL_TYPES, sets) == ["B", "T", "lymphoid", None]


def test_get_ancestor_paths_cycle_raises():
    with pytest.raises(InputError, match="cycle"):
        TypeHierarchy({"A": "B", "B": "A"}).get_ancestor_paths(["A"])


def test_get_sibling_codes_groups_children_of_one_parent():
    assert HIERARCHY.get_sibling_codes(CELL_TYPES).tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("cell_types", [["CD4 T", "CD8 T"], ["CD4 T", "B", "monocyte"]])
def test_get_sibling_codes_one_group_or_no_siblings_returns_none(cell_types):
    assert HIERARCHY.get_sibling_codes(cell_types) is None
