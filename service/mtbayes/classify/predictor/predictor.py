"""A fitted classifier of any method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import softmax
from mtbayes.classify.predictor.forest import Forest
from mtbayes.classify.predictor.terms import Kernel, Linear, Splines
from mtbayes.classify.predictor.transform import Transform, by_blocks
from mtbayes.classify.predictor.views import Viewed, sketch
from mtbayes.features import Features
from mtbayes.progress import checkpoint

Term = Linear | Splines | Kernel | Forest
_VIEWED_AT_ONCE = 512
_CELLS_PER_ROW = 32  # so that a block of rows is long enough for every term, which cuts it further


@dataclass(frozen=True)
class Predictor:
    """Class probabilities are the softmax of a sum: a linear term and any curved ones, which read the dense
    columns, and a linear term for each view of the text and the sparse columns.
    """

    transform: Transform
    linear: Linear
    curved: tuple[Splines | Kernel | Forest, ...] = ()
    viewed: tuple[Viewed, ...] = ()
    borrowing: Floats | None = None  # (T,), each task's share in the logits of one never seen; else even

    @classmethod
    def of(cls, transform: Transform, terms: Sequence[Term | Viewed]) -> Self:
        """Fold the linear terms into one, and those of each view."""
        linear = [term for term in terms if isinstance(term, Linear)]
        weights = sum((term.weights for term in linear[1:]), linear[0].weights)
        intercepts = np.sum([term.intercepts for term in linear], axis=0)
        weights = np.broadcast_to(weights, (len(intercepts), *weights.shape[1:])).astype(
            np.float32, order="C"
        )
        viewed: dict[int, Viewed] = {}
        for term in terms:
            if isinstance(term, Viewed):
                same = viewed.get(id(term.view))
                viewed[id(term.view)] = (
                    term if same is None else Viewed(term.view, same.weights + term.weights)
                )
        curved = tuple(term for term in terms if not isinstance(term, Linear | Viewed))
        return cls(transform, Linear(weights, intercepts), curved, tuple(viewed.values()))

    @cached_property
    def products(self) -> int:
        """Estimate the work of one row, in multiplications."""
        terms = sum(term.products for term in self.curved) + sum(term.view.products for term in self.viewed)
        return int(self.linear.weights[0].size + terms)

    @cached_property
    def _used_by_task(self) -> list[tuple[list[Term], list[Viewed]]]:
        return [
            (
                [t for t in self.curved if t.weights[task].any()],
                [t for t in self.viewed if t.weights[task].any()],
            )
            for task in range(len(self.linear.weights))
        ]

    def logits(self, features: Features | Floats, task: int) -> Floats:
        """Return the (N, K) logits of N rows of one task. Task T, after the last, is one never seen."""
        if not isinstance(features, Features):
            features = Features(features)
        if task == len(self.linear.weights):
            shares, viewed = self._borrowed
            logits = by_blocks(partial(self._mixed_logits, shares), features.dense, _CELLS_PER_ROW)
            return _with_views(logits, viewed, features, 0)
        logits = by_blocks(partial(self._dense_logits, task), features.dense, _CELLS_PER_ROW)
        return _with_views(logits, self._used_by_task[task][1], features, task)

    def _dense_logits(self, task: int, rows: Floats) -> Floats:
        z = self.transform.apply(rows, self.linear.weights.dtype)
        logits = self.linear.logits(rows, z, task).astype(float, copy=False)
        for term in self._used_by_task[task][0]:
            logits += term.logits(rows, z, task)
        return logits

    def _mixed_logits(self, shares: Floats, rows: Floats) -> Floats:
        lenders = np.flatnonzero(shares).tolist()
        return np.asarray(sum(shares[task] * self._dense_logits(task, rows) for task in lenders))

    @cached_property
    def _borrowed(self) -> tuple[Floats, list[Viewed]]:
        """Return each task's share in one never seen, and the views with their weights mixed as one task."""
        n_tasks = len(self.linear.weights)
        shares = np.full(n_tasks, 1 / n_tasks) if self.borrowing is None else self.borrowing
        mix = shares.astype(np.float32)[None]
        return shares, [replace(term, weights=np.tensordot(mix, term.weights, 1)) for term in self.viewed]

    def coordinates(self, features: Features) -> Floats:
        """Return (N, d) float32 coordinates, in which rows that are alike lie near each other.

        A view counts for as much as all the dense columns, whose squares have a mean of about 1.
        """
        z = self.transform.apply(features.dense)
        scale = np.float32(1 if self.transform.roots else max(z.shape[1], 1) ** 0.5)
        sketches = [
            scale * np.vstack([sketch(term.view.matrix(some)) for _, some in _in_blocks(features)])
            for term in self.viewed
        ]
        return np.hstack([z, *sketches]) if sketches else z

    def probabilities(self, features: Features | Floats, task: int) -> Floats:
        """Return the (N, K) class probabilities of N rows of one task."""
        return softmax(self.logits(features, task))

    def calibrated(self, factors: Floats, offsets: Floats) -> Self:
        """Multiply each task's logits by one of (T,) factors, and add (T, K) offsets."""
        matrices = factors[:, None, None] * np.eye(offsets.shape[1])
        constant = Linear.constant(offsets, len(self.transform.gain))
        terms: list[Term | Viewed] = [self.linear, *self.curved, *self.viewed]
        return self.of(self.transform, [constant, *(term.mapped(matrices) for term in terms)])


def _with_views(logits: Floats, terms: list[Viewed], features: Features, task: int) -> Floats:
    for term in terms:
        for block, some in _in_blocks(features):
            logits[block] += term.logits(some, task)
    return logits


def _in_blocks(features: Features) -> Iterator[tuple[slice, Features]]:
    for start in range(0, len(features), _VIEWED_AT_ONCE):
        checkpoint()
        block = slice(start, start + _VIEWED_AT_ONCE)
        yield block, features if len(features) <= _VIEWED_AT_ONCE else features[block]
