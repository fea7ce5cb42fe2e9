"""Message passing from start to finish: where it starts, which way round it ends, and whether it is kept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.fit import Iteration
from mtbayes.classify.paper.assumptions import (
    classes_are_uneven,
    follows_model,
    has_heavy_tails,
    labels_are_uneven,
    lies_near_origin,
    origin_is_midpoint,
    splits_in_two,
)
from mtbayes.classify.paper.calibration import calibrate
from mtbayes.classify.paper.detection import confirm, screen
from mtbayes.classify.paper.groups import Groups, group_tasks
from mtbayes.classify.paper.message_passing import (
    Outcome,
    Posterior,
    beliefs_from_labels,
    infer_means,
)
from mtbayes.classify.paper.orientation import chance_of_reversal, oriented_run, oriented_start
from mtbayes.classify.paper.rows import ScaledRows, uncentred
from mtbayes.classify.paper.second_opinion import reconsidered
from mtbayes.classify.paper.shares import prior_shares
from mtbayes.classify.paper.spectral import Spike
from mtbayes.theory.correlation import to_correlation

_CLEAR_GAIN = 2.0  # in the total log loss of the held-out labels


@dataclass(frozen=True)
class Solution:
    tasks: list[ScaledRows]  # the rows that the posterior refers to
    posterior: Posterior
    follows_model: bool
    iteration: Iteration | None  # not converged where it was dropped
    signal_found: Bools  # (T,), false for a task with no label whose rows look like noise
    up_to_label_swap: Bools  # (T,)
    sign_assumed: Bools  # (T,), the task has no label and is taken to agree with its neighbours
    chance_of_reversal: Floats  # (T,)
    guesses: Floats  # (T, J, D), the likeliest directions of the class means where no signal was found

    @property
    def estimated_correlation(self) -> Floats:
        """(T, T). A task with no signal is correlated with none."""
        return to_correlation(self.posterior.signal * np.outer(self.signal_found, self.signal_found))

    @cached_property
    def shares(self) -> Floats:
        """(T, K). What the iteration made of a task with no signal does not count."""
        prior = list(map(prior_shares, self.tasks))
        return np.where(self.signal_found[:, None], self.posterior.beliefs.shares, prior)

    @cached_property
    def uneven(self) -> Bools:
        """(T,), true where the classes are plainly of unequal sizes."""
        plainly = [classes_are_uneven(rows, self.posterior, t) for t, rows in enumerate(self.tasks)]
        uneven: Bools = (np.ptp(self.shares, axis=1) > 0) & plainly
        return uneven

    @property
    def positive_share(self) -> Floats:
        """(T,), as the theory has it: 0.5 unless there are two classes, and they are plainly uneven."""
        return np.where(self.uneven & (self.shares.shape[1] == 2), self.shares[:, -1], 0.5)


def solve(tasks: list[ScaledRows], correlation: Floats | None, seed: int = 0) -> Solution:
    """Return the posterior of the class means, from every row that helps."""
    # With uneven classes the mean row leans towards the larger one. That is worth many labels if the
    # midpoint is known, and centring discards it. So take the origin as the midpoint where the rows agree.
    if any(map(labels_are_uneven, tasks)) and all(map(lies_near_origin, tasks)):
        hopeful = _solve([uncentred(rows) for rows in tasks], correlation, seed)  # may spare a centred run
        centred = infer_means(tasks, correlation, hopeful.posterior.beliefs)
        if hopeful.follows_model and all(_at_origin(tasks, centred)):
            return hopeful
    solution = _solve(tasks, correlation, seed)
    if not (solution.follows_model and any(at_origin := _at_origin(tasks, solution.posterior))):
        return solution
    moved = [uncentred(rows) if move else rows for rows, move in zip(tasks, at_origin, strict=True)]
    second = _solve(moved, correlation, seed)
    return second if second.follows_model else solution


def _at_origin(tasks: list[ScaledRows], posterior: Posterior) -> list[bool]:
    return [
        rows.may_lie_around_origin
        and classes_are_uneven(rows, posterior, t)
        and origin_is_midpoint(rows, posterior, t)
        for t, rows in enumerate(tasks)
    ]


def _solve(tasks: list[ScaledRows], correlation: Floats | None, seed: int) -> Solution:
    groups, rng = group_tasks(tasks, correlation), np.random.default_rng(seed)
    if not any(len(rows.soft_rows) for rows in tasks):
        return _supervised(tasks, groups, rng)

    screening = screen(tasks, groups, rng)
    used, outcome = _iterate(tasks, groups, screening.starts, screening.hopeful, rng)
    found, swap = confirm(used, groups, screening, outcome.posterior)
    guesses = np.where(screening.hopeful[:, None, None], outcome.posterior.means, screening.directions)
    if not outcome.converged and (screening.hopeful & ~found).any():
        # A task of pure noise never settles, and is no reason to give up on the others.
        starts = {t: spike for t, spike in screening.starts.items() if found[t]}
        used, again = _iterate(tasks, groups, starts, found, rng)
        outcome = again.after(outcome)

    posterior, converged, diverged = outcome.posterior, outcome.converged, not outcome.settled
    follows = not diverged and follows_model(used, posterior, found)
    if not follows:
        spikes = {t: spike for t, spike in screening.starts.items() if groups.all_blind[t]}
        cautious = infer_means(
            tasks, correlation, oriented_start(tasks, groups, beliefs_from_labels(tasks), spikes)
        )
        if diverged or not (groups.all_blind.all() or _clearly_beats(used, posterior, cautious)):
            used, posterior, converged = tasks, cautious, False
            found, swap = confirm(tasks, groups, screening, cautious)
            follows = diverged and follows_model(tasks, cautious, groups.all_blind & found)
    for t in np.flatnonzero(groups.all_blind):
        if not follows or has_heavy_tails(tasks[t]):  # a large eigenvalue then proves nothing
            found[t] &= splits_in_two(tasks[t], screening.directions[t, 0])

    return Solution(
        used,
        posterior,
        follows,
        Iteration(outcome.rounds, converged),
        signal_found=found,
        up_to_label_swap=swap & found,
        sign_assumed=groups.unnamed & found & ~swap & (correlation is None),
        chance_of_reversal=np.where(swap, 0, chance_of_reversal(used, groups, posterior)),
        guesses=screening.directions if diverged else guesses,
    )


def _supervised(tasks: list[ScaledRows], groups: Groups, rng: np.random.Generator) -> Solution:
    everywhere = np.ones(len(tasks), dtype=bool)
    first = Outcome(infer_means(tasks, groups.correlation, beliefs_from_labels(tasks)), rounds=0, change=0)
    tasks, outcome = reconsidered(tasks, groups, first, everywhere, rng)
    return Solution(
        tasks,
        outcome.posterior,
        follows_model(tasks, outcome.posterior, everywhere),
        iteration=Iteration(outcome.rounds, outcome.converged) if outcome.rounds else None,
        signal_found=everywhere,
        up_to_label_swap=~everywhere,
        sign_assumed=~everywhere,
        chance_of_reversal=chance_of_reversal(tasks, groups, outcome.posterior)
        if outcome.rounds
        else np.zeros(len(tasks)),
        guesses=outcome.posterior.means,
    )


def _iterate(
    tasks: list[ScaledRows],
    groups: Groups,
    spikes: dict[int, Spike],
    learning: Bools,
    rng: np.random.Generator,
) -> tuple[list[ScaledRows], Outcome]:
    start = oriented_start(tasks, groups, beliefs_from_labels(tasks), spikes)
    return reconsidered(tasks, groups, oriented_run(tasks, groups, start, learning), learning, rng)


def _clearly_beats(tasks: list[ScaledRows], posterior: Posterior, rival: Posterior) -> bool:
    """Say whether it predicts the held-out labels better, in the tasks that have soft rows."""
    gain = sum(
        calibrate(rows, rival, t).log_loss - calibrate(rows, posterior, t).log_loss
        for t, rows in enumerate(tasks)
        if len(rows.soft_rows)
    )
    return gain > _CLEAR_GAIN
