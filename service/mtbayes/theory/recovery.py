"""How well the class of a row is recovered from its score and its label: q_v as a function of q_u.

This is all that the solver knows of shares, label noise and the number of classes. Arrays are (T, B).
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.theory import general_psi
from mtbayes.theory.problem import Problem
from mtbayes.theory.psi import psi
from mtbayes.theory.stacked import batch_last


class Recovery(Protocol):
    def __call__(self, overlap: Floats) -> tuple[Floats, Floats]:
        """Return q_v and its derivative at these q_u, each times the task's weight."""

    def __getitem__(self, problems: Ints) -> Self:
        """Keep these problems of the batch."""


@dataclass(frozen=True)
class PaperRecovery:
    """Two even classes with right labels: q_v = eta + (1 - eta) psi(q_u). It is concave."""

    labeled: Floats
    unlabeled: Floats

    @classmethod
    def of(cls, problem: Problem, weight: Floats | float) -> Self:
        eta = batch_last(problem.eta)
        return cls(weight * eta, weight * (1 - eta))

    def __call__(self, overlap: Floats) -> tuple[Floats, Floats]:
        recovered, slope = psi(overlap)
        return self.labeled + self.unlabeled * recovered, self.unlabeled * slope

    def __getitem__(self, problems: Ints) -> Self:
        return type(self)(self.labeled.take(problems, axis=1), self.unlabeled.take(problems, axis=1))


@dataclass(frozen=True)
class GeneralRecovery:
    """Each kind of row has a prior of its own: q_v = q_v(0) + sum_j share_j doubt_j psi_K(q_u, b_j).

    With a rare class or many classes it starts slowly and then rises fast, so it is not concave.
    """

    weight: Floats
    at_zero: Floats
    coefficients: Floats  # of the sum, as `general_psi` has them
    curves: Ints  # the row of those that each task has

    @classmethod
    def of(cls, problem: Problem) -> Self:
        share, prior, right, wrong = (np.stack(part, axis=-1) for part in zip(*_kinds(problem), strict=True))
        n_classes = problem.n_classes[..., None]
        scale = n_classes / (n_classes - 1)  # brings a sure class to 1
        at_zero = (share * (scale * (right - prior)) ** 2).sum(axis=-1)
        at_zero += problem.center_known * (2 * problem.positive_share - 1) ** 2
        doubt = scale * wrong * (2 * right + (2 - scale) * wrong)
        with np.errstate(divide="ignore"):  # a label that is sure leaves no doubt to remove
            log_odds = abs(np.log((n_classes - 1) * right) - np.log(wrong))
        size = problem.snr.size
        coefficients = general_psi.weighted_sums(
            problem.n_classes.ravel(), log_odds.reshape(size, -1), (share * doubt).reshape(size, -1)
        )
        curves = np.arange(size).reshape(problem.snr.shape).T
        return cls(np.ones(curves.shape), batch_last(at_zero), coefficients, curves)

    def times(self, weight: Floats) -> Self:
        return replace(self, weight=weight)

    def __call__(self, overlap: Floats) -> tuple[Floats, Floats]:
        recovered, slope = general_psi.evaluate(self.coefficients, self.curves, overlap)
        return self.weight * (self.at_zero + np.maximum(recovered, 0)), self.weight * np.maximum(slope, 0)

    def __getitem__(self, problems: Ints) -> Self:
        weight, at_zero = self.weight.take(problems, axis=1), self.at_zero.take(problems, axis=1)
        return type(self)(weight, at_zero, self.coefficients, self.curves.take(problems, axis=1))


def _kinds(problem: Problem) -> list[tuple[Floats, ...]]:
    """List the kinds of row: those with no label, and those whose label names the positive class or another.

    Each has its share of the rows, the prior of the class that it names, and the chances that this class is
    right and wrong. Shapes are (B, T).
    """
    n_others = problem.n_classes - 1
    positive = problem.positive_share * 2 / problem.n_classes
    other = (1 - positive) / n_others
    kinds: list[tuple[Floats, ...]] = [(1 - problem.eta, positive, positive, 1 - positive)]
    sources: list[tuple[Floats, Floats]] = [(problem.eta - problem.added_eta, problem.label_noise)]
    if problem.added_eta.any():
        sources.append((problem.added_eta, problem.added_noise))
    for eta, noise in sources:
        for count, prior in ((1, positive), (n_others, other)):
            right, wrong = prior * (1 - noise), (1 - prior) * noise / n_others
            named = right + wrong
            kinds.append((eta * count * named, prior, right / named, wrong / named))
    return kinds
