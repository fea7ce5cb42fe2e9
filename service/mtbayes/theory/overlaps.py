"""The overlaps that the best method reaches, and those that message passing does, for a whole batch.

q_u = diag(M - M (I + diag((2 / K) alpha q_v) M)^-1)        q_v = recovery(q_u)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.progress import checkpoint
from mtbayes.theory.fixed_point import descend
from mtbayes.theory.groups import in_group, informants, starts_to_learn
from mtbayes.theory.phases import Landscape, lowest_and_best
from mtbayes.theory.problem import Problem
from mtbayes.theory.recovery import GeneralRecovery, PaperRecovery
from mtbayes.theory.stacked import batch_last

# Matrix entries solved together: enough to hide NumPy's overhead, few enough to stay in the cache.
_CHUNK_ENTRIES = 20_000


@dataclass(frozen=True)
class Overlaps:
    """Shapes are (B, T)."""

    q_u: Floats
    q_v: Floats
    q_u_message_passing: Floats
    feasible: Bools
    feasible_message_passing: Bools
    up_to_label_swap: Bools


def solve_overlaps(problem: Problem) -> Overlaps:
    """Solve each problem by the method that its own parameters call for, whatever else is in the batch."""
    if not (extended := problem.extended).any():
        return _in_chunks(_in_papers_model, problem)
    extended = np.logical_or.reduce(extended, axis=1)
    if extended.all():
        return _in_chunks(_in_general, problem)
    order = np.argsort(np.argsort(extended, kind="stable"))
    joined = _joined([solve_overlaps(problem[~extended]), solve_overlaps(problem[extended])])
    return Overlaps(*(column[order] for column in vars(joined).values()))


def _in_chunks(solve: Callable[[Problem], Overlaps], problem: Problem) -> Overlaps:
    size = max(_CHUNK_ENTRIES // problem.n_tasks**2, 32)
    if len(problem) <= size:
        return solve(problem)
    return _joined([solve(problem[start : start + size]) for start in range(0, len(problem), size)])


def _joined(parts: list[Overlaps]) -> Overlaps:
    return Overlaps(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _in_papers_model(problem: Problem) -> Overlaps:
    """The map is concave, so it has one fixed point above 0 at most, and message passing reaches that."""
    snr, signal, reach = _coupling(problem)
    alpha, labeled = batch_last(problem.alpha), in_group(reach, problem.eta.T > 0)
    feasible = starts_to_learn(reach, labeled, alpha, signal)
    # q = 0 always solves a group with no label. Those that cannot learn start there, and stay.
    q_u = np.minimum(descend(snr * feasible, signal, PaperRecovery.of(problem, alpha * feasible)), snr)
    q_v, _ = PaperRecovery.of(problem, 1.0)(q_u)
    return Overlaps(q_u.T, q_v.T, q_u.T, feasible.T, feasible.T, in_group(reach, feasible & ~labeled).T)


def _in_general(problem: Problem) -> Overlaps:
    snr, signal, reach = _coupling(problem)
    starts = starts_to_learn(reach, in_group(reach, problem.seeds.T), problem.growth_rate.T, signal)
    recovery = GeneralRecovery.of(problem)
    weighted = recovery.times(batch_last(2 * problem.alpha / problem.n_classes))
    lowest, best = np.minimum(lowest_and_best(Landscape(snr, signal, reach, weighted), starts), snr)
    feasible = starts | (best > lowest)
    # Of two uneven classes, the shares say which is which.
    named = in_group(reach, ((problem.eta > 0) | (problem.positive_share != 0.5)).T)
    q_v, _ = recovery(best)
    return Overlaps(best.T, q_v.T, lowest.T, feasible.T, starts.T, in_group(reach, feasible & ~named).T)


def _coupling(problem: Problem) -> tuple[Floats, Floats, Bools]:
    """Return snr, M and each task's informants, with the batch last."""
    checkpoint()
    snr, correlation = batch_last(problem.snr), batch_last(problem.correlation)
    return snr, correlation * np.sqrt(snr[:, None] * snr), informants(batch_last(problem.alpha), correlation)
