"""From a training set to a classifier, with the error to expect of it.

The steps, a file each: `features` removes the units; `ridge` decomposes each task once; `advice` and
`candidates` offer it the other tasks' classifiers; `averaging` weighs the offers on held-out labels;
`calibration` gives probabilities; `self_training` uses unlabelled rows; `error` says what to expect.
"""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.classify.adaptive.features import FeatureMap, learn_feature_map
from mtbayes.classify.adaptive.tasks import fit_tasks
from mtbayes.classify.classifier import softmax
from mtbayes.classify.fit import ErrorEstimate, Fit, Iteration
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.paper.assumptions import labeled_noise_is_isotropic
from mtbayes.classify.paper.description import describe
from mtbayes.classify.paper.rows import split_by_task
from mtbayes.classify.paper.solution import solve
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_NOTHING_KNOWN = KnownParameters()
_MIN_PAPER_DIMENSION = 5  # below it a covariance is cheap to learn, and a test of isotropy misses too much
_UNEQUAL_UNITS = 3.0
_RESCALED = "The columns differ in scale, or are counts, while the paper's noise is isotropic."


def fit_adaptive(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """A classifier for rows of any distribution and any number of classes, with nothing to tune."""
    task_rows: list[Ints] = [np.flatnonzero(training.tasks == task) for task in range(training.n_tasks)]
    feature_map = learn_feature_map(training, task_rows)
    unlabeled = training.labels == UNLABELED
    if np.count_nonzero(np.bincount(training.labels[~unlabeled])) < 2:
        if training.n_classes == 2 and unlabeled.any():
            return _fit_unsupervised(training, feature_map, known, seed)
        raise UnsuitableData("The labels name fewer than two classes. Label rows of at least two.")

    fit = _fit_any_rows(training, task_rows, feature_map, known)
    if _follows_paper(training, feature_map, known, seed):
        # The paper's method is optimal in its model. It stands unless the held-out labels refute it.
        optimal = fit_paper(training, known, seed)
        if (optimal.error.low <= fit.error.high).all():
            return optimal
    if feature_map.counts:
        return fit
    model, error = describe(training, known, fit.error, seed)
    return replace(fit, paper_model=model, error=error)


def _fit_any_rows(
    training: TrainingSet, task_rows: list[Ints], feature_map: FeatureMap, known: KnownParameters
) -> Fit:
    tasks, correlation = fit_tasks(training, task_rows, feature_map, known.correlation)
    fit = Fit(
        classifier=feature_map.classifier(
            np.array([task.model.weights.T for task in tasks]),
            np.array([task.model.intercepts for task in tasks]),
        ),
        error=ErrorEstimate(*np.array([task.error for task in tasks]).T),
        error_alone=np.array([task.error_alone for task in tasks]),
        correlation=correlation,
        paper_model=_RESCALED,
        learnable=np.array([task.learnable for task in tasks]),
        up_to_label_swap=np.zeros(len(tasks), dtype=bool),
    )
    unlabeled = np.flatnonzero(training.labels == UNLABELED)
    if not len(unlabeled):
        return fit
    inferred = np.empty((len(unlabeled), training.n_classes))
    for number, task in enumerate(tasks):
        mine = training.tasks[unlabeled] == number
        inferred[mine] = softmax(task.model.logits(feature_map.apply(training.features, unlabeled[mine])))
    rounds = max(task.rounds for task in tasks)
    return replace(fit, iteration=Iteration(rounds, converged=rounds > 0), inferred_probabilities=inferred)


def _follows_paper(training: TrainingSet, feature_map: FeatureMap, known: KnownParameters, seed: int) -> bool:
    if training.n_classes != 2 or feature_map.counts:
        return False
    if training.features.shape[1] < _MIN_PAPER_DIMENSION and UNLABELED not in training.labels:
        return False
    tasks = split_by_task(training, known)
    return labeled_noise_is_isotropic(tasks) and solve(tasks, known.correlation, seed).follows_model


def _fit_unsupervised(
    training: TrainingSet, feature_map: FeatureMap, known: KnownParameters, seed: int
) -> Fit:
    """The paper's method, which tests for signal first; on rescaled columns if their units differ."""
    gain = feature_map.gain[feature_map.gain > 0]
    if not (feature_map.counts or (len(gain) and gain.max() > _UNEQUAL_UNITS * gain.min())):
        return fit_paper(training, known, seed)
    rows = feature_map.apply(training.features, np.arange(len(training.labels)))
    fit = fit_paper(replace(training, features=rows), known, seed)
    classifier = feature_map.classifier(fit.classifier.weights, fit.classifier.intercepts)
    return replace(fit, classifier=classifier, paper_model=_RESCALED)
