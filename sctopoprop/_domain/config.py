"""The validated options of a call, grouped by the pipeline stage that uses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, get_args

import numpy as np
import pandas as pd

from sctopoprop._core.methods.protocol import MethodSpec
from sctopoprop._core.methods.registry import DEFAULT_METHOD, get_method
from sctopoprop._domain.modality import Assay
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.validation import check_integer, check_interval

type BatchKey = str | Sequence[str] | None
type Mask = str | np.ndarray | None
type Rng = int | np.random.Generator | None

ASSAYS: tuple[Assay, ...] = get_args(Assay.__value__)
MATRIX_PROTEIN_KEY = "X"  # the `protein_key` of the antibodies among the features of the expression matrix
MAX_BETA = 30  # exp(2 * beta) must fit in float32


@dataclass(frozen=True)
class DataConfig:
    use_rep: str | None = None
    n_pcs: int | None = None
    layer: str | None = None
    gene_symbols: str | None = None
    assay: Assay | None = None
    protein_key: str | None = None
    batch_key: BatchKey = None
    groupby: str | None = None
    within: str | None = None
    seeds_key: str | None = None
    mask_obs: Mask = None
    mask_var: Mask = None

    def __post_init__(self) -> None:
        _check_field_types(self)
        if self.assay not in (None, *ASSAYS):
            raise InputError(f"`assay` must be one of {', '.join(map(repr, ASSAYS))}, got {self.assay!r}.")
        if not all(isinstance(name, str) for name in self.batch_keys):
            raise InputError(f"`batch_key` must be a string or a list of strings, got {self.batch_key!r}.")
        if len(set(self.batch_keys)) < len(self.batch_keys):
            raise InputError(f"`batch_key` must name each column once, got {self.batch_key!r}.")

    @property
    def batch_keys(self) -> list[str]:
        names: Any = [] if self.batch_key is None else self.batch_key
        return list(names) if isinstance(names, list | tuple | np.ndarray | pd.Index) else [names]


@dataclass(frozen=True)
class GraphConfig:
    neighbors_key: str | None = None
    n_neighbors: int | None = None
    metric: str | None = None

    def __post_init__(self) -> None:
        _check_field_types(self)


@dataclass(frozen=True)
class DirectionConfig:
    time_key: str | None = None
    root: Any = None
    transitions_key: str | None = None

    def __post_init__(self) -> None:
        _check_field_types(self)
        if self.root is not None and not np.isscalar(self.root):
            raise InputError(f"`root` must be one cell or one cell type, got a {type(self.root).__name__}.")
        if len(get_set_options(self)) > 1:
            raise InputError("Only one of `time_key`, `root` and `transitions_key` can be given.")


@dataclass(frozen=True)
class MethodConfig:
    """A method, and overrides of the fields of its parameter class."""

    method: str = DEFAULT_METHOD
    alpha: float | None = None
    beta: float | None = None
    tau: float | None = None
    eps: float | None = None
    n_modes: int | None = None
    max_iter: int | None = None

    def __post_init__(self) -> None:
        get_method(self.method)
        _check_field_types(self)
        if self.alpha is not None:
            check_interval("alpha", self.alpha, 0, 1, closed="neither")
        if self.beta is not None:
            check_interval("beta", self.beta, -MAX_BETA, MAX_BETA)
        if self.tau is not None:
            check_interval("tau", self.tau, 0, math.inf, closed="neither")
        if self.eps is not None:
            check_interval("eps", self.eps, 0, 1)

    @property
    def spec(self) -> MethodSpec:
        return get_method(self.method)

    @property
    def ignored_options(self) -> list[str]:
        """The options that are set, but are not parameters of the method."""
        accepted = {"method", *(field.name for field in fields(self.spec.params_class))}
        return [name for name in get_set_options(self) if name not in accepted]

    def create_params(self) -> Any:
        excluded = {"method", *self.ignored_options}
        overrides = {name: value for name, value in get_set_options(self).items() if name not in excluded}
        return self.spec.params_class(**overrides)


@dataclass(frozen=True)
class UncertaintyConfig:
    coverage: float = 0.9
    max_error: float = 0.05
    calibrate: bool = True
    find_unknown: bool = True
    ensemble: int = 0

    def __post_init__(self) -> None:
        check_interval("coverage", self.coverage, 0, 1, closed="neither")
        check_interval("max_error", self.max_error, 0, 1, closed="neither")
        check_integer("ensemble", self.ensemble, 0)


@dataclass(frozen=True)
class AnnotationConfig:
    data: DataConfig
    graph: GraphConfig
    direction: DirectionConfig
    method: MethodConfig
    uncertainty: UncertaintyConfig
    seed: int
    keeps_row_order: bool = False  # only to repeat a stored run that did not sort the cells

    @property
    def input_columns(self) -> list[str]:
        """The obs columns that the options name."""
        data = self.data
        names = (*data.batch_keys, data.groupby, data.within, data.mask_obs, data.seeds_key, self.direction.time_key)
        return [name for name in names if isinstance(name, str)]

    @property
    def input_keys(self) -> list[str]:
        """The keys of all slots that the options name."""
        keys = (self.data.use_rep, self.data.protein_key, self.graph.neighbors_key, self.direction.transitions_key)
        return [*self.input_columns, *filter(None, keys)]

    def with_options(self, **options: Any) -> AnnotationConfig:
        """Return a copy in which each option is set in the group that has a field of its name."""
        # NumPy scalars, which files return, have other digests than Python's and can't be written as JSON.
        remaining = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
        groups = {}
        for group_name in ("data", "graph", "direction", "method", "uncertainty"):
            group = getattr(self, group_name)
            changes = {field.name: remaining.pop(field.name) for field in fields(group) if field.name in remaining}
            groups[group_name] = replace(group, **changes)
        if remaining:
            raise InputError(f"`{next(iter(remaining))}` is not an option.")
        return replace(self, **groups)


def create_config(*, rng: Rng = 0, **options: Any) -> AnnotationConfig:
    """Validate the options of a public function."""
    defaults = AnnotationConfig(
        DataConfig(), GraphConfig(), DirectionConfig(), MethodConfig(), UncertaintyConfig(), resolve_seed(rng)
    )
    return defaults.with_options(**options)


def resolve_seed(rng: Rng) -> int:
    """Return an integer `rng` as it is, and draw a seed from a generator or from None."""
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`rng` must be a non-negative integer, a numpy.random.Generator or None, got {rng!r}."
        ) from error
    return int(rng) if isinstance(rng, Integral) else int(generator.integers(2**31))


def get_set_options(group: object) -> dict[str, Any]:
    """Return the fields of a config group that are not None."""
    return {name: value for name, value in vars(group).items() if value is not None}


def _check_field_types(group: Any) -> None:
    for field in fields(group):
        value = getattr(group, field.name)
        if value is None:
            continue
        if field.type == str | None and not isinstance(value, str):
            raise InputError(f"`{field.name}` must be a string, got a {type(value).__name__}.")
        if field.type == int | None:
            check_integer(field.name, value)
