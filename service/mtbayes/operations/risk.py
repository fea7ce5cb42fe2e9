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


@operation("bayes-risk", TAG, lane=specification_lane)
def bayes_risk(request: Specification, workspace: Workspace) -> RiskReply:
    """The lowest error that any method can reach on each task.

    It is exact in the limit where the rows and the dimension grow together.
    """
    return _solve([request], [""])[0]


@operation("bayes-risk/batch", TAG, lane=_batch_lane)
def bayes_risk_batch(request: BatchRequest, workspace: Workspace) -> BatchReply:
    """The Bayes risk of many specifications at once."""
    specifications = request.specifications
    if _matrix_entries(specifications) > limits.BATCH_MATRIX_ENTRIES:
        raise TooLarge(
            f"specifications: the squares of their numbers of tasks add up to over "
            f"{limits.BATCH_MATRIX_ENTRIES:,}. Split the batch."
        )
    by_size = defaultdict(list)
    for position, specification in enumerate(specifications):
        by_size[len(specification.tasks)].append(position)
    replies: dict[int, RiskReply] = {}
    for positions in by_size.values():
        solved = _solve(
            [specifications[at] for at in positions], [f"specifications[{at}]." for at in positions]
        )
        replies.update(zip(positions, solved, strict=True))
    return BatchReply([replies[position] for position in range(len(specifications))])


def _solve(specifications: Sequence[Specification], paths: Sequence[str]) -> list[RiskReply]:
    """They all have the same number of tasks."""
    problem, projected = to_problem(specifications, paths)
    risk = theory.bayes_risk(problem)
    names = [task.name for specification in specifications for task in specification.tasks]
    columns = (
        risk.risk,
        risk.risk_alone,
        risk.risk_oracle,
        risk.q_u,
        risk.q_v,
        risk.feasible,
        risk.up_to_label_swap,
    )
    tasks = list(map(TaskRisk, names, *(column.ravel().tolist() for column in columns)))
    size = problem.n_tasks
    return [RiskReply(tasks[at * size : (at + 1) * size], flag) for at, flag in enumerate(projected.tolist())]
