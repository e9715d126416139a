import numpy as np
import pandas as pd
import pytest

from sctopoprop._domain.assay_detection import FeatureKinds, detect_assay
from sctopoprop._domain.feature_kinds import find_marker_channels, find_peaks


def log_normalize_counts(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 10_000)


@pytest.mark.parametrize(
    ("name_format", "n_features", "rate", "convert", "expected"),
    [
        ("Gene{}", 2000, 0.1, None, "rna"),
        ("ENSG{:011}", 2000, 0.1, None, "rna"),
        ("{}", 2000, 3, None, "rna"),
        ("{}", 2000, 0.1, None, "atac"),
        ("peak_{}", 2000, 3, np.sign, "atac"),
        ("chr1-{0}00-{0}50", 300, 3, None, "atac"),
        ("Gene{}", 300, 3, None, "panel"),
        ("Gene{}", 30, 20, None, "panel"),
        ("Gene{}", 30, 2, log_normalize_counts, "panel"),
        ("Channel{}", 30, 2000, None, "intensity"),
        ("Channel{}", 30, 2, lambda counts: counts + np.linspace(0, 1, counts.size).reshape(counts.shape), "intensity"),
        ("CD{}", 150, 20, None, "intensity"),
        ("Marker{}_TotalSeqB", 30, 20, None, "intensity"),
    ],
)
def test_detect_assay_names_and_values_decide(name_format, n_features, rate, convert, expected):
    values = np.random.default_rng(0).poisson(rate, (100, n_features))
    values = values if convert is None else convert(values)
    kinds = FeatureKinds(pd.Index([name_format.format(index) for index in range(n_features)]), None)
    assert detect_assay(values.astype(np.float32), kinds) == expected


def test_select_columns_panel_excludes_control_probes():
    kinds = FeatureKinds(pd.Index(["Gad1", "Blank-12", "NegControlProbe_00042", "Negr1"]), None)
    assert list(kinds.select_columns("panel")) == [True, False, False, True]


def test_find_peaks_gene_names_with_numbers_are_not_peaks():
    peaks = ["chr1:100-200", "chrX-100-200", "chr1_random_100_200", "GL000194.1-100-200", "2L_100_200", "s7:10-20"]
    genes = ["RP11-34P13", "RNU6-1-20", "hsa-mir-1-20", "gene_12_345", "CD4"]
    assert list(find_peaks(pd.Index(peaks + genes))) == [True] * len(peaks) + [False] * len(genes)


def test_find_markers_controls_and_hashtags_are_not_markers():
    markers = ["CD4", "IgD", "IgM", "HLA-DR", "Ki67", "CD45RA_TotalSeqB", "TIM3"]
    controls = ["IgG2a_control", "Mouse-IgG1", "Isotype_1", "HTO_A", "Hashtag1", "TotalSeq-C0251", "Time", "adt-1"]
    assert list(find_marker_channels(pd.Index(markers + controls))) == [True] * len(markers) + [False] * len(controls)
