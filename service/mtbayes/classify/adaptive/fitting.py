"""From a training set to a classifier, with the error to expect of it.

The steps, a file each: `features` removes the units; `ridge` decomposes each task once; `advice` and
`candidates` offer it the other tasks' classifiers; `averaging` weighs the offers on held-out labels;
`calibration` gives probabilities; `logistic` and `hierarchy` add a second opinion on narrow tables;
`self_training` uses unlabelled rows; `error` says what to expect.
"""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.classify.adaptive.features import FeatureMap, learn_feature_map
from mtbayes.classify.adaptive.hierarchy import is_narrow
from mtbayes.classify.adaptive.self_training import UNUSED
from mtbayes.classify.adaptive.tasks import fit_tasks
from mtbayes.classify.classifier import Classifier, softmax
from mtbayes.classify.fit import ErrorEstimate, Fit, Iteration
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.paper.assumptions import labeled_noise_is_isotropic
from mtbayes.classify.paper.description import NOT_ISOTROPIC, describe
from mtbayes.classify.paper.error import task_errors
from mtbayes.classify.paper.fitting import fit_of
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.solution import Solution, solve
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

_NOTHING_KNOWN = KnownParameters()
_MIN_PAPER_DIMENSION = 5  # below it a covariance is cheap to learn, and a test of isotropy misses too much
_MIN_PAPER_ROWS, _ROWS_TO_TEST_ISOTROPY = 12, 32
_UNEQUAL_UNITS, _UNEQUAL_LOG_SPREADS = 3.0, 0.3
_ROWS_TO_BLEND, _ADAPTIVE_SHARE = 100, 0.4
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

    solution = _paper_solution(training, feature_map, known, seed)
    if isinstance(solution, str):
        return replace(_fit_any_rows(training, task_rows, feature_map, known), paper_model=solution)

    # The paper's method is optimal in its model. It stands unless the held-out labels refute it.
    optimal = _optimal_fit(solution, known, seed)
    # It centres each task alone. A well-labelled neighbour can do better for a small task's intercept.
    blend = (
        solution.iteration is None
        and training.n_tasks > 1
        and max(map(len, solution.tasks)) >= _ROWS_TO_BLEND
    )
    if optimal and not (blend or is_narrow(training.features.shape[1], 2)):
        return optimal
    fit = _fit_any_rows(training, task_rows, feature_map, known)
    if optimal and (optimal.error.low <= fit.error.high).all():
        return replace(optimal, classifier=_between(optimal.classifier, fit.classifier)) if blend else optimal
    model, error = describe(solution, known, fit.error)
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
    used = [task.iteration for task in tasks if task.iteration.rounds] or [UNUSED]
    iteration = Iteration(max(each.rounds for each in used), all(each.converged for each in used))
    return replace(fit, iteration=iteration, inferred_probabilities=inferred)


def _between(optimal: Classifier, adaptive: Classifier) -> Classifier:
    return Classifier(
        optimal.weights + _ADAPTIVE_SHARE * (adaptive.weights - optimal.weights),
        optimal.intercepts + _ADAPTIVE_SHARE * (adaptive.intercepts - optimal.intercepts),
    )


def _paper_solution(
    training: TrainingSet, feature_map: FeatureMap, known: KnownParameters, seed: int
) -> Solution | str:
    """Or the reason why the paper's model is not worth solving. Real data mostly stop short of that."""
    if training.n_classes != 2:
        return "The paper's model has two classes."
    sizes, gain = np.bincount(training.tasks), feature_map.gain[feature_map.gain > 0]
    if feature_map.counts:
        return _RESCALED
    if sizes.max() < _ROWS_TO_TEST_ISOTROPY and len(gain):  # the columns' spreads can still be compared
        by_chance = 1 / np.sqrt(max(sizes.sum() - len(sizes), 1))
        if np.log(gain).std() > _UNEQUAL_LOG_SPREADS + by_chance:
            return _RESCALED
    try:
        tasks = checked_rows(training, known)
    except UnsuitableData:
        return "The rows do not have the centre and scale of the paper's model."
    return solve(tasks, known.correlation, seed) if labeled_noise_is_isotropic(tasks) else NOT_ISOTROPIC


def _optimal_fit(solution: Solution, known: KnownParameters, seed: int) -> Fit | None:
    """The paper's fit, if the rows pass the tests of its model and those tests mean something."""
    dimension = solution.tasks[0].dimension
    too_narrow = dimension < _MIN_PAPER_DIMENSION and solution.iteration is None
    too_small = dimension < _ROWS_TO_TEST_ISOTROPY and max(map(len, solution.tasks)) < _MIN_PAPER_ROWS
    if too_narrow or too_small or not solution.follows_model:
        return None
    errors = task_errors(solution)
    return fit_of(solution, errors, known, seed) if all(error.by_model for error in errors) else None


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
