"""What data to get next."""

import math

from mtbayes.operations.operation import Lane, operation
from mtbayes.operations.risk import TAG
from mtbayes.schemas.planning import Costs, PlanOption, PlanReply, PlanRequest
from mtbayes.schemas.specification import Specification, task_index
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import planning
from mtbayes.theory.planning import ACTIONS, Action

_LIGHT_TASKS = 10


def _lane(request: PlanRequest, workspace: Workspace) -> Lane:
    return (
        Lane.HEAVY
        if request.specification and len(request.specification.tasks) > _LIGHT_TASKS
        else Lane.LIGHT
    )


@operation("plan", TAG, lane=_lane)
def plan(request: PlanRequest, workspace: Workspace) -> PlanReply:
    """The least amount of each action, on each task, that brings one task's error down to a target.

    With a specification it uses the paper's formula. With a model it uses the fit's learning curve, and
    offers only what that can predict: more labels on the task itself.
    """
    assert request.specification
    reply = _from_formula(request.specification, request)
    reply.options.sort(key=lambda option: (not option.reachable, option.cost, option.amount, option.risk))
    return reply


def _from_formula(specification: Specification, request: PlanRequest) -> PlanReply:
    names, dimension = specification.names, specification.dimension
    task, prices = task_index(names, request.task), _prices(request.costs, names)
    found = planning.plan(specification.to_problem(), task, request.target_risk)
    options = []
    for row, action in enumerate(ACTIONS):
        for column, name in enumerate(names):
            amount = float(found.amount[row, column]) if found.reachable[row, column] else None
            n_rows = (
                None if amount is None or dimension is None else math.ceil(amount * dimension * (1 - 1e-9))
            )
            options.append(
                PlanOption(
                    action=action,
                    task=name,
                    reachable=amount is not None,
                    amount=amount,
                    n_rows=n_rows if (n_rows or 0) < 2**63 else None,
                    cost=amount and prices[column][action] * (n_rows or amount),
                    risk=float(found.risk[row, column]),
                    risk_interval=None,
                    up_to_label_swap=bool(found.up_to_label_swap[row, column]),
                )
            )
    return PlanReply(names[task], found.current_risk, options)


def _prices(costs: Costs, names: list[str]) -> list[dict[Action, float]]:
    """For each task."""
    prices = [{action: getattr(costs, action) for action in ACTIONS} for _ in names]
    for position, own in enumerate(costs.tasks):
        given = {action: price for action in ACTIONS if (price := getattr(own, action)) is not None}
        prices[task_index(names, own.name, f"costs.tasks[{position}].name")] |= given
    return prices
