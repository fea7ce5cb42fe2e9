"""Scoring a partition, in order to choose the number of clusters.

The silhouette alone prefers one coarse split, or a few stray rows against the rest. Counting valleys alone
merges groups that touch. So the score adds three things: the log of the silhouette; the log of the chance
that two rows are in different clusters, which is how much the partition says; and a vote from each border.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.unsupervised.geometry import memberships_of, squared_distances, whitened_within
from mtbayes.unsupervised.overlap import bell_p_value
from mtbayes.unsupervised.structure import LEVEL, SMALLEST_CLUSTER, Evidence, find_valleys

Verdict = Literal["separated", "partly_separated", "no_valley"]
Shape = Literal["round", "elongated", "any"]  # of the clusters that a method finds

CLEAR_VALLEY = 0.02  # the p-value under which a border is said to have a valley
NO_VALLEY, SURE_VALLEY = 0.3, 0.004  # a border's vote turns between these p-values
DETAIL = 1.25  # the weight of how much a partition says
VOTES = 0.11, 0.08  # for a partition from a border with a valley, and against it from one without
DECISIVE_VOTES = 2.0, 5.0  # the silhouette of a ring says little, so for such clusters it only breaks ties
LEAST_SILHOUETTE = 0.01
BELL_LEVEL = 0.1  # high, as a cluster that fails it is not yet cut: that is left to the score


@dataclass(frozen=True)
class Candidate:
    n_clusters: int
    score: float
    silhouette: float
    n_valleys: int  # among the borders between neighbouring clusters
    p_value: float  # of the structure test, had this been the only candidate
    verdict: Verdict


def assess(evidence: Evidence, labels: Ints, n_clusters: int, shape: Shape, n_hidden: int = 1) -> Candidate:
    """Score the (N,) labels of the rows that the evidence was gathered from.

    `n_hidden` clusters are believed beyond those that valleys set apart.
    """
    valleys, labels = find_valleys(evidence, labels), labels[evidence.indices]
    n_valleys = int(np.count_nonzero(valleys.borders < CLEAR_VALLEY))
    turned = np.log(np.clip(valleys.borders, SURE_VALLEY, NO_VALLEY) / NO_VALLEY)
    support = float(turned.sum() / np.log(SURE_VALLEY / NO_VALLEY))  # the number of valleys, in effect
    # Clusters that valleys set apart count as if equally large, or a small one would say nothing.
    # Were any number believed beyond them, every blob would be cut in equal pieces.
    alike = np.square(np.bincount(labels) / len(labels)).sum()
    alike = np.clip(alike, 1 / (1 + support + n_hidden), 1 / (1 + support))
    width = silhouette(_distances(evidence, labels, shape), labels)
    vote_for, vote_against = DECISIVE_VOTES if shape == "any" else VOTES
    score = np.log(max(width, LEAST_SILHOUETTE)) + DETAIL * np.log(max(1 - alike, 1 / len(labels)))
    score += vote_for * support - vote_against * (len(valleys.borders) - support)
    verdict: Verdict = "no_valley"
    if valleys.p_value < LEVEL:
        verdict = "separated" if n_valleys == len(valleys.borders) else "partly_separated"
    return Candidate(n_clusters, float(score), width, n_valleys, valleys.p_value, verdict)


def explains_all(candidate: Candidate, evidence: Evidence, labels: Ints) -> bool:
    """Return whether valleys set all its clusters apart, and none of them looks like two that overlap."""
    if candidate.verdict != "separated":
        return False
    labels = labels[evidence.indices[: len(evidence.scores)]]
    clusters = np.flatnonzero(np.bincount(labels) >= SMALLEST_CLUSTER)
    return all(bell_p_value(evidence.scores[labels == one]) > BELL_LEVEL / len(clusters) for one in clusters)


def with_bic(candidates: list[Candidate], bics: list[float]) -> list[Candidate]:
    """Give the BIC a vote against fewer clusters than it prefers. For more it is not asked, as it splits any
    cluster that is not Gaussian."""
    preferred = int(np.argmin(bics))
    return [replace(one, score=one.score - VOTES[0] * (at < preferred)) for at, one in enumerate(candidates)]


def _distances(evidence: Evidence, labels: Ints, shape: Shape) -> Floats:
    """Return those between the halves of the sample. Elongated clusters are first made round."""
    if shape != "elongated" or not evidence.scores.size:
        return evidence.distances
    rows, half = whitened_within(evidence.scores, labels[: len(evidence.scores)]), len(evidence.distances)
    return np.sqrt(squared_distances(rows[:half], rows[half:]))


def silhouette(distances: Floats, labels: Ints) -> float:
    """Return the mean silhouette, with each half of a sample measured against the other.

    `distances` is (H, S - H), from the first H rows to the next ones.
    """
    first, second = labels[: len(distances)], labels[len(distances) : sum(distances.shape)]
    widths = []
    for to_others, own, others in ((distances, first, second), (distances.T, second, first)):
        members = memberships_of(others, int(labels.max()) + 1)
        sizes = members.sum(axis=0)
        means = np.where(sizes > 0, to_others @ members / np.maximum(sizes, 1), np.inf)
        inside = means[np.arange(len(own)), own]
        means[np.arange(len(own)), own] = np.inf
        outside = means.min(axis=1)
        larger = np.maximum(inside, outside)
        measured = np.isfinite(larger) & (larger > 0)  # a row alone in its cluster counts as 0
        widths.append(((outside[measured] - inside[measured]) / larger[measured]).sum())
    return float(sum(widths) / sum(distances.shape))
