"""Kernel ridge regression of all the tasks together, which learns smooth boundaries and which columns matter.

Rows of different tasks count as a little further apart, so each task bends the common boundary near its own
labels. A column's relevance is the mean squared slope of a first fit along it, as in the recursive feature
machines of Radhakrishnan et al. (2024). That uses the labels, so it is cross-fitted: there are two kernels,
each with the relevance from one half of the rows, and each scores the other half.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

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
# Many classes have a long boundary, and get few trees each.
_LANDMARKS_PER_CLASS, _ROWS_PER_LANDMARK, _MAX_LANDMARKS = 48, 8, 1200
_TASK_GAP = 0.03  # in squared distance, where that of two rows is 2 on average
_TASK_BALANCE = 0.75  # 0 draws landmarks evenly over the rows, and 1 evenly over the tasks
_FIRST_FLOOR, _FLOOR = 0.5, 0.03  # of the mean relevance
_LINEAR_DISCOUNT = 0.6  # on the mean slope, which the linear learners have already
_MAX_REFINEMENTS, _ROWS_PER_COLUMN_TO_REFINE = 3, 15
_MAX_ROWS, _LANDMARK_CELLS, _PROBED_CELLS = 20_000, 1 << 20, 1 << 16


@dataclass(frozen=True)
class _Rows:
    u: Floats  # (n, D), squashed and centred
    tasks: Ints  # (n,)
    targets: Floats  # (n, K), the centred one-hot labels
    variances: Floats  # (D,), of u over all the rows
    n_tasks: int

    def subset(self, rows: Ints) -> Self:
        return replace(self, u=self.u[rows], tasks=self.tasks[rows], targets=self.targets[rows])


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
    sample = inputs.sample(min(_MAX_ROWS, 4 * _LANDMARK_CELLS // dimension))
    halves, n_scored = inputs.folds(sample, 2), len(inputs.scored)
    wanted = min(_LANDMARKS_PER_CLASS * n_classes, len(sample) // _ROWS_PER_LANDMARK, _MAX_LANDMARKS)
    n_landmarks = min(
        max(_LANDMARKS[0], _LANDMARKS[1] - dimension // 2, wanted), _LANDMARK_CELLS // dimension
    )
    if np.bincount(halves, minlength=2).min() < 2 or n_landmarks < _PILOT_LANDMARKS:
        return None
    u, truth = squash(inputs.z[sample]), np.eye(n_classes, dtype=np.float32)[inputs.training.labels[sample]]
    centre = u.mean(axis=0)
    u -= centre
    variances = np.einsum("nd,nd->d", u, u) / len(u)
    rows = _Rows(u, inputs.training.tasks[sample], truth - truth.mean(axis=0), variances, n_tasks)

    rng = np.random.default_rng(inputs.seed)
    bases, weights, scores = [], [], np.empty((len(_RIDGES), n_classes, n_scored), np.float32)
    for half in (0, 1):
        other, mine = np.flatnonzero(halves != half), np.flatnonzero(halves[:n_scored] == half)
        relevance = _relevance(rows.subset(other), marginal_signal(inputs, sample[other]), rng)
        bases.append(_basis(rows, relevance, n_landmarks, rng))
        of_half, scores[..., mine] = _regress(bases[-1], rows.targets, mine, inputs.twins[sample[mine]])
        weights.append(of_half / 2)

    shares = (truth.sum(axis=0, dtype=float) + 0.5) / (len(u) + n_classes / 2)
    link = discriminant(scores, np.ascontiguousarray(rows.targets[:n_scored].T), shares)
    landmarks = Landmarks(*map(np.hstack, zip(*(astuple(basis.landmarks) for basis in bases), strict=True)))
    means = np.hstack([basis.similarities.mean(axis=0) for basis in bases])
    logits = np.hstack(weights) @ link.matrix

    def weighted_sum(w: Floats) -> list[Term]:
        by_task = np.tensordot(w, logits, 1).astype(np.float32)
        constant = Linear.constant(w @ link.offsets - means @ by_task, dimension)
        return [Kernel(centre, landmarks, by_task), constant]

    prior = np.outer(inputs.curved_prior(_PRIOR), np.full(len(_RIDGES), 1 / len(_RIDGES)))
    return Candidates(["kernel"] * len(_RIDGES), link.held_out, prior, weighted_sum, same_in_all_tasks=True)


def _basis(rows: _Rows, relevance: Floats, count: int, rng: np.random.Generator) -> _Basis:
    """Draw the landmarks. The relevance is scaled so that a row's mean squared length is 1."""
    drawn = np.argsort(rng.random(len(rows.u)) * np.bincount(rows.tasks)[rows.tasks] ** _TASK_BALANCE)[:count]
    centres, relevance = rows.u[drawn], (relevance / (relevance @ rows.variances + 1e-20)).astype(np.float32)
    lengths = np.square(centres) @ relevance
    offsets = 1 + lengths + _TASK_GAP * np.not_equal.outer(np.arange(rows.n_tasks), rows.tasks[drawn])
    landmarks = Landmarks(relevance[:, None], (centres * (-2 * relevance)).T, offsets.astype(np.float32))
    similarities = landmarks.apply(rows.u, rows.tasks)
    whitening = inverse_root(similarities[drawn], 1e-3 + 1e-5 * lengths)  # far rows are rounded more
    features = (similarities - similarities.mean(axis=0)) @ whitening
    return _Basis(centres, landmarks, similarities, whitening, features)


