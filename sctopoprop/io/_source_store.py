"""A read-only zarr store whose chunks come from a `MatrixSource`.

anndata accepts only its own on-disk types, by exact class, so a checked matrix is a `zarr.Array` over this store.
"""

import math
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import zarr
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, Store
from zarr.storage import MemoryStore

from sctopoprop.io._matrix_sources import HDF5Source, MatrixSource

MIN_CHUNK_VALUES = 2**20  # amortizes the overhead of a request, and is a small part of a block of rows
CHUNK_SEPARATOR = "/c/"


@dataclass(frozen=True)
class ArrayLayout:
    shape: tuple[int, ...]
    chunk_shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def from_array(cls, array: Any) -> Self:
        """Use a multiple of the stored chunk shape, so that no stored chunk is decoded for two chunks."""
        chunk_shape = list(array.chunks or [1] * array.ndim)
        for axis in reversed(range(array.ndim)):
            factor = math.ceil(MIN_CHUNK_VALUES / math.prod(chunk_shape))
            chunk_shape[axis] = max(1, min(chunk_shape[axis] * factor, array.shape[axis]))
        return cls(tuple(array.shape), tuple(chunk_shape), array.dtype.newbyteorder("<"))


class SourceStore(Store):
    """Presents HDF5 datasets or zarr arrays under their own names, as uncompressed zarr arrays."""

    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __init__(self, source: MatrixSource, element: Any, arrays: Sequence[Any]) -> None:
        super().__init__(read_only=True)
        self.source = source
        self.layouts = {array.name: ArrayLayout.from_array(array) for array in arrays}
        self.metadata = build_metadata(element, self.layouts)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __str__(self) -> str:
        return str(self.source.path)

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        array_name, _, chunk_key = f"/{key}".rpartition(CHUNK_SEPARATOR)
        if key in self.metadata:
            content = prototype.buffer.from_bytes(self.metadata[key])
        elif array_name in self.layouts:
            chunk = await self.read_chunk(array_name, [int(index) for index in chunk_key.split("/")])
            content = prototype.buffer.from_array_like(chunk.reshape(-1).view(np.uint8))
        else:
            return None
        return await MemoryStore({key: content}).get(key, prototype, byte_range)  # applies the byte range

    async def read_chunk(self, array_name: str, chunk_indices: Sequence[int]) -> np.ndarray:
        layout = self.layouts[array_name]
        selection = tuple(
            slice(index * size, (index + 1) * size)
            for index, size in zip(chunk_indices, layout.chunk_shape, strict=True)
        )
        values = await self.source.read_selection(array_name, selection)
        if values.shape != layout.chunk_shape:  # zarr expects the last chunk of an axis at full size
            values = np.pad(values, [(0, padding) for padding in np.subtract(layout.chunk_shape, values.shape)])
        return np.ascontiguousarray(values, dtype=layout.dtype)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def exists(self, key: str) -> bool:
        return key in self.metadata

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in self.metadata:
            if key.startswith(prefix):
                yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        directory = f"{prefix.rstrip('/')}/".lstrip("/")
        names = {key.removeprefix(directory).partition("/")[0] async for key in self.list_prefix(directory)}
        for name in names:
            yield name


class SourceGroup(zarr.Group):
    """A group of a `SourceStore`, whose arrays can be passed to h5py."""

    def __getitem__(self, path: str) -> Any:
        member = super().__getitem__(path)
        if isinstance(member, zarr.Group):
            return SourceGroup(member._async_group)
        if isinstance(self.store.source, HDF5Source):
            # h5py holds its global lock while it converts an argument, so a read on zarr's I/O thread would deadlock.
            member.__array__ = partial(self.store.source.load_dataset, member.name)
        return member


def build_metadata(element: Any, layouts: dict[str, ArrayLayout]) -> dict[str, bytes]:
    """Return the zarr metadata files of a dense or sparse matrix, by key."""
    files: dict[str, Any] = {}
    root = zarr.create_group(files, zarr_format=3)
    for array_name, layout in layouts.items():
        root.create_array(
            array_name, shape=layout.shape, chunks=layout.chunk_shape, dtype=layout.dtype, compressors=None
        )
    names = [name for name in ("encoding-type", "encoding-version", "shape") if name in element.attrs]
    root[element.name].update_attributes({name: np.asarray(element.attrs[name]).tolist() for name in names})
    return {key: buffer.to_bytes() for key, buffer in files.items()}
