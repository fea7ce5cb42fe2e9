"""k-means: the centres that minimise the squared distance from each row to the nearest.

scikit-learn picks the starts. Its own iteration sets the BLAS threads of the whole process, which would
change the rounding of concurrent requests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Assigner, Partition
from mtbayes.unsupervised.geometry import distinct_rows, memberships_of, squared_distances, squared_norms
from mtbayes.unsupervised.limits import require_affordable

TYPICAL_ITERATIONS = 30
NUDGE = 1e-4
TOLERANCE = 1e-4  # on the centres' squared shift, relative to the mean variance of the columns
TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER = 1_500, 300  # a large table compares its starts on a sample


@dataclass(frozen=True)
class Centres(Assigner):
    """A row x belongs to the nearest of `centres` to z = (x - offset) / unit."""

    centres: Floats  # (K, D)

    def memberships(self, rows: Floats) -> Floats:
        """(N, D) -> (N, K): 1 for the nearest centre, 0 for the others."""
        origin = self.centres.mean(axis=0)
        nearest = squared_distances(rows - origin, self.centres - origin).argmin(axis=1)
        return memberships_of(nearest, len(self.centres))


@dataclass(frozen=True)
class KMeansFit(Partition):
    model: Centres
    inertia: float  # the sum of squared distances to the nearest centre


def fit_kmeans(
    rows: Floats, n_clusters: int, *, restarts: int = 10, max_iterations: int = 300, seed: int = 0
) -> KMeansFit:
    """The best of several runs of Lloyd's algorithm on (N, D) rows, each from a k-means++ start."""
    require_affordable(
        "k-means",
        cells=n_clusters * max(rows.shape),
        operations=rows.size * n_clusters * restarts * TYPICAL_ITERATIONS,
        advice="Ask for fewer clusters or restarts, or reduce the columns first.",
    )

    rng, origin = np.random.default_rng(seed), rows.mean(axis=0)
    centred = rows - origin
    weights: Floats = np.ones(len(rows))
    trial_rows, trial_weights = centred, weights
    n_trial_rows = max(TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER * n_clusters)
    if restarts > 1 and len(rows) >= 2 * n_trial_rows:
        chosen, stands_for = coreset(rows, n_trial_rows, rng)
        if len(distinct_rows(rows[chosen])[0]) >= n_clusters:
            trial_rows, trial_weights = centred[chosen], stands_for

    starts = islice(_starts(trial_rows, trial_weights, n_clusters, rng), restarts if n_clusters > 1 else 1)
    best = reduce(_better, (_lloyd(trial_rows, trial_weights, start, max_iterations) for start in starts))
    if trial_rows is not centred:
        best = _lloyd(centred, weights, best.model.centres, max_iterations)
    return replace(best, model=Centres(best.model.centres + origin))


def _better(best: KMeansFit, other: KMeansFit) -> KMeansFit:
    """The earlier one wins a tie, so that rounding does not renumber the clusters."""
    return other if other.inertia < (1 - 1e-9) * best.inertia else best


def _starts(rows: Floats, weights: Floats, n_clusters: int, rng: np.random.Generator) -> Iterator[Floats]:
    from sklearn.cluster import kmeans_plusplus

    norms, state = squared_norms(rows), np.random.RandomState(rng.integers(2**32))
    while True:
        centres, _ = kmeans_plusplus(
            rows, n_clusters, sample_weight=weights, x_squared_norms=norms, random_state=state
        )
        # Rows on a grid are often equally far from two starts. A nudge decides, so that rounding does not.
        yield centres + NUDGE * np.ptp(centres, axis=0).mean() * rng.standard_normal(centres.shape)


def _lloyd(rows: Floats, weights: Floats, centres: Floats, max_iterations: int) -> KMeansFit:
    """Centred (N, D) rows with (N,) weights. Only the few rows that change cluster are summed again."""
    n_clusters, everyone, norms = len(centres), np.arange(len(rows)), squared_norms(rows)
    negligible_shift = TOLERANCE * (weights @ norms) / weights.sum() / rows.shape[1]
    labels = _remoteness(rows, centres).argmin(axis=0)
    sums, converged = memberships_of(labels, n_clusters).T * weights @ rows, False
    for _ in range(max_iterations):
        progress.checkpoint()
        sizes, previous = np.bincount(labels, weights, n_clusters), centres
        centres = sums / np.where(sizes > 0, sizes, 1)[:, None]
        if not sizes.all():  # an empty cluster takes over a badly placed row
            worst = np.argsort(-squared_norms(rows - centres[labels]))
            centres[sizes == 0] = rows[worst[: np.count_nonzero(sizes == 0)]]
        remoteness = _remoteness(rows, centres)
        nearest = remoteness.min(axis=0)
        moved = np.flatnonzero(nearest < remoteness.take(labels * len(rows) + everyone))
        arrivals = remoteness[:, moved].argmin(axis=0)
        changes = memberships_of(arrivals, n_clusters) - memberships_of(labels[moved], n_clusters)
        sums += changes.T * weights[moved] @ rows[moved]
        labels[moved] = arrivals
        if converged := not len(moved) or bool(np.square(centres - previous).sum() <= negligible_shift):
            break
    return KMeansFit(labels, converged, Centres(centres), float(weights @ np.maximum(nearest + norms, 0)))


def _remoteness(rows: Floats, centres: Floats) -> Floats:
    """(K, N): the squared distances, less each row's own squared length."""
    remoteness: Floats = -2 * centres @ rows.T
    remoteness += squared_norms(centres)[:, None]
    return remoteness


def coreset(rows: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A weighted sample that favours far rows, so that a small, distant cluster is not missed."""
    spread = squared_norms(rows - rows.mean(axis=0)) + np.finfo(float).tiny
    chances = np.minimum(size * (1 / len(rows) + spread / spread.sum()) / 2, 1)
    chosen = np.flatnonzero(rng.random(len(rows)) < chances)
    return chosen, 1 / chances[chosen]
