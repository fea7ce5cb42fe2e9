"""Solving q_u = diag(M - M (I + diag(d(q_u)) M)^-1) by Newton's method, on a whole batch at once.

d = (2 / K) alpha q_v is what a `Recovery` gives. The map is increasing. Arrays are (T, B) and (T, T, B).
"""

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.progress import checkpoint
from mtbayes.theory.recovery import Recovery
from mtbayes.theory.stacked import condition, limited_step, solve_shifted

# Convergence is quadratic, so a relative step of 1e-6 leaves an error near 1e-12.
_LAST_STEP = 1e-6
# At the threshold each step only halves q, and rounding takes over after about 50 of them.
_MAX_STEPS = 64
# Keeps I - J invertible at the threshold, and does not move the fixed point.
_DAMPING = 2.0**-49

_MAX_CAREFUL_STEPS = 200
_LAST_CAREFUL_STEP = 1e-4  # leaves an error near 1e-8, which is that of the table of psi_K
_SMALL_OVERLAP = 0.5  # steps are measured against q plus this
_NEGLIGIBLE_OVERLAP = 1e-8
_WIDEST_TRUST = 1.0  # how far ahead to look, in that measure
_TRUST_FACTOR = 3  # how fast it widens after a full step, or narrows after a short one
_TINY = 1e-300


def descend(q_u: Floats, signal: Floats, recovery: Recovery) -> Floats:
    """Find the largest fixed point of a concave map, to which Newton's method descends from above."""
    solution = np.empty(q_u.shape)
    pending = np.arange(q_u.shape[1])
    for _ in range(_MAX_STEPS):
        precision, slope = recovery(q_u)
        posterior, image = condition(signal, precision)
        jacobian = posterior * posterior * slope
        # Solving for the new q rather than for the step keeps tiny overlaps accurate.
        right = image - (jacobian * q_u).sum(axis=1) + _DAMPING * q_u
        previous, q_u = q_u, np.maximum(solve_shifted(jacobian, right, 1 + _DAMPING), 0)
        moving = (previous * (1 - _LAST_STEP) > q_u).any(axis=0)
        if moving.all():
            continue
        solution[:, pending] = q_u
        kept = np.flatnonzero(moving)
        if not len(kept):
            return solution
        pending, recovery = pending.take(kept), recovery[kept]
        q_u, signal = q_u.take(kept, axis=-1), signal.take(kept, axis=-1)
    solution[:, pending] = q_u
    return solution


def settle(q_u: Floats, signal: Floats, recovery: Recovery) -> Floats:
    """Find the fixed point at which plain iteration from q_u would end, whatever the shape of the map.

    Plain iteration takes thousands of steps near a transition, and Newton's method can leap over one. So
    Newton's step only says how far to look. The step taken uses the least slope of the map up to there,
    and therefore stops short of any fixed point on the way.
    """
    solution = np.empty(q_u.shape)
    pending, trust = np.arange(q_u.shape[1]), np.full(q_u.shape[1], _WIDEST_TRUST)
    for _ in range(_MAX_CAREFUL_STEPS):
        checkpoint()
        precision, slope = recovery(q_u)
        posterior, image = condition(signal, precision)
        residual, scale = image - q_u, q_u + _SMALL_OVERLAP
        newton = limited_step(posterior**2 * slope, residual, np.maximum(abs(residual), trust * scale))
        ahead = np.maximum(q_u + newton, 0)
        solution[:, pending] = ahead
        moving = (abs(newton) > _LAST_CAREFUL_STEP * (q_u + _NEGLIGIBLE_OVERLAP)).any(axis=0)
        if not moving.any():
            break

        precision_ahead, _ = recovery(ahead)
        secant = (precision_ahead - precision) / np.where(ahead == q_u, np.inf, ahead - q_u)
        coupling = np.maximum(posterior * condition(signal, precision_ahead)[0], 0)
        limit = np.maximum(abs(residual), abs(newton)) + _TINY
        step = limited_step(coupling * secant.clip(0, slope), residual, limit)
        q_u = np.maximum(q_u + step, 0)
        looked, went = (abs(newton) / scale).max(axis=0), (abs(step) / scale).max(axis=0)
        trust = np.minimum(np.maximum(_TRUST_FACTOR * went, looked / _TRUST_FACTOR), _WIDEST_TRUST)

        if not moving.all():
            kept = np.flatnonzero(moving)
            pending, trust, recovery = pending.take(kept), trust.take(kept), recovery[kept]
            q_u, signal = q_u.take(kept, axis=-1), signal.take(kept, axis=-1)
    return solution
