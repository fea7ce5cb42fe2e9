"""Ridge regression of one task's labels on its rows, at every ridge from one eigendecomposition."""

import math
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.progress import checkpoint

# In units of a row's mean squared length: from full whitening to the plain difference of the class means.
RIDGES = 3.0 ** np.arange(-7, 5)
_RANK_TOLERANCE = 1e-6  # the products are taken in float32
_OUTLIER_RADIUS = 2.0  # in median distances from the centre
_AUDIT_CELLS, _MIN_AUDIT_ROWS = 20_000, 1_000


@dataclass(frozen=True)
class Cloud:
    """n centred rows Z, and their R principal axes.

    All the rows are fitted. Held-out scores are computed for A of them, the audited rows.
    """

    centre: Floats  # (D,)
    rows: Floats  # (n, D)
    basis: Floats  # (D, R), the orthonormal axes; if n < D then (n, R), the same as combinations of the rows
    eigenvalues: Floats  # (R,), of Z'Z
    audited: Ints  # (A,)
    coordinates: Floats  # (A, R), of the audited rows

    @property
    def variance(self) -> float:
        """A row's mean squared length; 1 where all the rows are equal."""
        return float(self.eigenvalues.sum() / max(len(self.rows) - 1, 1)) or 1.0

    def onto_axes(self, vectors: Floats) -> Floats:
        """(..., D, K) -> (..., R, K)."""
        wide = len(self.rows) < len(self.centre)
        by_column = vectors.swapaxes(-2, 0).astype(np.float32)  # one product, and one pass over the rows
        flat = by_column.reshape(len(by_column), -1)
        projected = self.basis.T @ (self.rows @ flat if wide else flat)
        return (
            projected.reshape(len(projected), *by_column.shape[1:]).swapaxes(0, -2).astype(float, order="C")
        )

    def from_axes(self, coefficients: Floats) -> Floats:
        """(R, K) -> (D, K)."""
        combined = self.basis @ coefficients.astype(np.float32)
        return self.rows.T @ combined if len(self.rows) < len(self.centre) else combined

    def scores(self, coefficients: Floats) -> Floats:
        """(..., R, K) coefficients on the axes -> (..., K, A) scores of the audited rows."""
        by_class = np.swapaxes(coefficients, -1, -2).astype(np.float32, order="C")
        *outer, rank = by_class.shape
        return (by_class.reshape(math.prod(outer), rank) @ self.coordinates.T).reshape(*outer, -1)

    def leverage(self, ridges: Floats) -> Floats:
        """(L, A), the weight of a row's own label in its fitted value, at each of (L,) ridges."""
        inverse = (1 / (self.eigenvalues + ridges[:, None])).astype(np.float32)
        return 1 / len(self.rows) + inverse @ np.square(self.coordinates).T


@dataclass(frozen=True)
class RidgePath:
    """A task's labelled rows, and their centred one-hot labels Y."""

    cloud: Cloud
    labels: Ints  # (n,)
    counts: Floats  # (K,), of each class
    class_sums: Floats  # (D, K), Z'Y
    moments: Floats  # (R, K), the same on the axes
    targets: Floats  # (K, A), Y' at the audited rows
    ridges: Floats  # (L,)
    leverage: Floats  # (L, A)

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @property
    def audited_labels(self) -> Ints:
        return self.labels[self.cloud.audited]

    @property
    def inverse(self) -> Floats:
        """(L, R), the eigenvalues of (Z'Z + ridge)^-1."""
        return 1 / (self.cloud.eigenvalues + self.ridges[:, None])

    @property
    def class_means(self) -> Floats:
        """(K, D). That of an absent class is the centre."""
        return self.cloud.centre + (self.class_sums / np.maximum(self.counts, 1)).T

    def held_out(self, coefficients: Floats, leverage: Floats) -> Floats:
        """(..., K, A), each row's centred score from a fit without it, given the fit with it."""
        residuals = (self.targets - self.cloud.scores(coefficients)) / np.maximum(1 - leverage, 1e-6)[
            ..., None, :
        ]
        return self.targets * (self.n_rows / max(self.n_rows - 1, 1)) - residuals


def ridge_path(rows: Floats, labels: Ints, n_classes: int) -> RidgePath:
    """From (n, D) float32 rows, which are overwritten and kept, and their (n,) labels."""
    cloud = cloud_of(rows, max_audited=max(_AUDIT_CELLS // n_classes, _MIN_AUDIT_ROWS))
    counts = np.bincount(labels, minlength=n_classes).astype(float)
    targets = (np.eye(n_classes) - counts / len(labels)).astype(np.float32)[labels]
    class_sums = rows.T @ targets
    ridges = RIDGES * cloud.variance
    return RidgePath(
        cloud=cloud,
        labels=labels,
        counts=counts,
        class_sums=class_sums,
        moments=cloud.onto_axes(class_sums),
        targets=np.ascontiguousarray(targets[cloud.audited].T),
        ridges=ridges,
        leverage=cloud.leverage(ridges),
    )


def cloud_of(rows: Floats, max_audited: int) -> Cloud:
    """From (n, D) float32 rows, which are overwritten and kept. Costs n D min(n, D)."""
    checkpoint()
    n_rows, dimension = rows.shape
    centre = _centre_and_rein_in(rows)
    audited = spread_out(n_rows, max_audited)
    if n_rows < dimension:
        eigenvalues, vectors = _principal(rows @ rows.T)
        lengths = np.sqrt(eigenvalues).astype(np.float32)
        basis, coordinates = vectors / lengths, vectors[audited] * lengths
    else:
        eigenvalues, basis = _principal(rows.T @ rows)
        coordinates = (rows if n_rows <= max_audited else rows[audited]) @ basis
    return Cloud(centre, rows, basis, eigenvalues, audited, coordinates)


def spread_out(n_rows: int, at_most: int) -> Ints:
    """Indexes from all over the rows, in steps of the golden ratio so as to follow no period of theirs."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.unique((np.arange(at_most) * 0.6180339887498949 % 1 * n_rows).astype(int))


def _centre_and_rein_in(rows: Floats) -> Floats:
    """Pull far rows in towards the centre, since least squares would follow them. Returns the centre."""
    centre = rows.mean(axis=0, dtype=float)
    rows -= centre.astype(np.float32)
    distances = np.sqrt(np.vecdot(rows, rows))
    typical = np.partition(distances, len(rows) // 2)[len(rows) // 2]
    radius = typical * _OUTLIER_RADIUS * (1 + 2 / rows.shape[1])  # distances vary more in few dimensions
    if 0 < radius < distances.max():
        rows *= (radius / np.maximum(distances, radius))[:, None]
        drift = rows.mean(axis=0, dtype=float)
        rows -= drift.astype(np.float32)
        centre += drift
    return np.asarray(centre)


def _principal(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of a float32 matrix that stand above rounding, and their eigenvectors."""
    from scipy.linalg import eigh  # slow to load; NumPy's works in float64, at twice the cost

    eigenvalues, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    first = np.searchsorted(eigenvalues, max(_RANK_TOLERANCE * eigenvalues[-1], 1e-12))
    return eigenvalues[first:].astype(float), vectors[:, first:]
