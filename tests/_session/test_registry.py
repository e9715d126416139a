import gc
import weakref

import sctopoprop as stp
from sctopoprop._pipeline import feature_cache
from sctopoprop._session import registry


def test_tools_alternating_masks_reuse_both_feature_sets(make_counts_adata, select_labels, monkeypatch):
    embedding_sizes = []
    smooth_embedding = feature_cache.smooth_embedding

    def record_size(embedding, *arguments):
        embedding_sizes.append(len(embedding))
        return smooth_embedding(embedding, *arguments)

    monkeypatch.setattr(feature_cache, "smooth_embedding", record_size)
    adata = make_counts_adata()
    mask = (adata.obs["truth"] == "A").to_numpy()
    for _ in range(2):
        stp.tl.propagate(adata, select_labels(adata))
        stp.tl.suggest(adata, 3, mask_obs=mask)
    assert embedding_sizes == [adata.n_obs, mask.sum()]


def test_registry_deleted_adata_releases_its_features(make_counts_adata, select_labels):
    adata = make_counts_adata()
    stp.tl.propagate(adata, select_labels(adata), method="stdd", n_modes=10)
    memo = weakref.ref(registry._registry[id(adata)])
    del adata
    gc.collect()
    assert memo() is None
