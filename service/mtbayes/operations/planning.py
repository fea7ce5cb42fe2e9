"""What data to get next."""

import math

import numpy as np

from mtbayes.engine.operation import SVG, Work, operation
from mtbayes.errors import InvalidInput
from mtbayes.operations.examples import load_model
from mtbayes.operations.risk import EXTENDED_COST, TAG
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
from mtbayes.storage.models import FitRecord, Model
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import planning
from mtbayes.theory.planning import ACTIONS, Action, Option


def _plan_work(request: PlanRequest, workspace: Workspace) -> Work:
    """With a specification, it searches for a root for each action on each task."""
    specification = request.specification
    if specification is None:
        return Work(0.005)
    extended = specification.extended or request.costs.label_noises
    return Work((0.005 + 5e-6 * len(specification.tasks) ** 3) * (2 * EXTENDED_COST if extended else 1))


@operation("plan", TAG, work=_plan_work)
def plan(request: PlanRequest, workspace: Workspace) -> PlanReply:
    """The least amount of each action, on each task, that brings one task's error down to a target.

    With a specification it uses the risk of message passing. With a model it uses the fit's learning curve,
    promises at the `confidence` asked for, and offers only what can be predicted: labels on the task itself.
    """
    if request.specification is None:
        reply = _from_model(load_model(str(request.model_id), workspace), request)
    else:
        reply = _from_formula(request.specification, request)
    reply.options.sort(key=lambda option: (not option.reachable, option.cost, option.amount, option.risk))
    return reply


def _as_svg(request: LearningCurveRequest, reply: LearningCurveReply, workspace: Workspace) -> bytes:
    from mtbayes.pictures.learning_curve import curve_picture

    model = load_model(request.model_id, workspace)
    asked = np.array([point.n_labels for point in reply.points])
    return curve_picture(fit_of(model).curve, task_index(model.tasks, reply.task), reply.task, asked)


@operation("learning-curve", TAG, work=lambda request, workspace: Work(0.002), formats={SVG: _as_svg})
def learning_curve(request: LearningCurveRequest, workspace: Workspace) -> LearningCurveReply:
    """The error to expect on a fitted task with other numbers of labels, and with labels without limit.

    The curve passes through the fit's own expected error. The other tasks are taken to stay as they are.
    By `Accept`: JSON or SVG.
    """
    model = load_model(request.model_id, workspace)
    curve, task = fit_of(model).curve, task_index(model.tasks, request.task)
    today = int(curve.n_labels[task])
    counts = request.label_counts or sorted({today, *(max(today, 4) * 2**k // 4 for k in range(9))})
    errors = curve.at(task, np.array([*counts, math.inf]))
    *expected, floor = errors.expected.tolist()
    *intervals, floor_interval = np.column_stack([errors.low, errors.high]).tolist()
    points = list(map(CurvePoint, counts, expected, intervals))
    return LearningCurveReply(request.model_id, model.tasks[task], today, points, floor, floor_interval)


def fit_of(model: Model) -> FitRecord:
    if model.fit:
        return model.fit
    raise InvalidInput("model_id: this needs a model from /fit-supervised or /fit-semi-supervised.")


def _from_model(model: Model, request: PlanRequest) -> PlanReply:
    curve, task = fit_of(model).curve, task_index(model.tasks, request.task)
    fitted, prices = fit_of(model).reply["tasks"][task], _prices(request.costs, model.tasks)[task]
    needed = curve.labels_needed(task, request.target_risk, request.confidence)
    if needed != fitted["n_labeled"] and not fitted["learnable"]:
        needed = None  # no gain is promised before there is a sign of a signal
    wanted = math.inf if needed is None else needed - fitted["n_labeled"]
    available: dict[Action, float] = {"add_labeled": math.inf}
    if fitted["n_unlabeled"]:
        available["label_existing"] = fitted["n_unlabeled"]
    options = []
    for action, most in available.items():
        n_rows = int(wanted) if needed is not None and wanted <= most else None
        error = curve.at(task, np.array([fitted["n_labeled"] + min(wanted, most)]))
        options.append(
            PlanOption(
                action=action,
                task=model.tasks[task],
                label_noise=None,
                reachable=n_rows is not None,
                amount=n_rows and n_rows / model.encoding.n_features,
                n_rows=n_rows,
                cost=n_rows and n_rows * prices[action],
                risk=float(error.expected[0]),
                risk_interval=[float(error.low[0]), float(error.high[0])],
                up_to_label_swap=fitted["up_to_label_swap"] and n_rows == 0,
            )
        )
    return PlanReply(
        request.model_id, model.tasks[task], fitted["expected_error"], options, correlation_projected=False
    )


def _from_formula(specification: Specification, request: PlanRequest) -> PlanReply:
    names, dimension = specification.names, specification.dimension
    task, priced = task_index(names, request.task), _priced_options(specification, request.costs)
    problem, projected = specification.to_problem()
    found = planning.plan(problem, task, request.target_risk, [option for option, _ in priced])
    options = []
    for at, (option, price) in enumerate(priced):
        amount = float(found.amount[at]) if found.reachable[at] else None
        n_rows = None if amount is None or dimension is None else math.ceil(amount * dimension * (1 - 1e-9))
        options.append(
            PlanOption(
                action=option.action,
                task=names[option.task],
                label_noise=None if option.action == "add_unlabeled" else option.label_noise,
                reachable=amount is not None,
                amount=amount,
                n_rows=n_rows if (n_rows or 0) < 2**63 else None,
                cost=amount and price * (n_rows or amount),
                risk=float(found.risk[at]),
                risk_interval=None,
                up_to_label_swap=bool(found.up_to_label_swap[at]),
            )
        )
    return PlanReply(None, names[task], found.current_risk, options, projected)


def _priced_options(specification: Specification, costs: Costs) -> list[tuple[Option, float]]:
    """List each action on each task at its usual price, and then the further offers."""
    names, prices = specification.names, _prices(costs, specification.names)
    noises = [
        task.label_noise if costs.label_noise is None else costs.label_noise for task in specification.tasks
    ]
    for own in costs.tasks:
        if own.label_noise is not None:
            noises[task_index(names, own.name)] = own.label_noise
    every_task = range(len(names))
    priced = [(Option(action, t, noises[t]), prices[t][action]) for action in ACTIONS for t in every_task]
    for at, offer in enumerate(costs.offers):
        tasks = [task_index(names, offer.task, f"costs.offers[{at}].task")] if offer.task else every_task
        priced += [(Option(offer.action, t, offer.label_noise), offer.price) for t in tasks]
    return priced


def _prices(costs: Costs, names: list[str]) -> list[dict[Action, float]]:
    """For each task."""
    prices = [{action: getattr(costs, action) for action in ACTIONS} for _ in names]
    for position, own in enumerate(costs.tasks):
        given = {action: price for action in ACTIONS if (price := getattr(own, action)) is not None}
        prices[task_index(names, own.name, f"costs.tasks[{position}].name")] |= given
    return prices
