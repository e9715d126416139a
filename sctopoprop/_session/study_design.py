"""The obs columns that describe a study, as the user names them or as they are detected."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from anndata import AnnData

from sctopoprop._anndata.covariates import CONDITION_COLUMNS
from sctopoprop._anndata.elements import get_element, read_groups
from sctopoprop._domain.config import BatchKey, DataConfig
from sctopoprop._session.composition import find_baseline, find_split_samples
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FilePath

MAX_DETECTED_VALUES = 1000  # a column with more values is unlikely to name replicates
REPLICATE_COLUMNS = ("sample", "sample_id", "orig.ident", "donor", "donor_id", "patient", "patient_id")


@dataclass(frozen=True)
class StudyDesign:
    sample_key: str | None
    condition_key: str | None
    baseline: object
    pair_key: str | None
    batch_keys: list[str]


def resolve_study_design(
    adata: AnnData,
    sample_key: str | None = None,
    condition_key: str | None = None,
    baseline: object = None,
    pair_key: str | None = None,
    batch_key: BatchKey = None,
) -> StudyDesign:
    """Detect the omitted columns by their names. A sample that has several conditions is taken for a paired donor."""
    batch_keys = DataConfig(batch_key=batch_key).batch_keys
    for name in filter(None, [sample_key, condition_key, pair_key, *batch_keys]):
        get_element(adata.obs, name, "obs")
    sample_key = sample_key or _find_varying_column(adata, REPLICATE_COLUMNS)
    if sample_key is None and condition_key is not None:
        raise InputError("`condition_key` requires `sample_key`, the obs column of the biological replicates.")
    condition_key = condition_key or _find_varying_column(adata, CONDITION_COLUMNS)
    if condition_key is None and (baseline is not None or pair_key is not None):
        raise InputError("`baseline` and `pair_key` require `condition_key`.")
    if sample_key is not None and condition_key is not None:
        conditions = read_groups(adata, condition_key)
        find_baseline(conditions.categories, baseline, condition_key)
        if pair_key is None and len(find_split_samples(read_groups(adata, sample_key), conditions)):
            pair_key = sample_key
    if not batch_keys:
        batch_keys = list(filter(None, [_find_varying_column(adata, ["batch"]) or sample_key]))
    return StudyDesign(sample_key, condition_key, baseline, pair_key, batch_keys)


def get_dataset_name(adata: AnnData, path: FilePath) -> str:
    """Return the title of the CELLxGENE schema, or else the name of the file that backs the data, or that of `path`."""
    title = adata.uns.get("title")
    return title if isinstance(title, str) and title.strip() else Path(adata.filename or path).absolute().stem


def _find_varying_column(adata: AnnData, lowercase_names: Iterable[str]) -> str | None:
    columns = [name for lowercase in lowercase_names for name in adata.obs.columns if str(name).lower() == lowercase]
    max_values = min(MAX_DETECTED_VALUES, adata.n_obs - 1)
    return next((name for name in columns if 1 < len(read_groups(adata, name).categories) <= max_values), None)
