"""The tasks of the cross-study benchmark: pairs of a reference and a query, from a task file or a simulation."""

import json
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.expression import has_expression, read_expression
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._domain.cell_types import parse_cell_types
from sctopoprop._domain.config import DataConfig
from sctopoprop._domain.gene_matching import align_genes
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, CSRMatrix, IndexArray
from sctopoprop.benchmark._cell_filter import compute_filter_mask
from sctopoprop.benchmark._dataset_experiments import MIN_TYPES
from sctopoprop.benchmark._measurements import Record
from sctopoprop.io import read_data

TASK_LIST_KEY = "matched"
TASK_FIELDS: dict[str, type] = {"name": str, "reference": dict, "query": dict}
STUDY_FIELDS: dict[str, type] = {"file": str, "where": str, "label": str, "rename": dict}
DEFAULT_LABEL_KEY = "cell_type"
MAX_CELLS = {"reference": 20_000, "query": 10_000}
MIN_SHARED_GENES = 10

SIMULATED_TYPES = ("A", "B", "C", "D", "E")
N_SIMULATED_GENES = 300
N_SIMULATED_QUERY_GENES = 240
# Standard deviations of log expression rates.
GENE_STD = 1
TYPE_STD = 0.25
STUDY_STD = 0.5


@dataclass(frozen=True, eq=False)
class Study:
    """The labelled cells of one side of a task."""

    expression: CSRMatrix
    genes: pd.Index
    cell_types: np.ndarray  # of str
    normalization: NormalizationState = NormalizationState("counts")
    metadata: Record = field(default_factory=dict)

    def to_anndata(self, name_prefix: str) -> AnnData:
        """Return the expression values, without the labels."""
        obs = pd.DataFrame(index=[f"{name_prefix}{index}" for index in range(len(self.cell_types))])
        return AnnData(self.expression, obs=obs, var=pd.DataFrame(index=self.genes))


@dataclass(frozen=True, eq=False)
class CrossStudyTask:
    name: str
    reference: Study
    query: Study

    @property
    def is_known(self) -> BoolMask:
        """The mask of the query cells whose type is in the reference."""
        return np.isin(self.query.cell_types, self.reference.cell_types)

    def match_genes(self) -> IndexArray:
        """Return the index of the reference gene of each query gene, or -1."""
        abundances = np.asarray(self.reference.expression.sum(axis=0)).ravel()
        return align_genes(self.reference.genes, self.query.genes, abundances).reference_indices

    def count_shared_genes(self) -> int:
        return len(np.setdiff1d(self.match_genes(), [-1]))

    def get_metadata(self) -> Record:
        return {
            "task": self.name,
            "reference": self.reference.metadata,
            "query": self.query.metadata,
            "shared_genes": self.count_shared_genes(),
            "scored_cells": int(self.is_known.sum()),
        }


