"""Running message passing from the right start, and settling which class is which."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtr, chdtrc

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.fit import Iteration
from mtbayes.classify.paper.message_passing import (
    Beliefs,
    Posterior,
    beliefs_from_labels,
    held_out_scores,
    infer_means,
    pass_messages,
)
from mtbayes.classify.paper.rows import TaskRows, project
from mtbayes.classify.paper.spectral import Spike, top_spike
from mtbayes.theory.groups import informants
from mtbayes.theory.problem import MAX_SNR, Problem
from mtbayes.theory.risk import BayesRisk, bayes_risk

_LEVEL = 0.05  # how often pure noise may pass for signal
_SETTLED = 0.05  # a run that still changes by more than this has diverged
_PLAIN_RISK = 0.2  # with a lower Bayes risk than this, the top eigenvalue cannot fail to show it
_USEFUL_OVERLAP = 0.5


@dataclass(frozen=True)
class Solution:
    posterior: Posterior
    iteration: Iteration | None
    signal_found: Bools  # (T,), false for a task with no label whose rows look like noise
    up_to_label_swap: Bools  # (T,)
    guesses: Floats  # (T, D), the top principal direction of a task with no label; 0 for the others


def solve_from_labels(tasks: list[TaskRows], correlation: Floats | None) -> Solution:
    """The paper's supervised algorithm. Unlabelled rows serve for the centre and the noise only."""
    posterior = infer_means(tasks, correlation, beliefs_from_labels(tasks))
    nowhere = np.zeros(len(tasks), dtype=bool)
    return Solution(posterior, None, posterior.overlap > 0, nowhere, np.zeros_like(posterior.means))


def solve(tasks: list[TaskRows], correlation: Floats | None, seed: int = 0) -> Solution:
    """Use every row. If the iteration diverges, fall back on the labels."""
    active = np.array([len(rows.unlabeled) > 0 for rows in tasks])
    if not active.any():
        return solve_from_labels(tasks, correlation)
    blind = np.array([rows.n_labeled == 0 for rows in tasks])
    linked = _linked(correlation, len(tasks))
    adrift = ~(linked & ~blind).any(axis=1)  # no label in the task's whole group
    theory = _theory(tasks, correlation)

    spikes, shown = _find_spikes(tasks, blind, adrift, linked, np.random.default_rng(seed))
    hopeful = ~adrift | (linked & shown).any(axis=1)
    if theory is not None:
        hopeful = theory.feasible[0] & (hopeful | (theory.risk[0] > _PLAIN_RISK))
    starts = {t: spike for t, spike in spikes.items() if hopeful[t] and (shown[t] or not shown.any())}
    start = _spectral_start(tasks, {t: spike for t, spike in starts.items() if shown[t] or adrift[t]})
    start = start.flipped(_orientation(tasks, correlation, infer_means(tasks, correlation, start)))

    outcome = pass_messages(tasks, correlation, start, active & hopeful)
    rounds = outcome.rounds
    signs = _orientation(tasks, correlation, outcome.posterior)
    if (signs < 0).any():
        outcome = pass_messages(
            tasks, correlation, outcome.posterior.beliefs.flipped(signs), active & hopeful
        )
        rounds += outcome.rounds
    iteration = Iteration(rounds, outcome.converged)
    if not outcome.change < _SETTLED:
        return replace(solve_from_labels(tasks, correlation), iteration=iteration)

    posterior = outcome.posterior
    found, swap = hopeful.copy(), adrift.copy()
    if theory is None:
        for t in np.flatnonzero(blind & hopeful):
            seen, ruled_out = _look_along_neighbours(tasks, posterior, t)
            found[t] = seen or spikes[t].p_value < _LEVEL or not ruled_out
            swap[t] |= correlation is None and ruled_out and not seen
    guesses = np.zeros_like(posterior.means)
    for t, spike in spikes.items():
        guesses[t] = spike.direction
    return Solution(posterior, iteration, found, swap & found, guesses)


def problem_of(tasks: list[TaskRows], snr: Floats, correlation: Floats) -> Problem:
    alpha = [len(rows) / rows.dimension for rows in tasks]
    eta = [rows.n_labeled / len(rows) for rows in tasks]
    return Problem.single(np.minimum(snr, MAX_SNR), alpha, eta, correlation)


def _linked(correlation: Floats | None, n_tasks: int) -> Bools:
    """(T, T), true within a group. Tasks of unknown correlation are one group."""
    if correlation is None:
        return np.ones((n_tasks, n_tasks), dtype=bool)
    return informants(np.ones(n_tasks), correlation)


