"""A Gaussian mixture, fitted by expectation-maximisation from several kinds of start.

scikit-learn starts only from round clusters, and stays there when the true ones are long and side by side.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Literal

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Assigner, Partition
from mtbayes.unsupervised.geometry import (
    memberships_of,
    number_by_first_row,
    principal_scores,
    squared_distances,
    squared_norms,
)
from mtbayes.unsupervised.kmeans import coreset, fit_kmeans
from mtbayes.unsupervised.limits import require_affordable
from mtbayes.unsupervised.scaling import column_variances

CovarianceType = Literal["full", "tied", "diag", "spherical"]

TOLERANCE = 1e-3  # on the gain in mean log-likelihood
VARIANCE_FLOOR = 1e-8  # times the mean variance of the columns, so that the fit is the same in any unit
HOPEFUL_STEPS = 10  # a start is dropped if this many steps at its pace would not catch up with the best
TRIAL_ROWS = 1_000  # starts are compared on a sample of at least this size
WHITENED_AXES = 20
TYPICAL_ITERATIONS = 30


@dataclass(frozen=True)
class Mixture(Assigner):
    """With z = (x - offset) / unit, cluster k has odds weights[k] * Normal(z; means[k], covariances[k])."""

    weights: Floats  # (K,)
    means: Floats  # (K, D)
    covariances: Floats  # (K, D, D), or (K, D) if they are diagonal

    def memberships(self, rows: Floats) -> Floats:
        """(N, D) -> (N, K): the probability that each component drew the row."""
        return _expect(self, rows)[0]

    def unscaled(self) -> "Mixture":
        """The same mixture in the caller's units."""
        squared_unit = np.outer(self.unit, self.unit) if self.covariances.ndim == 3 else self.unit**2
        return Mixture(self.weights, self.unscale(self.means), self.covariances * squared_unit)

    def column_variances(self) -> Floats:
        """(K, D)."""
        return self.covariances.diagonal(axis1=1, axis2=2) if self.covariances.ndim == 3 else self.covariances

    def principal_axes(self) -> tuple[Floats, Floats]:
        """Variances (K, D), largest first, and their directions (K, D, D), one a row."""
        variances, vectors = np.linalg.eigh(self.full_covariances())
        axes = vectors.swapaxes(1, 2)[:, ::-1]
        largest_entry = np.take_along_axis(axes, np.abs(axes).argmax(axis=2, keepdims=True), axis=2)
        return np.maximum(variances[:, ::-1], 0), axes * np.sign(largest_entry)

    def full_covariances(self) -> Floats:
        """(K, D, D), whatever the type."""
        if self.covariances.ndim == 3:
            return self.covariances
        return self.covariances[:, :, None] * np.eye(self.means.shape[1])


@dataclass(frozen=True)
class MixtureFit(Partition):
    model: Mixture
    memberships: Floats  # (N, K)
    log_likelihood: float  # mean over the rows
    bic: float


@dataclass(frozen=True)
class _Shape:
    """A covariance type: whether it is diagonal, and what it shares between components or columns."""

    diagonal: bool
    constrain: Callable[[Floats, Floats], Floats]  # free covariances, weights -> allowed covariances
    n_parameters: Callable[[int, int], int]  # of the covariances, for K components and D columns


