"""From a training set to a classifier, with the error to expect of it.

    rows -> `representation` -> the `learners` -> `combiner` -> `calibration` -> `assessment`

The transform, the weighted learners and the calibration make one `Predictor`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.assessment import assess
from mtbayes.classify.adaptive.calibration import calibrate
from mtbayes.classify.adaptive.combiner import combine
from mtbayes.classify.adaptive.correlation import estimate_correlation
from mtbayes.classify.adaptive.inputs import Candidates, Inputs, Learner, rows_to_score
from mtbayes.classify.adaptive.learners import paper
from mtbayes.classify.adaptive.learners.kernel import learn_kernel
from mtbayes.classify.adaptive.learners.logistic import learn_logistic
from mtbayes.classify.adaptive.learners.ridge import learn_ridge
from mtbayes.classify.adaptive.learners.self_training import SelfTraining
from mtbayes.classify.adaptive.learners.splines import learn_splines
from mtbayes.classify.adaptive.learners.trees import learn_trees
from mtbayes.classify.adaptive.per_task import for_each_task
from mtbayes.classify.adaptive.pooled import learn_pooled
from mtbayes.classify.adaptive.representation import learn_transform
from mtbayes.classify.adaptive.shares import absent_classes
from mtbayes.classify.adaptive.twins import separate_twins
from mtbayes.classify.fit import Fit, HeldOut
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint

# These fit all the tasks together. The ridge family and the paper's method always have their turn as well.
LINEAR: list[Learner] = [learn_logistic]
CURVED: list[Learner] = [learn_splines, learn_kernel, learn_trees]

_NOTHING_KNOWN = KnownParameters()


def fit_adaptive(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """Fit a classifier to rows of any distribution and any number of classes, with nothing to tune."""
    return fit_with([*LINEAR, *CURVED], training, known, seed)


def fit_linear(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """Fit with only those learners that fold into one matrix of weights."""
    return fit_with(LINEAR, training, known, seed)


def fit_with(pooled: Sequence[Learner], training: TrainingSet, known: KnownParameters, seed: int) -> Fit:
    transform, unlabeled = learn_transform(training), np.flatnonzero(training.labels == UNLABELED)
    if np.count_nonzero(np.bincount(training.labels + 1)[1:]) < 2:
        if len(unlabeled) == len(training.labels) or (training.n_classes == 2 and len(unlabeled)):
            return paper.fit_unsupervised(training, transform, known, seed)
        raise UnsuitableData("The labels name fewer than two classes. Label rows of at least two.")
    training = _with_comparable_classes(training, seed)
    inputs, self_training = prepared(training, transform, known, seed), SelfTraining(learn_ridge)
    by_paper = paper.learn_paper(inputs)  # first, as it has its own copy of the rows
    offers = [for_each_task(self_training)(inputs)]
    checkpoint(0.3)
    offers += learn_pooled(inputs, pooled)
    checkpoint(0.8)
    if not isinstance(by_paper, str):
        offers.append(by_paper[0])

    weights, held_out = combine(inputs, offers)
    terms = [
        term for offer, w in zip(offers, weights, strict=True) if w.any() for term in offer.weighted_sum(w)
    ]
    predictor, probabilities = _calibrated(inputs, Predictor.of(transform, terms), held_out)
    labels, inferred = training.labels.copy(), np.empty((len(unlabeled), training.n_classes))
    for task in np.unique(training.tasks[unlabeled]):
        mine = training.tasks[unlabeled] == task
        inferred[mine] = predictor.probabilities(training.features[unlabeled[mine]], task)
    labels[unlabeled] = inferred.argmax(axis=1)

    learners = [_shares(offers, weights, task) for task in range(training.n_tasks)]
    error, error_alone, learnable = assess(inputs, probabilities, inferred, learners)
    fit = Fit(
        classifier=predictor,
        error=error,
        error_alone=error_alone,
        correlation=estimate_correlation(inputs, labels) if known.correlation is None else known.correlation,
        paper_model=by_paper if isinstance(by_paper, str) else paper.OUTDONE,
        learnable=learnable,
        up_to_label_swap=np.zeros(training.n_tasks, bool),
        iteration=self_training.iteration(weights[0]) if len(unlabeled) else None,
        inferred_probabilities=inferred if len(unlabeled) else None,
        learners=learners,
        held_out=HeldOut(inputs.scored, probabilities.T),
    )
    return fit if isinstance(by_paper, str) else paper.where_it_leads(fit, by_paper[1], inputs)


def _with_comparable_classes(training: TrainingSet, seed: int) -> TrainingSet:
    """Deal the labelled rows among the tasks if no task has two classes, as when each class came in its own
    file.
    """
    labeled, tasks = training.labels != UNLABELED, training.tasks.copy()
    pairs = np.flatnonzero(np.bincount(tasks[labeled] * training.n_classes + training.labels[labeled]))
    if len(np.unique(pairs // training.n_classes)) < len(pairs):
        return training
    tasks[labeled] = np.random.default_rng(seed).permutation(tasks[labeled])
    return replace(training, tasks=tasks)


def prepared(training: TrainingSet, transform: Transform, known: KnownParameters, seed: int) -> Inputs:
    z = transform.apply(training.features)
    labeled, twins = separate_twins(training, z)
    return Inputs(training, known, seed, transform, z, labeled, rows_to_score(training, labeled), twins)


def _calibrated(inputs: Inputs, predictor: Predictor, held_out: Floats) -> tuple[Predictor, Floats]:
    """Return the calibrated predictor, and its (K, A) held-out probabilities."""
    factors, offsets = np.ones(len(inputs.shares)), np.zeros(inputs.shares.shape)
    probabilities, absent = np.empty_like(held_out), absent_classes(inputs.counts)
    for task in np.flatnonzero(inputs.counts.any(axis=1)):
        span = inputs.spans[task]
        labels = inputs.training.labels[inputs.scored[span]]
        found = calibrate(held_out[:, span], labels, inputs.shares[task], absent[task])
        factors[task], offsets[task], probabilities[:, span] = found.factor, found.offsets, found.held_out
    return predictor.calibrated(factors, offsets), probabilities


def _shares(offers: list[Candidates], weights: list[Floats], task: int) -> dict[str, float]:
    """Return each learner's share of a task's weights, the largest first."""
    names = np.concatenate([offer.names for offer in offers])
    shares = np.concatenate([w[task] for w in weights])
    by_name = {
        str(name): float(shares[names == name].sum() / shares.sum()) for name in np.unique(names[shares > 0])
    }
    return dict(sorted(by_name.items(), key=lambda item: -item[1]))
