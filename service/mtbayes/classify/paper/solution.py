"""Message passing from start to finish: where it starts, which way round it ends, and whether it is kept."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.fit import Iteration
from mtbayes.classify.paper.assumptions import (
    classes_are_uneven,
    follows_model,
    labeled_noise_is_isotropic,
    labels_are_uneven,
    lies_near_origin,
    origin_is_midpoint,
    splits_in_two,
)
from mtbayes.classify.paper.calibration import calibrate
from mtbayes.classify.paper.detection import confirm, screen, spectral_start
from mtbayes.classify.paper.groups import Groups, group_tasks
from mtbayes.classify.paper.message_passing import (
    Beliefs,
    Outcome,
    Posterior,
    beliefs_from_labels,
    infer_means,
    pass_messages,
)
from mtbayes.classify.paper.orientation import chance_of_reversal, orientation
from mtbayes.classify.paper.rows import TaskRows, uncentred
from mtbayes.classify.paper.spectral import Spike
from mtbayes.theory.correlation import to_correlation

_SETTLED = 0.05  # a run whose soft labels still change by more than this has diverged
_CLEAR_GAIN = 2.0  # in the total log loss of the held-out labels


@dataclass(frozen=True)
class Solution:
    tasks: list[TaskRows]  # the rows that the posterior refers to
    posterior: Posterior
    follows_model: bool
    iteration: Iteration | None  # not converged where it was dropped
    signal_found: Bools  # (T,), false for a task with no label whose rows look like noise
    up_to_label_swap: Bools  # (T,)
    sign_assumed: Bools  # (T,), the task has no label and is taken to agree with its neighbours
    chance_of_reversal: Floats  # (T,)
    guesses: Floats  # (T, D), the likeliest direction of the class mean where no signal was found

    @property
    def estimated_correlation(self) -> Floats:
        """(T, T). A task with no signal is correlated with none."""
        return to_correlation(self.posterior.signal * np.outer(self.signal_found, self.signal_found))


def solve(tasks: list[TaskRows], correlation: Floats | None, seed: int = 0) -> Solution:
    """The posterior of the class means, from every row that helps."""
    # With uneven classes the mean row leans towards the larger one. That is worth many labels if the
    # midpoint is known, and centring discards it. So take the origin as the midpoint where the rows agree.
    if any(map(labels_are_uneven, tasks)) and all(map(lies_near_origin, tasks)):
        hopeful = _solve([uncentred(rows) for rows in tasks], correlation, seed)  # may spare a centred run
        centred = infer_means(tasks, correlation, hopeful.posterior.beliefs)
        if hopeful.follows_model and all(_at_origin(tasks, centred)):
            return hopeful
    solution = _solve(tasks, correlation, seed)
    at_origin = _at_origin(tasks, solution.posterior)
    if not (solution.follows_model and any(at_origin)):
        return solution
    moved = [uncentred(rows) if move else rows for rows, move in zip(tasks, at_origin, strict=True)]
    second = _solve(moved, correlation, seed)
    return second if second.follows_model else solution


def _at_origin(tasks: list[TaskRows], posterior: Posterior) -> list[bool]:
    return [
        rows.centred and classes_are_uneven(rows, posterior, t) and origin_is_midpoint(rows, posterior, t)
        for t, rows in enumerate(tasks)
    ]


def _solve(tasks: list[TaskRows], correlation: Floats | None, seed: int) -> Solution:
    groups = group_tasks(tasks, correlation)
    active = np.array([len(rows.unlabeled) > 0 for rows in tasks])
    if not active.any():
        return _supervised(tasks, correlation)

    screening = screen(tasks, groups, np.random.default_rng(seed))
    outcome = _iterate(tasks, groups, screening.starts, active & screening.hopeful)
    found, swap = confirm(tasks, groups, screening, outcome.posterior)
    guesses = np.where(screening.hopeful[:, None], outcome.posterior.means, screening.directions)
    if not outcome.converged and (screening.hopeful & ~found).any():
        # A task of pure noise never settles, and is no reason to give up on the others.
        starts = {t: spike for t, spike in screening.starts.items() if found[t]}
        outcome = _after(outcome, _iterate(tasks, groups, starts, active & found))

    posterior, converged = outcome.posterior, outcome.converged
    diverged = not outcome.change < _SETTLED
    follows = not diverged and follows_model(tasks, posterior, found)
    if not follows:
        spikes = {t: spike for t, spike in screening.starts.items() if groups.adrift[t]}
        cautious = infer_means(tasks, correlation, _oriented_start(tasks, groups, spikes))
        if diverged or not (groups.adrift.all() or _clearly_beats(tasks, posterior, cautious)):
            posterior, converged = cautious, False
            found, swap = confirm(tasks, groups, screening, cautious)
            follows = diverged and follows_model(tasks, cautious, groups.adrift & found)
    if not follows:  # a large eigenvalue then proves nothing
        for t in np.flatnonzero(groups.adrift):
            found[t] &= splits_in_two(tasks[t], screening.directions[t])

    return Solution(
        tasks,
        posterior,
        follows,
        Iteration(outcome.rounds, converged),
        signal_found=found,
        up_to_label_swap=swap & found,
        sign_assumed=groups.blind & found & ~swap & (correlation is None),
        chance_of_reversal=np.where(swap, 0, chance_of_reversal(tasks, groups, posterior)),
        guesses=screening.directions if diverged else guesses,
    )


def _supervised(tasks: list[TaskRows], correlation: Floats | None) -> Solution:
    posterior = infer_means(tasks, correlation, beliefs_from_labels(tasks))
    nowhere = np.zeros(len(tasks), dtype=bool)
    return Solution(
        tasks,
        posterior,
        labeled_noise_is_isotropic(tasks),
        iteration=None,
        signal_found=~nowhere,
        up_to_label_swap=nowhere,
        sign_assumed=nowhere,
        chance_of_reversal=np.zeros(len(tasks)),
        guesses=posterior.means,
    )


def _oriented_start(tasks: list[TaskRows], groups: Groups, spikes: dict[int, Spike]) -> Beliefs:
    start = spectral_start(tasks, spikes)
    if not spikes:
        return start
    return start.flipped(orientation(tasks, groups, infer_means(tasks, groups.correlation, start)))


def _iterate(tasks: list[TaskRows], groups: Groups, spikes: dict[int, Spike], active: Bools) -> Outcome:
    outcome = pass_messages(tasks, groups.correlation, _oriented_start(tasks, groups, spikes), active)
    signs = orientation(tasks, groups, outcome.posterior)
    if np.isinf(outcome.change) or (signs > 0).all():
        return outcome
    flipped = outcome.posterior.beliefs.flipped(signs)
    return _after(outcome, pass_messages(tasks, groups.correlation, flipped, active))


def _after(first: Outcome, second: Outcome) -> Outcome:
    return replace(second, rounds=first.rounds + second.rounds)


def _clearly_beats(tasks: list[TaskRows], posterior: Posterior, rival: Posterior) -> bool:
    """Whether it predicts the held-out labels better, in the tasks that have unlabelled rows too."""
    gain = sum(
        calibrate(rows, rival, t).log_loss - calibrate(rows, posterior, t).log_loss
        for t, rows in enumerate(tasks)
        if len(rows.unlabeled)
    )
    return gain > _CLEAR_GAIN
