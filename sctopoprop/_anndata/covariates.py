"""Reads the obs columns of batches, clusters, time and quality measures."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column, read_groups
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.covariates import Covariates, QualityCovariates
from sctopoprop._domain.dataset import scale_time
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray

SAMPLE_COLUMNS = ("sample", "sample_id", "batch", "donor", "orig.ident")
CONDITION_COLUMNS = ("condition", "treatment", "stim", "disease", "genotype")
SAMPLE_COLUMN_PATTERN = re.compile(
    r"sample|batch|donor|patient|library|study|dataset|condition|orig.ident", re.IGNORECASE
)
TIME_CONFOUNDER_COLUMNS = ("batch", "sample")
MAX_LOGGED_TIME_POINTS = 30
# For each measure, the obs columns that can hold it, with the factor that converts their unit.
QUALITY_COLUMNS: dict[str, dict[str, float]] = {
    "library_size": {"total_counts": 1, "n_counts": 1, "nCount_RNA": 1},
    "mito_share": {"pct_counts_mt": 0.01, "percent.mt": 0.01, "percent_mito": 1},
    "doublet_score": {"doublet_score": 1, "scDblFinder.score": 1},
}


def read_covariates(adata: AnnData, config: AnnotationConfig, cell_mask: BoolMask) -> Covariates:
    def read_optional_groups(name: str | None) -> pd.Categorical | None:
        return None if name is None else read_groups(adata, name)

    data = config.data
    time_key = config.direction.time_key
    return Covariates(
        batches=tuple(read_groups(adata, name) for name in data.batch_keys),
        clusters=read_optional_groups(data.groupby),
        parent_types=read_optional_groups(data.within),
        time=None if time_key is None else read_time(adata, time_key, cell_mask, data.batch_keys),
        load_quality=cache(partial(_read_quality, adata, data.batch_keys)),
    )


def read_time(adata: AnnData, time_key: str, cell_mask: BoolMask, batch_keys: Sequence[str] = ()) -> FloatVector:
    """Return the time of each cell as a number, and NaN outside `cell_mask`. It must not be constant."""
    selected = _convert_to_numbers(read_column(adata.obs, time_key)[cell_mask], time_key)
    finite_time = selected[np.isfinite(scale_time(selected, time_key))]
    logger.info(
        "The time in obs[%r] ranges from %g to %g; %d cells have none.",
        time_key,
        finite_time.min(),
        finite_time.max(),
        len(selected) - len(finite_time),
    )
    for name in batch_keys or _find_columns(adata, TIME_CONFOUNDER_COLUMNS):
        time_counts = pd.Series(selected).groupby(read_groups(adata, name).codes[cell_mask]).nunique()
        if len(time_counts) < len(selected) / 2 and time_counts.max() == 1:
            logger.warning("Each batch in obs[%r] has one time in obs[%r], so the two are confounded.", name, time_key)
    time = np.full(adata.n_obs, np.nan)
    time[cell_mask] = selected
    return time


def read_sample_codes(adata: AnnData, batch_keys: Sequence[str]) -> list[IndexArray]:
    """Return the codes of `batch_keys`, and of each obs column that is named like one of samples."""
    names = [name for name in adata.obs.columns if name in batch_keys or SAMPLE_COLUMN_PATTERN.search(str(name))]
    columns = [read_column(adata.obs, name) for name in names]
    return [pd.factorize(column)[0] for column in columns if pd.api.types.is_hashable(column.iloc[0])]


def _find_columns(adata: AnnData, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in adata.obs.columns]


def _convert_to_numbers(time: pd.Series, time_key: str) -> FloatVector:
    if isinstance(time.dtype, pd.CategoricalDtype) and time.cat.ordered:
        order = " < ".join(map(str, time.cat.categories[:MAX_LOGGED_TIME_POINTS]))
        logger.info("The time in obs[%r] is ordered as %s.", time_key, order)
        if not pd.api.types.is_numeric_dtype(time.cat.categories):
            time = time.cat.codes.where(time.notna())
    elif time.dtype.kind in "mM":
        time = (time - time.min()) / pd.Timedelta(days=1)
    try:
        numbers = time if time.dtype.kind in "iuf" else pd.to_numeric(time.astype(object))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The time in obs[{time_key!r}] is text with no order ({format_examples(time.dropna().unique())}). "
            "Give numbers, or an ordered categorical."
        ) from error
    return numbers.to_numpy(dtype=float, na_value=np.nan, copy=True)


def _read_quality(adata: AnnData, batch_keys: Sequence[str]) -> QualityCovariates:
    measures = {}
    for measure, factors in QUALITY_COLUMNS.items():
        if name := next((name for name in factors if name in adata.obs.columns), None):
            measures[measure] = (pd.to_numeric(read_column(adata.obs, name), errors="coerce") * factors[name]).astype(
                float
            )
    columns = _select_grouping_columns(adata, batch_keys)
    return QualityCovariates(measures, {name: read_groups(adata, column) for name, column in columns.items()})


def _select_grouping_columns(adata: AnnData, batch_keys: Sequence[str]) -> dict[str, str]:
    """Map "sample", "condition" and each remaining name of `batch_keys` to its obs column."""
    conditions = _find_columns(adata, CONDITION_COLUMNS)[:1]
    samples = sorted((name for name in batch_keys if name not in conditions), key=lambda name: name != "sample")
    samples = [*samples, *_find_columns(adata, SAMPLE_COLUMNS), *batch_keys][:1]
    columns = {role: names[0] for role, names in (("sample", samples), ("condition", conditions)) if names}
    return columns | {name: name for name in batch_keys if name not in columns.values()}
