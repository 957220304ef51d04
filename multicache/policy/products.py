"""Small matrix products that wake no BLAS threads, which would spin and slow every request."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# OpenBLAS keeps a product of up to so many multiplications on the calling thread.
_ON_ONE_THREAD = 2**18


def product(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """`left @ right.T`, as a sum over slices of their columns."""
    step = max(_ON_ONE_THREAD // (len(left) * len(right)), 1)
    total = np.zeros((len(left), len(right)), left.dtype)
    for start in range(0, left.shape[1], step):
        total += left[:, start : start + step] @ right[:, start : start + step].T
    return total
