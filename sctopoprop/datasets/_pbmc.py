"""The PBMC data set that is bundled with scanpy."""

from anndata import AnnData

from sctopoprop._utils.caches import ensure_writable_caches


def pbmc68k() -> AnnData:
    """Load scanpy's bundled subsample of the PBMC 68k data set (Zheng et al. 2017). Nothing is downloaded.

    Returns
    -------
    An AnnData of 700 cells and 765 genes, with the cell types in `obs["bulk_labels"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> stp.datasets.pbmc68k().shape
    (700, 765)
    """
    ensure_writable_caches()
    import scanpy  # deferred, because the import is slow

    return scanpy.datasets.pbmc68k_reduced()
