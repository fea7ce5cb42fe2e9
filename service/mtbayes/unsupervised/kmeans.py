"""k-means: the centres that minimise the squared distance from each row to the nearest."""

from dataclasses import dataclass

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.clustering import Assigner, Partition
from mtbayes.unsupervised.geometry import distinct_rows, memberships_of, squared_distances, squared_norms
from mtbayes.unsupervised.limits import require_affordable

TYPICAL_ITERATIONS = 30
NUDGE = 1e-4
TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER = 3_000, 300  # a large table compares its starts on a sample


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
    from sklearn.cluster import KMeans, kmeans_plusplus

    require_affordable(
        "k-means",
        cells=n_clusters * rows.shape[1],
        operations=rows.size * n_clusters * restarts * TYPICAL_ITERATIONS,
        advice="Ask for fewer clusters or restarts, or reduce the columns first.",
    )

    rng = np.random.default_rng(seed)

    def start(centred: Floats, count: int, random_state: np.random.RandomState) -> Floats:
        progress.checkpoint()  # the only place where scikit-learn hands control back
        centres: Floats = kmeans_plusplus(centred, count, random_state=random_state)[0]
        # Rows on a grid are often equally far from two starts. A nudge decides, so that rounding does not.
        centres += NUDGE * np.ptp(centres, axis=0).mean() * rng.standard_normal(centres.shape)
        return centres

    solver = KMeans(n_clusters, init=start, n_init=restarts, max_iter=max_iterations, random_state=seed)
    n_trial_rows = max(TRIAL_ROWS, TRIAL_ROWS_PER_CLUSTER * n_clusters)
    if restarts > 1 and len(rows) >= 3 * n_trial_rows:
        chosen, weights = coreset(rows, n_trial_rows, rng)
        if len(distinct_rows(rows[chosen])[0]) >= n_clusters:
            trial = KMeans(n_clusters, n_init=restarts, max_iter=max_iterations, random_state=seed)
            solver.set_params(init=trial.fit(rows[chosen], sample_weight=weights).cluster_centers_, n_init=1)
            progress.checkpoint()
    fitted = solver.fit(rows)
    return KMeansFit(
        labels=fitted.labels_,
        converged=bool(fitted.n_iter_ < max_iterations),
        model=Centres(fitted.cluster_centers_),
        inertia=float(fitted.inertia_),
    )


def coreset(rows: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A weighted sample that favours far rows, so that a small, distant cluster is not missed."""
    spread = squared_norms(rows - rows.mean(axis=0)) + np.finfo(float).tiny
    chances = np.minimum(size * (1 / len(rows) + spread / spread.sum()) / 2, 1)
    chosen = np.flatnonzero(rng.random(len(rows)) < chances)
    return chosen, 1 / chances[chosen]
