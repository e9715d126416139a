"""The container of a model: an .npz archive of arrays and one JSON header, with no pickle."""

import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._storage import model_schema
from sctopoprop._storage.migrations import migrate_parts
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop._utils.typing import FilePath

FORMAT_VERSION = 2
HEADER_NAME = "sctopoprop_model"
CORRUPT_FILE_ERRORS = (
    *(AttributeError, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError),
    *(BadZipFile, zlib.error),
)


def save_model(model: ReferenceModel, path: FilePath) -> None:
    arrays: dict[str, Any] = {}
    tree = _encode_node(model_schema.to_parts(model), arrays)
    arrays[HEADER_NAME] = np.array(json.dumps({"format": FORMAT_VERSION, "model": tree}))
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def load_model(path: FilePath) -> ReferenceModel:
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(arrays[HEADER_NAME].item())
            if header["format"] <= FORMAT_VERSION:
                return model_schema.from_parts(migrate_parts(_decode_node(header["model"], arrays), header["format"]))
        except CORRUPT_FILE_ERRORS as error:
            raise InputError(f"{path} is not a sctopoprop model, or is truncated or corrupt.") from error
    raise InputError(
        f"{path} has model format {header['format']}, from a newer sctopoprop. "
        f"This version reads formats up to {FORMAT_VERSION}: upgrade it."
    )


def _encode_node(value: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON tree of a value, and add its arrays to `arrays`."""
    if isinstance(value, model_schema.Part):
        return {
            "part": value.name,
            "fields": {name: _encode_node(child, arrays) for name, child in value.fields.items()},
        }
    if isinstance(value, np.ndarray):
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    return {"value": value}


def _decode_node(node: dict[str, Any], arrays: Any) -> Any:
    if "part" in node:
        return model_schema.Part(
            node["part"], {name: _decode_node(child, arrays) for name, child in node["fields"].items()}
        )
    return arrays[node["array"]] if "array" in node else node["value"]
