"""The values that the PageRank and STDD papers report, for comparison with the measured ones."""

FORECAST_SCORES = {
    "knn": {"accuracy": 0.5992, "rare_recall": 0.0151},
    "stdd": {"accuracy": 0.6856, "rare_recall": 0.3322},
}
TIME_SPLIT_ACCURACY_GAINS = {"knn": 0.1749, "symmetric (transductive)": 0.0849}
CALIBRATION_SCORES = {"coverage": 0.8968, "calibration_error": 0.1375, "scaled_error": 0.0369}
RARE_RECALL_AFTER_QUERIES = {"stdd": 0.3941, "random": 0.0481}

PAGERANK_DATASET = "pbmc3k"
PAGERANK_ACCURACY = {1: 0.782, 3: 0.865, 5: 0.923, 10: 0.941, 20: 0.948}  # by labels per cell type
PAGERANK_TYPE_SCORES = {  # precision, recall and F1 in percent, with five labels per type
    "CD4 T": (94, 96, 95),
    "CD8 T": (91, 89, 90),
    "B": (95, 93, 94),
    "NK": (88, 91, 89),
    "Monocytes": (93, 92, 92),
    "Dendritic": (78, 82, 80),
    "Megakaryocytes": (85, 88, 86),
}
