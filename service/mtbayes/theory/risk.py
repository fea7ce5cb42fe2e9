"""The lowest error that any method can reach."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from mtbayes.arrays import Bools, Floats
from mtbayes.theory.overlaps import solve_overlaps
from mtbayes.theory.problem import Problem
from mtbayes.theory.psi import psi


@dataclass(frozen=True)
class BayesRisk:
    """Shapes are (B, T)."""

    risk: Floats
    risk_alone: Floats  # from the task's own rows only
    risk_oracle: Floats  # with the class means known
    q_u: Floats
    q_v: Floats
    feasible: Bools
    up_to_label_swap: Bools


def risk_at(overlap: Floats) -> Floats:
    """Phi(-sqrt(q_u))."""
    risk: Floats = ndtr(-np.sqrt(overlap))
    return risk


def bayes_risk(problem: Problem) -> BayesRisk:
    # A task alone is the same problem with no correlation; one batch solves both.
    size = len(problem)
    snr, alpha, eta, correlation = (
        np.concatenate([part, part])
        for part in (problem.snr, problem.alpha, problem.eta, problem.correlation)
    )
    correlation[size:] = np.eye(problem.n_tasks)
    both = solve_overlaps(Problem(snr, alpha, eta, correlation))
    q_u_alone = both.q_u[size:]
    q_u = np.maximum(both.q_u[:size], q_u_alone)  # rounding must not make company look harmful
    return BayesRisk(
        risk=risk_at(q_u),
        risk_alone=risk_at(q_u_alone),
        risk_oracle=risk_at(problem.snr),
        q_u=q_u,
        q_v=problem.eta + (1 - problem.eta) * psi(q_u)[0],
        feasible=both.feasible[:size],
        up_to_label_swap=both.up_to_label_swap[:size],
    )
