"""The stored fate probabilities."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import to_memory
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._docs import document_parameters
from sctopoprop._utils.exceptions import InputError


@document_parameters
def fate_probabilities(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return the result of :func:`~sctopoprop.tl.compute_fate_probabilities`.

    Returns
    -------
    A row per cell and a column per terminal state.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> stp.tl.compute_fate_probabilities(adata, terminal_states=["fate 1", "rare"], time_key="time", key="cell_type")
    >>> list(stp.get.fate_probabilities(adata).columns)
    ['fate 1', 'rare']
    """
    keys = ResultKeys(key)
    metadata = get_run_metadata(adata, keys.fates_metadata)
    if "states" not in metadata or keys.fate_probabilities not in adata.obsm:
        raise InputError(f"There are no fate probabilities under {key!r}. Run `tl.compute_fate_probabilities` first.")
    values = np.asarray(to_memory(adata.obsm[keys.fate_probabilities]))
    return pd.DataFrame(values, index=adata.obs_names, columns=list(metadata["states"]), copy=True)
