"""Groups the equal rows of a boolean matrix, such as equal prediction sets."""

import numpy as np
import pandas as pd

from sctopoprop._utils.typing import BoolMask, IndexArray

WORD_BITS = 32


def find_unique_rows(mask: BoolMask) -> tuple[BoolMask, IndexArray]:
    """Return the distinct rows in a deterministic order, and each row's index among them.

    Factorizing `WORD_BITS` packed columns at a time is faster than sorting the rows.
    """
    padded = np.zeros((len(mask), mask.shape[1] + -mask.shape[1] % WORD_BITS), bool)
    padded[:, : mask.shape[1]] = mask
    codes = np.zeros(len(mask), np.int64)
    for word in np.packbits(padded).view(np.uint32).reshape(len(mask), -1).T:
        codes, _ = pd.factorize(codes << WORD_BITS | word, sort=True)
    example_indices = np.empty(codes.max() + 1, int)
    example_indices[codes] = np.arange(len(codes))
    return mask[example_indices], codes