def _theory(tasks: list[TaskRows], correlation: Floats | None) -> BayesRisk | None:
    """What can be learned, where the parameters are all given and some task has no label."""
    if len(tasks) == 1:
        correlation = np.ones((1, 1))
    if correlation is None or not all(rows.sigma_given for rows in tasks):
        return None
    return bayes_risk(problem_of(tasks, np.array([rows.unit**-2 for rows in tasks]), correlation))


def _find_spikes(
    tasks: list[TaskRows], blind: Bools, adrift: Bools, linked: Bools, rng: np.random.Generator
) -> tuple[dict[int, Spike], Bools]:
    """The best spike of each task with no label, and (T,) whether it stands out of the noise.

    Related tasks can be learnable together when none is alone, so a group with no label is also tested pooled.
    The tests share the level.
    """
    spikes = {int(t): top_spike([tasks[t]], rng) for t in np.flatnonzero(blind)}
    shown = np.zeros(len(tasks), dtype=bool)
    for t, spike in spikes.items():
        shown[t] = spike.p_value < _LEVEL / (1 if blind.sum() == 1 else 2 * blind.sum())
    for group in np.unique(linked[adrift], axis=0):
        members = np.flatnonzero(group)
        if len(members) > 1 and not shown[members].any():
            pooled = top_spike([tasks[t] for t in members], rng)
            shown[members] = pooled.p_value < _LEVEL / 2 * len(members) / adrift.sum()
            spikes |= {int(t): replace(pooled, p_value=spikes[t].p_value) for t in members}
    return spikes, shown


def _spectral_start(tasks: list[TaskRows], spikes: dict[int, Spike]) -> Beliefs:
    beliefs = beliefs_from_labels(tasks)
    for t, spike in spikes.items():
        beliefs.soft_labels[t] = np.tanh(project(tasks[t].features, spike.score_weights))
        beliefs.source[t] = spike.mean
    return beliefs


def _orientation(tasks: list[TaskRows], correlation: Floats | None, posterior: Posterior) -> Floats:
    """(T,), -1 for the tasks whose classes are the wrong way round.

    Many unlabelled rows hold a task in either orientation. Its labels decide; for a task with none, the sign
    of its correlation with the tasks already settled, which is assumed positive unless given.
    """
    labeled = np.array([rows.n_labeled > 0 for rows in tasks])
    evidence = np.array([label_evidence(rows, posterior, t) for t, rows in enumerate(tasks)])
    if correlation is not None:
        evidence = _linked(correlation, len(tasks)) @ evidence  # a given correlation ties a group together
    looks = posterior.looks
    # Where the labels weigh more than the soft labels, they have had their say already.
    soft_weight = looks.precision * tasks[0].dimension - [rows.n_labeled for rows in tasks]
    held = soft_weight > [rows.n_labeled for rows in tasks]
    if correlation is not None:
        held = ~(_linked(correlation, len(tasks)) & labeled & ~held).any(axis=1)
    signs = np.where(labeled & held & (evidence < 0), -1.0, 1.0)

    agreement = looks.sums @ looks.sums.T * (1 if correlation is None else correlation)
    settled = labeled.copy()
    while not settled.all():
        pull = agreement[:, settled] @ signs[settled]
        t = int(np.argmax(np.where(settled, -1, abs(pull))))
        signs[t], settled[t] = (-1 if pull[t] < 0 else 1), True
    return signs


def label_evidence(rows: TaskRows, posterior: Posterior, task: int) -> float:
    """The log-odds, from a task's labels, that its classes are the right way round."""
    return float(2 * rows.signs @ held_out_scores(rows, posterior, task, labeled=True))


def _look_along_neighbours(tasks: list[TaskRows], posterior: Posterior, task: int) -> tuple[bool, bool]:
    """Whether a task's rows show a signal along the mean that the others suggest, and whether they rule it out.

    That direction owes nothing to these rows, so along it noise has variance 1, and a signal adds its overlap.
    """
    rows = tasks[task]
    weights = np.where(np.arange(len(tasks)) == task, 0, posterior.covariance[task])
    direction = weights @ posterior.looks.sums
    n_free = len(rows) - (not rows.sigma_given)
    if not direction.any() or not rows.energy.any():
        return False, not direction.any()
    scores = project(rows.features, direction / np.linalg.norm(direction)) / posterior.noise[task]
    squares = scores @ scores
    return chdtrc(n_free, squares) < _LEVEL / len(tasks), chdtr(
        n_free, squares / (1 + _USEFUL_OVERLAP)
    ) < _LEVEL
