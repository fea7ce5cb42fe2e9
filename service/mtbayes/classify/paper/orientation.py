"""Which class is which. Many unlabelled rows hold a task equally well in either orientation."""

import numpy as np
from scipy.special import expit

from mtbayes.arrays import Floats
from mtbayes.classify.paper.groups import Groups
from mtbayes.classify.paper.message_passing import Posterior, held_out_scores
from mtbayes.classify.paper.rows import TaskRows


def orientation(tasks: list[TaskRows], groups: Groups, posterior: Posterior) -> Floats:
    """(T,), -1 for the tasks whose classes are the wrong way round.

    Labels decide. A task with none follows the tasks already settled, by the sign of its correlation with
    them, which is assumed positive unless given.
    """
    signs = np.where(~groups.blind & (_label_evidence(tasks, groups, posterior) < 0), -1.0, 1.0)
    sums = posterior.looks.sums
    agreement = sums @ sums.T * (1 if groups.correlation is None else groups.correlation)
    settled = ~groups.blind
    while not settled.all():
        pull = agreement[:, settled] @ signs[settled]
        t = int(np.argmax(np.where(settled, -1, abs(pull))))
        signs[t], settled[t] = (-1 if pull[t] < 0 else 1), True
    return signs


def chance_of_reversal(tasks: list[TaskRows], groups: Groups, posterior: Posterior) -> Floats:
    """(T,), that the labels oriented a task wrongly. One with none is as sure as its surest neighbour."""
    evidence = _label_evidence(tasks, groups, posterior)
    borrowed = np.where(groups.linked & ~groups.blind, evidence, -np.inf).max(axis=1)
    chance: Floats = np.where(
        groups.adrift, 0, expit(-np.maximum(np.where(groups.blind, borrowed, evidence), 0))
    )
    return chance


def _label_evidence(tasks: list[TaskRows], groups: Groups, posterior: Posterior) -> Floats:
    """(T,), the log-odds from the labels that the classes are the right way round."""
    n_labeled = np.array([rows.n_labeled for rows in tasks])
    soft_weight = posterior.looks.precision * tasks[0].dimension - n_labeled
    # Where the labels outweigh the soft labels they have had their say, and nothing else can hold the task.
    evidence = np.where(groups.blind, 0, np.inf)
    for t in np.flatnonzero(~groups.blind & (soft_weight > n_labeled)).tolist():
        evidence[t] = 2 * np.dot(tasks[t].signs, held_out_scores(tasks[t], posterior, t, labeled=True))
    if groups.correlation is None:
        return evidence
    together: Floats = np.where(groups.linked, evidence, 0).sum(axis=1)  # a given correlation ties a group
    return together
