"""A Gaussian mixture, fitted by scikit-learn's expectation-maximisation from several kinds of start.

On its own it starts only from round clusters, and stays there when the true ones are long and side by side.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Literal, Self

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import UnsuitableData
from mtbayes.unsupervised.clustering import Assigner, Partition
from mtbayes.unsupervised.geometry import (
    cluster_means,
    column_variances,
    number_by_first_row,
    principal_scores,
    squared_distances,
    squared_norms,
)
from mtbayes.unsupervised.kmeans import coreset, lloyd
from mtbayes.unsupervised.limits import require_affordable
from mtbayes.unsupervised.scaling import Scaling

CovarianceType = Literal["full", "tied", "diag", "spherical"]

TOLERANCE = 1e-3  # on the gain in mean log-likelihood
VARIANCE_FLOOR = 1e-8  # times a column's variance within clusters, so that the fit is the same in any unit
FLOOR_RAISES = 6  # a hundredfold each, for as long as rounding leaves a covariance singular
ROUND_OPERATIONS = 2e7  # at least, between two checkpoints
MOST_TRIALS, HOPELESS = 3, 0.2  # a start this far behind the best, in mean log-likelihood, is not tried
TRIAL_ITERATIONS = 10  # each trial gets so many, and the best then goes on
TRIAL_ROWS = 1_000  # starts are compared on a sample of at least this size
WHITENED_AXES = 20
TYPICAL_ITERATIONS = 30


@dataclass(frozen=True)
class Mixture(Assigner):
    """With z = (x - offset) / unit, cluster k has odds weights[k] * Normal(z; means[k], covariances[k])."""

    weights: Floats  # (K,)
    means: Floats  # (K, D)
    covariances: Floats  # (K, D, D), or (K, D) if they are diagonal

    @property
    def middles(self) -> Floats:
        return self.means

    def memberships(self, rows: Floats) -> Floats:
        """(N, D) -> (N, K): the probability that each component drew the row."""
        return _expect(self, rows)[0]

    def unscaled(self) -> "Mixture":
        """Return the same mixture in the caller's units."""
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

    def _details_rearranged(self, positions: Ints, clusters: Ints) -> Self:
        model = Mixture(
            *(one[clusters] for one in (self.model.weights, self.model.means, self.model.covariances))
        )
        return replace(self, model=model, memberships=self.memberships[positions][:, clusters])


@dataclass(frozen=True)
class _Shape:
    """A covariance type, and how scikit-learn holds it."""

    diagonal: bool
    theirs: Callable[[Floats], Floats]  # from (K, D, D), or (K, D) if diagonal, where all K are equal
    n_parameters: Callable[[int, int], int]  # of the covariances, for K components and D columns


