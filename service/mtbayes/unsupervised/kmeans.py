"""k-means: the centres that minimise the squared distance from each row to the nearest."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Assigner, Partition
from mtbayes.unsupervised.geometry import distinct_rows, memberships_of, squared_distances, squared_norms
from mtbayes.unsupervised.limits import require_affordable

TYPICAL_ITERATIONS = 30
NUDGE = 1e-6
TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER = 1_500, 300  # a large table compares its starts on a sample


@dataclass(frozen=True)
class Centres(Assigner):
    """A row x belongs to the nearest of `centres` to z = (x - offset) / unit."""

    centres: Floats  # (K, D)

    @property
    def middles(self) -> Floats:
        return self.centres

    def memberships(self, rows: Floats) -> Floats:
        """(N, D) -> (N, K): 1 for the nearest centre, 0 for the others."""
        origin = self.centres.mean(axis=0)
        nearest = squared_distances(rows - origin, self.centres - origin).argmin(axis=1)
        return memberships_of(nearest, len(self.centres))


@dataclass(frozen=True)
class KMeansFit(Partition):
    model: Centres
    inertia: float  # the sum of squared distances to the nearest centre

    def _details_rearranged(self, positions: Ints, clusters: Ints) -> Self:
        return replace(self, model=Centres(self.model.centres[clusters]))


def fit_kmeans(
    rows: Floats, n_clusters: int, *, restarts: int = 10, max_iterations: int = 300, seed: int = 0
) -> KMeansFit:
    """Return the best of several runs of Lloyd's algorithm on (N, D) rows, each from a k-means++ start."""
    require_affordable(
        "k-means",
        cells=n_clusters * max(rows.shape),
        operations=rows.size * n_clusters * restarts * TYPICAL_ITERATIONS,
        advice="Ask for fewer clusters or restarts, or reduce the columns first.",
    )

    from sklearn.cluster import KMeans

    rng, trial_rows, stands_for = np.random.default_rng(seed), rows, None
    n_trial_rows = max(TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER * n_clusters)
    if len(rows) >= 2 * n_trial_rows:
        chosen, weights = coreset(rows, n_trial_rows, rng)
        if len(distinct_rows(rows[chosen])[0]) >= n_clusters:
            trial_rows, stands_for = rows[chosen], weights
    trials = lloyd(trial_rows, n_clusters, restarts, max_iterations, seed, stands_for)
    progress.checkpoint()
    kmeans = KMeans(n_clusters, init=trials.cluster_centers_, n_init=1, max_iter=max_iterations).fit(rows)
    converged = kmeans.n_iter_ < max_iterations
    return KMeansFit(
        kmeans.labels_.astype(np.intp), converged, Centres(kmeans.cluster_centers_), float(kmeans.inertia_)
    )


def lloyd(
    rows: Floats,
    n_clusters: int,
    restarts: int,
    max_iterations: int,
    seed: int,
    weights: Floats | None = None,
) -> Any:
    """Return scikit-learn's fitted `KMeans`."""
    from sklearn.cluster import KMeans

    # Rows on a grid are often equally far from two centres. A nudge decides, so that rounding does not.
    nudged = rows + NUDGE * rows.std(axis=0) * np.random.default_rng(seed).random(rows.shape)
    solver = KMeans(
        n_clusters, n_init=restarts if n_clusters > 1 else 1, max_iter=max_iterations, random_state=seed
    )
    return solver.fit(nudged, sample_weight=weights)


def coreset(rows: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return a weighted sample that favours far rows, so that a small, distant cluster is not missed."""
    spread = squared_norms(rows - rows.mean(axis=0)) + np.finfo(float).tiny
    chances = np.minimum(size * (1 / len(rows) + spread / spread.sum()) / 2, 1)
    chosen = np.flatnonzero(rng.random(len(rows)) < chances)
    return chosen, 1 / chances[chosen]
