from unittest.mock import Mock

import pytest

import sctopoprop as stp
from sctopoprop._core.inductive import nystrom


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_embedding_model_builds_reference_index_once(monkeypatch, adapt):
    adata = stp.datasets.lineage(600)
    model = stp.tl.fit(adata[::2].copy(), "cell_type", use_rep="X_pca")
    build_index = Mock(wraps=nystrom.build_index)
    monkeypatch.setattr(nystrom, "build_index", build_index)
    stp.tl.predict(adata[1::2].copy(), model, adapt=adapt)
    assert build_index.call_count == 1
