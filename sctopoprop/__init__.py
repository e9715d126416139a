"""Annotate single cells from a few labels, with calibrated uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sctopoprop._utils.exceptions import DataWarning, InputError

if TYPE_CHECKING:
    from sctopoprop import app, datasets, get, io, ontology, pl, tl
    from sctopoprop._session.session import AnnotationSession
    from sctopoprop.tl import LabelPropagator, Model

__all__ = [
    "AnnotationSession",
    "DataWarning",
    "InputError",
    "LabelPropagator",
    "Model",
    "app",
    "datasets",
    "get",
    "io",
    "ontology",
    "pl",
    "tl",
]

_CLASS_MODULES = {"AnnotationSession": "_session.session", "LabelPropagator": "tl", "Model": "tl"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` is fast and matplotlib is loaded only for plots."""
    if name in _CLASS_MODULES:
        return getattr(import_module(f"sctopoprop.{_CLASS_MODULES[name]}"), name)
    if name in __all__:
        return import_module(f"sctopoprop.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("sctopoprop")
    raise AttributeError(f"module 'sctopoprop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
