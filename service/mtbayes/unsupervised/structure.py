"""Is there more here than one blob of noise? Only if the rows thin out between two neighbouring clusters."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mtbayes import progress
from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.unsupervised import valleys
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.geometry import known_moments, principal_scores, sample_indices, squared_distances
from mtbayes.unsupervised.ties import Categories, independent_rows, rounding_steps

LEVEL = 0.05
SMALLEST_CLUSTER = 5  # fewer rows cannot show a valley, so such clusters are left out as strays
MAX_ROWS = 20_000
SAMPLE_ROWS = 1_200  # for what costs more than a pass over the rows
BORDER_ROWS = 150  # of each cluster, to find which clusters are neighbours
ALL_PAIRS_CLUSTERS = 6
LITTLE_MISSING = 0.2  # of the variance of a row
ROWS_PER_AXIS = 20  # needed to learn the clusters' shape without learning their noise
SHARES = np.array([0.6, 0.2, 0.2])  # of the level, given to the centres, the elongation and the neighbours


@dataclass(frozen=True)
class Structure:
    p_value: float

    @property
    def found(self) -> bool:
        return self.p_value < LEVEL


@dataclass(frozen=True)
class Evidence:
    """The rows as the test sees them. It does not depend on the labels, so it serves every candidate."""

    indices: Ints  # (M,) into the caller's rows, in random order, so that any first few are a sample
    rows: Floats  # (M, D) centred, with rounding undone, categories blurred and missing cells drawn
    scores: Floats  # (S, A) the sample along its principal axes
    distances: Floats  # (S // 2, S - S // 2) between the two halves of the sample


@dataclass(frozen=True)
class Valleys:
    borders: Floats  # the p-value of the valley along each border between neighbouring clusters
    p_value: float  # of the whole partition, by Bonferroni's bound


def gather_evidence(
    rows: Floats, seed: int, *, categories: Categories | None = None, embedded: bool = False
) -> Evidence:
    """NaN is a missing cell. `embedded` rows stand for a matrix between samples: thin axes are artefacts."""
    rng = np.random.default_rng([seed, 1])  # a stream that the caller's own data cannot share
    blur: Floats = np.zeros(rows.shape[1])
    if categories and categories.steps.any():
        used = categories.telling_columns(rows)
        rows, blur = rows[:, used], categories.blur[used]
    has_gaps = bool(np.isnan(rows.min()))
    indices = np.flatnonzero(mostly_known(rows)) if has_gaps else np.arange(len(rows))
    indices = indices[independent_rows(rows[indices] if has_gaps else rows, categorical=bool(blur.all()))]
    indices = indices[sample_indices(len(indices), MAX_ROWS, rng)]
    kept = rows[indices]
    steps = np.where(blur > 0, 0, rounding_steps(kept[:SAMPLE_ROWS]))
    if has_gaps:
        # Any best guess piles rows up, with valleys around them. A draw from one blob cannot.
        kept = Gaussian.fit(kept).drawn(kept, rng)
    kept -= kept.mean(axis=0)
    kept[:, steps > 0] += steps[steps > 0] * rng.uniform(-0.5, 0.5, (len(kept), np.count_nonzero(steps)))
    kept[:, blur > 0] += blur[blur > 0] * rng.standard_normal((len(kept), np.count_nonzero(blur)))
    sample = kept[:SAMPLE_ROWS]
    half = len(sample) // 2
    return Evidence(
        indices,
        kept,
        scores=principal_scores(sample, 1 if embedded else max(2, len(sample) // ROWS_PER_AXIS)),
        distances=np.sqrt(squared_distances(sample[:half], sample[half:])),
    )


def mostly_known(rows: Floats) -> Bools:
    """Return which (N, D) rows have little missing, or no more than half of the rows have."""
    missing = np.isnan(rows)
    variances = known_moments(rows)[1]
    lost = missing @ variances
    return np.asarray(lost <= max(LITTLE_MISSING * variances.sum(), np.median(lost)))


def find_valleys(evidence: Evidence, labels: Ints) -> Valleys:
    progress.checkpoint()
    labels = labels[evidence.indices]
    sizes = np.bincount(labels)
    clusters = np.flatnonzero(sizes >= SMALLEST_CLUSTER)
    if len(clusters) < 2:
        return Valleys(np.empty(0), 1.0)
    borders = _neighbouring_pairs(evidence.rows, labels, clusters)
    # Among a few clusters, the clearest valley may lie between two that are not the closest.
    others = [
        pair for pair in combinations(clusters[:ALL_PAIRS_CLUSTERS], 2) if list(pair) not in borders.tolist()
    ]
    pairs = np.array([*borders, *others]) if len(clusters) <= ALL_PAIRS_CLUSTERS else borders
    sample_labels = labels[:SAMPLE_ROWS]
    views = np.ones((len(pairs), len(SHARES)))
    views[:, 0] = valleys.between_centres(evidence.rows, labels, pairs, len(sizes))
    views[:, 1] = valleys.across_elongation(evidence.scores, sample_labels, pairs, len(sizes))
    views[: len(borders), 2] = valleys.between_neighbours(evidence.distances, sample_labels, borders)
    p_values = (views / SHARES).min(axis=1)
    return Valleys(p_values[: len(borders)], min(1.0, float(p_values.min()) * len(pairs)))


def assess_structure(rows: Floats, labels: Ints, seed: int = 0) -> Structure:
    """Test (N,) labels from any method on the (N, D) rows that they were fitted to."""
    return Structure(find_valleys(gather_evidence(rows, seed), labels).p_value)


def _neighbouring_pairs(rows: Floats, labels: Ints, clusters: Ints) -> Ints:
    """Return the (P, 2) links of a tree across the narrowest gaps. Any true divide cuts one of them."""
    if len(clusters) == 2:
        return clusters[None]
    per_cluster = min(BORDER_ROWS, max(SMALLEST_CLUSTER, SAMPLE_ROWS // len(clusters)))
    members = [rows[np.flatnonzero(labels == cluster)[:per_cluster]] for cluster in clusters]
    everyone, starts = np.vstack(members), np.cumsum([0, *map(len, members[:-1])])
    gaps = np.empty((len(clusters), len(clusters)))
    for cluster, own in enumerate(members):
        nearest = np.minimum.reduceat(squared_distances(own, everyone), starts, axis=1)
        # A mean over the closest rows prefers a long border to a touch at one corner.
        gaps[cluster] = np.sort(nearest, axis=0)[: max(3, len(own) // 10)].mean(axis=0)
    return clusters[_spanning_tree(gaps + gaps.T)]


def _spanning_tree(gaps: Floats) -> Ints:
    from scipy.sparse.csgraph import minimum_spanning_tree

    ranks = np.argsort(np.argsort(gaps, axis=None)).reshape(gaps.shape) + 1  # SciPy takes 0 for "no link"
    return np.column_stack(minimum_spanning_tree(np.triu(ranks, 1)).nonzero())
