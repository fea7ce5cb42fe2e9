"""Where each task stands: which others it learns from, and whether any of them has a label."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.paper.rows import ScaledRows
from mtbayes.theory.groups import in_group, informants
from mtbayes.theory.problem import Problem


@dataclass(frozen=True)
class Groups:
    correlation: Floats | None  # (T, T), if given
    linked: Bools  # (T, T), true within a group; tasks of unknown correlation are one group
    blind: Bools  # (T,), the task has no label
    unnamed: Bools  # (T,), nor given uneven shares, which also say which class is which

    @property
    def all_blind(self) -> Bools:
        """(T,), true where the task's whole group has no label."""
        return ~in_group(self.linked, ~self.blind)

    @property
    def all_unnamed(self) -> Bools:
        return ~in_group(self.linked, ~self.unnamed)


def group_tasks(tasks: list[ScaledRows], correlation: Floats | None) -> Groups:
    n_tasks = len(tasks)
    if n_tasks == 1:
        correlation = np.ones((1, 1))
    linked = informants(np.ones(n_tasks), np.ones((n_tasks, n_tasks)) if correlation is None else correlation)
    blind = np.array([rows.n_labeled == 0 for rows in tasks])
    return Groups(correlation, linked, blind, blind & (given_shares(tasks) == 0.5))


def given_shares(tasks: list[ScaledRows]) -> Floats:
    """Return each task's positive_share as given, or else 0.5."""
    return np.nan_to_num([rows.given_share for rows in tasks], nan=0.5)


def problem_of(
    tasks: list[ScaledRows], snr: Floats, correlation: Floats, positive_share: Floats, label_noise: Floats
) -> Problem:
    """Pose the theory's problem at these tasks' own counts of rows and labels, as a batch of one."""
    return Problem.single(
        snr,
        [len(rows) / rows.dimension for rows in tasks],
        [rows.n_labeled / len(rows) for rows in tasks],
        correlation,
        positive_share=positive_share,
        label_noise=label_noise,
        n_classes=tasks[0].n_classes,
        center_known=[not rows.centred for rows in tasks],
    )
