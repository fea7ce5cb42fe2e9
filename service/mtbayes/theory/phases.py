"""Choosing among several fixed points.

Message passing starts from nothing and stops at the lowest. The Bayes risk is at the one with the largest

    potential = sum_t [d_t (snr_t - q_t) + integral of d_t from 0 to q_t] - log det(I + diag(d) M)

Where the two differ there is a hard phase. Arrays are (T, B) and (T, T, B).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.theory import fixed_point
from mtbayes.theory.general_psi import MAX_OVERLAP
from mtbayes.theory.groups import in_group
from mtbayes.theory.recovery import Recovery
from mtbayes.theory.stacked import condition, log_determinant_terms

_JUST_ABOVE_ZERO = 1e-20
_DISTINCT = 1e-3
_MAX_TASKS_FOR_CORNERS = 5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_GRID = np.linspace(0, 1, 64)


@dataclass(frozen=True)
class Landscape:
    """What decides the fixed points of a batch, and their potential."""

    snr: Floats
    signal: Floats  # M
    informants: Bools
    recovery: Recovery

    def __getitem__(self, problems: Ints) -> "Landscape":
        snr, signal = self.snr.take(problems, axis=-1), self.signal.take(problems, axis=-1)
        return Landscape(snr, signal, self.informants.take(problems, axis=-1), self.recovery[problems])

    def settle(self, starts: Floats) -> Floats:
        """Return the fixed point that follows from each of (S, T, B) starts."""
        copies = self._copies(len(starts))
        found = fixed_point.settle(_side_by_side(starts), copies.signal, copies.recovery)
        return _stacked(found, len(starts))

    def gain(self, lowest: Floats, others: Floats) -> Floats:
        """Return the rise in the potential of each task's group, from the lowest to (S, T, B) others."""
        copies, start, end = self._copies(len(others)), np.tile(lowest, len(others)), _side_by_side(others)
        nodes, widths = _between(start, end, (_NODES + 1) / 2)
        precision, _ = copies.recovery(np.concatenate([[start, end], nodes]))
        first, last = precision[:2]
        # Taking d less its last value leaves an integrand that vanishes where the classes are plain.
        terms = (last - first) * (copies.snr - start)
        terms += (_WEIGHTS[:, None, None] / 2 * widths * (precision[2:] - last)).sum(axis=0)
        terms -= log_determinant_terms(copies.signal, last) - log_determinant_terms(copies.signal, first)
        return _stacked((copies.informants * terms).sum(axis=1), len(others))

    def _copies(self, count: int) -> "Landscape":
        return self[np.tile(np.arange(self.snr.shape[1]), count)]


def _side_by_side(stack: Floats) -> Floats:
    return stack.swapaxes(0, 1).reshape(stack.shape[1], -1)


def _stacked(batch: Floats, count: int) -> Floats:
    return batch.reshape(len(batch), count, -1).swapaxes(0, 1)


def lowest_and_best(landscape: Landscape, starts_to_learn: Bools) -> tuple[Floats, Floats]:
    """Return the fixed point that message passing reaches, and the one with the largest potential."""
    lowest, highest = landscape.settle(np.array([_JUST_ABOVE_ZERO * starts_to_learn, landscape.snr]))
    best = lowest.copy()
    if len(contested := np.flatnonzero(_differ(lowest, highest).any(axis=0))):
        part, low, high = landscape[contested], lowest[:, contested], highest[:, contested]
        best[:, contested] = _best_in_each_group(part, low, _candidates(part, low, high))
    return lowest, best


def _candidates(landscape: Landscape, lowest: Floats, highest: Floats) -> Floats:
    """Return (S, T, B) fixed points: the highest, and those between, where linked tasks may part ways."""
    n_linked = (landscape.informants & _differ(lowest, highest)).sum(axis=1)
    if not len(mixed := np.flatnonzero((n_linked > 1).any(axis=0))):
        return highest[None]
    part = landscape[mixed]
    between = part.settle(_mixtures(part, lowest[:, mixed], highest[:, mixed]))
    candidates = np.array([highest] * (1 + len(between)))
    candidates[1:, :, mixed] = between
    return candidates


def _differ(lower: Floats, higher: Floats) -> Bools:
    return higher - lower > _DISTINCT * (1 + lower)


def _best_in_each_group(landscape: Landscape, lowest: Floats, candidates: Floats) -> Floats:
    moved = (landscape.informants & _differ(lowest, candidates)[:, None]).any(axis=2)
    gains = np.where(moved, landscape.gain(lowest, candidates), 0)
    winner = np.take_along_axis(candidates, gains.argmax(axis=0)[None], axis=0)[0]
    has_rows = np.diagonal(landscape.informants).T
    winner = np.where(has_rows & (gains.max(axis=0) > 0), winner, lowest)
    # A task with no rows may learn from several groups, each of which has now chosen for itself.
    _, image = condition(landscape.signal, landscape.recovery(winner)[0])
    return np.where(~has_rows & in_group(landscape.informants, winner != lowest), image, winner)


def _mixtures(landscape: Landscape, lowest: Floats, highest: Floats) -> Floats:
    """Return (S, T, B) starts at which some tasks have found their classes and others have not."""
    if len(lowest) > _MAX_TASKS_FOR_CORNERS:
        return _best_responses(landscape, lowest, highest)
    corners = np.array(list(product([False, True], repeat=len(lowest))))[1:-1]
    return np.where(corners[:, :, None], highest, lowest)


def _best_responses(landscape: Landscape, lowest: Floats, highest: Floats) -> Floats:
    """From each end, let every task move to its best overlap given the others', until none moves."""
    grid, _ = _between(lowest, highest, _GRID)
    precision = landscape.recovery(grid)[0]
    # By parts, a task's own term is the integral of (snr - q) against d.
    rises = (landscape.snr - (grid[1:] + grid[:-1]) / 2) * np.diff(precision, axis=0)
    own = np.concatenate([np.zeros((1, *lowest.shape)), rises.cumsum(axis=0)])
    found = []
    for end in (0, len(grid) - 1):
        choice = np.full((1, *lowest.shape), end)
        for _ in range(len(lowest)):
            current = np.take_along_axis(precision, choice, axis=0)[0]
            variance = abs(np.diagonal(condition(landscape.signal, current)[0]).T)
            potential = own - np.log(np.maximum(1 + (precision - current) * variance, 1e-300))
            last, choice = choice, potential.argmax(axis=0)[None]
            if (choice == last).all():
                break
        found.append(np.take_along_axis(grid, choice, axis=0)[0])
    return np.array(found)


def _between(start: Floats, end: Floats, fractions: Floats) -> tuple[Floats, Floats]:
    """Space overlaps evenly in log(1 + q), as far as d changes. Return them, and dq / d(fraction) at each."""
    first, last = np.log1p(np.minimum([start, end], MAX_OVERLAP))
    overlaps = np.expm1(first + fractions[:, None, None] * (last - first))
    return overlaps, (1 + overlaps) * (last - first)
