"""The input labels, with one row per cell."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sctopoprop._domain.cell_types import normalize_type_name, parse_cell_types
from sctopoprop._domain.dataset import CellSubset
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._utils.arrays import rank_within_groups, remap_codes
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, IndexArray

type NamedLabels = Mapping[Any, Any] | pd.Series
type LabelsLike = str | NamedLabels


@dataclass(frozen=True)
class ClusterLabelParams:
    max_labels_per_cluster: Chosen[int] = 50


@dataclass(frozen=True, eq=False)
class LabelTable:
    """The label of each cell. A manual label is kept in the result, whereas the prediction can override a weak one."""

    cell_types: pd.Categorical  # missing for an unlabeled cell
    is_manual: BoolMask
    hierarchy: TypeHierarchy = TypeHierarchy()
    is_undescribed: BoolMask | None = None  # with labels from markers, the cells that no type's markers describe

    @classmethod
    def from_manual(cls, cell_types: pd.Categorical, hierarchy: TypeHierarchy = TypeHierarchy()) -> Self:
        return cls(cell_types, cell_types.codes >= 0, hierarchy)

    @property
    def is_labeled(self) -> BoolMask:
        return self.cell_types.codes >= 0

    def require_labels(self) -> None:
        if not self.is_labeled.any():
            raise InputError("No cell has a label. Blank values, 'unknown', 'unassigned' and -1 count as unlabelled.")

    def update(self, is_changed: BoolMask, new_types: pd.Categorical, *, weak: bool) -> LabelTable:
        """Return a table with `new_types` in the changed rows. A weak change does not apply to a manual label."""
        if weak:
            is_changed = is_changed & ~self.is_manual
        old_types, new_types = unify_categories(self.cell_types, new_types)
        codes = np.where(is_changed, new_types.codes, old_types.codes)
        is_manual = np.where(is_changed, (codes >= 0) & (not weak), self.is_manual)
        return replace(self, cell_types=pd.Categorical.from_codes(codes, dtype=old_types.dtype), is_manual=is_manual)


def get_type_indices(names: Collection[Any], cell_types: Collection[Any]) -> IndexArray:
    """Return the index of each name in `cell_types`, in any spelling, or -1."""
    indices = {normalize_type_name(name): index for index, name in enumerate(cell_types)}
    return np.array([indices.get(normalize_type_name(name), -1) for name in names], dtype=int)


def encode_labels(labels: pd.Categorical, cell_types: Collection[Any]) -> IndexArray:
    """Return the index of each label in `cell_types`, in any spelling, or -1."""
    return remap_codes(labels.codes, get_type_indices(labels.categories, cell_types))


def unify_categories(first: pd.Categorical, second: pd.Categorical) -> tuple[pd.Categorical, pd.Categorical]:
    """Give both the categories of `first`, followed by the other types of `second`."""
    names: dict[str, Any] = {}
    for name in [*first.categories, *second.categories]:
        names.setdefault(normalize_type_name(name), name)
    categories = pd.Index(list(names.values()))
    if categories.inferred_type.startswith("mixed"):  # AnnData can't store numbers among strings
        categories = categories.astype(str)
    return (
        pd.Categorical.from_codes(encode_labels(first, names), categories),
        pd.Categorical.from_codes(encode_labels(second, names), categories),
    )


def merge_labels(preferred: pd.Categorical, fallback: pd.Categorical) -> pd.Categorical:
    """Fill the missing values of `preferred` from `fallback`."""
    preferred, fallback = unify_categories(preferred, fallback)
    codes = np.where(preferred.codes >= 0, preferred.codes, fallback.codes)
    return pd.Categorical.from_codes(codes, dtype=preferred.dtype)


def match_cell_labels(labels: NamedLabels, cell_names: pd.Index, unlabelled: Collection[object]) -> pd.Categorical:
    """Return the type of each cell from labels that are keyed by cell name."""
    series = to_series(labels)
    return _match_labels(parse_cell_types(series, unlabelled), series.index.astype(str), cell_names, "cell")


def match_label_changes(
    changes: NamedLabels, cell_names: pd.Index, unlabelled: Collection[object]
) -> tuple[BoolMask, pd.Categorical]:
    """Return which cells `changes` names, and their new types. Every name must be that of exactly one cell."""
    if not isinstance(changes, Mapping | pd.Series):
        raise InputError(
            f"`changes` must be a mapping or Series from cell name to type, got a {type(changes).__name__}."
        )
    series = to_series(changes)
    names = series.index.astype(str)
    is_changed = cell_names.isin(names)
    matched_names = cell_names[is_changed]
    if len(unknown_names := names.difference(matched_names)):
        raise InputError(f"`changes` names cells that the data don't have: {format_examples(unknown_names)}.")
    if matched_names.has_duplicates and not names.equals(cell_names):
        duplicates = format_examples(matched_names[matched_names.duplicated()])
        raise InputError(f"`changes` is ambiguous: several cells are named {duplicates}.")
    return is_changed, match_cell_labels(series, cell_names, unlabelled)


def expand_cluster_labels(
    labels: NamedLabels,
    clusters: pd.Categorical,
    subset: CellSubset,
    unlabelled: Collection[object],
    seed: int,
    params: ClusterLabelParams = ClusterLabelParams(),
) -> pd.Categorical:
    """Give the type of each named cluster to a random sample of its cells in `subset`."""
    series = to_series(labels)
    names = _format_cluster_names(series.index)
    cluster_types = _match_labels(
        parse_cell_types(series, unlabelled), names, _format_cluster_names(clusters.categories), "cluster"
    )
    codes = subset.select_rows(clusters.codes)
    is_sampled = rank_within_groups(codes, seed) < params.max_labels_per_cluster
    return cluster_types.take(subset.expand_rows(np.where(is_sampled, codes, -1), -1), allow_fill=True)


def count_label_pairs(groups: pd.Categorical, labels: pd.Categorical) -> IndexArray:
    """Return the contingency table, with a last column for missing labels. Cells with no group are not counted."""
    counts = np.zeros((len(groups.categories) + 1, len(labels.categories) + 1), int)
    np.add.at(counts, (groups.codes, labels.codes), 1)
    return counts[:-1]


def get_unassigned_name(cell_types: pd.Index) -> str:
    """Return a name for the unassigned cells that is not that of a type."""
    name = "unknown"
    while name in cell_types:
        name = f"({name})"
    return name


def to_series(labels: NamedLabels) -> pd.Series:
    return labels if isinstance(labels, pd.Series) else pd.Series(dict(labels), dtype=object)


def _format_cluster_names(names: pd.Index) -> pd.Index:
    """Convert to text, with a float such as 1.0 as "1": a missing value turns integer clusters into floats."""
    return pd.Index([str(int(name) if isinstance(name, float) and name.is_integer() else name) for name in names])


def _match_labels(cell_types: pd.Categorical, keys: pd.Index, names: pd.Index, unit: str) -> pd.Categorical:
    """Return the type of each of `names`, where `keys` names the rows of `cell_types`."""
    if len(keys) == len(names) and (keys == names).all():
        return cell_types
    pairs = pd.DataFrame({"name": keys, "code": cell_types.codes})[cell_types.codes >= 0].drop_duplicates()
    conflicting_names = pairs["name"][pairs["name"].duplicated()]
    if len(conflicting_names):
        raise InputError(f"A {unit} has two different labels: {format_examples(conflicting_names.unique())}.")
    pair_indices = pd.Index(pairs["name"]).get_indexer(names)
    match_counts = np.bincount(pair_indices[pair_indices >= 0], minlength=len(pairs))
    if (match_counts > 1).any():
        raise InputError(
            f"Several cells share a labelled name: {format_examples(pairs['name'][match_counts > 1])}. "
            "Give the labels as an obs column."
        )
    unmatched_names = pairs["name"][match_counts == 0]
    if len(pairs) and not match_counts.any():
        raise InputError(
            f"No label matches a {unit} of the data. The labels are for {format_examples(unmatched_names)}; "
            f"the data have {format_examples(names)}."
        )
    if len(unmatched_names):
        emit_warning(f"{len(unmatched_names)} labels match no {unit} of the data: {format_examples(unmatched_names)}.")
    return pd.Categorical.from_codes(remap_codes(pair_indices, pairs["code"]), dtype=cell_types.dtype)
