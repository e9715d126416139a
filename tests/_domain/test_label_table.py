import numpy as np
import pandas as pd

from sctopoprop._domain.dataset import CellSubset
from sctopoprop._domain.label_table import expand_cluster_labels, merge_labels


def test_merge_labels_unifies_spellings_and_prefers_the_first():
    merged = merge_labels(pd.Categorical(["B cell", None, None, None]), pd.Categorical(["T", "b cell", "T", None]))
    assert list(merged.categories) == ["B cell", "T"]
    assert merged.codes.tolist() == [0, 0, 1, -1]


def test_expand_cluster_labels_integer_names_match_float_clusters():
    clusters = pd.Categorical([0.0, 1.0, np.nan, 1.0])
    labels = expand_cluster_labels({0: "B", "1": "T"}, clusters, CellSubset(np.array([2, 0, 1]), 4), (), seed=0)
    assert labels.astype(object).tolist() == ["B", "T", np.nan, np.nan]


def test_expand_cluster_labels_large_cluster_is_subsampled():
    clusters = pd.Categorical(["0"] * 200 + ["1"] * 10)
    labels = expand_cluster_labels({"0": "B", "1": "T"}, clusters, CellSubset(np.arange(210), 210), (), seed=0)
    assert labels.value_counts().to_dict() == {"B": 50, "T": 10}
