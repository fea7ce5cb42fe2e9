"""Kernel ridge regression of all the tasks together, which learns smooth boundaries and which columns matter.

Rows of different tasks count as a little further apart, so each task bends the common boundary near its own
labels. A column's relevance is the mean squared slope of a first fit along it, as in the recursive feature
machines of Radhakrishnan et al. (2024). That uses the labels, so it is cross-fitted: there are two kernels,
each with the relevance from one half of the rows, and each scores the other half.
"""

from dataclasses import astuple, dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.discriminant import discriminant
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.adaptive.ridge_path import inverse_root
from mtbayes.classify.adaptive.screening import effective_count, marginal_signal
from mtbayes.classify.adaptive.twins import held_out_residuals
from mtbayes.classify.predictor.predictor import Term
from mtbayes.classify.predictor.terms import Kernel, Landmarks, Linear, squash

_PRIOR = 1.0
_RIDGES = np.array([0.08, 0.6])
_LANDMARKS, _PILOT_LANDMARKS = (160, 256), 96
_TASK_GAP = 0.03  # in squared distance, where that of two rows is 2 on average
_TASK_BALANCE = 0.75  # 0 draws landmarks evenly over the rows, and 1 evenly over the tasks
_FIRST_FLOOR, _FLOOR = 0.5, 0.03  # of the mean relevance
_LINEAR_DISCOUNT = 0.6  # on the mean slope, which the linear learners have already
_MAX_REFINEMENTS, _ROWS_PER_COLUMN_TO_REFINE = 3, 30
_MAX_ROWS, _LANDMARK_CELLS, _PROBED_CELLS = 20_000, 1 << 20, 1 << 16


@dataclass(frozen=True)
class _Basis:
    """Nystroem's features, whose inner products approximate the kernel."""

    centres: Floats  # (m, D)
    landmarks: Landmarks
    similarities: Floats  # (n, m)
    whitening: Floats  # (m, m)
    features: Floats  # (n, m), the centred similarities times the whitening


