"""The combiner, which weighs every learner's candidates in every task by `stacking`."""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.adaptive.shares import absent_classes
from mtbayes.classify.adaptive.stacking import CANDIDATE_STRENGTH, Stack, stack

# In nats: of the learners' priors, and of all the tasks on one.
_LEARNER_STRENGTH, _TASK_STRENGTH = 10.0, 25.0
_NEGLIGIBLE_SHARE = 0.05


def combine(inputs: Inputs, offers: list[Candidates]) -> tuple[list[Floats], Floats]:
    """Return each learner's (T, C) weights, and the (K, A) held-out logits of their sum.

    Each learner's candidates are weighed first, and then the learners. For those, the labels of all the tasks
    set the prior of each task, so that one with few labels knows which learners suit such data.
    """
    totals = np.column_stack([offer.prior.sum(axis=1) for offer in offers])
    within = [
        (_across_tasks if offer.same_in_all_tasks else _by_task)(
            inputs, offer.held_out, offer.prior / np.maximum(total, 1e-300)[:, None], CANDIDATE_STRENGTH
        )
        for offer, total in zip(offers, totals.T, strict=True)
    ]
    logits, prior = np.array([each.held_out for each in within]), totals / totals.sum(axis=1, keepdims=True)
    if len(prior) > 1 and len(offers) > 1:
        between = _by_task(
            inputs, logits, _across_tasks(inputs, logits, prior, _LEARNER_STRENGTH).weights, _TASK_STRENGTH
        )
    else:
        between = _by_task(inputs, logits, prior, _LEARNER_STRENGTH)
    # A learner that hardly matters in a task is not worth the time that it adds to its predictions.
    total = between.weights.sum(axis=1, keepdims=True)
    kept = between.weights * (between.weights >= _NEGLIGIBLE_SHARE * total)
    shares = kept * total / kept.sum(axis=1, keepdims=True)
    return [
        each.weights * share[:, None] for each, share in zip(within, shares.T, strict=True)
    ], between.held_out


def _by_task(inputs: Inputs, logits: Floats, prior: Floats, strength: float) -> Stack:
    if len(logits) == 1:
        return Stack(prior, logits[0])
    labels, offsets = inputs.training.labels[inputs.scored], absent_classes(inputs.counts)[..., None]
    tasks = [
        stack(logits[..., span], labels[span], prior[t], offsets[t], strength)
        for t, span in enumerate(inputs.spans)
    ]
    return Stack(np.array([task.weights for task in tasks]), np.hstack([task.held_out for task in tasks]))


def _across_tasks(inputs: Inputs, logits: Floats, prior: Floats, strength: float) -> Stack:
    """Find one factor for each model's (T, C) prior weights."""
    tasks, labels = inputs.training.tasks[inputs.scored], inputs.training.labels[inputs.scored]
    mean = prior[tasks].mean(axis=0) + 1e-9
    relative = logits * (prior / mean).astype(np.float32)[tasks].T[:, None]
    found = stack(relative, labels, mean, absent_classes(inputs.counts)[tasks].T, strength)
    return Stack(prior * np.maximum(found.weights / mean, 1e-3), found.held_out)
