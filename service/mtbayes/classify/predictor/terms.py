"""The terms that are smooth in a row: linear, splines and a kernel. `forest` has the trees.

Each gives the (N, K) logits that it adds for N rows of one task, from the rows as sent and as transformed.
`mapped` multiplies those logits by a (K, K) matrix for each task, which can scale them and rename the
classes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.predictor.transform import by_blocks


@dataclass(frozen=True)
class Linear:
    weights: Floats  # (T, D, K)
    intercepts: Floats  # (T, K)

    @classmethod
    def constant(cls, intercepts: Floats, dimension: int) -> Self:
        return cls(np.zeros((1, dimension, intercepts.shape[1]), np.float32), intercepts)

    def logits(self, features: Floats, z: Floats, task: int) -> Floats:
        logits: Floats = z.dot(self.weights[task]) + self.intercepts[task]
        return logits

    def mapped(self, matrices: Floats) -> Self:
        return replace(self, weights=self.weights @ matrices, intercepts=np.vecmat(self.intercepts, matrices))


@dataclass(frozen=True)
class Ramps:
    """A basis of linear splines. Each of R ramps rises from 0 to 1 between two knots of one coordinate."""

    columns: Ints  # (R,)
    starts: Floats  # (R,)
    slopes: Floats  # (R,)
    gap_columns: Ints  # (G,), of the row as sent; each adds a 0/1 function that says "missing"

    def apply(self, features: Floats, z: Floats) -> Floats:
        """Return the (R + G, N) values of the functions."""
        values = np.ascontiguousarray(z.T)[self.columns]
        values -= self.starts[:, None]
        values *= self.slopes[:, None]
        values.clip(0, 1, out=values)
        if not len(self.gap_columns):
            return values
        return np.concatenate([values, np.isnan(features.T[self.gap_columns])])


@dataclass(frozen=True)
class Splines:
    ramps: Ramps
    weights: Floats  # (T, R + G, K)

    @property
    def products(self) -> int:
        return int(4 * self.weights[0].size)

    def logits(self, features: Floats, z: Floats, task: int) -> Floats:
        return np.asarray(self.ramps.apply(features, z).T @ self.weights[task])

    def mapped(self, matrices: Floats) -> Self:
        return replace(self, weights=(self.weights @ matrices).astype(np.float32))


@dataclass(frozen=True)
class Landmarks:
    """A row's similarity to a training row c is 1 / (1 + d²), the Cauchy kernel.

    There are H sets of m such rows.
    d² = sum_j relevance_j (u_j - c_j)², plus a constant if the two rows are of different tasks.
    """

    relevance: Floats  # (D, H)
    cross: Floats  # (D, H m), -2 relevance c
    offsets: Floats  # (T, H m), all of 1 + d² that does not depend on u

    def apply(self, u: Floats, tasks: int | Ints) -> Floats:
        """Return the (N, H m) similarities of rows that are squashed and centred."""
        values = np.concatenate([u, np.square(u).dot(self.relevance)], axis=1).dot(self._with_lengths)
        values += self.offsets[tasks]
        return np.asarray(np.reciprocal(values, out=values))

    @cached_property
    def _with_lengths(self) -> Floats:
        """Return `cross` with H more rows, so that one product also adds each set's squared length of u."""
        sets = np.eye(self.relevance.shape[1], dtype=np.float32)
        return np.vstack([self.cross, sets.repeat(self.cross.shape[1] // len(sets), axis=1)])


def squash(z: Floats) -> Floats:
    """Draw in the tails of the coordinates, or a few far rows would decide what counts as near."""
    scale = np.square(z)
    scale += 6  # which leaves the result about linear up to two deviations
    return np.divide(z, np.sqrt(scale, out=scale), out=scale)


@dataclass(frozen=True)
class Kernel:
    centre: Floats  # (D,), of the squashed rows
    landmarks: Landmarks
    weights: Floats  # (T, H m, K)

    @property
    def products(self) -> int:
        return int(self.landmarks.cross.size // 8 + 2 * self.weights[0].size)  # a large product is faster

    def logits(self, features: Floats, z: Floats, task: int) -> Floats:
        u, weights = squash(z) - self.centre, self.weights[task]
        return by_blocks(lambda some: self.landmarks.apply(some, task).dot(weights), u, len(weights))

    def mapped(self, matrices: Floats) -> Self:
        return replace(self, weights=(self.weights @ matrices).astype(np.float32))