def learn_kernel(inputs: Inputs) -> Candidates | None:
    n_tasks, dimension, n_classes = inputs.shape
    rows, n_scored, rng = (
        inputs.sample(min(_MAX_ROWS, 4 * _LANDMARK_CELLS // dimension)),
        len(inputs.scored),
        np.random.default_rng(inputs.seed),
    )
    halves, tasks = inputs.folds(rows, 2), inputs.training.tasks[rows]
    n_landmarks = min(max(_LANDMARKS[0], _LANDMARKS[1] - dimension // 2), _LANDMARK_CELLS // dimension)
    if np.bincount(halves, minlength=2).min() < 2 or n_landmarks < _PILOT_LANDMARKS:
        return None
    u, targets = squash(inputs.z[rows]), np.eye(n_classes, dtype=np.float32)[inputs.training.labels[rows]]
    centre, shares = u.mean(axis=0), (targets.sum(axis=0, dtype=float) + 0.5) / (len(rows) + n_classes / 2)
    u -= centre
    targets -= targets.mean(axis=0)
    variances = np.einsum("nd,nd->d", u, u) / len(u)

    def basis(of: Ints | slice, relevance: Floats, count: int) -> _Basis:
        return _basis(u[of], tasks[of], n_tasks, relevance / (relevance @ variances + 1e-20), count, rng)

    scores, bases, weights = np.empty((len(_RIDGES), n_classes, n_scored), np.float32), [], []
    for half in (0, 1):
        other, mine = np.flatnonzero(halves != half), np.flatnonzero(halves[:n_scored] == half)
        relevance = _floored(np.maximum(marginal_signal(inputs, rows[other]), 0), _FIRST_FLOOR)
        for _ in range(_MAX_REFINEMENTS):
            slopes = _squared_slopes(basis(other, relevance, _PILOT_LANDMARKS), u, other, targets[other], rng)
            relevance = _floored(slopes, _FLOOR)
            if len(rows) < _ROWS_PER_COLUMN_TO_REFINE * effective_count(relevance):
                break
        bases.append(final := basis(slice(None), relevance, n_landmarks))
        gram, moments = final.features.T @ final.features, final.features.T @ targets
        roots = [inverse_root(gram, ridge) for ridge in _RIDGES]
        weights.append([final.whitening @ (root @ (root.T @ moments)) / 2 for root in roots])
        for at, root in enumerate(roots):
            whitened = final.features[mine] @ root
            misses = targets[mine] - whitened @ (root.T @ moments)
            residuals = held_out_residuals(
                whitened, np.full(len(mine), 1 / len(u)), misses, inputs.twins[rows[mine]]
            )
            scores[at][:, mine] = (targets[mine] * len(u) / (len(u) - 1) - residuals).T
    link = discriminant(scores, np.ascontiguousarray(targets[:n_scored].T), shares)
    landmarks = Landmarks(*map(np.hstack, zip(*(astuple(each.landmarks) for each in bases), strict=True)))
    means, logits = (
        np.hstack([each.similarities.mean(axis=0) for each in bases]),
        np.hstack(weights) @ link.matrix,
    )

    def weighted_sum(w: Floats) -> list[Term]:
        by_task = np.tensordot(w, logits, 1).astype(np.float32)
        return [
            Kernel(centre, landmarks, by_task),
            Linear.constant(w @ link.offsets - means @ by_task, dimension),
        ]

    prior = np.outer(inputs.curved_prior(_PRIOR), np.full(len(_RIDGES), 1 / len(_RIDGES)))
    return Candidates(["kernel"] * len(_RIDGES), link.held_out, prior, weighted_sum, same_in_all_tasks=True)


def _floored(relevance: Floats, floor: float) -> Floats:
    return np.asarray(relevance / (relevance.mean() + 1e-300) + floor)


def _basis(
    u: Floats, tasks: Ints, n_tasks: int, relevance: Floats, count: int, rng: np.random.Generator
) -> _Basis:
    drawn = np.argsort(rng.random(len(u)) * np.bincount(tasks)[tasks] ** _TASK_BALANCE)[:count]
    centres, relevance = u[drawn], relevance.astype(np.float32)
    lengths = np.square(centres) @ relevance
    offsets = 1 + lengths + _TASK_GAP * np.not_equal.outer(np.arange(n_tasks), tasks[drawn])
    landmarks = Landmarks(relevance[:, None], (centres * (-2 * relevance)).T, offsets.astype(np.float32))
    similarities = landmarks.apply(u, tasks)
    whitening = inverse_root(similarities[drawn], 1e-3 + 1e-5 * lengths)  # far rows are rounded more
    return _Basis(
        centres, landmarks, similarities, whitening, (similarities - similarities.mean(axis=0)) @ whitening
    )


def _squared_slopes(
    basis: _Basis, u: Floats, rows: Ints, targets: Floats, rng: np.random.Generator
) -> Floats:
    """Return the (D,) sums of the squared partial derivatives of a regression on that basis."""
    root = inverse_root(basis.features.T @ basis.features, _RIDGES.mean())
    weights = basis.whitening @ (root @ (root.T @ (basis.features.T @ targets)))
    # Each probed row looks at one class, which costs the same for any number of classes.
    probed = slice(None, None, 1 + len(rows) * u.shape[1] // _PROBED_CELLS)
    pulls = np.square(basis.similarities[probed])
    classes = rng.integers(targets.shape[1], size=len(pulls))
    pulls *= weights.T[classes]
    slopes = pulls.sum(axis=1, keepdims=True) * u[rows[probed]] - pulls @ basis.centres
    members = np.equal.outer(np.unique(classes), classes).astype(np.float32)
    slopes -= members.T @ (members @ slopes / members.sum(axis=1, keepdims=True)) * _LINEAR_DISCOUNT
    return np.asarray(
        np.einsum("nd,nd->d", slopes, slopes) * basis.landmarks.relevance[:, 0].astype(float) ** 2
    )
