"""Telling signal from noise in tasks with no label. Left to itself, the iteration finds classes in both."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtrc

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.groups import Groups
from mtbayes.classify.paper.message_passing import Beliefs, Posterior, beliefs_from_labels
from mtbayes.classify.paper.rows import TaskRows, project
from mtbayes.classify.paper.spectral import Spike, top_spike

_LEVEL = 0.05  # how often pure noise may pass for signal
_PLAIN_RISK = 0.2  # at a lower Bayes risk, the top eigenvalue cannot fail to show the signal
_USEFUL_OVERLAP = 0.4  # an error of about a quarter


@dataclass(frozen=True)
class Screening:
    """What the top eigenvalues show before the iteration starts."""

    hopeful: Bools  # (T,), there is a label or a spike somewhere in the task's group
    shown_alone: Bools  # (T,), the task's own rows have a spike
    starts: dict[int, Spike]  # for the tasks that start from one
    directions: Floats  # (T, D), the top principal direction of a task with no label; 0 for the others


def screen(tasks: list[TaskRows], groups: Groups, rng: np.random.Generator) -> Screening:
    """Test each task with no label, and each group with none pooled. All the tests share one level.

    Related tasks can be learnable together when none is alone.
    """
    spikes = {int(t): top_spike([tasks[t]], rng) for t in np.flatnonzero(groups.blind)}
    p_values = np.array([spikes[t].p_value if t in spikes else 1.0 for t in range(len(tasks))])
    shown = p_values < (_LEVEL if len(spikes) <= 1 else _LEVEL / 2 / len(spikes))
    for group in np.unique(groups.linked[groups.adrift], axis=0):
        members = np.flatnonzero(group).tolist()
        if len(members) > 1 and not shown[members].any():
            pooled = top_spike([tasks[t] for t in members], rng)
            shown[members] = pooled.p_value < _LEVEL / 2 * len(members) / len(spikes)
            spikes |= dict.fromkeys(members, pooled)

    group_shown = (groups.linked & shown).any(axis=1)
    hopeful = ~groups.adrift | group_shown
    if groups.theory is not None:  # given parameters are believed, unless the rows plainly lack their signal
        hopeful = groups.theory.feasible[0] & (hopeful | (groups.theory.risk[0] > _PLAIN_RISK))
    # A task with no spike of its own waits for the first word from its neighbours, if they have any.
    starting = hopeful & (shown | (groups.adrift & ~group_shown))
    directions = np.zeros((len(tasks), tasks[0].dimension))
    for t, spike in spikes.items():
        directions[t] = spike.direction
    return Screening(hopeful, p_values < _LEVEL, {t: spikes[t] for t in spikes if starting[t]}, directions)


def spectral_start(tasks: list[TaskRows], spikes: dict[int, Spike]) -> Beliefs:
    beliefs = beliefs_from_labels(tasks)
    for t, spike in spikes.items():
        beliefs.soft_labels[t] = np.tanh(project(tasks[t].features, spike.score_weights))
        beliefs.source[t] = spike.mean
    return beliefs


def confirm(
    tasks: list[TaskRows], groups: Groups, screening: Screening, posterior: Posterior
) -> tuple[Bools, Bools]:
    """After the iteration, (T,) whether each task has a signal, and whether it is known only up to a swap.

    A task with too few rows to tell is trusted to resemble its neighbours.
    """
    found, swap = screening.hopeful.copy(), groups.adrift.copy()
    if groups.theory is None:
        for t in np.flatnonzero(groups.blind & screening.hopeful).tolist():
            unrelated = _is_unrelated(tasks[t], posterior, t)
            found[t] = screening.shown_alone[t] or not unrelated
            swap[t] |= unrelated and groups.correlation is None
    return found, swap & found


def _is_unrelated(rows: TaskRows, posterior: Posterior, task: int) -> bool:
    """Whether the rows show no signal along the mean that the other tasks suggest, and rule out a useful one.

    That direction owes nothing to these rows. Along it noise has variance 1, and a signal adds its overlap.
    """
    weights = posterior.covariance[task].copy()
    weights[task] = 0
    direction = weights @ posterior.looks.sums
    length = np.linalg.norm(direction)
    if length == 0:
        return True
    if rows.n_free == 0:
        return False
    scores = project(rows.features, direction / length) / posterior.noise[task]
    squares = scores @ scores
    seen = chdtrc(rows.n_free, squares) < _LEVEL
    return not seen and bool(chdtr(rows.n_free, squares / (1 + _USEFUL_OVERLAP)) < _LEVEL)
