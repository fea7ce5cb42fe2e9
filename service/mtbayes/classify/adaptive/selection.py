"""Labelled rows that are no random sample of their task, as when the least certain ones were picked.

Picking rows by their features leaves the meaning of a probability as it was. So the labelled rows say how
mistakes compare with the model's doubt, and all the task's rows say how much doubt there is.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.error import error_rate, with_interval
from mtbayes.classify.evaluation import area_under_roc
from mtbayes.classify.fit import ErrorEstimate, Fit
from mtbayes.classify.training import UNLABELED, TrainingSet

_LEAST_DOUBT = 0.002  # keeps a ratio of two doubts finite
# A fit on hard rows is too modest about the others, and one on easy rows too sure, by this power.
_MISCALIBRATION, _MAX_MISCALIBRATION = 0.25, 1.5
_ALIKE = 0.94  # a ratio of doubts that self-training does not reach on random labels
_PICKED_WORTH = 0.5  # at most, of a label on a random row
_BEYOND_CHANCE = 3.0  # in standard errors


@dataclass(frozen=True)
class Selection:
    """How all of a task's rows compare with its labelled ones."""

    guessing: float  # the error of always naming the largest class, on all the rows
    hardness: float = 1.0  # the model's doubt on all the rows, over that on the labelled ones
    picked: bool = False  # whether the model is plainly surer of one kind of row than of the other

    @classmethod
    def of(cls, held_out: Floats, n_labeled: int, inferred: Floats) -> Self:
        """Compare the (A, K) probabilities of some of the labelled rows with the (U, K) of the others."""
        n_rows = n_labeled + len(inferred)
        weights = np.array([n_labeled, len(inferred)]) / n_rows
        doubts = np.array([1 - rows.max(axis=1).mean() + _LEAST_DOUBT for rows in (held_out, inferred)])
        shares = weights @ [held_out.mean(axis=0), inferred.mean(axis=0)]
        hardness = float(weights @ doubts / doubts[0])
        picked = min(hardness, 1 / hardness) < _ALIKE and _differ(held_out.max(axis=1), inferred.max(axis=1))
        return cls(max(float(1 - shares.max()), 1 / n_rows), hardness, picked)

    @property
    def error_factor(self) -> float:
        """Return the error on all the rows, over that on the labelled ones."""
        return float(self.hardness * min(self.hardness**_MISCALIBRATION, _MAX_MISCALIBRATION))

    @property
    def worth(self) -> float:
        """Return what a label says of that error, as a share of what one on a random row would."""
        return min(self.hardness, 1 / self.hardness, _PICKED_WORTH if self.picked else 1)

    @property
    def hides_signal(self) -> bool:
        """Return whether the rows were picked for being hard, so that they would show no signal anyway."""
        return self.picked and self.hardness < 1


def allowing_for_selection(fit: Fit, training: TrainingSet) -> Fit:
    """Estimate again the errors of a fit that took its labels for a random sample, where they are not one."""
    if fit.inferred_probabilities is None:
        return fit
    rates, learnable = np.column_stack([*vars(fit.error).values()]), fit.learnable.copy()
    tasks, inferred_tasks = training.tasks[fit.held_out.rows], training.tasks[training.labels == UNLABELED]
    for task in np.intersect1d(tasks, inferred_tasks).tolist():
        held_out = fit.held_out.probabilities[tasks == task]
        inferred = fit.inferred_probabilities[inferred_tasks == task]
        if (found := Selection.of(held_out, len(held_out), inferred)).picked:
            rate = found.error_factor * error_rate(
                held_out.T, training.labels[fit.held_out.rows[tasks == task]]
            )
            rates[task] = with_interval(
                min(rate, found.guessing), found.worth * len(held_out), found.guessing
            )
            learnable[task] |= rates[task, 2] < found.guessing
    error = ErrorEstimate(*rates.T)
    alone = np.clip(fit.error_alone + error.expected - fit.error.expected, 0, 1)
    return replace(fit, error=error, error_alone=alone, learnable=learnable)


def _differ(some: Floats, others: Floats) -> bool:
    """Test whether two samples rank differently, by Mann and Whitney's statistic."""
    in_some = np.arange(len(some) + len(others)) < len(some)
    lead = area_under_roc(np.append(some, others), in_some, ~in_some) - 0.5
    return bool(abs(lead) > _BEYOND_CHANCE * np.sqrt((1 / len(some) + 1 / len(others)) / 12))
