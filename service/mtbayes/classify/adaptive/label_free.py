"""A task with no label, whose rows may lie elsewhere than the other tasks' do.

Such a shift can be a nuisance, as between two cameras, and the boundary should then move with the rows. Or it
can be signal, as when one hospital sees sicker patients, and the boundary should stay. Each labelled task is
held out in turn to weigh the two.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.advice import advise
from mtbayes.classify.adaptive.stacking import stack
from mtbayes.classify.adaptive.subsets import evenly

if TYPE_CHECKING:
    from mtbayes.classify.adaptive.inputs import Inputs

_EVEN_ODDS_COLUMNS = 30  # a population differs in a few columns, and an instrument in most
_STRENGTH_PER_ROW = 0.04  # the rows of a task share one shift, so they are not so many witnesses
_CENTRE_PRIOR_ROWS, _PROBED_ROWS = 10, 2000


def nuisance_shares(inputs: "Inputs") -> Floats:
    """Estimate how much of each task's shift is a nuisance, from 0 to 1.

    It is 0 for a task that has labels.
    """
    shares, labels = np.zeros(len(inputs.counts)), inputs.training.labels[inputs.scored]
    logits, theirs = _staying_and_moving(inputs), inputs.z[evenly(inputs.labeled, _PROBED_ROWS)]
    for task in np.flatnonzero(~inputs.counts.any(axis=1)).tolist():
        own = inputs.z[evenly(inputs.unlabeled_of(task), _PROBED_ROWS)]
        odds = (_shifted_columns(own, theirs) / _EVEN_ODDS_COLUMNS) ** 4 + 1e-3
        stay, move = stack(
            logits, labels, np.array([1, odds]) / (1 + odds), 0, _STRENGTH_PER_ROW * len(labels) + 1
        ).weights
        shares[task] = move / (stay + move) * len(own) / (len(own) + _CENTRE_PRIOR_ROWS)
    return shares


def _shifted_columns(own: Floats, theirs: Floats) -> float:
    """Return the effective number of columns whose means differ by over two standard errors."""
    variances = np.vstack([own, theirs]).var(axis=0, dtype=float) + 1e-30
    excess = np.maximum(
        (own.mean(axis=0) - theirs.mean(axis=0)) ** 2 / variances - 4 / min(len(own), len(theirs)), 0
    )
    return float(np.sqrt(excess).sum() ** 2 / (excess.sum() + 1e-30))


def _staying_and_moving(inputs: "Inputs") -> Floats:
    """Return the (2, K, A) logits that each labelled task gets from the others alone, in the two ways."""
    experts = inputs.experts
    logits = np.zeros((2, inputs.training.n_classes, len(inputs.scored)))
    centres = np.zeros(experts.weights.shape[:2])
    centres[list(experts.paths)] = [path.cloud.centre for path in experts.paths.values()]
    for task in experts.paths:
        consensus, span = advise(experts, task, inputs.shares[task], None).consensus, inputs.spans[task]
        weights = np.tensordot(consensus, experts.evidence.weights, 1)
        intercepts = consensus @ experts.evidence.intercepts + np.abs(consensus) @ np.log(inputs.shares)
        staying = inputs.z[inputs.scored[span]] @ weights + intercepts
        shift = centres[task] @ weights - consensus @ np.vecmat(centres, experts.evidence.weights)
        logits[..., span] = np.stack([staying.T, (staying - shift).T])
    # What counts is on which side the rows fall, and not how sure a linear model is far from its own task.
    return np.asarray(np.tanh(logits - logits.mean(axis=1, keepdims=True)))


def offset_for_shift(inputs: "Inputs", task: int, logits_of: Callable[[Ints], Floats]) -> Floats:
    """Return the (K,) offset that moves a model's boundary by the nuisance part of the task's shift."""
    own, theirs = evenly(inputs.unlabeled_of(task), _PROBED_ROWS), evenly(inputs.labeled, _PROBED_ROWS)
    shift: Floats = logits_of(own).mean(axis=0) - logits_of(theirs).mean(axis=0)
    return np.asarray(-shift * inputs.nuisance_shares[task])
