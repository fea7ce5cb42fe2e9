"""The Bayes risk as parameters move, and where learning becomes possible."""

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.engine.operation import CSV, SVG, Work, operation
from mtbayes.errors import TooLarge
from mtbayes.operations.risk import EXTENDED_COST, TAG, specification_work
from mtbayes.schemas.specification import Specification, task_index
from mtbayes.schemas.sweep import (
    GroupThreshold,
    SweepReply,
    SweepRequest,
    SweptAxis,
    SweptTask,
    ThresholdReply,
)
from mtbayes.storage.workspace import Workspace
from mtbayes.tables.writing import write_csv
from mtbayes.theory import threshold
from mtbayes.theory.overlaps import solve_overlaps
from mtbayes.theory.sweep import COUNTS, Axis, sweep_eigenvalue, sweep_risk

_SECONDS_PER_ENTRY = 3e-7  # of a cell's correlation matrix
# The phase boundary has a grid of its own. It is finer than the eye for a few tasks, and coarser for many,
# whose maps are smaller and whose eigenvalues cost more.
_BOUNDARY_STEPS, _BOUNDARY_ENTRIES = (24, 160), 250_000


def _boundary_steps(request: SweepRequest) -> int:
    return int(np.clip(_BOUNDARY_ENTRIES**0.5 / len(request.specification.tasks), *_BOUNDARY_STEPS))


def _work(request: SweepRequest, workspace: Workspace) -> Work:
    n_tasks, n_reported = len(request.specification.tasks), len(request.tasks or ())
    n_solved = request.n_cells * (EXTENDED_COST if request.extended else 1)
    n_solved += _boundary_steps(request) ** 2 * (len(request.axes) == 2)  # for a picture
    return Work(
        0.002 + n_solved * n_tasks**2 * _SECONDS_PER_ENTRY,
        request.n_cells * n_reported * (1 + request.extended),
    )


def _as_csv(request: SweepRequest, reply: SweepReply, workspace: Workspace) -> bytes:
    grids = np.meshgrid(*(axis.values for axis in reply.axes), indexing="ij")
    axes = [(axis.title, grid.ravel()) for axis, grid in zip(reply.axes, grids, strict=True)]
    risks = [(f"risk_{task.name}", task.risk) for task in reply.tasks]
    reached = [(f"risk_message_passing_{name}", risk) for name, risk in _message_passing_risks(reply).items()]
    return write_csv([*axes, *risks, *reached])


def _message_passing_risks(reply: SweepReply) -> dict[str, Floats]:
    return {
        task.name: task.risk_message_passing for task in reply.tasks if task.risk_message_passing is not None
    }


def _as_svg(request: SweepRequest, reply: SweepReply, workspace: Workspace) -> bytes:
    from mtbayes.pictures import sweep as pictures

    if request.n_cells > limits.PICTURE_CELLS or len(reply.tasks) > limits.PICTURE_TASKS:
        raise TooLarge(
            f"A picture shows at most {limits.PICTURE_CELLS:,} cells and {limits.PICTURE_TASKS} tasks."
        )
    scales = [pictures.Scale(axis.title, axis.values, axis.scale == "log") for axis in reply.axes]
    risks, reached = {task.name: task.risk for task in reply.tasks}, _message_passing_risks(reply)
    if len(scales) == 1:
        return pictures.curves(scales[0], risks, reached)
    fine = _swept_axes(request, _boundary_steps(request))
    eigenvalues = sweep_eigenvalue(request.specification.to_problem()[0], _core_axes(request, fine))
    boundary = pictures.Boundary(fine[0].values, fine[1].values, eigenvalues[_reported(request)])
    return pictures.maps(scales[0], scales[1], risks, reached, boundary)


