"""Names for the array types that the packages exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
Sparse = Any  # a scipy.sparse.csr_array
Texts = NDArray[np.object_]  # of str
