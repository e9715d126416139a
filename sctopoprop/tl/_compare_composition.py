"""Differential abundance of cell types between conditions."""

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import Rng, resolve_seed
from sctopoprop._session.composition import compare_conditions


@document_parameters
def compare_composition(
    adata: AnnData,
    sample_key: str,
    condition_key: str,
    *,
    baseline: object = None,
    pair_key: str | None = None,
    rng: Rng = 0,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Test which cell types change in abundance between each condition and the baseline.

    This is the propeller test (Phipson et al. 2022): a linear model of each sample's logit-transformed fractions,
    fitted by statsmodels, with empirical Bayes variances. The uncertainty of the labels widens the intervals.
    See :doc:`/composition`.

    Parameters
    ----------
    key
        The `key_added` of an annotation, or any other obs column of cell types, whose labels then count as exact.

    Returns
    -------
    A row per `type` and `condition` other than the baseline: the `log2_fold_change` of the type's fraction, its 95%
    confidence interval from `ci_lower` to `ci_upper`, the `p_value`, and `p_adjusted` by Benjamini-Hochberg within the
    condition. They are NaN for a type with fewer than one expected cell per sample. Nothing is written to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(1000)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:100])
    >>> table = stp.tl.compare_composition(adata, "donor", "condition", pair_key="donor")
    >>> table.query("p_adjusted < 0.05").empty  # the simulated conditions have the same composition
    True
    """
    return compare_conditions(adata, sample_key, condition_key, baseline, pair_key, key, resolve_seed(rng)).table
