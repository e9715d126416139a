"""The messages between the page and Python, which are the same over HTTP and over a widget's channel.

A request is the JSON object `{"method": name, "params": {...}}`, in which a set of cells is a bit mask in base64. A
reply is the length of a JSON text as a little-endian uint32, that text, and the bytes of the arrays that it names.
"""

import base64
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import IndexArray

type Reply = dict[str, Any]

ALIGNMENT = 4  # bytes, of the largest item of an array
MAX_OVERHEAD_BYTES = 2**16


def get_max_request_size(n_cells: int) -> int:
    return MAX_OVERHEAD_BYTES + n_cells // 6  # base64 holds six bits per character


def decode_cells(text: str, n_cells: int) -> IndexArray:
    try:
        packed = np.frombuffer(base64.b64decode(text, validate=True), np.uint8)
    except ValueError:
        packed = np.empty(0, np.uint8)
    if len(packed) != -(-n_cells // 8):
        raise InputError(f"`cells` must be a bit mask of {n_cells:,} cells in base64.")
    if not (cells := np.flatnonzero(np.unpackbits(packed, count=n_cells, bitorder="little"))).size:
        raise InputError("No cell is selected.")
    return cells


def answer_request(methods: Mapping[str, Callable[..., Any]], content: bytes | str) -> bytes:
    """Call a method, whose parameters must be annotated with JSON types. The reply has its `value` or an `error`."""
    try:
        return _encode_reply({"value": _call_method(methods, content)})
    except Exception as error:
        return _encode_reply({"error": describe_error(error)})


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, InputError | ImportError):
        return str(error)
    logger.error("The app failed: %r", error, exc_info=error)
    return f"Internal error: {error!r}. Your labels are saved in the journal."


def _call_method(methods: Mapping[str, Callable[..., Any]], content: bytes | str) -> Any:
    try:
        request = json.loads(content)
        method = methods[request["method"]]
        signature = inspect.signature(method)
        arguments = signature.bind(**request["params"]).arguments
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"The request is invalid: {error}.") from None
    for name, value in arguments.items():
        if type(value) is not (expected_type := signature.parameters[name].annotation):
            raise InputError(f"`{name}` must be of type {expected_type.__name__}, got {type(value).__name__}.")
    return method(**arguments)


def _encode_reply(reply: Mapping[str, Any]) -> bytes:
    buffers: list[bytes] = []

    def encode_array(values: np.ndarray) -> dict[str, Any]:
        offset = sum(map(len, buffers))
        buffers.extend([values.tobytes(), bytes(-values.nbytes % ALIGNMENT)])
        return {"$array": values.dtype.name, "offset": offset, "length": values.size}

    text = json.dumps(reply, default=encode_array, allow_nan=False).encode()
    text += b" " * (-len(text) % ALIGNMENT)
    return b"".join([len(text).to_bytes(ALIGNMENT, "little"), text, *buffers])
