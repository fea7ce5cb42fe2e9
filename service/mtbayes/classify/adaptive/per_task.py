"""Learners that fit a linear model to one task at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.predictor.predictor import Term
from mtbayes.classify.predictor.terms import Linear


class TaskModel(NamedTuple):
    """The logits of one task are z @ weights + intercepts."""

    weights: Floats  # (D, K)
    intercepts: Floats  # (K,)

    def logits(self, z: Floats) -> Floats:
        return z @ self.weights.astype(np.float32) + self.intercepts

    def times(self, factor: float) -> "TaskModel":
        return TaskModel(factor * self.weights, factor * self.intercepts)

    def plus(self, other: "TaskModel") -> "TaskModel":
        return TaskModel(self.weights + other.weights, self.intercepts + other.intercepts)


@dataclass(frozen=True)
class TaskCandidates:
    """One task's part of `Candidates`."""

    names: list[str]
    held_out: Floats  # (C, K, A)
    prior: Floats  # (C,)
    weighted_sum: Callable[[Floats], TaskModel]


# From a task, and the rows of a fold if it is not to use all that task's labels.
TaskLearner = Callable[[Inputs, int, Ints | None], TaskCandidates]


def for_each_task(learn: Callable[[Inputs, int], TaskCandidates]) -> Callable[[Inputs], Candidates]:
    def learner(inputs: Inputs) -> Candidates:
        tasks = [learn(inputs, task) for task in range(inputs.training.n_tasks)]
        sums = [task.weighted_sum for task in tasks]

        def weighted_sum(weights: Floats) -> list[Term]:
            models = [of_task(row) for of_task, row in zip(sums, weights, strict=True)]
            return [
                Linear(
                    np.array([m.weights for m in models], np.float32),
                    np.array([m.intercepts for m in models]),
                )
            ]

        held_out = np.concatenate([task.held_out for task in tasks], axis=2, dtype=np.float32)
        return Candidates(tasks[0].names, held_out, np.array([task.prior for task in tasks]), weighted_sum)

    return learner
