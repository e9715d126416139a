"""The Cell Ontology IDs of an annotation."""

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._anndata.term_ids import read_term_columns
from sctopoprop._docs import document_parameters
from sctopoprop._utils.exceptions import InputError


@document_parameters
def term_ids(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return the Cell Ontology IDs of the labels as they are now, after any edit, merge or renaming.

    Returns
    -------
    A row per cell, with the column `stp_ontology_term_id` and, for `parents="ontology"`, `stp_sure_ontology_term_id`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.pbmc68k()
    >>> stp.tl.propagate(adata, adata.obs["bulk_labels"][:200], parents="ontology")
    >>> adata.obs.loc[adata.obs_names[0], "stp"] = "CD19+ B"
    >>> stp.get.term_ids(adata)["stp_ontology_term_id"].iloc[0]
    'CL:0001201'
    """
    columns = read_term_columns(StoredAnnotation(adata, key))
    if not columns:
        raise InputError(f"The annotation under {key!r} has no terms. Run it with parents='ontology' or `term_ids`.")
    return pd.DataFrame(columns)
