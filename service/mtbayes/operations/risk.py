"""The Bayes risk of one specification, or of many."""

from collections import defaultdict
from collections.abc import Sequence

from mtbayes import limits
from mtbayes.errors import TooLarge
from mtbayes.operations.operation import Lane, operation
from mtbayes.schemas.risk import BatchReply, BatchRequest, RiskReply, TaskRisk
from mtbayes.schemas.specification import Specification, to_problem
from mtbayes.storage.workspace import Workspace
from mtbayes.theory import risk as theory

TAG = "Theory"
_INLINE_TASKS = 8
_LIGHT_ENTRIES = 50_000


def _matrix_entries(specifications: Sequence[Specification]) -> int:
    return sum(len(specification.tasks) ** 2 for specification in specifications)


def specification_lane(specification: Specification, workspace: Workspace) -> Lane:
    return Lane.INLINE if len(specification.tasks) <= _INLINE_TASKS else Lane.LIGHT


def _batch_lane(request: BatchRequest, workspace: Workspace) -> Lane:
    return Lane.LIGHT if _matrix_entries(request.specifications) <= _LIGHT_ENTRIES else Lane.HEAVY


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


@operation("bayes-risk", TAG, lane=specification_lane, run_many=_risks)
def bayes_risk(request: Specification, workspace: Workspace) -> RiskReply:
    """The lowest error that any method can reach on each task.

    It is exact in the limit where the rows and the dimension grow together.
    """
    return _risks([request])[0]


@operation("bayes-risk/batch", TAG, lane=_batch_lane)
def bayes_risk_batch(request: BatchRequest, workspace: Workspace) -> BatchReply:
    """The Bayes risk of many specifications at once."""
    if _matrix_entries(request.specifications) > limits.BATCH_MATRIX_ENTRIES:
        raise TooLarge(
            "specifications: the squares of their numbers of tasks add up to over "
            f"{limits.BATCH_MATRIX_ENTRIES:,}. Split the batch."
        )
    return BatchReply(_risks(request.specifications, "specifications[{}]."))
