"""Self-training, which wraps a learner.

It adds two candidates that also learn from a task's unlabelled rows.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.per_task import TaskCandidates, TaskLearner, TaskModel
from mtbayes.classify.adaptive.relabeling import BOLD, CAUTIOUS, Relabeled, relabel
from mtbayes.classify.adaptive.ridge_path import cloud_of
from mtbayes.classify.adaptive.stacking import stack
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.fit import Iteration
from mtbayes.classify.training import UNLABELED

NAME = "self_training"
_FOLDS = 4
_MAX_ROWS, _MAX_RANK = 10_000, 2_000
_MIN_ROWS, _MIN_ROWS_PER_LABEL = 20, 0.25
_PRIOR = 3.0  # of the cautious candidate, over all those of the wrapped learner
_CLEAR_GAIN, _GAIN_WEIGHT, _MAX_BOLD_LOG_ODDS = 0.17, 40.0, 1.5
_LABELS_PER_WEIGHT = 5  # with more than this, over all the tasks, unlabelled rows have less and less to add
_LEAD = 8.0  # the factor on the wrapped learner's prior weight, once all of it is self-trained


@dataclass(frozen=True)
class SelfTraining:
    learn: TaskLearner
    iterations: dict[int, list[Iteration]] = field(default_factory=dict)  # of each task's two candidates

    def __call__(self, inputs: Inputs, task: int) -> TaskCandidates:
        base = self.learn(inputs, task, None)
        unlabeled, n_labels = (
            np.setdiff1d(inputs.unlabeled_of(task), inputs.unlabeled_copies),
            inputs.counts[task].sum(),
        )
        held_out: Floats = np.zeros((2, *base.held_out.shape[1:]))
        prior, models = np.zeros(2), []
        if len(unlabeled) >= max(_MIN_ROWS, _MIN_ROWS_PER_LABEL * n_labels):
            (cautious, bold), held_out = self._relabel(inputs, task, base, unlabeled)
            # A few labels choose poorly, and the rows help: more rounds part true clusters further.
            log_odds = _GAIN_WEIGHT * (math.log(cautious.overlap / bold.overlap) - _CLEAR_GAIN)
            scarcity = min(
                _LABELS_PER_WEIGHT * inputs.z.shape[1] * (len(inputs.shares[task]) - 1) / len(inputs.labeled),
                1,
            )
            prior = _PRIOR * scarcity**2 * np.array([1, math.exp(min(log_odds, _MAX_BOLD_LOG_ODDS))])
            if not n_labels:  # relabelling centres the task, with nothing to check that against
                prior *= [inputs.nuisance_shares[task], 0]
            models, self.iterations[task] = [cautious.model, bold.model], [cautious.iteration, bold.iteration]

        def weighted_sum(w: Floats) -> TaskModel:
            total = base.weighted_sum(w[:-2])
            for model, weight in zip(models, w[-2:], strict=False):
                total = total.plus(model.times(weight))
            return total

        prior = np.append(base.prior, prior) / (1 + prior.sum())
        held_out = np.concatenate([base.held_out, held_out])
        return TaskCandidates(
            [*base.names, NAME, NAME], held_out, prior * _LEAD ** prior[-2:].sum(), weighted_sum
        )

    def iteration(self, weights: Floats) -> Iteration:
        """Say how relabelling went in the tasks where the (T, C) weights mostly go to it."""
        used = [
            iterations[weights[task, -2:].argmax()]
            for task, iterations in self.iterations.items()
            if weights[task, -2:].sum() > weights[task, :-2].sum()
        ]
        return Iteration(
            max((one.rounds for one in used), default=0), bool(used) and all(one.converged for one in used)
        )

    def _relabel(
        self, inputs: Inputs, task: int, base: TaskCandidates, unlabeled: Ints
    ) -> tuple[list[Relabeled], Floats]:
        """Return the two models, and their (2, K, A) held-out logits."""
        labels, scored = inputs.training.labels, inputs.scored[inputs.spans[task]]
        limit = _MAX_ROWS if inputs.z.shape[1] <= _MAX_RANK else _MAX_RANK
        rows = np.concatenate(
            [evenly(scored, limit // 2), evenly(unlabeled, limit - min(len(scored), limit // 2))]
        )
        z = inputs.z[rows]
        cloud = cloud_of(z, len(rows))

        def relabeled(offer: TaskCandidates, shown: Ints) -> list[Relabeled]:
            start = offer.weighted_sum(stack(offer.held_out, labels[shown], offer.prior).weights)
            visible = np.where(np.isin(rows, shown), labels[rows], UNLABELED)
            return [
                relabel(cloud, z, visible, start, inputs.shares[task], schedule)
                for schedule in (CAUTIOUS, BOLD)
            ]

        # A label shapes the guesses for its neighbours, so leaving it out of the last regression is not
        # enough.
        held_out, folds = np.empty((2, *base.held_out.shape[1:])), inputs.folds(scored, _FOLDS)
        for fold in np.unique(folds):
            shown, hidden = scored[folds != fold], inputs.z[scored[folds == fold]]
            for at, result in enumerate(relabeled(self.learn(inputs, task, shown), shown)):
                held_out[at][:, folds == fold] = result.model.logits(hidden).T
        return relabeled(base, scored), held_out
