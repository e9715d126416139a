"""The cell type composition of each sample."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import Rng, resolve_seed
from sctopoprop._session.composition import DEFAULT_COVERAGE, count_samples, tabulate_fractions
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.validation import check_interval


@document_parameters
def composition(
    adata: AnnData,
    sample_key: str,
    *,
    wide: bool = False,
    covariates: str | Sequence[str] = (),
    coverage: float = DEFAULT_COVERAGE,
    rng: Rng = 0,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Return each sample's fraction of each cell type, with the unassigned cells as the type "unknown".

    The intervals come from a Bayesian bootstrap of the cells and of a confusion matrix that all samples share, so they
    stop shrinking as a sample grows. Cells with no data or no sample are excluded, and so are `low quality` ones. A
    `doublet` counts as one cell of its label.

    Parameters
    ----------
    sample_key
        The obs column of samples.
    wide
        Return the samples-by-types table of counts that scCODA or propeller take.
    covariates
        Obs columns with one value per sample, such as the condition, to add to the table.
    coverage
        The probability that an interval contains the true fraction.
    key
        The `key_added` of an annotation, or any other obs column of cell types, whose labels then count as exact.

    Returns
    -------
    A row per `sample` and `type`, with `n_cells`, their fraction of the sample (`share`), and the interval from `low`
    to `high`. With `wide`, a row per sample: the covariates, then a column of counts per type.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> stp.get.composition(adata, "donor", wide=True).shape
    (8, 4)
    """
    check_interval("coverage", coverage, 0, 1, closed="neither")
    seed = resolve_seed(rng)
    sample_counts = count_samples(adata, key, sample_key)
    cell_types = sample_counts.cell_types

    if wide:
        table = pd.DataFrame(
            sample_counts.counts, index=sample_counts.samples.categories.rename(sample_key), columns=cell_types
        )
    else:
        table = tabulate_fractions(sample_counts, coverage, seed)

    names = dict.fromkeys([covariates] if isinstance(covariates, str) else covariates)
    for position, name in enumerate(names, 0 if wide else 1):
        if name in table.columns:
            raise InputError(f"The covariate {name!r} has the name of a column of the table. Rename it.")
        table.insert(position, name, sample_counts.read_covariate(name).repeat(1 if wide else len(cell_types)).array)
    return table
