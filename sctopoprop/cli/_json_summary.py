"""The machine-readable summary of an annotation. `docs/command-line.md` describes its keys."""

import json
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop import get
from sctopoprop._session.assessment import Assessment
from sctopoprop.cli._parser import get_version

SUMMARY_FORMAT = 1
MASK_PARAMETERS = ("mask_obs", "mask_var")


def format_json_summary(assessment: Assessment, dataset_name: str) -> str:
    stored = assessment.stored
    adata = stored.adata
    key = stored.keys.label
    metadata = stored.metadata
    mixing = assessment.batch_mixing
    comparison = assessment.comparison
    summary = {
        "format": SUMMARY_FORMAT,
        "sctopoprop_version": get_version(),
        "name": dataset_name,
        "tool": metadata["tool"],
        "key": key,
        "verdict": assessment.verdict,
        "warnings": assessment.warnings,
        "not_checked": assessment.limitations,
        "n_cells": adata.n_obs,
        "status_counts": assessment.status_counts.to_dict(),
        "reference_match": assessment.reference_match or None,
        "calibration": metadata.get("calibration"),
        "cell_types": get.summary(adata, key=key).reset_index(),
        "unknown_populations": get.unknown_populations(adata, key=key).reset_index(),
        "suspect_labels": get.doubtful_labels(adata, key=key).reset_index(),
        "design": vars(assessment.design),
        "batch_mixing": None if isinstance(mixing, str) else mixing.to_dict(),
        "comparison": None if isinstance(comparison, str) else comparison.table,
        "params": {
            name: value
            for name, value in metadata["params"].items()
            if name not in MASK_PARAMETERS or np.isscalar(value)
        },
    }
    return json.dumps(_convert_to_json_types(summary), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _convert_to_json_types(value: Any) -> Any:
    """JSON has no NaN, so a missing value becomes null."""
    match value:
        case pd.DataFrame():
            return _convert_to_json_types(value.to_dict("records"))
        case dict():
            return {str(name): _convert_to_json_types(item) for name, item in value.items()}
        case list() | np.ndarray():
            return list(map(_convert_to_json_types, value))
        case _ if pd.isna(value):
            return None
    return value.item() if isinstance(value, np.generic) else value
