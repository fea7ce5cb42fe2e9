"""Where each task stands: which others it learns from, and whether any of them has a label."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.rows import TaskRows
from mtbayes.theory.groups import informants
from mtbayes.theory.problem import Problem
from mtbayes.theory.risk import BayesRisk, bayes_risk


@dataclass(frozen=True)
class Groups:
    correlation: Floats | None  # (T, T), if given
    linked: Bools  # (T, T), true within a group; tasks of unknown correlation are one group
    blind: Bools  # (T,), the task has no label
    adrift: Bools  # (T,), its whole group has none
    theory: BayesRisk | None  # where the parameters are all given and some task is blind


def group_tasks(tasks: list[TaskRows], correlation: Floats | None) -> Groups:
    n_tasks = len(tasks)
    if n_tasks == 1:
        correlation = np.ones((1, 1))
    linked = informants(np.ones(n_tasks), np.ones((n_tasks, n_tasks)) if correlation is None else correlation)
    blind = np.array([rows.n_labeled == 0 for rows in tasks])
    theory = None
    if blind.any() and correlation is not None and all(rows.sigma_given for rows in tasks):
        theory = theory_for(tasks, np.array([rows.given_snr for rows in tasks]), correlation)
    return Groups(correlation, linked, blind, ~(linked & ~blind).any(axis=1), theory)


def theory_for(tasks: list[TaskRows], snr: Floats, correlation: Floats) -> BayesRisk:
    """The Bayes risk at these tasks' own counts of rows and labels, as a batch of one."""
    alpha = [len(rows) / rows.dimension for rows in tasks]
    eta = [rows.n_labeled / len(rows) for rows in tasks]
    return bayes_risk(Problem.single(snr, alpha, eta, correlation))
