"""Type aliases. A name states the rank and dtype of an array, which NumPy's stubs can't follow through arithmetic."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type FloatMatrix = NDArray[Any]
type FloatVector = NDArray[Any]
type IndexArray = NDArray[Any]
type BoolMask = NDArray[np.bool_]
type FilePath = str | PathLike[str]

CSRMatrix = sparse.csr_matrix  # also called as a constructor, which a `type` alias does not allow
type Matrix = Any  # a NumPy array or a CSRMatrix, in memory
