"""The lowest error that any method can reach, and the one that message passing does."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_ndtr, logit, ndtr

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.overlaps import Overlaps, solve_overlaps
from mtbayes.theory.problem import Problem

# Values of the largest score among the wrong classes, for the trapezoid rule.
_RIVAL_STEP = 0.25
_RIVAL_SCORES = np.arange(-5.5, 10.5, _RIVAL_STEP)


@dataclass(frozen=True)
class BayesRisk:
    """Shapes are (B, T)."""

    risk: Floats
    risk_message_passing: Floats  # above `risk` in a hard phase, and equal to it elsewhere
    risk_alone: Floats  # from the task's own rows only
    risk_oracle: Floats  # with the class means known
    risk_guessing: Floats  # of always naming the largest class
    q_u: Floats
    q_v: Floats
    feasible: Bools
    hard_phase: Bools
    up_to_label_swap: Bools


def bayes_risk(problem: Problem) -> BayesRisk:
    # A task alone is the same problem with no correlation; one batch solves both.
    pairs = problem.repeated(2)
    pairs.correlation[1::2] = np.eye(problem.n_tasks)
    both = solve_overlaps(pairs)
    alone = both.q_u[1::2]
    q_u = np.maximum(both.q_u[::2], alone)  # rounding must not make company look harmful
    reached = np.where(both.q_u_message_passing[::2] < both.q_u[::2], both.q_u_message_passing[::2], q_u)
    overlaps = np.array([problem.snr, q_u, reached, alone, np.zeros(q_u.shape)])
    oracle, risk, message_passing, risk_alone, guessing = risk_at(overlaps, problem)
    return BayesRisk(
        risk=risk,
        risk_message_passing=message_passing,
        risk_alone=risk_alone,
        risk_oracle=oracle,
        risk_guessing=guessing,
        q_u=q_u,
        q_v=both.q_v[::2],
        feasible=both.feasible[::2],
        hard_phase=message_passing > risk,
        up_to_label_swap=both.up_to_label_swap[::2],
    )


def both_risks(overlaps: Overlaps, problem: Problem) -> Floats:
    """Return the Bayes risk and that of message passing, (2, B, T)."""
    risks = np.array([risk_at(overlaps.q_u, problem)] * 2)
    if len(hard := np.flatnonzero((overlaps.q_u_message_passing < overlaps.q_u).any(axis=1))):
        risks[1, hard] = risk_at(overlaps.q_u_message_passing[hard], problem[hard])
    return risks


def risk_at(overlap: Floats, problem: Problem) -> Floats:
    """Return the error of the best rule at each q_u of shape (..., B, T). In the paper, Phi(-sqrt(q_u))."""
    risk: Floats = ndtr(-np.sqrt(overlap))
    if (uneven := problem.positive_share != 0.5).any():
        risk[..., uneven] = _of_uneven_classes(overlap[..., uneven], problem.positive_share[uneven])
    for n_classes in set(problem.n_classes[problem.n_classes > 2].tolist()):
        many = problem.n_classes == n_classes
        risk[..., many] = _of_many_classes(overlap[..., many], n_classes)
    return risk


def _of_uneven_classes(overlap: Floats, share: Floats) -> Floats:
    """The threshold moves towards the rare class by half the log-odds of the shares."""
    rare = np.where(share < 0.5, share, (1 - share).round(15))  # 1 - 0.95 would miss a target of 0.05
    separation = np.sqrt(overlap)
    with np.errstate(divide="ignore"):
        shift = -logit(rare) / 2 / separation
    risk: Floats = rare * ndtr(shift - separation) + (1 - rare) * ndtr(-shift - separation)
    return np.minimum(risk, rare)


def _of_many_classes(overlap: Floats, n_classes: int) -> Floats:
    """A row is misread if its own score, sqrt(2 q_u) + Z, is below the largest of K - 1 others."""
    below = ndtr(_RIVAL_SCORES - np.sqrt(2 * overlap)[..., None])
    risk: Floats = (below * _rival_weights(n_classes)).sum(axis=-1)
    guessing = (n_classes - 1) / n_classes
    risk[(overlap == 0) | (risk > guessing)] = guessing
    return risk


@cache
def _rival_weights(n_classes: int) -> Floats:
    density: Floats = np.exp((n_classes - 2) * log_ndtr(_RIVAL_SCORES) - _RIVAL_SCORES**2 / 2)
    density *= (n_classes - 1) * _RIVAL_STEP / np.sqrt(2 * np.pi)
    return density
