"""A fitted classifier of any method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import softmax
from mtbayes.classify.predictor.forest import Forest
from mtbayes.classify.predictor.terms import Kernel, Linear, Splines
from mtbayes.classify.predictor.transform import Transform
from mtbayes.features import Features

Term = Linear | Splines | Kernel | Forest
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Predictor:
    """Class probabilities are the softmax of a linear term plus any curved ones."""

    transform: Transform
    linear: Linear
    curved: tuple[Splines | Kernel | Forest, ...] = ()
    borrowing: Floats | None = None  # (T,), each task's share in the logits of one never seen; else even

    @classmethod
    def of(cls, transform: Transform, terms: list[Term]) -> Self:
        """Fold the linear terms into one."""
        linear = [term for term in terms if isinstance(term, Linear)]
        weights = sum((term.weights for term in linear[1:]), linear[0].weights)
        folded = Linear(weights.astype(np.float32), np.sum([term.intercepts for term in linear], axis=0))
        return cls(transform, folded, tuple(term for term in terms if not isinstance(term, Linear)))

    @cached_property
    def products(self) -> int:
        """Estimate the work of one row, in multiplications."""
        return int(self.linear.weights[0].size + sum(term.products for term in self.curved))

    @cached_property
    def _curved_by_task(self) -> list[list[Term]]:
        return [
            [term for term in self.curved if term.weights[task].any()]
            for task in range(len(self.linear.weights))
        ]

    def logits(self, features: Features | Floats, task: int) -> Floats:
        """Return the (N, K) logits of N rows of one task. Task T, after the last, is one never seen."""
        if task == len(self.linear.weights):
            return self._borrowed_logits(features)
        features = features.dense if isinstance(features, Features) else features
        logits = np.empty((len(features), self.linear.intercepts.shape[1]))
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows, out = features[start : start + _ROWS_AT_ONCE], logits[start : start + _ROWS_AT_ONCE]
            z = self.transform.apply(rows, self.linear.weights.dtype)
            out[:] = self.linear.logits(rows, z, task)
            for term in self._curved_by_task[task]:
                out += term.logits(rows, z, task)
        return logits

    def _borrowed_logits(self, features: Features | Floats) -> Floats:
        n_tasks = len(self.linear.weights)
        shares = np.full(n_tasks, 1 / n_tasks) if self.borrowing is None else self.borrowing
        lenders = np.flatnonzero(shares).tolist()
        return np.asarray(sum(shares[task] * self.logits(features, task) for task in lenders))

    def coordinates(self, features: Features) -> Floats:
        """Return (N, d) float32 coordinates, in which rows that are alike lie near each other."""
        return self.transform.apply(features.dense)

    def probabilities(self, features: Features | Floats, task: int) -> Floats:
        """Return the (N, K) class probabilities of N rows of one task."""
        return softmax(self.logits(features, task))

    def calibrated(self, factors: Floats, offsets: Floats) -> Self:
        """Multiply each task's logits by one of (T,) factors, and add (T, K) offsets."""
        matrices = factors[:, None, None] * np.eye(offsets.shape[1])
        constant = Linear.constant(offsets, len(self.transform.gain))
        return self.of(
            self.transform, [constant, *(term.mapped(matrices) for term in (self.linear, *self.curved))]
        )
