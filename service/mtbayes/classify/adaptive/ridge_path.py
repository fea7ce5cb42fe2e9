"""Ridge regression of one task's labels on its rows, at every ridge from one eigendecomposition."""

import math
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.progress import checkpoint

# In units of a row's mean squared length: from full whitening to the plain difference of the class means.
RIDGES = 4.0 ** np.arange(-4, 4) / 2
RIDGE_LOG_PRIOR = -0.15 * np.log(RIDGES) ** 2
_RANK_TOLERANCE = 1e-6  # the products are taken in float32


@dataclass(frozen=True)
class Cloud:
    """n centred rows Z, and their R principal axes. The first A rows are the scored ones."""

    centre: Floats  # (D,)
    n_rows: int
    rows: Floats | None  # (n, D), kept only if n < D
    basis: Floats  # (D, R), the orthonormal axes; if n < D then (n, R), the same as combinations of the rows
    eigenvalues: Floats  # (R,), of Z'Z
    coordinates: Floats  # (A, R)

    @property
    def variance(self) -> float:
        """Return a row's mean squared length, or 1 if all the rows are equal."""
        return float(self.eigenvalues.sum() / max(self.n_rows - 1, 1)) or 1.0

    def onto_axes(self, vectors: Floats) -> Floats:
        """Project (..., D, K) vectors, which gives (..., R, K)."""
        by_column = vectors.swapaxes(-2, 0).astype(np.float32)  # one product, and one pass over the rows
        flat = by_column.reshape(len(by_column), -1)
        projected = self.basis.T @ (flat if self.rows is None else self.rows @ flat)
        return (
            projected.reshape(len(projected), *by_column.shape[1:]).swapaxes(0, -2).astype(float, order="C")
        )

    def from_axes(self, coefficients: Floats) -> Floats:
        """Turn (R, K) coefficients into (D, K) vectors."""
        combined = self.basis @ coefficients.astype(np.float32)
        return combined if self.rows is None else self.rows.T @ combined

    def scores(self, coefficients: Floats) -> Floats:
        """Turn (..., R, K) coefficients into the (..., K, A) scores of the scored rows."""
        by_class = np.swapaxes(coefficients, -1, -2).astype(np.float32, order="C")
        *outer, rank = by_class.shape
        return (by_class.reshape(math.prod(outer), rank) @ self.coordinates.T).reshape(*outer, -1)

    def leverage(self, ridges: Floats) -> Floats:
        """Return the (L, A) weights of a row's own label in its fitted value, at (L,) ridges."""
        inverse = (1 / (self.eigenvalues + ridges[:, None])).astype(np.float32)
        return 1 / self.n_rows + inverse @ np.square(self.coordinates).T


@dataclass(frozen=True)
class RidgePath:
    """A task's labelled rows, and their centred one-hot labels Y."""

    cloud: Cloud
    counts: Floats  # (K,), of each class
    class_sums: Floats  # (D, K), Z'Y
    moments: Floats  # (R, K), the same on the axes
    targets: Floats  # (K, A), Y' at the scored rows
    ridges: Floats  # (L,)
    leverage: Floats  # (L, A)

    @property
    def inverse(self) -> Floats:
        """Return the (L, R) eigenvalues of (Z'Z + ridge)^-1."""
        return 1 / (self.cloud.eigenvalues + self.ridges[:, None])

    @property
    def coefficients(self) -> Floats:
        """Return the (L, R, K) weights on the axes."""
        return self.inverse[:, :, None] * self.moments

    @property
    def class_means(self) -> Floats:
        """Return the (K, D) means. That of an absent class is the centre."""
        return self.cloud.centre + (self.class_sums / np.maximum(self.counts, 1)).T

    def held_out(self, coefficients: Floats, leverage: Floats) -> Floats:
        """Return each row's (..., K, A) centred scores from a fit without it, given the fit with it."""
        residuals = (self.targets - self.cloud.scores(coefficients)) / np.maximum(1 - leverage, 1e-6)[
            ..., None, :
        ]
        return self.targets * (self.cloud.n_rows / max(self.cloud.n_rows - 1, 1)) - residuals


def ridge_path(rows: Floats, labels: Ints, n_classes: int, n_scored: int) -> RidgePath:
    """Decompose (n, D) float32 rows, which are overwritten."""
    cloud = cloud_of(rows, n_scored)
    counts = np.bincount(labels, minlength=n_classes).astype(float)
    targets = (np.eye(n_classes) - counts / len(labels)).astype(np.float32)[labels]
    class_sums, ridges = rows.T @ targets, RIDGES * cloud.variance
    scored = np.ascontiguousarray(targets[:n_scored].T)
    return RidgePath(
        cloud, counts, class_sums, cloud.onto_axes(class_sums), scored, ridges, cloud.leverage(ridges)
    )


def cloud_of(rows: Floats, n_scored: int) -> Cloud:
    """Decompose (n, D) float32 rows, which are centred in place. It costs n D min(n, D)."""
    checkpoint()
    n_rows, dimension = rows.shape
    centre = rows.mean(axis=0, dtype=float)
    rows -= centre.astype(np.float32)
    if n_rows < dimension:
        eigenvalues, vectors = _principal(rows @ rows.T)
        lengths = np.sqrt(eigenvalues).astype(np.float32)
        return Cloud(centre, n_rows, rows, vectors / lengths, eigenvalues, vectors[:n_scored] * lengths)
    eigenvalues, basis = _principal(rows.T @ rows)
    return Cloud(centre, n_rows, None, basis, eigenvalues, rows[:n_scored] @ basis)


def inverse_root(gram: Floats, ridge: Floats | float) -> Floats:
    """Return the triangular float32 R with R R' = (gram + diag(ridge))^-1, for a regression at one ridge."""
    from scipy.linalg import lapack  # slow to load

    matrix = gram.astype(float)
    matrix.flat[:: len(gram) + 1] += ridge
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return np.asarray(lapack.dtrtri(factor, overwrite_c=True)[0], np.float32)


def _principal(gram: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues of a float32 matrix that stand above rounding, and their eigenvectors."""
    from scipy.linalg import eigh  # slow to load; NumPy's works in float64, at twice the cost

    eigenvalues, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    first = np.searchsorted(eigenvalues, max(_RANK_TOLERANCE * eigenvalues[-1], 1e-12))
    return eigenvalues[first:].astype(float), vectors[:, first:]
