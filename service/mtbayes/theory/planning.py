"""The least data that brings one task's risk down to a target: the risk that message passing reaches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtri

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.theory.overlaps import Overlaps, solve_overlaps
from mtbayes.theory.problem import MAX_ALPHA, Problem
from mtbayes.theory.risk import risk_at

Action = Literal["label_existing", "add_labeled", "add_unlabeled"]
ACTIONS: tuple[Action, ...] = get_args(Action)

_LEAST_AMOUNT = 1e-40
_PAPER_TOLERANCE, _GENERAL_TOLERANCE = 1e-14, 1e-10  # on the logarithm of the overlap
_PAST_A_JUMP = 1e-6  # closer to one than this, the solver cannot tell on which side it is
_OVERLAPS = (1e-40, 1e4)  # the risk runs from that of guessing to 0 between these


@dataclass(frozen=True)
class Option:
    action: Action
    task: int  # whose data the action changes
    label_noise: float  # of the labels that it adds


@dataclass(frozen=True)
class Plan:
    """The arrays have a value for each option."""

    current_risk: float
    reachable: Bools
    amount: Floats  # in units of alpha; where the target is out of reach, the most that the action allows
    risk: Floats  # with that amount; well below the target if the risk jumps past it
    up_to_label_swap: Bools


def plan(base: Problem, task: int, target_risk: float, options: Sequence[Option]) -> Plan:
    """More data never hurts, so each option crosses the target once; all are searched together."""
    actions = _Actions(base, options)
    every, most = np.arange(len(options)), actions.most()

    def reached(overlaps: Overlaps) -> Floats:
        return risk_at(overlaps.q_u_message_passing, base.repeated(len(overlaps.q_u)))[:, task]

    current_risk = float(reached(solve_overlaps(base))[0])
    if current_risk <= target_risk:
        reachable, amount = np.ones_like(most, bool), np.zeros_like(most)
    else:
        reachable, amount = _least_amounts(actions, task, _overlap_for(target_risk, base, task), most)
    outcome = solve_overlaps(actions.after(every, amount))
    return Plan(current_risk, reachable, amount, reached(outcome), outcome.up_to_label_swap[:, task])


class _Actions:
    """What each option does to the problem."""

    def __init__(self, base: Problem, options: Sequence[Option]) -> None:
        self.base = base
        self.acted_on = np.array([option.task for option in options])
        self.adds_labels = np.array([option.action != "add_unlabeled" for option in options])
        self.adds_rows = np.array([option.action != "label_existing" for option in options])
        self.noise = np.array([option.label_noise for option in options])

    def most(self) -> Floats:
        alpha, eta = self.base.alpha[0, self.acted_on], self.base.eta[0, self.acted_on]
        most: Floats = np.where(self.adds_rows, MAX_ALPHA - alpha, alpha * (1 - eta))
        return most

    def after(self, options: Ints, amount: Floats) -> Problem:
        problem = self.base.repeated(len(options))
        added = amount[:, None] * (self.acted_on[options, None] == np.arange(problem.n_tasks))
        labels = added * self.adds_labels[options, None]
        labeled = problem.alpha * problem.eta + labels
        problem.alpha += added * self.adds_rows[options, None]
        rows = np.where(problem.alpha > 0, problem.alpha, 1)
        problem.eta = np.minimum(labeled / rows, 1)
        other_source = (labels > 0) & (self.noise[options, None] != problem.label_noise)
        problem.added_eta = np.minimum(other_source * labels / rows, problem.eta)
        problem.added_noise = other_source * self.noise[options, None]
        return problem


def _least_amounts(actions: _Actions, task: int, target: float, most: Floats) -> tuple[Bools, Floats]:
    """Return whether each option brings the task's overlap to the target, and the amount that it takes."""
    from scipy.optimize.elementwise import find_root  # slow to load

    def surplus(amount: Floats, options: Ints) -> Floats:
        # Of the overlap, in logarithms: nearly linear where the risk is not.
        overlap = solve_overlaps(actions.after(options, amount)).q_u_message_passing[:, task]
        excess: Floats = np.log((overlap / target + 1e-3) / (1 + 1e-3))
        return excess

    every, least = np.arange(len(most)), np.minimum(_LEAST_AMOUNT, most)
    reachable = surplus(most, every) >= 0
    amount = np.where(surplus(least, every) >= 0, least, most)
    if (sought := reachable & (amount > least)).any():
        tolerance = _GENERAL_TOLERANCE if actions.after(every, most).extended.any() else _PAPER_TOLERANCE
        root = find_root(
            lambda log_amount, options: surplus(np.exp(log_amount), options),
            (np.log(least[sought]), np.log(most[sought])),
            args=(every[sought],),
            tolerances={"xatol": 10 * tolerance, "fatol": tolerance},
        )
        jumps = abs(root.f_x) > _PAST_A_JUMP
        found = np.exp(root.x + np.where(jumps, _PAST_A_JUMP, 100 * tolerance))  # so that the target is met
        amount[sought] = np.where(root.success, np.minimum(found, most[sought]), most[sought])
    return reachable, amount


def _overlap_for(risk: float, base: Problem, task: int) -> float:
    """Invert `risk_at` for one task, at a risk below that of guessing."""
    from scipy.optimize import brentq  # slow to load

    if not base.extended[0, task]:
        return float(ndtri(risk) ** 2)

    def excess(log_overlap: float) -> float:
        return float(risk_at(np.full(base.snr.shape, np.exp(log_overlap)), base)[0, task] - risk)

    lowest, highest = np.log(_OVERLAPS)
    return float(np.exp(brentq(excess, lowest, highest) if excess(lowest) > 0 else lowest))
