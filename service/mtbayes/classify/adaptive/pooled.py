"""Learners that fit all the tasks as one table, and what must be settled before that is safe.

A task that names its classes the other way round is renamed for the fit, and its predictions are renamed
back. A task of noise is left out.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.error import signal_score
from mtbayes.classify.adaptive.inputs import Candidates, Inputs, Learner
from mtbayes.classify.adaptive.label_free import offset_for_shift
from mtbayes.classify.adaptive.learners.kernel import learn_kernel
from mtbayes.classify.classifier import softmax
from mtbayes.classify.predictor.predictor import Predictor, Term
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.views import Viewed

_BEYOND_CHANCE, _PLAIN = 2.0, 4.0  # in standard errors
_FAR_WEAKER = 0.6
_NEGLIGIBLE = 0.1
_UNSEEN_NAMING = 4.0  # in nats


@dataclass(frozen=True)
class PooledTasks:
    inputs: Inputs  # with the common names of the classes, and the members' labels only
    renaming: Floats  # (T, K, K), permutations from the common names to each task's
    scored: Bools  # (A,), which of all the scored rows are the members'
    trust: Floats  # (T,), a factor on the prior weights


def learn_pooled(inputs: Inputs, learners: Sequence[Learner]) -> list[Candidates]:
    training, references = inputs.training, [_majority_scores(inputs)]
    common, signal = _common_names(inputs, references)
    renamed = _renamed(inputs, common)
    # The kernel sees a signal that is not linear, and is quick enough to be fitted again.
    first_kernel = learn_kernel(renamed) if learn_kernel in learners else None
    if first_kernel and training.n_tasks > 1:
        first, common = (
            common,
            _common_names(inputs, [*references, _as_in_largest_task(renamed, first_kernel)])[0],
        )
        if (common != first).any():
            renamed = _renamed(inputs, common)
            first_kernel = learn_kernel(renamed)
    members = _members(renamed, signal, first_kernel)
    renaming = np.eye(training.n_classes, dtype=np.float32)[common].mT
    pool = PooledTasks(
        _of_tasks(renamed, members),
        renaming,
        members[training.tasks[inputs.scored]],
        members * _trust(inputs, common, members),
    )
    offers = (
        first_kernel if learn is learn_kernel and members.all() else learn(pool.inputs) for learn in learners
    )
    return [_for_all_tasks(inputs, pool, offer) for offer in offers if offer]


def _for_all_tasks(inputs: Inputs, pool: PooledTasks, offer: Candidates) -> Candidates:
    held_out = np.zeros((*offer.held_out.shape[:2], len(inputs.scored)), np.float32)
    held_out[..., pool.scored] = offer.held_out
    for task, span in enumerate(inputs.spans):
        held_out[..., span] = held_out[:, pool.renaming[task].argmax(axis=0), span]

    def weighted_sum(weights: Floats) -> list[Term | Viewed]:
        terms = [term.mapped(pool.renaming) for term in offer.weighted_sum(weights)]
        offsets = np.zeros(inputs.shares.shape)
        for task in np.flatnonzero(~inputs.counts.any(axis=1)).tolist():
            offsets[task] = offset_for_shift(inputs, task, partial(_logits, inputs, terms, task))
        return [*terms, Linear.constant(offsets, inputs.z.shape[1])]

    return replace(
        offer, held_out=held_out, prior=offer.prior * pool.trust[:, None], weighted_sum=weighted_sum
    )


def _logits(inputs: Inputs, terms: Sequence[Term | Viewed], task: int, rows: Ints) -> Floats:
    features, z, predictor = (
        inputs.training.features[rows],
        inputs.z[rows],
        Predictor.of(inputs.transform, terms),
    )
    curved = sum(term.logits(features, z, task) for term in predictor.curved)
    return predictor.linear.logits(features, z, task) + curved


def borrowing_shares(inputs: Inputs) -> Floats:
    """Return the (T,) shares of the tasks in the logits of one never seen, which is taken to be like most."""
    shares = (_majority(inputs) + 1e-9) * np.sqrt(inputs.counts.sum(axis=1))
    shares *= shares >= _NEGLIGIBLE * shares.max()
    return np.asarray(shares / shares.sum())


def _majority(inputs: Inputs) -> Floats:
    """Return how far each task's expert goes with what most of them say, or 0 if it goes against it."""
    leading = np.linalg.eigh(inputs.experts.agreement).eigenvectors[:, -1]
    return np.asarray(np.maximum(leading * np.sign(leading @ np.sqrt(inputs.counts.sum(axis=1)) + 1e-9), 0))


def _majority_scores(inputs: Inputs) -> Floats:
    """Return the (K, A) scores that each task's rows get from the experts of the other tasks."""
    experts, majority = inputs.experts, _majority(inputs)
    theirs = (np.tensordot(majority * may_borrow, experts.weights, 1) for may_borrow in experts.may_borrow)
    return np.hstack(
        [inputs.project(inputs.scored[span], w).T for span, w in zip(inputs.spans, theirs, strict=True)]
    )


