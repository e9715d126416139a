"""Content digests."""

from typing import Any

import numpy as np
import xxhash
from scipy import sparse


def compute_digest(*parts: Any) -> str:
    """Return a 128-bit digest of arrays, sparse matrices and plain values.

    Digests are stored in results of format 1, so the byte layout must not change.
    """
    digest = xxhash.xxh3_128()
    for part in parts:
        if sparse.issparse(part):
            digest.update(compute_digest(part.shape, part.data, part.indices, part.indptr).encode())
        elif isinstance(part, np.ndarray):
            digest.update(f"{part.shape}{part.dtype}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            digest.update(f"{part!r};".encode())
    return digest.hexdigest()
