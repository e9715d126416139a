import numpy as np
import xxhash
from scipy import sparse

from sctopoprop._utils.hashing import compute_digest

VALUES = np.arange(6, dtype=np.int32).reshape(2, 3)


def test_compute_digest_keeps_byte_layout_of_format_1():
    assert compute_digest("a", VALUES) == xxhash.xxh3_128_hexdigest(b"'a';(2, 3)int32" + VALUES.tobytes())


def test_compute_digest_ignores_memory_order():
    assert compute_digest(np.asfortranarray(VALUES)) == compute_digest(VALUES)


def test_compute_digest_distinguishes_shape_dtype_pattern_and_boundaries():
    inputs = [
        [VALUES],
        [VALUES.reshape(3, 2)],
        [VALUES.view(np.float32)],
        [sparse.csr_matrix([[1, 0]])],
        [sparse.csr_matrix([[0, 1]])],
        [1, 23],
        [12, 3],
    ]
    assert len({compute_digest(*parts) for parts in inputs}) == len(inputs)