def _as_in_largest_task(inputs: Inputs, offer: Candidates) -> Floats:
    """Return the (K, A) probabilities that the rows would get there, where their own labels count little.

    The rows of a task that the offer plainly predicts as it is named are spared the work, and get zeros.
    """
    doubted = np.array([_held_out_signal(offer, inputs, task) for task in range(len(inputs.spans))]) < _PLAIN
    rows, probabilities = doubted[inputs.training.tasks[inputs.scored]], np.zeros(offer.held_out.shape[1:])
    if rows.any():
        terms = offer.weighted_sum(offer.prior / offer.prior.sum(axis=1, keepdims=True))
        largest = int(inputs.counts.sum(axis=1).argmax())
        probabilities[:, rows] = softmax(_logits(inputs, terms, largest, inputs.scored[rows])).T
    return probabilities


def _held_out_signal(offer: Candidates | None, inputs: Inputs, task: int) -> float:
    labels = inputs.training.labels[inputs.scored[span := inputs.spans[task]]]
    return signal_score(offer.held_out[..., span].mean(axis=0), labels) if offer and len(labels) else 0


def _renamed(inputs: Inputs, common: Ints) -> Inputs:
    training = inputs.training
    labels = np.where(training.labels < 0, training.labels, common[training.tasks, training.labels])
    return replace(inputs, training=replace(training, labels=labels))


def _common_names(inputs: Inputs, references: list[Floats]) -> tuple[Ints, Floats]:
    """Return the (T, K) common name of each task's classes, and each task's signal in standard errors.

    A task's labels are matched to the best reference, which is (K, A) scores in the common names. A
    naming that no task has plainly shown needs more evidence than the best of so many would get by chance.
    """
    (n_tasks, _, n_classes), experts = inputs.shape, inputs.experts
    common, signal = np.tile(np.arange(n_classes), (n_tasks, 1)), np.zeros(n_tasks)
    shown, unseen_log_prior = Counter([tuple(range(n_classes))]), -_UNSEEN_NAMING - math.lgamma(n_classes)
    given, largest = inputs.known.correlation, inputs.counts.sum(axis=1).argmax()
    for task in sorted(experts.paths, key=lambda task: -experts.paths[task].cloud.n_rows):
        span = inputs.spans[task]
        scores, labels = [each[:, span] for each in references], inputs.training.labels[inputs.scored[span]]
        log_priors = {_best_naming(each, labels): unseen_log_prior for each in scores}
        log_priors |= {names: math.log(n) for names, n in shown.items()}
        if given is not None and n_classes == 2 and given[task, largest] < 0:
            log_priors[1, 0] = -_UNSEEN_NAMING * given[task, largest]
        by_reference = [
            {names: signal_score(each, np.array(names)[labels], independent=True) for names in log_priors}
            for each in scores
        ]
        fits = max(by_reference, key=lambda fits: max(fits.values()))
        common[task] = best = max(fits, key=lambda names: log_priors[names] + max(fits[names], 0) ** 2 / 2)
        shown[best] += fits[best] > _BEYOND_CHANCE
        signal[task] = max(fits[best], signal_score(experts.held_out[:, span], labels))
    return common, signal


def _best_naming(scores: Floats, labels: Ints) -> tuple[int, ...]:
    """Keep the names unless they fit the (K, A) scores far worse than others would."""
    truth = np.equal.outer(np.arange(len(scores)), labels)
    cross = (truth - truth.mean(axis=1, keepdims=True)) @ scores.T
    if np.trace(cross) >= _FAR_WEAKER * cross.max(axis=1).sum() / 2:
        return tuple(range(len(scores)))
    from scipy.optimize import linear_sum_assignment  # slow to load

    return tuple(linear_sum_assignment(cross, maximize=True)[1].tolist())


def _members(inputs: Inputs, signal: Floats, first_kernel: Candidates | None) -> Bools:
    """Leave out a task that has labels enough to show a signal like the others', and shows none."""
    tasks = np.flatnonzero(inputs.counts.any(axis=1))
    signal = np.maximum(
        signal[tasks], [_held_out_signal(first_kernel, inputs, task) for task in tasks.tolist()]
    )
    roots = np.sqrt(np.bincount(inputs.training.tasks[inputs.scored])[tasks])  # the signal grows as these do
    members, typical = np.ones(len(inputs.counts), bool), np.max((signal - _BEYOND_CHANCE) / roots)
    for task in tasks[(signal + _BEYOND_CHANCE) / roots < _FAR_WEAKER * typical].tolist():
        alone = _of_tasks(inputs, np.arange(len(members)) == task)
        members[task] = _held_out_signal(first_kernel and learn_kernel(alone), alone, task) > _BEYOND_CHANCE
    return members


def _trust(inputs: Inputs, common: Ints, members: Bools) -> Floats:
    """Return (T,) factors on the prior, small for a task in other units or said to be unlike the pool."""
    sizes, units, given = inputs.counts.sum(axis=1), inputs.experts.units, inputs.known.correlation
    likeness = np.exp(-np.abs(np.log(units / units[sizes.argmax()])))
    if given is not None:
        reversed_names = np.where((common[:, 0] == 1) & (common.shape[1] == 2), -1, 1)
        theirs = sizes * members * ~np.eye(len(sizes), dtype=bool) + 1e-9
        likeness *= np.average(given * np.outer(reversed_names, reversed_names), axis=1, weights=theirs)
    return np.asarray(np.maximum(likeness, sizes / sizes.sum()) ** 2)


def _of_tasks(inputs: Inputs, kept: Bools) -> Inputs:
    labeled, scored = (rows[kept[inputs.training.tasks[rows]]] for rows in (inputs.labeled, inputs.scored))
    return replace(inputs, labeled=labeled, scored=scored)
