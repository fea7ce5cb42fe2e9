"""One model from many candidates: their average, weighted by how well each does on the task's labels."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.candidates import Advice, Candidates
from mtbayes.classify.adaptive.ridge import RIDGES, RidgePath
from mtbayes.classify.classifier import softmax

_STANCE_LOG_PRIOR = np.array([-1.5, 0.0, -3.0])  # ignore, follow, oppose
_RIDGE_LOG_PRIOR = -0.15 * np.log(RIDGES / 1.5) ** 2
# The held-out fit measures what matters but is noisy. The evidence is steady but trusts a model that
# is only roughly true, so it never counts for more than a few labels' worth.
_HELD_OUT_WEIGHT, _EVIDENCE_WEIGHT, _EVIDENCE_LABELS = 0.5, 0.3, 40
_HINT_LABELS = 80  # what other tasks say of the ridge counts as this many labels, at most
_MIN_STANCE_VOTES = 4
_SLOPE_PRIOR_LABELS, _MIN_SLOPE = 4.0, 0.02


@dataclass(frozen=True)
class Regression:
    """(row - centre) @ weights estimates the centred one-hot label."""

    weights: Floats  # (D, K)
    held_out: Floats  # (A, K), with the row left out of the weighting of the candidates too
    merit: Floats  # (S, L), what the labels say of each candidate, as a log-likelihood with its peak at 0

    @property
    def likeliest_ridge(self) -> int:
        return int(np.argmax(self.merit.max(axis=0) + _RIDGE_LOG_PRIOR))


def hint_from(others: list[Regression]) -> Floats | float:
    """What other tasks' labels add to a task's log prior of the candidates."""
    if not others:
        return 0.0
    weight = min(1, _HINT_LABELS / sum(len(other.held_out) for other in others))
    hint = np.tile(weight * np.sum([other.merit.max(axis=0) for other in others], axis=0), (3, 1))
    advised = [
        np.exp(other.merit + hint + _RIDGE_LOG_PRIOR).sum(axis=1) for other in others if len(other.merit) > 1
    ]
    if len(advised) >= _MIN_STANCE_VOTES:
        # How common each stance is among them, by expectation-maximisation.
        prior = shares = softmax(_STANCE_LOG_PRIOR.copy())
        for _ in range(10):
            votes = softmax(np.log(np.array(advised) * shares + 1e-300))
            shares = (votes.sum(axis=0) + 2 * prior) / (len(advised) + 2)
        hint += np.log(shares / prior)[:, None]
    return hint


def average(
    path: RidgePath, candidates: Candidates, advice: Advice | None = None, hint: Floats | float = 0.0
) -> Regression:
    grid = candidates.log_evidence.shape
    scores = candidates.held_out.reshape(-1, *path.targets.shape)
    losses, sizes = _losses(path, scores)
    total_loss, n_audited = losses.sum(axis=1), losses.shape[1]

    # The classes of one row are far from independent observations.
    n_independent = np.sqrt(len(path.counts) - 1)
    evidence_weight = _EVIDENCE_WEIGHT * min(1, _EVIDENCE_LABELS / path.n_rows)
    held_out_fit = -0.5 * n_audited * np.log(total_loss).reshape(grid)
    merit = n_independent * (_HELD_OUT_WEIGHT * held_out_fit + evidence_weight * candidates.log_evidence)
    stances = _STANCE_LOG_PRIOR * [1, 1, 1 if advice is None else min(2 * advice.unanimity, 1)]
    log_shares = (merit + (stances[:, None] + _RIDGE_LOG_PRIOR + hint)[: grid[0]]).ravel()

    # Taking a row's vote back keeps its held-out score from being flattered by the choice.
    votes = n_independent * (_HELD_OUT_WEIGHT + evidence_weight) * 0.5 * n_audited * losses.T / total_loss
    shares_without_row = softmax(log_shares + votes)
    shares = softmax(log_shares)
    common_size = shares @ sizes / sizes  # or heavy ridges, whose scores are small, would not count
    held_out = np.einsum("ca,cka->ak", (shares_without_row * common_size).T, scores)
    shares = (shares * common_size).reshape(grid)

    weights = path.cloud.from_axes(np.tensordot(shares, candidates.own, 2))
    if advice is not None:
        weights = weights + np.tensordot(np.tensordot(shares, candidates.borrowed, 2), advice.directions, 1)
    slope = _slope(path, held_out)
    return Regression((slope * weights).astype(np.float32), slope * held_out, merit - merit.max())


def _losses(path: RidgePath, scores: Floats) -> tuple[Floats, Floats]:
    """(C, A) squared errors of (C, K, A) scores, each candidate at its best positive scale; (C,) sizes."""
    agreement = np.einsum("cka,ka->ca", scores, path.targets).astype(float)
    squares = np.einsum("cka,cka->ca", scores, scores).astype(float)
    squared_sizes = squares.sum(axis=1) + 1e-8
    slope = (np.maximum(agreement.sum(axis=1), 0) / squared_sizes)[:, None]
    losses = np.sum(path.targets**2, axis=0) - 2 * slope * agreement + slope**2 * squares
    return np.maximum(losses, 1e-6), np.sqrt(squared_sizes)


def _slope(path: RidgePath, held_out: Floats) -> float:
    """Of the labels on the held-out scores, shrunk towards 1."""
    doubt = _SLOPE_PRIOR_LABELS * np.sum(path.targets**2) / len(held_out) + 1e-9
    slope = (np.sum(held_out.T * path.targets) + doubt) / (np.sum(held_out**2) + doubt)
    return max(float(slope), _MIN_SLOPE)
