"""Which class is which. Many unlabelled rows hold a task's classes equally well under any names."""

import numpy as np
from scipy.special import expit

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.paper.classes import label_log_probabilities, log_likelihoods, normalised
from mtbayes.classify.paper.groups import Groups
from mtbayes.classify.paper.message_passing import (
    Beliefs,
    Outcome,
    Posterior,
    held_out_log_likelihoods,
    held_out_scores,
    infer_means,
    pass_messages,
)
from mtbayes.classify.paper.rows import ScaledRows
from mtbayes.classify.paper.spectral import Spike, classes_along
from mtbayes.theory.correlation import to_correlation

_CERTAIN = 1e9
_RELATED = 0.3
_AS_IT_STANDS = 4.0  # the log-odds that a task with no label was rightly named by its neighbours


def oriented_start(
    tasks: list[ScaledRows], groups: Groups, beliefs: Beliefs, spikes: dict[int, Spike]
) -> Beliefs:
    """Replace the beliefs about some tasks by those that their spikes suggest, and name the classes."""
    if not spikes:
        return beliefs
    start = beliefs.copy()
    for t, spike in spikes.items():
        soft_labels, start.shares[t], start.source[t] = classes_along(spike, tasks[t])
        start.soft_labels[t] = np.hstack([start.soft_labels[t][:, : tasks[t].n_sure], soft_labels])
    return start.renamed(tasks, orientation(tasks, groups, infer_means(tasks, groups.correlation, start)))


def oriented_run(tasks: list[ScaledRows], groups: Groups, start: Beliefs, learning: Bools) -> Outcome:
    """Pass messages in the tasks that can learn, and once more if their classes end up wrongly named."""
    active = learning & [len(rows.soft_rows) > 0 for rows in tasks]
    outcome = pass_messages(tasks, groups.correlation, start, active)
    if np.isinf(outcome.change):
        return outcome
    orders = orientation(tasks, groups, outcome.posterior)
    if (np.diff(orders) > 0).all():
        return outcome
    renamed = outcome.posterior.beliefs.renamed(tasks, orders)
    return pass_messages(tasks, groups.correlation, renamed, active).after(outcome)


def orientation(tasks: list[ScaledRows], groups: Groups, posterior: Posterior) -> Ints:
    """Return (T, K): the class that should take each name.

    Labels decide. A task with none follows the tasks already settled, by the sign of its correlation with
    them, which is assumed positive unless given.
    """
    evidence, codes = _evidence(tasks, groups, posterior), tasks[0].corners
    orders = np.array(list(map(best_names, evidence)))
    if not groups.unnamed.any():
        return orders
    sums = posterior.looks.sums
    agreement = np.tensordot(sums, sums, (2, 2)).swapaxes(1, 2)  # (T, T, J, J)
    if groups.correlation is not None:
        agreement *= groups.correlation[:, :, None, None]

    def pull_of(settled: int) -> Floats:
        pull: Floats = codes[orders[settled]] @ agreement[settled] @ codes.T
        return pull

    waiting = groups.unnamed.copy()
    pull = sum(map(pull_of, np.flatnonzero(~waiting).tolist()), np.zeros(evidence.shape))
    while waiting.any():
        t = int(np.argmax(np.where(waiting, np.sum(pull**2, axis=(1, 2)), -1)))
        orders[t], waiting[t] = best_names(pull[t]), False
        pull += pull_of(t)
    return orders


def best_names(evidence: Floats) -> Ints:
    """Match each name, a row, with a class, a column, so that their evidence adds up to the most."""
    if len(evidence) == 2:
        return np.array([0, 1] if _least_margin(evidence) >= 0 else [1, 0])
    from scipy.optimize import linear_sum_assignment  # slow to load

    order: Ints = linear_sum_assignment(evidence, maximize=True)[1]
    return order if evidence[np.arange(len(order)), order].sum() > np.trace(evidence) else np.sort(order)


def chance_of_reversal(tasks: list[ScaledRows], groups: Groups, posterior: Posterior) -> Floats:
    """Return the (T,) chances that two classes have each other's names. A task with no label borrows one."""
    margin = np.array(list(map(_least_margin, _evidence(tasks, groups, posterior))))
    borrowed = np.where(groups.linked & ~groups.unnamed, margin, -np.inf).max(axis=1)
    chance: Floats = np.where(
        groups.all_unnamed, 0, expit(-np.maximum(np.where(groups.unnamed, borrowed, margin), 0))
    )
    return chance


def _least_margin(evidence: Floats) -> float:
    """Return the least that is lost by swapping two names."""
    loss = np.diag(evidence)[:, None] - evidence
    return float((loss + loss.T)[~np.eye(len(evidence), dtype=bool)].min())


def _evidence(tasks: list[ScaledRows], groups: Groups, posterior: Posterior) -> Floats:
    """Return (T, K, K) log-likelihoods of giving each name, a row, to each class, a column."""
    n_classes = tasks[0].n_classes
    evidence = np.zeros((len(tasks), n_classes, n_classes))
    for t in np.flatnonzero(~groups.unnamed).tolist():
        rows, beliefs = tasks[t], posterior.beliefs
        weights = np.sum((beliefs.soft_labels[t] - posterior.removed[t, :, None]) ** 2, axis=0)
        # Labels that outweigh the soft labels have had their say, and nothing else can hold the task.
        if weights[: rows.n_sure].sum() >= weights[rows.n_sure :].sum():
            evidence[t] = _CERTAIN * np.eye(n_classes)
        elif np.isnan(rows.given_share):
            logits = held_out_log_likelihoods(rows, posterior, t, labeled=True)
            logits += np.log(beliefs.shares[t, :, None])
            np.add.at(evidence[t], rows.labels, label_log_probabilities(logits, beliefs.label_noise[t]).T)
        else:
            evidence[t] = (
                np.eye(2) * (_against_a_swap(rows, posterior, t) + _AS_IT_STANDS * groups.blind[t]) / 2
            )
    if groups.correlation is not None:  # it ties the names in a group
        return np.tensordot(groups.linked, evidence, 1)
    if n_classes == 2:  # an estimated one changes its sign if one task's names are swapped
        return evidence
    return np.tensordot(to_correlation(posterior.signal) > _RELATED, evidence, 1)


def _against_a_swap(rows: ScaledRows, posterior: Posterior, task: int) -> float:
    """Return the log-odds against swapping two classes of given shares. The scores' skew counts too."""
    overlap, shares = posterior.overlap[task], posterior.beliefs.shares[task]
    scores = held_out_scores(rows, posterior, task, slice(None)) - overlap @ posterior.removed[task, :, None]
    offset = rows.centred * overlap @ rows.corners.T @ shares[:, None]

    def log_likelihood(scores: Floats) -> float:
        logits = log_likelihoods(scores + offset, overlap) + np.log(shares[:, None])
        of_labels = label_log_probabilities(logits[:, : rows.n_labeled], posterior.beliefs.label_noise[task])
        of_scores = normalised(logits)[1].sum() - scores.sum() * rows.centred * (shares[1] - shares[0])
        return float(of_scores + of_labels[rows.labels, np.arange(rows.n_labeled)].sum())

    return log_likelihood(scores) - log_likelihood(-scores)