def _regress(basis: _Basis, targets: Floats, scored: Ints, twins: Ints) -> tuple[Floats, Floats]:
    """Return the (L, m, K) weights on the similarities at each ridge, and the (L, K, A) held-out scores."""
    gram, moments, n_rows = basis.features.T @ basis.features, basis.features.T @ targets, len(targets)
    weights, scores = [], []
    for ridge in _RIDGES:
        root = inverse_root(gram, ridge)
        whitened, solved = basis.features[scored] @ root, root.T @ moments
        weights.append(basis.whitening @ (root @ solved))
        misses = targets[scored] - whitened @ solved
        residuals = held_out_residuals(whitened, np.full(len(scored), 1 / n_rows), misses, twins)
        scores.append((targets[scored] * n_rows / (n_rows - 1) - residuals).T)
    return np.array(weights), np.array(scores)


def _relevance(rows: _Rows, signal: Floats, rng: np.random.Generator) -> Floats:
    """Start from each column's own signal, and refine that for as long as the rows are enough for it."""

    def floored(values: Floats, floor: float) -> Floats:
        return np.asarray(values / (values.mean() + 1e-300) + floor)

    relevance = floored(np.maximum(signal, 0), _FIRST_FLOOR)
    for _ in range(_MAX_REFINEMENTS):
        slopes = _squared_slopes(rows, _basis(rows, relevance, _PILOT_LANDMARKS, rng), rng)
        relevance = floored(slopes, _FLOOR)
        if len(rows.u) < _ROWS_PER_COLUMN_TO_REFINE * effective_count(relevance):
            break
    return relevance


def _squared_slopes(rows: _Rows, basis: _Basis, rng: np.random.Generator) -> Floats:
    """Return the (D,) sums of the squared partial derivatives of a regression on that basis."""
    root = inverse_root(basis.features.T @ basis.features, _RIDGES.mean())
    weights = basis.whitening @ (root @ (root.T @ (basis.features.T @ rows.targets)))
    # Each probed row looks at one class, which costs the same for any number of classes.
    probed = slice(None, None, 1 + rows.u.size // _PROBED_CELLS)
    pulls = np.square(basis.similarities[probed])
    classes = rng.integers(weights.shape[1], size=len(pulls))
    pulls *= weights.T[classes]
    slopes = pulls.sum(axis=1, keepdims=True) * rows.u[probed] - pulls @ basis.centres
    members = np.equal.outer(np.unique(classes), classes).astype(np.float32)
    slopes -= members.T @ (members @ slopes / members.sum(axis=1, keepdims=True)) * _LINEAR_DISCOUNT
    return np.asarray(
        np.einsum("nd,nd->d", slopes, slopes) * basis.landmarks.relevance[:, 0].astype(float) ** 2
    )
