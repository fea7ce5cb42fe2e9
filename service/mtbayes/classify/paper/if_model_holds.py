"""The paper's method for rows of unknown origin: it is offered only if they pass the tests of its model."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.fit import Fit
from mtbayes.classify.paper.assumptions import labeled_noise_is_isotropic
from mtbayes.classify.paper.description import NOT_ISOTROPIC
from mtbayes.classify.paper.error import task_errors
from mtbayes.classify.paper.first_look import ROWS_TO_TEST_ISOTROPY, plain_departure
from mtbayes.classify.paper.fitting import MAX_CLASS_MEANS, fit_of, held_out_logits
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.solution import solve
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_MIN_DIMENSION = 5  # below it a covariance is cheap to learn, and a test of isotropy misses too much
_MIN_ROWS = 12


@dataclass(frozen=True)
class ModelFit:
    fit: Fit
    held_out: Floats  # (L, K), leave-one-out logits of the labels as given, in the training set's order


def fit_if_model_holds(training: TrainingSet, known: KnownParameters, seed: int) -> ModelFit | str:
    """Return the fit of `fit_paper`, or one sentence on why the paper's model does not describe the rows."""
    if reason := plain_departure(training) or _too_little_to_test(training):
        return reason
    if training.n_tasks * (training.n_classes - 1) > MAX_CLASS_MEANS:
        return "There are too many tasks and classes for the paper's method."
    try:
        tasks = checked_rows(training, known)
    except UnsuitableData:
        return "The rows do not have the centre and scale of the paper's model."
    if not labeled_noise_is_isotropic(tasks):
        return NOT_ISOTROPIC
    solution = solve(tasks, known.correlation, seed)
    if not solution.follows_model:
        return NOT_ISOTROPIC
    errors = task_errors(solution)
    if not all(error.by_model for error in errors):
        return "The held-out labels disagree with the error that the paper's model expects."
    return ModelFit(fit_of(solution, errors, known, seed), held_out_logits(solution))


def _too_little_to_test(training: TrainingSet) -> str | None:
    dimension = training.features.shape[1] - (training.n_classes - 2)  # each further class takes up one
    too_narrow = dimension < (_MIN_DIMENSION if (training.labels != UNLABELED).all() else 1)
    too_small = dimension < ROWS_TO_TEST_ISOTROPY and np.bincount(training.tasks).max() < _MIN_ROWS
    if too_narrow or too_small:
        return "There are too few rows or columns to tell whether the noise is isotropic, as the paper's is."
    return None