def read_tasks(path: Path, seed: int) -> list[CrossStudyTask]:
    """Read a task file and all its data, so that an invalid task fails before the first one runs."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the task file {path}: {error}") from error
    entries = content.get(TASK_LIST_KEY) if isinstance(content, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} must contain a JSON object with a non-empty list of tasks under {TASK_LIST_KEY!r}.")
    tasks: dict[str, CrossStudyTask] = {}
    for number, entry in enumerate(entries, start=1):
        try:
            _validate_fields("The task", entry, TASK_FIELDS, TASK_FIELDS.keys())
            if entry["name"] in tasks:
                raise InputError(f"Task names must be distinct, got {entry['name']!r} twice.")
            tasks[entry["name"]] = _read_task(entry, path.parent, seed)
        except InputError as error:
            raise InputError(f"Task {number} of {path}: {error}") from error
    return list(tasks.values())


def _validate_fields(description: str, entry: Any, field_types: dict[str, type], required_keys: Set[str]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{description} must be a JSON object, got {entry!r}.")
    if missing_keys := required_keys - entry.keys():
        raise InputError(f"{description} lacks {format_examples(sorted(missing_keys))}.")
    for key, value in entry.items():
        if key not in field_types:
            raise InputError(f"{description} has the unknown key {key!r}. Valid keys: {', '.join(field_types)}.")
        if not isinstance(value, field_types[key]):
            expected = "a string" if field_types[key] is str else "a JSON object"
            raise InputError(f"`{key}` must be {expected}, got {value!r}.")


def _read_task(entry: Record, directory: Path, seed: int) -> CrossStudyTask:
    studies = {}
    for role, max_cells in MAX_CELLS.items():
        _validate_fields(f"`{role}`", entry[role], STUDY_FIELDS, {"file"})
        studies[role] = _read_study(entry[role], directory, max_cells, seed)
    task = CrossStudyTask(entry["name"], **studies)
    if len(set(task.reference.cell_types)) < MIN_TYPES:
        raise InputError(f"The reference must have at least {MIN_TYPES} cell types.")
    if not task.is_known.any():
        raise InputError("No cell type of the query is in the reference. Use `rename` to make their names agree.")
    if (n_genes := task.count_shared_genes()) < MIN_SHARED_GENES:
        raise InputError(f"The reference and the query must share at least {MIN_SHARED_GENES} genes, got {n_genes}.")
    return task


def _read_study(entry: Record, directory: Path, max_cells: int, seed: int) -> Study:
    path = directory / entry["file"]
    adata = read_data(path)
    labels = read_column(adata.obs, entry.get("label", DEFAULT_LABEL_KEY), f"the obs of {path.name}")
    cell_types = _rename_types(parse_cell_types(labels), entry.get("rename", {}))
    cell_mask = pd.notna(cell_types)
    if "where" in entry:
        cell_mask &= compute_filter_mask(adata.obs, entry["where"])
    if not cell_mask.any():
        raise InputError(f"No labelled cell of {path.name} is selected.")
    if not has_expression(adata, None):
        raise InputError(f"{path.name} has no expression matrix.")
    modality = read_expression(adata, DataConfig())
    if modality.normalization.kind != "counts":
        raise InputError(f"{path.name} must contain counts or log-normalised counts, got {modality.normalization}.")

    cell_indices = subsample(np.flatnonzero(cell_mask), max_cells, seed)
    expression = CSRMatrix(modality.matrix.load_rows(cell_indices, ComputeContext()), dtype=np.float32)
    metadata = entry | {"file": path.name, "cells": len(cell_indices), "citation": str(adata.uns.get("citation", ""))}
    return Study(
        expression[:, modality.feature_mask],
        modality.feature_names[modality.feature_mask],
        cell_types[cell_indices].astype(str),
        modality.normalization,
        metadata,
    )


def _rename_types(cell_types: pd.Categorical, new_names: dict[str, str]) -> np.ndarray:
    """Return the name of each cell's type, or None."""
    names = [str(name) for name in cell_types.categories]
    _validate_fields("`rename`", new_names, dict.fromkeys(names, str), set())
    return np.array([*(new_names.get(name, name) for name in names), None], object)[cell_types.codes]


def simulate_task(n_cells: int, seed: int) -> CrossStudyTask:
    """Draw Poisson counts for two studies. The query has fewer genes, and each study scales each gene at random."""
    rng = np.random.default_rng(seed)
    log_rates = rng.normal(0, GENE_STD, N_SIMULATED_GENES)
    log_rates = log_rates + rng.normal(0, TYPE_STD, (len(SIMULATED_TYPES), N_SIMULATED_GENES))

    def simulate_study(n_genes: int) -> Study:
        type_codes = rng.integers(len(SIMULATED_TYPES), size=n_cells)
        rates = np.exp(log_rates[type_codes, :n_genes] + rng.normal(0, STUDY_STD, n_genes))
        genes = pd.Index([f"gene{index}" for index in range(n_genes)])
        return Study(CSRMatrix(rng.poisson(rates), dtype=np.float32), genes, np.array(SIMULATED_TYPES)[type_codes])

    return CrossStudyTask("simulated", simulate_study(N_SIMULATED_GENES), simulate_study(N_SIMULATED_QUERY_GENES))
