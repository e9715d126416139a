import numpy as np


def test_blended_scorer_classifies_new_cells(make_blobs, make_blobs_adata, context):
    blobs = make_blobs()
    fitted = blobs.classifier.fit(blobs.labels)
    scorer = fitted.build_inductive_scorer(fitted.decision_function(), blobs.points, "euclidean")
    queries = make_blobs_adata(seed=1).obsm["X_pca"]
    weights = scorer.compute_weights(scorer.build_index(context).query(queries, context))
    scores = scorer.decision_function(queries, weights, context)
    np.testing.assert_allclose(scores, np.eye(3)[blobs.true_classes], atol=0.1)
