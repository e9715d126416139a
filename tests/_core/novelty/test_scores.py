from sctopoprop._core.novelty.scores import compute_novelty_scores


def test_compute_novelty_scores_unlabeled_cluster_scores_highest(make_blobs, context):
    blobs = make_blobs((150, 100, 100, 50), n_classes=3)
    predicted_classes = blobs.classifier.fit(blobs.labels).decision_function().argmax(axis=1)
    scores = compute_novelty_scores(blobs.embedding, blobs.labels, predicted_classes, 0, context)
    assert scores[350:].min() > scores[:350].max()
