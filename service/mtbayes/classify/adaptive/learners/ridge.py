"""The ridge family: each task's own regression, at every ridge, with and without the other tasks' advice.

It is the learner for wide rows, and the one that always runs. A task's candidates are the advice ignored,
followed and opposed at each ridge, all around the task's own centre; and the experts' consensus, not centred.
"""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.advice import advise, regress_with_advice, weights_of
from mtbayes.classify.adaptive.discriminant import discriminant
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.label_free import offset_for_shift
from mtbayes.classify.adaptive.per_task import TaskCandidates, TaskModel
from mtbayes.classify.adaptive.ridge_path import RIDGE_LOG_PRIOR, RidgePath, ridge_path
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.classifier import softmax

_STANCE_PRIOR = np.array([0.16, 0.7, 0.04])  # ignore, follow, oppose
_CONSENSUS_PRIOR, _FEW_LABELS = 0.05, 5  # with so few, the consensus weighs as much as all the rest
_MIN_BORROWED = 5


def learn_ridge(inputs: Inputs, task: int, rows: Ints | None = None) -> TaskCandidates:
    """Fit a task on all its labelled rows or, for a fold of a wrapper, on the ones given."""
    experts, shares = inputs.experts, inputs.shares[task]
    given = None if inputs.known.correlation is None else inputs.known.correlation[task]
    advice = advise(experts, task, shares, given)
    scored = inputs.scored[inputs.spans[task]] if rows is None else rows
    consensus = TaskModel(
        np.tensordot(advice.consensus * experts.units / experts.units[task], experts.evidence.weights, 1),
        advice.consensus @ experts.evidence.intercepts + np.log(shares),
    )
    held_out = (inputs.project(scored, consensus.weights) + consensus.intercepts).T[None]
    has_advice = bool(advice.consensus.any())
    stances = _STANCE_PRIOR * [1, has_advice, has_advice and given is None]
    prior = np.append(
        np.outer(stances, softmax(RIDGE_LOG_PRIOR.copy())),
        (_CONSENSUS_PRIOR + (_FEW_LABELS / (len(scored) + 1)) ** 2) * has_advice,
    )
    names = ["ridge"] * len(prior)
    if not len(scored):
        offset = offset_for_shift(inputs, task, lambda rows: consensus.logits(inputs.z[rows]))
        moved = TaskModel(consensus.weights, consensus.intercepts + offset)
        return TaskCandidates(
            names, held_out.repeat(len(prior), 0), np.eye(len(prior))[-1], lambda w: moved.times(w[-1])
        )

    path = experts.paths[task] if rows is None else _path(inputs, inputs.z[rows], rows, len(rows))
    path = _with_borrowed_classes(
        inputs, task, path, inputs.rows_of(task) if rows is None else rows, len(scored)
    )
    borrowed, advised = regress_with_advice(path, advice)
    borrowed = np.concatenate([np.zeros_like(borrowed[:1]), borrowed])
    scores = np.concatenate([path.held_out(path.coefficients, path.leverage)[None], advised])
    link = discriminant(scores.reshape(-1, *path.targets.shape), path.targets, shares)

    def weighted_sum(w: Floats) -> TaskModel:
        matrices = (w[:-1, None, None] * link.matrix).reshape(*borrowed.shape[:2], *link.matrix.shape[1:])
        weights = weights_of(path, advice.directions, borrowed, matrices)
        return TaskModel(weights, w[:-1] @ link.offsets - path.cloud.centre @ weights).plus(
            consensus.times(w[-1])
        )

    held_out = np.concatenate([link.held_out[..., : len(scored)], held_out])
    return TaskCandidates(names, held_out, prior / prior.sum(), weighted_sum)


def _path(inputs: Inputs, z: Floats, rows: Ints, n_scored: int) -> RidgePath:
    return ridge_path(z, inputs.training.labels[rows], inputs.training.n_classes, n_scored)


def _with_borrowed_classes(
    inputs: Inputs, task: int, path: RidgePath, rows: Ints, n_scored: int
) -> RidgePath:
    """Add rows of each class that the task lacks, from the task with most, shifted to this one."""
    experts = inputs.experts
    offers = inputs.counts * (experts.may_borrow[task] & (experts.agreement[task] >= 0))[:, None]
    wanted = np.flatnonzero((path.counts == 0) & offers.any(axis=0))
    if not len(wanted):
        return path
    borrowed, moved = [], []
    for label in wanted:
        donor = int(offers[:, label].argmax())
        theirs = inputs.rows_of(donor)
        members = theirs[inputs.training.labels[theirs] == label]
        as_common = len(rows) * len(members) / max(inputs.counts[donor, path.counts > 0].sum(), len(members))
        borrowed.append(evenly(members, max(_MIN_BORROWED, round(as_common))))
        moved.append(inputs.z[borrowed[-1]] + _shift(experts.paths[donor], path).astype(np.float32))
    order = np.concatenate([rows[:n_scored], *borrowed, rows[n_scored:]])
    z = np.vstack([inputs.z[rows[:n_scored]], *moved, inputs.z[rows[n_scored:]]])
    return _path(inputs, z, order, len(order) - len(rows) + n_scored)


def _shift(donor: RidgePath, path: RidgePath) -> Floats:
    """Estimate the (D,) shift from the classes that both have, less what noise explains (James-Stein)."""
    shared = (donor.counts > 0) & (path.counts > 0)
    if not shared.any():
        return np.zeros_like(path.cloud.centre)
    precision = 1 / (1 / donor.counts[shared] + 1 / path.counts[shared])
    shift: Floats = precision @ (path.class_means[shared] - donor.class_means[shared]) / precision.sum()
    noise = donor.cloud.variance / precision.sum()
    return shift * float(1 - noise / max(shift @ shift, noise))
