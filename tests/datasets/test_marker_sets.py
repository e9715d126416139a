import pytest

import sctopoprop as stp


@pytest.fixture(scope="module")
def ontology():
    return pytest.importorskip("cellxgene_ontology_guide.ontology_parser").OntologyParser()


@pytest.mark.parametrize("name", stp.datasets.list_marker_sets())
def test_load_markers_terms_are_current_and_descend_from_parents(name, ontology):
    markers = stp.datasets.load_markers(name)
    cell_types = markers.drop_duplicates("type").set_index("type")
    assert not markers.duplicated(["type", "gene"]).any()
    assert (markers.groupby("type")["weight"].max() > 0).all()
    assert not any(map(ontology.is_term_deprecated, cell_types["term_id"]))
    for term_id, parent in cell_types[["term_id", "parent"]].dropna().to_numpy():
        assert cell_types.loc[parent, "term_id"] in ontology.get_term_ancestors(term_id, include_self=True)


def test_load_markers_unknown_name_lists_sets():
    with pytest.raises(stp.InputError, match=r"'blood' is not a built-in marker set.*human_immune"):
        stp.datasets.load_markers("blood")