_SHAPES: dict[CovarianceType, _Shape] = {
    "full": _Shape(False, lambda ours: ours, lambda k, d: k * d * (d + 1) // 2),
    "tied": _Shape(False, lambda ours: ours[0], lambda _, d: d * (d + 1) // 2),
    "diag": _Shape(True, lambda ours: ours, lambda k, d: k * d),
    "spherical": _Shape(True, lambda ours: ours.mean(axis=1), lambda k, _: k),
}


def fit_mixture(
    rows: Floats,
    n_clusters: int,
    *,
    covariance_type: CovarianceType = "full",
    restarts: int = 6,
    max_iterations: int = 200,
    seed: int = 0,
    training: Floats | None = None,
    least_variances: Floats | float = 0.0,
) -> MixtureFit:
    """Return the likeliest of several runs on (N, D) rows, or on `training` in their place.

    `least_variances` (D,) keeps a component from collapsing on one value of a column, such as a category.
    """
    shape, fitted = _SHAPES[covariance_type], rows if training is None else training
    n_rows, n_columns = fitted.shape
    per_component = n_columns if shape.diagonal else n_columns**2
    # A larger table affords a larger sample, which often saves an iteration over all its rows.
    n_trial_rows = max(TRIAL_ROWS, min(n_rows // 10, 2 * TRIAL_ROWS), n_clusters * max(100, 5 * n_columns))
    n_trial_rows = n_trial_rows if n_rows > 2 * n_trial_rows else n_rows
    require_affordable(
        "a Gaussian mixture",
        cells=10 * n_clusters * per_component,
        operations=(n_rows + restarts * n_trial_rows) * n_clusters * per_component * TYPICAL_ITERATIONS,
        advice='Use covariance_type "diag", or reduce the columns first.',
    )
    rng = np.random.default_rng(seed)
    sampled = n_trial_rows < n_rows
    trial_rows = fitted[coreset(fitted, n_trial_rows, rng)[0]] if sampled else fitted
    endless = _starts(trial_rows, n_clusters, np.equal(least_variances, 0), rng)
    starts = list(_unseen(islice(endless, restarts if n_clusters > 1 else 1)))

    def best_run(floors: Floats) -> MixtureFit:
        # scikit-learn adds one floor to every column, so each is put in the unit in which its floor is 1.
        frame = Scaling(offset=np.median(trial_rows, axis=0), unit=np.sqrt(floors))
        run = partial(_expectation_maximisation, covariance_type, frame)
        pooled = [_pooled(trial_rows, labels, n_clusters, shape, floors) for labels in starts]
        brief = min(TRIAL_ITERATIONS, max_iterations)
        trials = (run(trial_rows, start, brief) for start in _promising(pooled, trial_rows))
        best = max(trials, key=lambda trial: round(_fair_likelihood(trial, trial_rows), 6))
        if not best.converged and max_iterations > TRIAL_ITERATIONS:
            best = run(trial_rows, best.model, max_iterations - TRIAL_ITERATIONS)
        return run(fitted, best.model, max_iterations) if sampled else best

    spreads = _variances_within(trial_rows, starts[0])
    for raises in range(FLOOR_RAISES):
        floors = VARIANCE_FLOOR * 100**raises * spreads + least_variances
        try:
            best = best_run(np.full(n_columns, floors.mean()) if covariance_type == "spherical" else floors)
        except (ValueError, np.linalg.LinAlgError):
            continue
        return best if training is None else _applied(best.model, rows, shape, best.converged)
    raise UnsuitableData("Some rows are too far from the rest for a mixture. Leave them out, or use k-means.")


def _variances_within(rows: Floats, labels: Ints) -> Floats:
    """(D,), all positive. Far clusters and stray rows widen a column, and must not set its floor."""
    centred = rows - rows[0]
    within = column_variances(centred - cluster_means(centred, labels, labels.max() + 1)[labels])
    overall = column_variances(centred)
    varies = within > 1e-24 * overall
    return np.where(varies, within, within[varies].mean() if varies.any() else overall.mean() or 1.0)


def _pooled(rows: Floats, labels: Ints, n_clusters: int, shape: _Shape, floors: Floats) -> Mixture:
    """Return the mixture of these clusters, with one covariance for all."""
    means, sizes = cluster_means(rows, labels, n_clusters), np.bincount(labels, minlength=n_clusters) + 1e-9
    residuals = (rows - means[labels]) / np.sqrt(len(rows))
    pooled = (
        squared_norms(residuals.T) + floors if shape.diagonal else residuals.T @ residuals + np.diag(floors)
    )
    return Mixture(sizes / sizes.sum(), means, np.broadcast_to(pooled, (n_clusters, *pooled.shape)))


def _promising(starts: list[Mixture], rows: Floats) -> list[Mixture]:
    """Return the likeliest few. Two that are about equally likely are taken for the same."""
    likelihoods = np.round([_expect(start, rows)[1] for start in starts], 6)
    order = np.argsort(-likelihoods, kind="stable")
    is_new = -np.diff(likelihoods[order], prepend=np.inf) > 5 * TOLERANCE
    is_hopeful = likelihoods[order] >= likelihoods.max() - HOPELESS
    return [starts[at] for at in order[is_new & is_hopeful][:MOST_TRIALS]]


def _starts(rows: Floats, n_clusters: int, measured: Bools, rng: np.random.Generator) -> Iterator[Ints]:
    """k-means labels: of the rows, of the whitened rows, along their flattest direction, then of the rows."""

    def labels_of(view: Floats) -> Ints:
        return np.asarray(lloyd(view, n_clusters, 1, TYPICAL_ITERATIONS, int(rng.integers(2**31))).labels_)

    yield labels_of(rows)
    scores = principal_scores(rows * measured, WHITENED_AXES)  # whitening would make much of a category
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


def _fair_likelihood(fit: MixtureFit, rows: Floats) -> float:
    """A component with too few rows for its covariance is as likely as one wishes. Lend it the others'."""
    model = fit.model
    is_thin = fit.memberships.sum(axis=0) < (rows.shape[1] if model.covariances.ndim == 3 else 1) + 0.5
    if is_thin.all() or not is_thin.any():
        return fit.log_likelihood
    covariances = model.covariances.copy()
    covariances[is_thin] = np.average(covariances[~is_thin], axis=0, weights=model.weights[~is_thin])
    return _expect(replace(model, covariances=covariances), rows)[1]


def _expectation_maximisation(
    covariance_type: CovarianceType,
    frame: Scaling,
    rows: Floats,
    start: Mixture,
    max_iterations: int,
) -> MixtureFit:
    """Run scikit-learn on the rows as `frame` scales them, a few iterations at a time."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    shape, scaled, log_unit = _SHAPES[covariance_type], frame.scale(rows), np.log(frame.unit).sum()
    squared_unit = frame.unit**2 if shape.diagonal else np.outer(frame.unit, frame.unit)
    covariances = shape.theirs(start.covariances / squared_unit)
    precisions = 1 / covariances if shape.diagonal else np.linalg.inv(covariances)
    solver = GaussianMixture(
        len(start.weights),
        covariance_type=covariance_type,
        tol=TOLERANCE,
        reg_covar=1.0,
        weights_init=start.weights,
        means_init=frame.scale(start.means),
        precisions_init=precisions if shape.diagonal else (precisions + precisions.swapaxes(-1, -2)) / 2,
        warm_start=True,
    )
    done, shortest = 0, 1 + int(ROUND_OPERATIONS / (len(rows) * start.covariances.size))
    while True:
        progress.checkpoint()
        solver.max_iter = min(max(shortest, min(done**2, TRIAL_ITERATIONS)), max_iterations - done)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            done += solver.fit(scaled).n_iter_
        covariances = (
            solver.covariances_.reshape(len(start.weights), -1) if shape.diagonal else solver.covariances_
        )
        covariances = np.broadcast_to(covariances * squared_unit, start.covariances.shape)
        fit = _applied(Mixture(solver.weights_, frame.unscale(solver.means_), covariances), rows, shape)
        gain = abs(fit.log_likelihood + log_unit - solver.lower_bound_)  # of the last iteration
        converged = solver.converged_ or min(gain, _next_gain(fit, rows)) < TOLERANCE
        if converged or done >= max_iterations:
            return replace(fit, converged=bool(converged))


def _next_gain(fit: MixtureFit, rows: Floats) -> float:
    """Estimate what another iteration would gain, from how it would move the weights and the means."""
    model, sizes = fit.model, fit.memberships.sum(axis=0) + 1e-300
    moves = np.square(fit.memberships.T @ rows / sizes[:, None] - model.means) / model.column_variances()
    of_weights = np.square(sizes / len(rows) - model.weights) / model.weights
    return float(of_weights.sum() + model.weights @ moves.sum(axis=1)) * 2  # covariances gain some more


def _applied(model: Mixture, rows: Floats, shape: _Shape, converged: bool = True) -> MixtureFit:
    memberships, log_likelihood = _expect(model, rows)
    n_clusters, n_columns = model.means.shape
    n_parameters = n_clusters * (n_columns + 1) - 1 + shape.n_parameters(n_clusters, n_columns)
    bic = n_parameters * np.log(len(rows)) - 2 * len(rows) * log_likelihood
    return MixtureFit(memberships.argmax(axis=1), converged, model, memberships, log_likelihood, float(bic))


def _expect(model: Mixture, rows: Floats) -> tuple[Floats, float]:
    """Memberships (N, K) and the mean log-likelihood, with NumPy alone, as a saved model must give them."""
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
