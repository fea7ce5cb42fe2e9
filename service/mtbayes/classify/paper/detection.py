"""Telling signal from noise in tasks with no label. Left to itself, the iteration finds classes in both."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtrc

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.assumptions import orthonormal
from mtbayes.classify.paper.groups import Groups, given_shares, problem_of
from mtbayes.classify.paper.message_passing import Posterior
from mtbayes.classify.paper.rows import ScaledRows, project
from mtbayes.classify.paper.spectral import Spike, facing_the_classes, top_spike
from mtbayes.theory.groups import in_group
from mtbayes.theory.overlaps import solve_overlaps

_LEVEL = 0.05  # how often pure noise may pass for signal
_PLAIN_VARIANCE = 0.7  # where the classes add more to the scores, the top eigenvalue cannot fail to show it
_USEFUL_VARIANCE = 0.4  # for two even classes, an error of about a quarter


@dataclass(frozen=True)
class Screening:
    """What the top eigenvalues show before the iteration starts."""

    hopeful: Bools  # (T,), there is a label or a spike somewhere in the task's group
    shown_alone: Bools  # (T,), the task's own rows have a spike
    starts: dict[int, Spike]  # for the tasks that start from one
    directions: Floats  # (T, J, D), the top principal directions of a task with no label; 0 for the others


def screen(tasks: list[ScaledRows], groups: Groups, rng: np.random.Generator) -> Screening:
    """Test each task with no label, and each group with none pooled. All the tests share one level.

    Related tasks can be learnable together when none is alone.
    """
    all_blind = groups.all_blind
    # Each task's spike is that of a pool of tasks: itself at first, and its group if that fails.
    pools: dict[int, tuple[int, ...]] = {t: (t,) for t in np.flatnonzero(groups.blind).tolist()}
    spikes = {pool: top_spike([tasks[t]], rng) for t, pool in pools.items()}
    p_values = np.array([spikes[t,].p_value if t in pools else 1.0 for t in range(len(tasks))])
    shown = p_values < (_LEVEL if len(pools) <= 1 else _LEVEL / 2 / len(pools))
    for group in np.unique(groups.linked[all_blind], axis=0):
        pool = tuple(np.flatnonzero(group).tolist())
        if len(pool) > 1 and not shown[group].any():
            spikes[pool] = top_spike([tasks[t] for t in pool], rng)
            shown[group] = spikes[pool].p_value < _LEVEL / 2 * len(pool) / len(pools)
            pools |= dict.fromkeys(pool, pool)

    group_shown = in_group(groups.linked, shown)
    hopeful, seeded = ~all_blind | group_shown, ~all_blind
    if pools and groups.correlation is not None and all(rows.sigma_given for rows in tasks):
        hopeful, seeded = _by_given_parameters(tasks, groups, hopeful)
    # A task with no spike of its own waits for the first word from its neighbours, if they have any. So does
    # one of many classes beside labels, as its spike could be turned any way against theirs.
    self_starting = shown & (all_blind | (tasks[0].n_classes == 2))
    starting = np.flatnonzero(hopeful & (self_starting | (~seeded & ~group_shown))).tolist()
    for pool in sorted({pools[t] for t in starting}):
        spikes[pool] = facing_the_classes(spikes[pool], [tasks[t] for t in pool], rng)
    directions = np.zeros((len(tasks), *tasks[0].labeled_sum.shape))
    for t, pool in pools.items():
        directions[t] = spikes[pool].directions
    return Screening(hopeful, p_values < _LEVEL, {t: spikes[pools[t]] for t in starting}, directions)


def _by_given_parameters(tasks: list[ScaledRows], groups: Groups, shown: Bools) -> tuple[Bools, Bools]:
    """Return which tasks can be learnt, and which of them need no spike to start from.

    Given parameters are believed, unless the rows plainly lack their signal.
    """
    assert groups.correlation is not None
    snr = np.array([rows.given_snr for rows in tasks])
    label_noise = np.nan_to_num([rows.given_label_noise for rows in tasks])
    problem = problem_of(tasks, snr, groups.correlation, given_shares(tasks), label_noise)
    theory = solve_overlaps(problem)
    seeded = in_group(groups.linked, problem.seeds[0])
    faint = (theory.q_u_message_passing * problem.class_variance)[0] < _PLAIN_VARIANCE
    return theory.feasible_message_passing[0] & (shown | seeded | faint), seeded


def confirm(
    tasks: list[ScaledRows], groups: Groups, screening: Screening, posterior: Posterior
) -> tuple[Bools, Bools]:
    """After the iteration, (T,) whether each task has a signal, and whether it is known only up to a swap.

    A task with too few rows to tell is trusted to resemble its neighbours.
    """
    found, swap = screening.hopeful.copy(), groups.all_unnamed
    if groups.correlation is None or not all(rows.sigma_given for rows in tasks):
        for t in np.flatnonzero(groups.blind & screening.hopeful).tolist():
            unrelated = _is_unrelated(tasks[t], posterior, t)
            found[t] = screening.shown_alone[t] or not unrelated
            swap[t] |= unrelated and groups.correlation is None and groups.unnamed[t]
    return found, swap & found


def _is_unrelated(rows: ScaledRows, posterior: Posterior, task: int) -> bool:
    """Test whether the rows show no signal along the other tasks' means, and rule out a useful one.

    Those directions owe nothing to these rows. Along them noise has variance 1, and a signal adds to that.
    """
    weights = posterior.covariance[task].copy()
    weights[:, task] = 0
    directions = orthonormal(np.tensordot(weights, posterior.looks.sums, 2))
    if not len(directions):
        return True
    if rows.n_free == 0:
        return False
    scores = project(rows.features, directions) / posterior.noise[task]
    squares, freedom = np.vdot(scores, scores), rows.n_free * len(directions)
    useful = _USEFUL_VARIANCE * 2 / rows.n_classes
    return bool(chdtrc(freedom, squares) >= _LEVEL and chdtr(freedom, squares / (1 + useful)) < _LEVEL)
