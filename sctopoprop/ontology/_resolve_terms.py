"""From cell type names to Cell Ontology terms."""

from collections.abc import Iterable

import pandas as pd

from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import MAX_SPELLINGS
from sctopoprop._domain.ontology.resolver import TermResolver
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._utils.exceptions import InputError


@document_parameters
def resolve_terms(names: str | Iterable[object], *, tissue: TissueLike = None) -> pd.DataFrame:
    """Map cell type names to Cell Ontology terms, and leave a name unresolved rather than guess.

    A name can have abbreviations, plurals, Greek letters, markers, a state and a subcluster number. Where the ontology
    has no term that specific, it gets the term of its base type. :doc:`/ontology` gives the rules.

    Parameters
    ----------
    names
        Cell type names or Cell Ontology IDs, such as an obs column. Repeated and missing values are dropped.

    Returns
    -------
    A table indexed by name. `term_id` and `term_label` are missing for an unresolved name, whose `candidates` lists up
    to five terms as text. It can be passed as the `term_ids` of :func:`~sctopoprop.tl.propagate`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> stp.ontology.resolve_terms(["NK", "CD14+ Mono", "beta"], tissue="pancreas")["term_label"].tolist()
    ['natural killer cell', 'CD14-positive monocyte', 'type B pancreatic cell']
    """
    if not isinstance(names, Iterable) or isinstance(names, pd.DataFrame):
        raise InputError(f"`names` must be a string or a list of cell type names, got a {type(names).__name__}.")
    values = names if isinstance(names, pd.Series) else pd.Series([names] if isinstance(names, str) else list(names))
    index = pd.Index(list(values.dropna().unique()), name="name")
    if len(index) > MAX_SPELLINGS:
        raise InputError(f"`names` has {len(index):,} distinct values, and the limit is {MAX_SPELLINGS:,}.")
    resolver = TermResolver(tissue)
    rows: list[tuple[str | None, str | None, str]] = []
    for name in map(str, index):
        if (term_id := resolver.resolve_name(name)) is None:
            rows.append((None, None, resolver.format_terms(resolver.find_candidates(name))))
        else:
            rows.append((term_id, resolver.ontology.terms[term_id].label, ""))
    return pd.DataFrame(rows, index, ["term_id", "term_label", "candidates"], dtype="str")