@operation("sweep", TAG, work=_work, formats={CSV: _as_csv, SVG: _as_svg})
def sweep(request: SweepRequest, workspace: Workspace) -> SweepReply:
    """The Bayes risk over one or two parameters.

    By `Accept`: JSON, CSV, or an SVG of curves, or of maps with the phase boundary. Both mark a hard phase.
    """
    names = request.specification.names
    if (
        request.n_cells * len(names) > limits.SWEEP_RISKS
        or request.n_cells * len(names) ** 3 > limits.SWEEP_WORK
    ):
        most = min(limits.SWEEP_RISKS // len(names), limits.SWEEP_WORK // len(names) ** 3)
        raise TooLarge(f"axes: {request.n_cells:,} cells; with this many tasks the limit is {most:,}.")
    axes, reported = _swept_axes(request), _reported(request)
    problem, projected = request.specification.to_problem()
    risks, reached = sweep_risk(problem, _core_axes(request, axes))
    tasks = [SweptTask(names[t], risks[t], reached[t] if request.extended else None) for t in reported]
    return SweepReply(axes, tasks, projected)


def _reported(request: SweepRequest) -> list[int]:
    return _positions(request.tasks, request, "tasks")


def _positions(chosen: list[str] | None, request: SweepRequest, field: str) -> list[int]:
    names = request.specification.names
    return sorted({task_index(names, name, field) for name in chosen or ()})


def _swept_axes(request: SweepRequest, steps: int | None = None) -> list[SweptAxis]:
    names, axes = request.specification.names, []
    for position, axis in enumerate(request.axes):
        chosen = [names[task] for task in _positions(axis.tasks, request, f"axes[{position}].tasks")]
        title = axis.parameter if chosen == names else f"{axis.parameter} of {', '.join(chosen)}"
        values = (np.geomspace if axis.scale == "log" else np.linspace)(
            axis.start, axis.stop if axis.steps > 1 else axis.start, steps or axis.steps
        )
        values = np.rint(values) if axis.parameter in (*COUNTS, "n_classes") else values
        axes.append(SweptAxis(axis.parameter, chosen, axis.title or title, axis.scale, values))
    return axes


def _core_axes(request: SweepRequest, axes: list[SweptAxis]) -> list[Axis]:
    names, dimension = request.specification.names, request.specification.dimension or 1
    return [
        Axis(
            axis.parameter,
            np.array([name in axis.tasks for name in names]),
            axis.values / dimension if axis.parameter in COUNTS else axis.values,
        )
        for axis in axes
    ]


def _threshold_work(request: Specification, workspace: Workspace) -> Work:
    """Outside the paper's model, the edge of the hard phase is searched for."""
    seconds = specification_work(request, workspace).seconds
    return Work(0.05 + 50 * seconds if request.extended else seconds)


@operation("phase-threshold", TAG, work=_threshold_work)
def phase_threshold(request: Specification, workspace: Workspace) -> ThresholdReply:
    """How much more signal, or how many more rows, each group of tasks needs to be learnt with no label."""
    problem, projected = request.to_problem(path="")
    found, solved = threshold.phase_threshold(problem), solve_overlaps(problem)
    factors = np.array(
        [
            threshold.feasible_factor(problem, found, "snr"),
            threshold.feasible_factor(problem, found, "alpha"),
            threshold.message_passing_factor(found, "snr")[0],
            threshold.message_passing_factor(found, "alpha")[0],
        ]
    )
    groups: dict[bytes | int, GroupThreshold] = {}
    for task, (name, informants) in enumerate(zip(request.names, found.informants[0], strict=True)):
        group = GroupThreshold(
            [],
            bool(found.labeled[0, task]),
            bool(solved.feasible[0, task]),
            bool(solved.feasible_message_passing[0, task]),
            float(found.eigenvalue[0, task]),
            *(factor if factor < np.inf else None for factor in factors[:, task].tolist()),
        )
        groups.setdefault(informants.tobytes() if informants.any() else task, group).tasks.append(name)
    return ThresholdReply(list(groups.values()), projected)
