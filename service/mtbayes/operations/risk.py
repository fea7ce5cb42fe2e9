"""The Bayes risk of one specification, or of many."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from mtbayes import limits
from mtbayes.engine.operation import Work, operation
from mtbayes.errors import TooLarge
from mtbayes.schemas.risk import BatchReply, BatchRequest, RiskReply, TaskRisk
from mtbayes.schemas.specification import Specification, to_problem
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import risk as theory

TAG = "Theory"
_SECONDS_PER_SPECIFICATION, _SECONDS_PER_ENTRY = 2e-5, 5e-6  # of a correlation matrix
EXTENDED_COST = 15  # how many times longer a problem takes outside the paper's model
_MEASURES = [field.name for field in fields(TaskRisk)[1:]]  # taken from the solver by name
_HARD_PHASE = (
    "In a hard phase the rows hold the classes, but no fast method is known to find them. "
    "Expect risk_message_passing, not risk, until more labels or rows close the gap."
)


def _matrix_entries(specifications: Sequence[Specification]) -> int:
    return sum(len(specification.tasks) ** 2 for specification in specifications)


def _seconds(specification: Specification) -> float:
    return (
        len(specification.tasks) ** 2 * _SECONDS_PER_ENTRY * (EXTENDED_COST if specification.extended else 1)
    )


def specification_work(specification: Specification, workspace: Workspace) -> Work:
    return Work(_seconds(specification))


def _batch_work(request: BatchRequest, workspace: Workspace) -> Work:
    """Each number of tasks is a call of the solver, so even a small batch is not for the event loop."""
    specifications = request.specifications
    return Work(0.002 + len(specifications) * _SECONDS_PER_SPECIFICATION + sum(map(_seconds, specifications)))


def _risks(specifications: Sequence[Specification], path: str = "") -> list[RiskReply]:
    """One call of the solver for each number of tasks. `path` formats a position, for messages."""
    by_size = defaultdict(list)
    for position, specification in enumerate(specifications):
        by_size[len(specification.tasks)].append(position)
    replies: dict[int, RiskReply] = {}
    for size, positions in by_size.items():
        group = [specifications[at] for at in positions]
        problem, projected = to_problem(group, [path.format(at) for at in positions])
        names = [name for specification in group for name in specification.names]
        risk = theory.bayes_risk(problem)
        tasks = list(map(TaskRisk, names, *(getattr(risk, field).ravel().tolist() for field in _MEASURES)))
        per_specification = (tasks[start : start + size] for start in range(0, len(tasks), size))
        notes = [_HARD_PHASE if hard else None for hard in map(any, risk.hard_phase.tolist())]
        replies.update(
            zip(positions, map(RiskReply, per_specification, projected.tolist(), notes), strict=True)
        )
    return [replies[position] for position in range(len(specifications))]


@operation("bayes-risk", TAG, work=specification_work, run_many=_risks)
def bayes_risk(request: Specification, workspace: Workspace) -> RiskReply:
    """The lowest error that any method can reach on each task, and the one that message passing does.

    It is exact in the limit where the rows and the dimension grow together.
    """
    return _risks([request])[0]


@operation("bayes-risk/batch", TAG, work=_batch_work)
def bayes_risk_batch(request: BatchRequest, workspace: Workspace) -> BatchReply:
    """The Bayes risk of many specifications at once."""
    if _matrix_entries(request.specifications) > limits.BATCH_MATRIX_ENTRIES:
        raise TooLarge(
            "specifications: the squares of their numbers of tasks add up to over "
            f"{limits.BATCH_MATRIX_ENTRIES:,}. Split the batch."
        )
    return BatchReply(_risks(request.specifications, "specifications[{}]."))
