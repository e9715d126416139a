"""Array functions that accept both NumPy arrays and PyTorch tensors."""

import sys
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from sctopoprop._backend.protocol import ArrayBackend, DeviceArray
from sctopoprop._utils.arrays import MIN_LOGIT


def get_namespace(array: DeviceArray) -> Any:
    """Return the module with the functions for `array`: numpy or torch."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def copy_to_device[Model](model: Model, backend: ArrayBackend) -> Model:
    """Return a nested dataclass with its floating-point arrays on the device, in float32."""
    value: Any = model
    if is_dataclass(value) and not isinstance(value, type):
        changes = {field.name: copy_to_device(getattr(value, field.name), backend) for field in fields(value)}
        value = replace(value, **changes)
    elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
        value = backend.to_device(value.astype(np.float32, copy=False))
    return value


def apply_softmax_to_columns(logits: DeviceArray) -> DeviceArray:
    """Overwrite each column of `logits` with its softmax. With a row per class, the reductions are vectorized."""
    xp = get_namespace(logits)
    logits -= xp.amax(logits, axis=0)
    xp.exp(xp.clip(logits, MIN_LOGIT, None, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits


def augment_points(points: DeviceArray) -> DeviceArray:
    """Return the rows `[-2 x, |x|^2, 1]`. Their inner products with `augment_queries` are squared distances."""
    xp = get_namespace(points)
    squared_norms = xp.einsum("ij,ij->i", points, points)
    return xp.column_stack([-2 * points, squared_norms, xp.ones_like(squared_norms)])


def augment_queries(queries: DeviceArray) -> DeviceArray:
    """Return the rows `[q, 1, |q|^2]`."""
    xp = get_namespace(queries)
    squared_norms = xp.einsum("ij,ij->i", queries, queries)
    return xp.column_stack([queries, xp.ones_like(squared_norms), squared_norms])
