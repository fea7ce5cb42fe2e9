"""What to expect of each task's classifier: its error, with and without the others, and whether it learns."""

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.error import Z_90, Rate, error_rate, signal_score, toward_peers, with_interval
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.selection import Selection
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import ErrorEstimate
from mtbayes.classify.training import UNLABELED

_LABELS_TO_DENY_SIGNAL = 50  # with fewer, a task that has a learnable neighbour gets the benefit of the doubt
_WORTH_AMONG_PEERS = 1.35  # of a label, as the pull towards related tasks steadies the estimate
# The share of its lead over guessing that a classifier loses in a task with no label, and more if that is
# shifted.
_TRANSFER_LOSS, _SHIFT_LOSS = 0.1, 0.2
_BLIND_RANGE = 1.6  # the factor by which such a task's error may be off


def assess(inputs: Inputs, held_out: Floats, inferred: Floats) -> tuple[ErrorEstimate, Floats, Bools]:
    """Return each task's error, its error alone, and whether it shows a signal.

    They come from the scored rows' (K, A) held-out probabilities, and the unlabelled rows' (U, K) ones.
    """
    sizes, guessing = inputs.counts.sum(axis=1), 1 - inputs.shares.max(axis=1)
    rates, alone, learnable = np.empty((len(sizes), 3)), guessing.copy(), np.zeros(len(sizes), bool)
    inferred_tasks = inputs.training.tasks[inputs.training.labels == UNLABELED]
    selections = list(map(Selection, guessing))
    for task in np.intersect1d(inferred_tasks, np.flatnonzero(sizes)).tolist():
        own = held_out[:, inputs.spans[task]].T
        selections[task] = Selection.of(own, sizes[task], inferred[inferred_tasks == task])
        guessing[task] = selections[task].guessing
    small = np.flatnonzero((sizes > 0) & (sizes < _LABELS_TO_DENY_SIGNAL))
    if (together := _rate_together(inputs, held_out, small)) is not None:
        learnable[small], rates[small, 0] = True, together
    for task in np.argsort(-sizes, kind="stable").tolist():
        span, peers = inputs.spans[task], np.flatnonzero(learnable & inputs.experts.may_borrow[task])
        labels = inputs.training.labels[inputs.scored[span]]
        theirs = (
            guessing[task] * np.median(rates[peers, 0] / guessing[peers]) if len(peers) else guessing[task]
        )
        if not len(labels):
            learnable[task] = len(peers) > 0
            rates[task] = _without_labels(
                inferred[inferred_tasks == task], theirs, guessing[task], inputs.nuisance_shares[task]
            )
            continue

        # Labels that are mostly of one class, or of rows picked for being hard, hardly show a signal.
        selection = selections[task]
        informative = min(selection.hardness, 1) ** 2
        varied = min(len(labels), 2 * (len(labels) - np.bincount(labels).max()))
        by_peers = len(peers) > 0 and informative * varied < _LABELS_TO_DENY_SIGNAL
        learnable[task] = by_peers or selection.hides_signal or signal_score(held_out[:, span], labels) > Z_90
        rate = seen = selection.error_factor * error_rate(held_out[:, span], labels)
        if not learnable[task]:  # what lead over guessing there is may well be luck
            rate += (guessing[task] - seen) * informative**2 / 2
        elif len(peers):
            rate = toward_peers(seen, len(labels), theirs)
        worth = len(labels) * selection.worth * (_WORTH_AMONG_PEERS if len(peers) else 1)
        rates[task] = with_interval(min(rate, guessing[task]), worth, guessing[task])

        # Alone it would be its own expert, bettered by as much as the other learners do with its share of the
        # rows.
        by_expert = error_rate(softmax(inputs.experts.held_out[:, span].copy(), axis=0), labels)
        gain = max(selection.error_factor * by_expert - seen, 0)
        alone[task] = min(
            rates[task, 0] + gain * (1 - sizes[task] / sizes.sum()), max(guessing[task], rates[task, 0])
        )
    return ErrorEstimate(*rates.T), alone, learnable


def _rate_together(inputs: Inputs, held_out: Floats, tasks: Ints) -> float | None:
    """Return the common error of small tasks that show a signal between them, which none might show alone."""
    labels = inputs.training.labels[inputs.scored]
    scores = [signal_score(held_out[:, inputs.spans[task]], labels[inputs.spans[task]]) for task in tasks]
    if len(tasks) < 2 or sum(scores) <= Z_90 * np.sqrt(len(tasks)):
        return None
    theirs = np.isin(inputs.training.tasks[inputs.scored], tasks)
    return error_rate(held_out[:, theirs], labels[theirs])


def _without_labels(probabilities: Floats, theirs: float, guessing: float, nuisance: float) -> Rate:
    """Estimate the error from the doubt on the task's own rows and from its neighbours' errors."""
    low, high = sorted([float(1 - probabilities.max(axis=1).mean()), theirs])
    lead = max(guessing - high, 0)
    expected = high + (_TRANSFER_LOSS + _SHIFT_LOSS * nuisance) * lead
    upper = max(min(_BLIND_RANGE * expected, expected + (1 - expected) / 4), high + nuisance * lead)
    return Rate(expected, low / _BLIND_RANGE, upper)
