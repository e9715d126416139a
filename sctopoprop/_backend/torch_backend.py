"""The PyTorch backend. It uses no sparse tensor, and on `mps` no float64, because that device has neither."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._backend.process_state import share_scope
from sctopoprop._backend.protocol import DeviceArray, InvertedLists
from sctopoprop._backend.torch_search import pad_lists, search_lists
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray
from sctopoprop._utils.validation import import_optional

FLOAT32_DEVICE_TYPES = ("mps",)

_search_lock = Lock()  # concurrent searches would only multiply the temporary memory


@dataclass(unsafe_hash=True)
class TorchBackend:
    """Implements `ArrayBackend` on one PyTorch device."""

    device: str
    block_rows = 2**17
    block_values = 2**26

    def __post_init__(self) -> None:
        try:
            self.to_device(np.zeros(1, np.float32))
        except (AssertionError, RuntimeError, TypeError) as error:  # a build without CUDA raises AssertionError
            raise InputError(f"PyTorch can't use device={self.device!r}: {str(error).splitlines()[0]}") from error

    @property
    def _torch(self) -> Any:
        return import_optional("torch", "gpu")

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Disable TF32 and autocast, whose precision is too low to rank neighbor distances."""
        torch = self._torch
        with share_scope(_use_full_precision, torch), torch.autocast(torch.device(self.device).type, enabled=False):
            yield

    def supports(self, dtype: np.dtype[Any]) -> bool:
        return dtype != np.float64 or self._torch.device(self.device).type not in FLOAT32_DEVICE_TYPES

    def to_device(self, array: NDArray[Any]) -> DeviceArray:
        return self._torch.as_tensor(np.require(array, requirements=["C", "W"]), device=self.device)

    def sparse_to_device(self, matrix: CSRMatrix) -> list[DeviceArray]:
        return list(map(self.to_device, (matrix.indptr.astype(matrix.indices.dtype), matrix.indices, matrix.data)))

    def lists_to_device(self, lists: InvertedLists) -> InvertedLists:
        names = ("tiles", "list_starts", "centroids", "adjacent_lists")
        return pad_lists(replace(lists, **{name: self.to_device(getattr(lists, name)) for name in names}))

    def to_host(self, array: DeviceArray) -> NDArray[Any]:
        return array.cpu().numpy()

    def allocate_like(self, array: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        return array.new_empty(shape)

    def multiply_sparse(
        self, matrix: list[DeviceArray], values: DeviceArray, out: DeviceArray, n_total_rows: int
    ) -> None:
        """Compute the CSR product with `embedding_bag`, with one bag per row."""
        indptr, indices, data = matrix
        out[:] = self._torch.nn.functional.embedding_bag(
            indices, values.reshape(len(values), -1), indptr[:-1], mode="sum", per_sample_weights=data
        ).reshape(out.shape)

    def search_lists(
        self, lists: InvertedLists, queries: FloatMatrix, assigned_lists: IndexArray, n_neighbors: int
    ) -> tuple[IndexArray, FloatMatrix]:
        with _search_lock:
            offsets, distances = search_lists(
                lists, self.to_device(queries), self.to_device(assigned_lists), n_neighbors
            )
            return self.to_host(offsets), self.to_host(distances)


@contextmanager
def _use_full_precision(torch: Any) -> Iterator[None]:
    previous = {
        settings: settings.fp32_precision for settings in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)
    }
    for settings in previous:
        settings.fp32_precision = "ieee"
    try:
        yield
    finally:
        for settings, precision in previous.items():
            settings.fp32_precision = precision
