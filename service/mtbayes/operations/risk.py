"""The Bayes risk of one specification, or of many."""

from collections import defaultdict
from collections.abc import Sequence

from mtbayes import limits
from mtbayes.engine.operation import Work, operation
from mtbayes.errors import TooLarge
from mtbayes.schemas.risk import BatchReply, BatchRequest, RiskReply, TaskRisk
from mtbayes.schemas.specification import Specification, to_problem
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import risk as theory

TAG = "Theory"
_SECONDS_PER_SPECIFICATION, _SECONDS_PER_ENTRY = 2e-5, 5e-6  # of a correlation matrix


def _matrix_entries(specifications: Sequence[Specification]) -> int:
    return sum(len(specification.tasks) ** 2 for specification in specifications)


def specification_work(specification: Specification, workspace: Workspace) -> Work:
    return Work(len(specification.tasks) ** 2 * _SECONDS_PER_ENTRY)


def _batch_work(request: BatchRequest, workspace: Workspace) -> Work:
    """Each number of tasks is a call of the solver, so even a small batch is not for the event loop."""
    count, entries = len(request.specifications), _matrix_entries(request.specifications)
    return Work(0.002 + count * _SECONDS_PER_SPECIFICATION + entries * _SECONDS_PER_ENTRY)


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
        risk = vars(theory.bayes_risk(problem))  # its fields are in the order of TaskRisk's
        tasks = list(map(TaskRisk, names, *(column.ravel().tolist() for column in risk.values())))
        per_specification = (tasks[start : start + size] for start in range(0, len(tasks), size))
        replies.update(zip(positions, map(RiskReply, per_specification, projected.tolist()), strict=True))
    return [replies[position] for position in range(len(specifications))]


@operation("bayes-risk", TAG, work=specification_work, run_many=_risks)
def bayes_risk(request: Specification, workspace: Workspace) -> RiskReply:
    """The lowest error that any method can reach on each task.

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
