"""Where the means of K classes lie: at the corners of a regular simplex, each pair 2 apart."""

from functools import cache

import numpy as np

from mtbayes.arrays import Floats


@cache
def corners(n_classes: int) -> Floats:
    """Return the (K, K - 1) coordinates of the corners, which are -1 and +1 for two classes.

    The columns add up to 0, and corners.T @ corners = 2 I.
    """
    axis = np.arange(1, n_classes)
    row = np.arange(n_classes)[:, None]
    coordinates: Floats = (axis * (row == axis) - (row < axis)) * np.sqrt(2 / (axis * (axis + 1)))
    coordinates.flags.writeable = False
    return coordinates