_SHAPES: dict[CovarianceType, _Shape] = {
    "full": _Shape(False, lambda free, _: free, lambda k, d: k * d * (d + 1) // 2),
    "tied": _Shape(
        False, lambda free, weights: np.tensordot(weights, free, 1), lambda _, d: d * (d + 1) // 2
    ),
    "diag": _Shape(True, lambda free, _: free, lambda k, d: k * d),
    "spherical": _Shape(True, lambda free, _: free.mean(axis=1, keepdims=True), lambda k, _: k),
}


def fit_mixture(
    rows: Floats,
    n_clusters: int,
    *,
    covariance_type: CovarianceType = "full",
    restarts: int = 6,
    max_iterations: int = 200,
    seed: int = 0,
) -> MixtureFit:
    """The likeliest of several runs on (N, D) rows."""
    shape = _SHAPES[covariance_type]
    n_rows, n_columns = rows.shape
    per_component = n_columns if shape.diagonal else n_columns**2
    n_trial_rows = max(TRIAL_ROWS, 100 * n_clusters, 5 * n_clusters * n_columns)
    n_trial_rows = n_trial_rows if n_rows > 2 * n_trial_rows else n_rows
    require_affordable(
        "a Gaussian mixture",
        cells=10 * n_clusters * per_component,
        operations=(n_rows + restarts * n_trial_rows) * n_clusters * per_component * TYPICAL_ITERATIONS,
        advice='Use covariance_type "diag", or reduce the columns first.',
    )
    floor = VARIANCE_FLOOR * float(column_variances(rows).mean())
    rng = np.random.default_rng(seed)
    sampled = n_trial_rows < n_rows
    trial_rows = rows[coreset(rows, n_trial_rows, rng)[0]] if sampled else rows

    run = partial(_expectation_maximisation, shape=shape, floor=floor, max_iterations=max_iterations)
    trials: list[MixtureFit] = []
    for labels in _unseen(islice(_starts(trial_rows, n_clusters, rng), restarts if n_clusters > 1 else 1)):
        to_beat = max((trial.log_likelihood for trial in trials if _is_sound(trial, shape)), default=-np.inf)
        trials.append(run(trial_rows, memberships_of(labels, n_clusters), to_beat=to_beat))
    best = max(trials, key=lambda trial: (_is_sound(trial, shape), round(trial.log_likelihood, 6)))
    return run(rows, best.model.memberships(rows)) if sampled else best


def _starts(rows: Floats, n_clusters: int, rng: np.random.Generator) -> Iterator[Ints]:
    """k-means labels: of the rows, of the whitened rows, along their flattest direction, then of the rows."""

    def labels_of(view: Floats) -> Ints:
        return fit_kmeans(view, n_clusters, restarts=1, seed=int(rng.integers(2**31))).labels

    yield labels_of(rows)
    scores = principal_scores(rows, WHITENED_AXES)
    if scores.size:
        whitened = scores / scores.std(axis=0)
        yield labels_of(whitened)
        # Clusters lined up side by side make the tails lightest in the direction that crosses them.
        _, directions = np.linalg.eigh(whitened.T * squared_norms(whitened) @ whitened)
        yield labels_of(whitened @ directions[:, :1])
    yield from (labels_of(rows) for _ in count())


def _unseen(starts: Iterator[Ints]) -> Iterator[Ints]:
    """Clear clusters give the same start again and again, and one run from it is enough."""
    seen = set()
    for labels in starts:
        partition = number_by_first_row(labels)
        if partition.tobytes() not in seen:
            seen.add(partition.tobytes())
            yield partition


def _is_sound(fit: MixtureFit, shape: _Shape) -> bool:
    """A component with too few rows for its covariance is as likely as one wishes, and means nothing."""
    needed = 1 if shape.diagonal else fit.model.means.shape[1]
    return bool(fit.memberships.sum(axis=0).min() > needed + 0.5)


def _expectation_maximisation(
    rows: Floats,
    memberships: Floats,
    shape: _Shape,
    floor: float,
    max_iterations: int,
    to_beat: float = -np.inf,
) -> MixtureFit:
    log_likelihood = -np.inf
    for _ in range(max_iterations):
        progress.checkpoint()
        model = _maximise(rows, memberships, shape, floor)
        previous = log_likelihood
        memberships, log_likelihood = _expect(model, rows)
        gain = abs(log_likelihood - previous)
        if (converged := gain < TOLERANCE) or log_likelihood + HOPEFUL_STEPS * gain < to_beat:
            break
    n_clusters, n_columns = model.means.shape
    n_parameters = n_clusters * (n_columns + 1) - 1 + shape.n_parameters(n_clusters, n_columns)
    bic = n_parameters * np.log(len(rows)) - 2 * len(rows) * log_likelihood
    return MixtureFit(memberships.argmax(axis=1), converged, model, memberships, log_likelihood, float(bic))


def _maximise(rows: Floats, memberships: Floats, shape: _Shape, floor: float) -> Mixture:
    """The mixture that best explains (N, D) rows with (N, K) memberships."""
    sizes = memberships.sum(axis=0) + 1e-300  # a component may lose all its rows
    means = memberships.T @ rows / sizes[:, None]
    scatters = []
    for mean, column, size in zip(means, memberships.T, sizes, strict=True):
        held = np.flatnonzero(column > 1e-12 * column.max())  # most rows weigh nothing in most components
        weighted = rows.take(held, axis=0)
        weighted -= mean
        weighted *= np.sqrt(column[held] / size)[:, None]
        scatters.append(squared_norms(weighted.T) if shape.diagonal else weighted.T @ weighted)
    free, weights = np.array(scatters), sizes / sizes.sum()
    allowed = np.broadcast_to(shape.constrain(free, weights), free.shape)
    return Mixture(weights, means, allowed + floor * (1 if shape.diagonal else np.eye(rows.shape[1])))


def _expect(model: Mixture, rows: Floats) -> tuple[Floats, float]:
    """Memberships (N, K) and the mean log-likelihood."""
    origin = model.weights @ model.means
    centred, means = rows - origin, model.means - origin
    distances: Floats  # (K, N) squared, each in the metric of its component
    if model.covariances.ndim == 2:
        precisions = 1 / model.covariances
        distances = precisions @ np.square(centred).T - 2 * (precisions * means) @ centred.T
        distances += (precisions * means**2).sum(axis=1, keepdims=True)
        log_determinants = np.log(model.covariances).sum(axis=1)
    else:
        tied = (model.covariances == model.covariances[0]).all()
        factors = np.linalg.cholesky(model.covariances[:1] if tied else model.covariances)
        whiteners = np.linalg.inv(factors).swapaxes(1, 2)
        if tied:
            distances = squared_distances(means @ whiteners[0], centred @ whiteners[0])
        else:
            distances = _whitened_distances(centred, means, whiteners)
        log_determinants = 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    constants = np.log(model.weights) - (log_determinants + rows.shape[1] * np.log(2 * np.pi)) / 2
    log_joint = constants[:, None] - distances / 2  # (K, N)
    peak = log_joint.max(axis=0)
    joint = np.exp(np.maximum(log_joint - peak, -200))  # subnormal numbers would slow every later product
    total = joint.sum(axis=0)
    return (joint / total).T, float(np.mean(peak + np.log(total)))


def _whitened_distances(rows: Floats, means: Floats, whiteners: Floats) -> Floats:
    """(K, N): |(x - means[k]) @ whiteners[k]|², in blocks of rows that fit the processor's cache."""
    shifts = (means[:, None] @ whiteners).reshape(-1, 1)
    stacked = whiteners.swapaxes(1, 2).reshape(len(shifts), -1)
    distances, step = np.empty((len(means), len(rows))), max(128, 2**16 // len(shifts))
    for start in range(0, len(rows), step):
        whitened = stacked @ rows[start : start + step].T
        whitened -= shifts
        whitened = whitened.reshape(*means.shape, -1)
        distances[:, start : start + step] = np.einsum("kdn,kdn->kn", whitened, whitened)
    return distances
