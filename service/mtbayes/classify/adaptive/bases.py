"""Dense coordinates for sparse rows, so that the linear learners can work on them unchanged.

Each basis comes with the map that turns (d, C) weights on its coordinates into (V, C) weights on the columns.
"""

from collections.abc import Callable

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints, Sparse
from mtbayes.progress import checkpoint

ToColumns = Callable[[Floats], Floats]

_DENSE_SHARE = 0.03  # a column that is filled in more of the rows is faster to multiply as a dense one
_JITTER = 1e-3  # of a row's mean squared length; it allows for equal rows, and for rounding
_MAX_STEPS, _PATIENCE, _PROGRESS = 100, 3, 0.999


def row_basis(matrix: Sparse) -> tuple[Floats, ToColumns]:
    """Give n rows n coordinates with the same inner products, by Cholesky's factor. That loses nothing, as a
    ridge regression's weights are a combination of its rows.
    """
    from scipy.linalg import cholesky, solve_triangular  # slow to load

    n_rows = matrix.shape[0]
    is_common = np.bincount(matrix.indices, minlength=matrix.shape[1]) > _DENSE_SHARE * n_rows
    rare, common = matrix[:, ~is_common], matrix[:, is_common].tocsc()
    gram = (rare @ rare.T).toarray()
    for start in range(0, common.shape[1], 2048):
        checkpoint()
        dense = common[:, start : start + 2048].toarray()
        gram += dense @ dense.T
    gram.flat[:: n_rows + 1] += _JITTER * (gram.diagonal() + gram.diagonal().mean()) + 1e-30
    factor = cholesky(gram.T, overwrite_a=True, check_finite=False)
    return factor.T, lambda weights: matrix.T @ solve_triangular(factor, weights, check_finite=False)


def regress(matrix: Sparse, targets: Floats, tasks: Ints, shown: Bools, hidden: Bools) -> Floats:
    """Return the (V, K) least-squares weights of the rows shown, with an intercept for each task.

    Each step of conjugate gradients fits more closely, much as a smaller ridge would, so one run passes
    through every degree of shrinkage. The step that best fits the hidden rows is kept.
    """
    from scipy.sparse import csr_array  # slow to load

    sizes = np.maximum(np.bincount(tasks, shown), 1)
    means = csr_array(((shown / sizes[tasks]).astype(np.float32), (tasks, np.arange(len(tasks)))))
    residuals, mask = targets - (means @ targets)[tasks], shown[:, None]
    weights = np.zeros((matrix.shape[1], targets.shape[1]), np.float32)
    direction, best, last = weights.copy(), weights.copy(), np.inf
    losses = [np.sum(residuals[hidden] ** 2, dtype=float)]
    for step in range(_MAX_STEPS):
        checkpoint()
        gradient = matrix.T @ (residuals * mask)
        size = float(np.vdot(gradient, gradient)) + 1e-30
        direction *= size / last
        direction += gradient
        change = matrix @ direction
        change -= (means @ change)[tasks]
        length, last = size / (float(np.sum(change[shown] ** 2, dtype=float)) + 1e-30), size
        weights += np.multiply(direction, length, out=gradient)
        residuals -= length * change
        losses.append(np.sum(residuals[hidden] ** 2, dtype=float))
        if losses[-1] <= min(losses) or not step:
            best[:] = weights
        if step >= _PATIENCE and min(losses[-_PATIENCE:]) > _PROGRESS * min(losses[:-_PATIENCE]):
            break
    return best
