import pytest

import sctopoprop as stp


@pytest.fixture
def adata(make_blobs_adata):
    return make_blobs_adata()


@pytest.fixture(params=[10, 150])
def noisy_labels(request, adata, select_labels):
    labels = select_labels(adata, request.param)
    labels[["cell3", "cell252"]] = "B"
    return labels


def test_audit_labels_ranks_wrong_labels_first(adata, noisy_labels):
    table = stp.tl.audit_labels(adata, noisy_labels)
    assert table["likelier"][:2].to_dict() == {"cell3": "A", "cell252": "C"}


def test_propagate_wrong_labels_warn_with_cell_names(adata, noisy_labels):
    with pytest.warns(stp.DataWarning, match=r"(?=.*\b2\b)(?=.*'cell3')(?=.*'cell252')"):
        stp.tl.propagate(adata, noisy_labels)
