"""The least data that brings one task's Bayes risk down to a target."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from scipy.special import ndtri

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.theory.overlaps import Overlaps, solve_overlaps
from mtbayes.theory.problem import MAX_ALPHA, Problem
from mtbayes.theory.risk import risk_at

Action = Literal["label_existing", "add_labeled", "add_unlabeled"]
ACTIONS: tuple[Action, ...] = get_args(Action)

# What one unit of each action adds to a task's labelled rows, and to all its rows.
_ADDS_LABELS, _ADDS_ROWS = np.array([1, 1, 0]), np.array([0, 1, 1])
_LEAST_AMOUNT = 1e-40


@dataclass(frozen=True)
class Plan:
    """Shapes are (3, T): each action, on each task."""

    current_risk: float
    reachable: Bools
    amount: Floats  # in units of alpha; where the target is out of reach, the most that the action allows
    risk: Floats  # with that amount
    up_to_label_swap: Bools


def plan(base: Problem, task: int, target_risk: float) -> Plan:
    """More data never hurts, so each option has one root; all are found together."""
    from scipy.optimize.elementwise import find_root  # slow to load

    shape = (len(ACTIONS), base.n_tasks)
    action, acted_on = (index.ravel() for index in np.indices(shape))
    alpha, eta = base.alpha[0, acted_on], base.eta[0, acted_on]
    most = np.where(_ADDS_ROWS[action], MAX_ALPHA - alpha, alpha * (1 - eta))
    least = np.minimum(_LEAST_AMOUNT, most)
    target = ndtri(target_risk) ** 2

    def surplus(amount: Floats, action: Ints, acted_on: Ints) -> Floats:
        # Of the overlap, in logarithms: nearly linear where the risk is not.
        overlap = _after(base, action, acted_on, amount).q_u[:, task]
        excess: Floats = np.log((overlap / target + 1e-3) / (1 + 1e-3))
        return excess

    current_risk = float(risk_at(solve_overlaps(base).q_u)[0, task])
    if current_risk <= target_risk:
        reachable, amount = np.ones(len(action), bool), np.zeros(len(action))
    else:
        reachable = surplus(most, action, acted_on) >= 0
        amount = np.where(surplus(least, action, acted_on) >= 0, least, most)
        if (sought := reachable & (amount > least)).any():
            root = find_root(
                lambda log_amount, *option: surplus(np.exp(log_amount), *option),
                (np.log(least[sought]), np.log(most[sought])),
                args=(action[sought], acted_on[sought]),
                tolerances={"xatol": 1e-13, "fatol": 1e-14},
            )
            found = np.exp(root.x + 1e-12)  # just past the root, so that the target is met
            amount[sought] = np.where(root.success, np.minimum(found, most[sought]), most[sought])
    outcome = _after(base, action, acted_on, amount)
    columns: tuple[Any, ...] = (
        reachable,
        amount,
        risk_at(outcome.q_u[:, task]),
        outcome.up_to_label_swap[:, task],
    )
    return Plan(current_risk, *(column.reshape(shape) for column in columns))


def _after(base: Problem, action: Ints, acted_on: Ints, amount: Floats) -> Overlaps:
    added = amount[:, None] * (acted_on[:, None] == np.arange(base.n_tasks))
    alpha = base.alpha + added * _ADDS_ROWS[action, None]
    labeled = base.alpha * base.eta + added * _ADDS_LABELS[action, None]
    eta = np.minimum(labeled / np.where(alpha > 0, alpha, 1), 1)
    correlation = np.broadcast_to(base.correlation, (len(amount), base.n_tasks, base.n_tasks))
    return solve_overlaps(Problem(np.broadcast_to(base.snr, alpha.shape), alpha, eta, correlation))
