"""The built-in marker sets."""

import pandas as pd

from sctopoprop._domain.marker_sets import get_marker_set_names, load_marker_set


def list_marker_sets() -> list[str]:
    """Return the names of the :doc:`built-in marker sets </markers>`.

    Returns
    -------
    The names, each of which is a species and a tissue.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> stp.datasets.list_marker_sets()[:3]
    ['human_immune', 'human_brain', 'human_lung']
    """
    return get_marker_set_names()


def load_markers(name: str) -> pd.DataFrame:
    """Load a built-in marker set, to inspect it or to edit it for :func:`~sctopoprop.tl.seed_from_markers`.

    Parameters
    ----------
    name
        One of :func:`list_marker_sets`.

    Returns
    -------
    A row per marker: its `type`, `gene` and `weight`, which is negative for a negative marker; the type's `parent`,
    which is missing for a coarse type; and the type's Cell Ontology `term_id`, which is model-labelled.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> list(stp.datasets.load_markers("human_immune").query("type == 'T cell'")["gene"])
    ['CD3D', 'CD3E', 'CD3G', 'TRAC']
    """
    return load_marker_set(name)
