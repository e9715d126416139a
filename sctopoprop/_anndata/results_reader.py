"""Reads a stored annotation for tables, plots and later tools. Nothing here writes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.edits import infer_renamed_classes
from sctopoprop._anndata.elements import get_element, read_column, read_groups, to_memory
from sctopoprop._anndata.format_v1 import PROPAGATE_TOOL, decode_config, decode_hierarchy, get_run_metadata
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.labels import read_cell_labels
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import LabelTable, encode_labels, get_type_indices
from sctopoprop._domain.result import PREDICTED_STATUSES, CellStatus
from sctopoprop._utils.arrays import encode_one_hot, remap_codes, sum_rows
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray

PROBABILITY_SUM_TOLERANCE = 1e-3


def has_annotation(adata: AnnData, key: str) -> bool:
    return "classes" in get_run_metadata(adata, key)


def find_annotation_key(adata: AnnData, column: str) -> str | None:
    """Return the key of the stored annotation whose labels or most probable types are in an obs column."""
    keys = (key for key in list(adata.uns) if column in (key, ResultKeys(key).best))
    return next((key for key in keys if has_annotation(adata, key)), None)


def is_plain_label_column(adata: AnnData, key: str) -> bool:
    """Return whether `key` is an obs column that is not, and was never, the label column of an annotation."""
    return (
        key in adata.obs.columns and not has_annotation(adata, key) and ResultKeys(key).probabilities not in adata.obsm
    )


def read_type_labels(adata: AnnData, key: str) -> pd.Categorical:
    """Return the labels of the annotation under `key`, or else those of the obs column."""
    if is_plain_label_column(adata, key):
        return read_cell_labels(adata, key, UNLABELLED)
    return StoredAnnotation(adata, key).labels


def find_type_labels(adata: AnnData, key: str) -> pd.Categorical | None:
    """Return the cell types in `obs[key]`. Only the default column is optional."""
    return None if key == DEFAULT_KEY and key not in adata.obs.columns else read_groups(adata, key)


def read_config(adata: AnnData, key: str) -> AnnotationConfig:
    """Return the options of the annotation under `key`, or the defaults if there is none."""
    return decode_config(get_run_metadata(adata, key))


class StoredAnnotation:
    """The results of `propagate` or `predict`, under the names that the label column has now.

    Classes whose categories the user merged are one class. Results whose rows come from runs with different classes
    are refused.
    """

    def __init__(self, adata: AnnData, key: str) -> None:
        self.adata = adata
        self.keys = ResultKeys(key)
        self.metadata: Mapping[str, Any] = get_run_metadata(adata, key)
        if "classes" not in self.metadata or self.keys.probabilities not in adata.obsm:
            raise InputError(f"There is no annotation under {key!r}. Run `tl.propagate` or `tl.predict` first.")
        self.stored_classes = pd.Index(list(self.metadata["classes"]))
        self._stored_probabilities = np.asarray(to_memory(adata.obsm[self.keys.probabilities]))
        self._stored_best_classes = self._stored_probabilities.argmax(axis=1)
        self._stored_best_labels = pd.Categorical(self.read_column(self.keys.best))
        self._check_single_run()

        assigned_classes = np.where(self.is_predicted, self._stored_best_classes, -1)
        if self.has_column(self.keys.training_labels):
            given_classes = encode_labels(
                pd.Categorical(self.read_column(self.keys.training_labels)), self.stored_classes
            )
            assigned_classes = np.where(self.get_status_mask(CellStatus.GIVEN), given_classes, assigned_classes)
        labels = pd.Categorical(self.read_column(key))
        self._current_names = infer_renamed_classes(
            self.stored_classes, assigned_classes, labels, self._stored_best_labels
        )
        self.classes = pd.Index(list(dict.fromkeys(self._current_names)))
        self.class_by_stored_column: IndexArray = self.classes.get_indexer(self._current_names)

    @property
    def has_merged_classes(self) -> bool:
        return len(self.classes) < len(self.stored_classes)

    @cached_property
    def config(self) -> AnnotationConfig:
        return decode_config(self.metadata)

    @property
    def batch_keys(self) -> list[str]:
        """The batch columns of the run that the data still have."""
        return [name for name in self.config.data.batch_keys if self.has_column(name)]

    @cached_property
    def hierarchy(self) -> TypeHierarchy:
        """A class that was merged into a type of the hierarchy takes that type's parent."""
        stored_hierarchy = decode_hierarchy(self.metadata)
        stored_parents = stored_hierarchy.parents
        coarse_types = list(stored_parents.values())
        parents = {}
        for stored_name, name in zip(stored_parents, self.rename_types(list(stored_parents)), strict=True):
            if name == stored_name:
                parents[name] = stored_parents[stored_name]
            elif name not in coarse_types:
                parents.setdefault(name, stored_parents[stored_name])
        return TypeHierarchy(parents, stored_hierarchy.terms.rename_types(self.stored_classes, self._current_names))

    @cached_property
    def probabilities(self) -> FloatMatrix:
        return self._merge_columns(self._stored_probabilities)

    @cached_property
    def prediction_sets(self) -> BoolMask:
        sets = np.asarray(to_memory(get_element(self.adata.obsm, self.keys.prediction_sets, "obsm")), dtype=bool)
        return self._merge_columns(sets).astype(bool, copy=False)

    @cached_property
    def labels(self) -> pd.Categorical:
        """The categories start with `classes`, also where subsetting has dropped some."""
        return prepend_categories(read_groups(self.adata, self.keys.label), self.classes)

    @property
    def best_labels(self) -> pd.Categorical:
        codes = np.where(self.has_scores, self.class_by_stored_column[self._stored_best_classes], -1)
        return pd.Categorical.from_codes(codes, self.classes)

    @property
    def has_scores(self) -> BoolMask:
        return self._stored_best_labels.codes >= 0

    @property
    def is_predicted(self) -> BoolMask:
        return self.read_column(self.keys.status).isin([status.value for status in PREDICTED_STATUSES]).to_numpy()

    @property
    def is_manual(self) -> BoolMask:
        """Whether the label was given, or was changed afterwards to another type than the predicted one."""
        assigned_classes = np.where(self.is_predicted, self.class_by_stored_column[self._stored_best_classes], -1)
        return self.get_status_mask(CellStatus.GIVEN) | (self.labels.codes != assigned_classes)

    @property
    def error_control(self) -> ErrorControl | None:
        """What decides, besides the size of its set, whether a cell is confident."""
        params = self.metadata["params"]
        is_propagation = self.metadata.get("tool") == PROPAGATE_TOOL
        if (
            "max_error" not in params
            or not (is_propagation or "adapt" in params)
            or not self.has_column(self.keys.error_probability)
        ):
            return None
        errors = self.read_column(self.keys.error_probability).to_numpy()
        max_error = float(params["max_error"])
        if is_propagation:
            return ErrorControl(errors, max_error, is_pooled=True, predicted_classes=self._stored_best_classes)
        return ErrorControl(errors, max_error, is_pooled=bool(params["adapt"]))

    def has_column(self, name: str) -> bool:
        return name in self.adata.obs.columns

    def read_column(self, name: str) -> pd.Series:
        """Return an obs column, indexed by position."""
        return read_column(self.adata.obs, name).reset_index(drop=True)

    def read_training_labels(self) -> LabelTable:
        """Return the labels that `propagate` was trained on, under their present names."""
        cell_types = self.rename_labels(pd.Categorical(self.read_column(self.keys.training_labels)))
        return LabelTable(cell_types, self.get_status_mask(CellStatus.GIVEN) & (cell_types.codes >= 0), self.hierarchy)

    def rename_labels(self, labels: pd.Categorical) -> pd.Categorical:
        return _replace_categories(labels, self.rename_types(list(labels.categories)))

    def resolve_labels(self, labels: pd.Categorical) -> pd.Categorical:
        """Return the user's labels under the present names. A name that is also a stored one is read as present."""
        names = list(labels.categories)
        is_present = get_type_indices(names, self.classes) >= 0
        resolved_names = [
            name if present else renamed
            for name, renamed, present in zip(names, self.rename_types(names), is_present, strict=True)
        ]
        return _replace_categories(labels, resolved_names)

    def get_stored_best_class(self, cell_index: int) -> Any:
        return self.stored_classes[self._stored_best_classes[cell_index]]

    def get_status_mask(self, status: CellStatus) -> BoolMask:
        return np.asarray(self.read_column(self.keys.status) == status.value)

    def rename_types(self, names: list[Any]) -> list[Any]:
        """Replace the names of renamed classes by their present ones."""
        indices = get_type_indices(names, self.stored_classes)
        is_renamed = [index >= 0 and self._current_names[index] != self.stored_classes[index] for index in indices]
        return [
            self._current_names[index] if renamed else name
            for name, index, renamed in zip(names, indices, is_renamed, strict=True)
        ]

    def read_unknown_populations(self) -> pd.DataFrame | None:
        """Return the table as the run wrote it, or None if it found no population."""
        table = self.metadata.get("unknown")
        sizes = self.read_column(self.keys.population).value_counts()
        recorded_sizes = (
            0 if table is None else table["n_cells"].reindex(sizes.index.astype(str), fill_value=0).to_numpy()
        )
        if (sizes.to_numpy() > recorded_sizes).any():
            raise create_concatenation_error(f"obs[{self.keys.population!r}]", "`tl.propagate` or `tl.predict`")
        if table is None:
            return None
        return table.assign(nearest_type=[str(name) for name in self.rename_types(list(table["nearest_type"]))])

    def _merge_columns(self, matrix: Any) -> Any:
        if not self.has_merged_classes:
            return matrix
        return matrix @ encode_one_hot(self.class_by_stored_column, len(self.classes))

    def _check_single_run(self) -> None:
        """Require that the columns of the probabilities mean the same in every row."""
        probabilities = self._stored_probabilities
        is_valid = "tool" in self.metadata and probabilities.shape[1] == len(self.stored_classes)
        is_valid = is_valid and (np.abs(sum_rows(probabilities) - 1) < PROBABILITY_SUM_TOLERANCE).all()
        if is_valid:
            best = self._stored_best_labels
            class_by_category = get_type_indices(best.categories, self.stored_classes)
            is_mismatch = self.has_scores & (remap_codes(best.codes, class_by_category) != self._stored_best_classes)
            # A mismatch is harmless if this column was renamed too, so that the former name is gone.
            is_valid = not np.isin(self._stored_best_classes[is_mismatch], class_by_category).any()
            is_valid = is_valid and pd.Series(best).groupby(self._stored_best_classes).nunique().le(1).all()
        if not is_valid:
            raise create_concatenation_error(f"obsm[{self.keys.probabilities!r}]", "`tl.propagate` or `tl.predict`")


def _replace_categories(labels: pd.Categorical, names: list[Any]) -> pd.Categorical:
    """Give each category a name, and merge those with equal names."""
    codes, categories = pd.factorize(pd.Index(names))
    return pd.Categorical.from_codes(remap_codes(labels.codes, codes), categories)


def create_concatenation_error(slot: str, tools: str) -> InputError:
    return InputError(
        f"{slot} does not match its metadata in uns, as happens when the results of different runs are concatenated. "
        f"Run {tools} on the combined data."
    )


def prepend_categories(labels: pd.Categorical, cell_types: pd.Index) -> pd.Categorical:
    """Return the labels with `cell_types` as their first categories, followed by any others."""
    others = labels.categories[get_type_indices(labels.categories, cell_types) < 0]
    categories = cell_types.append(others) if len(others) else cell_types
    return pd.Categorical.from_codes(encode_labels(labels, categories), categories)
