"""What data to get next."""

import math

import numpy as np

from mtbayes.classify.learning_curve import LearningCurve, errors_at, labels_needed
from mtbayes.engine.operation import Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.examples import load_model
from mtbayes.operations.risk import TAG
from mtbayes.schemas.planning import (
    Costs,
    CurvePoint,
    LearningCurveReply,
    LearningCurveRequest,
    PlanOption,
    PlanReply,
    PlanRequest,
)
from mtbayes.schemas.specification import Specification, task_index
from mtbayes.storage.archive import group_of
from mtbayes.storage.models import Model
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import planning
from mtbayes.theory.planning import ACTIONS, Action


def _plan_work(request: PlanRequest, workspace: Workspace) -> Work:
    """With a specification, it searches for a root for each action on each task."""
    n_tasks = len(request.specification.tasks) if request.specification else 0
    return Work(0.005 + 5e-6 * n_tasks**3)


@operation("plan", TAG, work=_plan_work)
def plan(request: PlanRequest, workspace: Workspace) -> PlanReply:
    """The least amount of each action, on each task, that brings one task's error down to a target.

    With a specification it uses the paper's formula. With a model it uses the fit's learning curve, and
    offers only what that can predict: more labels on the task itself.
    """
    if request.specification is None:
        reply = _from_model(load_model(str(request.model_id), workspace), request)
    else:
        reply = _from_formula(request.specification, request)
    reply.options.sort(key=lambda option: (not option.reachable, option.cost, option.amount, option.risk))
    return reply


@operation("learning-curve", TAG, work=lambda request, workspace: Work(0.002))
def learning_curve(request: LearningCurveRequest, workspace: Workspace) -> LearningCurveReply:
    """The error to expect on a fitted task with other numbers of labels.

    The curve passes through the fit's own expected error. The other tasks are taken to stay as they are.
    """
    model = load_model(request.model_id, workspace)
    curve, task = _curve(model), task_index(model.tasks, request.task)
    errors = errors_at(curve, task, np.array(request.label_counts))
    intervals = np.column_stack([errors.low, errors.high]).tolist()
    points = list(map(CurvePoint, request.label_counts, errors.expected.tolist(), intervals))
    return LearningCurveReply(model.tasks[task], int(curve.n_labels[task]), points)


def _curve(model: Model) -> LearningCurve:
    if arrays := group_of("curve", model.arrays):
        return LearningCurve(**arrays)
    raise InvalidInput(
        "model_id: only a model from /fit-supervised or /fit-semi-supervised has a learning curve."
    )


def _from_model(model: Model, request: PlanRequest) -> PlanReply:
    curve, task = _curve(model), task_index(model.tasks, request.task)
    fitted, prices = model.notes["fit"]["tasks"][task], _prices(request.costs, model.tasks)[task]
    needed = labels_needed(curve, task, request.target_risk).n_labels
    wanted = math.inf if needed is None else needed - fitted["n_labeled"]
    available: dict[Action, float] = {"add_labeled": math.inf}
    if fitted["n_unlabeled"]:
        available["label_existing"] = fitted["n_unlabeled"]
    options = []
    for action, most in available.items():
        n_rows = int(wanted) if needed is not None and wanted <= most else None
        error = errors_at(curve, task, np.array([fitted["n_labeled"] + min(wanted, most)]))
        options.append(
            PlanOption(
                action=action,
                task=model.tasks[task],
                reachable=n_rows is not None,
                amount=n_rows and n_rows / model.encoding.n_features,
                n_rows=n_rows,
                cost=n_rows and n_rows * prices[action],
                risk=float(error.expected[0]),
                risk_interval=[float(error.low[0]), float(error.high[0])],
                up_to_label_swap=fitted["up_to_label_swap"] and n_rows == 0,
            )
        )
    return PlanReply(model.tasks[task], fitted["expected_error"], options, correlation_projected=False)


def _from_formula(specification: Specification, request: PlanRequest) -> PlanReply:
    names, dimension = specification.names, specification.dimension
    task, prices = task_index(names, request.task), _prices(request.costs, names)
    problem, projected = specification.to_problem()
    found = planning.plan(problem, task, request.target_risk)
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
    return PlanReply(names[task], found.current_risk, options, projected)


def _prices(costs: Costs, names: list[str]) -> list[dict[Action, float]]:
    """For each task."""
    prices = [{action: getattr(costs, action) for action in ACTIONS} for _ in names]
    for position, own in enumerate(costs.tasks):
        given = {action: price for action in ACTIONS if (price := getattr(own, action)) is not None}
        prices[task_index(names, own.name, f"costs.tasks[{position}].name")] |= given
    return prices
