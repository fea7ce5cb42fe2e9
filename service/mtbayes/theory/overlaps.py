"""The paper's fixed point, by Newton's method on a whole batch at once.

q_u = diag(M - M (I + diag(alpha q_v) M)^-1)        q_v = eta + (1 - eta) psi(q_u)
"""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.progress import checkpoint
from mtbayes.theory.groups import feasibility
from mtbayes.theory.problem import Problem
from mtbayes.theory.psi import psi
from mtbayes.theory.stacked import batch_last, condition, solve_shifted

# Convergence is quadratic, so a relative step of 1e-6 leaves an error near 1e-12.
_LAST_STEP = 1e-6
# At the threshold each step only halves q, and rounding takes over after about 50 of them.
_MAX_STEPS = 64
# Keeps I - J invertible at the threshold, and does not move the fixed point.
_DAMPING = 2.0**-49
# Matrix entries solved together: enough to hide NumPy's overhead, few enough to stay in the cache.
_CHUNK_ENTRIES = 20_000


@dataclass(frozen=True)
class Overlaps:
    """Shapes are (B, T)."""

    q_u: Floats
    feasible: Bools
    up_to_label_swap: Bools


def solve_overlaps(problem: Problem) -> Overlaps:
    shape = problem.snr.shape
    overlaps = Overlaps(np.empty(shape), np.empty(shape, bool), np.empty(shape, bool))
    size = max(_CHUNK_ENTRIES // problem.n_tasks**2, 32)
    for start in range(0, len(problem), size):
        checkpoint()
        chunk = slice(start, start + size)
        snr, alpha, eta = (batch_last(part[chunk]) for part in (problem.snr, problem.alpha, problem.eta))
        correlation = batch_last(problem.correlation[chunk])
        signal = correlation * np.sqrt(snr[:, None] * snr)
        groups = feasibility(alpha, eta, correlation, signal)
        # q = 0 always solves a group with no label. Those that cannot learn start there, and stay.
        alpha = alpha * groups.feasible
        q_u = _descend(snr * groups.feasible, signal, alpha * eta, alpha * (1 - eta))
        overlaps.q_u[chunk] = np.minimum(q_u, snr).T
        overlaps.feasible[chunk] = groups.feasible.T
        overlaps.up_to_label_swap[chunk] = groups.up_to_label_swap.T
    return overlaps


def _descend(q_u: Floats, signal: Floats, labeled: Floats, unlabeled: Floats) -> Floats:
    """The map is increasing and concave, so Newton's method descends to its largest fixed point."""
    solution = np.empty(q_u.shape)
    pending = np.arange(q_u.shape[1])
    for _ in range(_MAX_STEPS):
        recovered, slope = psi(q_u)
        posterior, image = condition(signal, labeled + unlabeled * recovered)
        jacobian = posterior * posterior * (unlabeled * slope)
        # Solving for the new q rather than for the step keeps tiny overlaps accurate.
        right = image - (jacobian * q_u).sum(axis=1) + _DAMPING * q_u
        previous, q_u = q_u, np.maximum(solve_shifted(jacobian, right, 1 + _DAMPING), 0)
        moving = (previous * (1 - _LAST_STEP) > q_u).any(axis=0)
        if moving.all():
            continue
        solution[:, pending] = q_u
        pending = pending[moving]
        if not len(pending):
            return solution
        q_u, signal, labeled, unlabeled = (
            part.compress(moving, axis=-1) for part in (q_u, signal, labeled, unlabeled)
        )
    solution[:, pending] = q_u
    return solution
