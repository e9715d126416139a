"""Convert a command's arguments to the arguments of the Python functions."""

import inspect
import re
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from anndata import AnnData

from sctopoprop import io, tl
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._domain.hierarchy import is_ontology
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.validation import import_optional
from sctopoprop.cli._options import OPTIONS
from sctopoprop.cli._validation import get_label_path

PATH_PARAMETERS = ("labels", "markers", "parents", "data", "model")  # the functions take the content of these files
MAX_LISTED_COLUMNS = 20
SHEET_PARAMETER_PATTERN = re.compile(r"(?<=`)sheet(?=`)|^sheet(?==)")


def select_options(function: Callable[..., Any], args: Namespace) -> dict[str, Any]:
    """Return each given command-line option that `function` has a parameter for."""
    accepted_parameters = inspect.signature(function).parameters.keys() - PATH_PARAMETERS
    values = {option.parameter: getattr(args, option.parameter, None) for option in OPTIONS}
    return {name: value for name, value in values.items() if name in accepted_parameters and value is not None}


def call_with_options[T](function: Callable[..., T], args: Namespace, /, *positional: Any, **overrides: Any) -> T:
    return function(*positional, **(select_options(function, args) | overrides))


def call_reader[T](
    reader: Callable[..., T], sheet_option: str, args: Namespace, /, *positional: Any, **overrides: Any
) -> T:
    """Call a table reader with the value of `sheet_option` as its `sheet`, and name that option in its messages."""
    try:
        with warnings.catch_warnings(record=True) as caught_warnings:
            return call_with_options(reader, args, *positional, sheet=getattr(args, sheet_option), **overrides)
    except InputError as error:
        raise InputError(SHEET_PARAMETER_PATTERN.sub(sheet_option, str(error))) from None
    finally:
        for warning in caught_warnings:
            message = SHEET_PARAMETER_PATTERN.sub(sheet_option, str(warning.message))
            warnings.warn(message, warning.category, stacklevel=2)


def load_data(args: Namespace) -> AnnData:
    logger.info("Reading %s.", args.data)
    adata = io.read_data(args.data, dask=bool(getattr(args, "scheduler", None)))
    logger.info("Read %d cells and %d features.", adata.n_obs, adata.n_vars)
    return adata


@dataclass(frozen=True, eq=False)
class CommandInputs:
    """The data, labels, marker genes and type hierarchy of a command that takes labels."""

    args: Namespace
    adata: AnnData
    labels: pd.Series | str | None  # a str names an obs column
    markers: pd.DataFrame | list[str] | None  # a list names built-in sets
    parents: Any

    @classmethod
    def from_arguments(cls, args: Namespace) -> Self:
        """Read the small files first, so that their errors appear early."""
        markers = args.markers
        if isinstance(markers, Path):
            markers = call_reader(io.read_markers, "marker_sheet", args, markers)
        parents = args.parents
        if isinstance(parents, Path):
            parents = call_reader(io.read_parents, "parent_sheet", args, parents)
        adata = load_data(args)
        return cls(args, adata, read_label_argument(args, adata), markers, parents)

    def add_labels(self, labels: pd.Series) -> Self:
        """Return a copy with more labels. The function that receives them reports conflicts."""
        existing_labels = self._get_column_labels(self.labels) if isinstance(self.labels, str) else self.labels
        if existing_labels is None or existing_labels.empty:
            return replace(self, labels=labels)
        return replace(self, labels=pd.concat([existing_labels.astype(object), labels.astype(object)]))

    def call_with_labels[T](self, function: Callable[..., T], *positional: Any) -> T:
        """Select seed cells from the marker genes, if any, and call a function of `tl` that takes labels."""
        with connect_to_scheduler(self.args.scheduler):
            seeds_key = None
            if self.markers is not None:
                logger.info("Selecting seed cells from the marker genes.")
                # read_markers has already applied `species` and `tissue`.
                call_with_options(tl.seed_from_markers, self.args, self.adata, self.markers, species=None, tissue=None)
                seeds_key = ResultKeys(getattr(self.args, "key_added", DEFAULT_KEY)).seeds
            labels = {} if self.labels is None else self.labels
            return call_with_options(
                function,
                self.get_term_arguments(),
                self.adata,
                *positional,
                labels=labels,
                parents=self.parents,
                seeds_key=seeds_key,
            )

    def get_term_arguments(self) -> Namespace:
        """Return the arguments with `term_ids` as a Series, and without a `tissue` that is only for the markers."""
        pairs = getattr(self.args, "term_ids", None)
        term_ids = pairs and pd.Series([term_id for _, term_id in pairs], [name for name, _ in pairs])
        tissue = self.args.tissue if is_ontology(self.parents) else None
        return Namespace(**vars(self.args) | {"term_ids": term_ids, "tissue": tissue})

    def _get_column_labels(self, column: str) -> pd.Series:
        """Return an obs column, indexed by cluster if `--groupby` is given."""
        labels = self.adata.obs[column]
        if self.args.groupby is None:
            return labels
        clusters = self.adata.obs[self.args.groupby]
        return labels.set_axis(clusters)[clusters.notna().to_numpy()]


@contextmanager
def connect_to_scheduler(address: str | None) -> Iterator[None]:
    """Connect a Dask client for the duration of the block, if `address` is given."""
    if not address:
        yield
        return
    try:
        client = import_optional("distributed", "dask").Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to the Dask cluster at scheduler={address!r}: {error}.") from None
    with client:
        logger.info("Connected to a Dask cluster of %d workers.", len(client.nthreads()))
        yield


def read_label_argument(args: Namespace, adata: AnnData) -> pd.Series | str | None:
    if label_path := get_label_path(args):
        return call_reader(
            io.read_labels, "label_sheet", args, label_path, adata, allow_empty=args.command in ("suggest", "label")
        )
    if args.labels is not None and args.labels not in adata.obs.columns:
        columns = format_examples(adata.obs.columns, MAX_LISTED_COLUMNS)
        raise InputError(f"labels={args.labels!r} is neither a file nor an obs column. The columns are {columns}.")
    if any(value is not None for value in (args.column, args.cell_column, args.label_sheet)):
        raise InputError(
            "`column`, `cell_column` and `label_sheet` apply to a label file, but `labels` names an obs column."
        )
    return args.labels
