"""From a training set to a classifier, with the error to expect of it.

    rows -> `representation` and `views` -> the `learners` -> `combiner` -> `calibration` -> `assessment`

The transform, the views, the weighted learners and the calibration make one `Predictor`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtbayes.arrays import Floats, Sparse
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
from mtbayes.classify.adaptive.pooled import borrowing_shares, learn_pooled
from mtbayes.classify.adaptive.representation import learn_transform
from mtbayes.classify.adaptive.shares import absent_classes
from mtbayes.classify.adaptive.twins import separate_twins
from mtbayes.classify.adaptive.unsupervised import fit_unsupervised
from mtbayes.classify.adaptive.viewing import bases_of, rows_in_exact_basis
from mtbayes.classify.adaptive.views import embeddings, learn_sparse_views
from mtbayes.classify.fit import Fit, HeldOut
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, sketch
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint

# These fit all the tasks together. The ridge family and the paper's method always have their turn as well.
LINEAR: list[Learner] = [learn_logistic]
CURVED: list[Learner] = [learn_splines, learn_kernel, learn_trees]

_NOTHING_KNOWN = KnownParameters()


def fit_adaptive(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """Fit a classifier to rows of any distribution and any number of classes, with nothing to tune."""
    return fit_with([*LINEAR, *CURVED], training, known, seed, embeddings(training))


def fit_linear(training: TrainingSet, known: KnownParameters = _NOTHING_KNOWN, seed: int = 0) -> Fit:
    """Fit with only those learners that fold into one matrix of weights."""
    return fit_with(LINEAR, training, known, seed)


def fit_with(
    pooled: Sequence[Learner],
    training: TrainingSet,
    known: KnownParameters,
    seed: int,
    embedded: Sequence[Embedding] = (),
) -> Fit:
    transform, unlabeled = learn_transform(training), np.flatnonzero(training.labels == UNLABELED)
    sparse_views = learn_sparse_views(training, transform)
    if not (sparse_views or training.features.size):
        raise UnsuitableData("The rows are all empty: no text has a word, and no sparse cell is filled.")
    if np.count_nonzero(np.bincount(training.labels + 1)[1:]) < 2:
        if len(unlabeled) == len(training.labels) or (training.n_classes == 2 and len(unlabeled)):
            return fit_unsupervised(training, transform, sparse_views, known, seed)
        raise UnsuitableData("The labels name fewer than two classes. Label rows of at least two.")
    training = _with_comparable_classes(training, seed)
    inputs = prepared(training, transform, known, seed, [each.matrix for each in sparse_views])
    # The paper's method goes first, as it has its own copy of the rows.
    by_paper = paper.RESCALED if sparse_views else paper.learn_paper(inputs)
    rounds = [_round(inputs, pooled)] if inputs.z.shape[1] else []
    if not isinstance(by_paper, str):
        rounds[0].offers.append(by_paper[0])
    for basis in bases_of(inputs, sparse_views, embedded):
        found = _round(basis.inputs, LINEAR)
        rounds.append(found._replace(offers=[basis.on_view(one, inputs.z.shape[1]) for one in found.offers]))
    checkpoint(0.8)

    offers = [offer for each in rounds for offer in _with_equal_priors(each.offers)]
    weights, held_out = combine(inputs, offers)
    terms = [
        term for offer, w in zip(offers, weights, strict=True) if w.any() for term in offer.weighted_sum(w)
    ]
    predictor, probabilities = _calibrated(inputs, Predictor.of(transform, terms), held_out)
    labels, inferred = training.labels.copy(), np.empty((len(unlabeled), training.n_classes))
    for task in np.unique(training.tasks[unlabeled]):
        mine = training.tasks[unlabeled] == task
        inferred[mine] = predictor.probabilities(training.rows[unlabeled[mine]], task)
    labels[unlabeled] = inferred.argmax(axis=1)

    # The round with the most weight speaks for how the tasks are related.
    starts = np.cumsum([0, *(len(each.offers) for each in rounds[:-1])])
    first = int(np.add.reduceat([w.sum() for w in weights], starts).argmax())
    leading = rounds[first].inputs
    learners = [_shares(offers, weights, task) for task in range(training.n_tasks)]
    error, error_alone, learnable = assess(leading, probabilities, inferred)
    fit = Fit(
        classifier=replace(predictor, borrowing=borrowing_shares(leading)),
        error=error,
        error_alone=error_alone,
        correlation=estimate_correlation(leading, labels) if known.correlation is None else known.correlation,
        paper_model=by_paper if isinstance(by_paper, str) else paper.OUTDONE,
        learnable=learnable,
        up_to_label_swap=np.zeros(training.n_tasks, bool),
        iteration=rounds[first].self_training.iteration(weights[starts[first]]) if len(unlabeled) else None,
        inferred_probabilities=inferred if len(unlabeled) else None,
        learners=learners,
        held_out=HeldOut(inputs.scored, probabilities.T),
    )
    return fit if isinstance(by_paper, str) else paper.where_it_leads(fit, by_paper[1], inputs)


class _Round(NamedTuple):
    """What the learners offer on one set of coordinates. The first offer is the self-trained ridge family."""

    inputs: Inputs
    offers: list[Candidates]
    self_training: SelfTraining


def _round(inputs: Inputs, pooled: Sequence[Learner]) -> _Round:
    self_training = SelfTraining(learn_ridge)
    ridge_family = for_each_task(self_training)(inputs)
    checkpoint(0.3)
    return _Round(inputs, [ridge_family, *learn_pooled(inputs, pooled)], self_training)


def _with_equal_priors(offers: list[Candidates]) -> list[Candidates]:
    """Give each round the same prior weight, however many learners it has."""
    total = np.sum([offer.prior.sum(axis=1) for offer in offers], axis=0)
    return [replace(offer, prior=offer.prior / total[:, None]) for offer in offers]


def _with_comparable_classes(training: TrainingSet, seed: int) -> TrainingSet:
    """Deal the labelled rows among the tasks if none has two classes, as when each class had a file."""
    labeled, tasks = training.labels != UNLABELED, training.tasks.copy()
    pairs = np.flatnonzero(np.bincount(tasks[labeled] * training.n_classes + training.labels[labeled]))
    if len(np.unique(pairs // training.n_classes)) < len(pairs):
        return training
    tasks[labeled] = np.random.default_rng(seed).permutation(tasks[labeled])
    return replace(training, tasks=tasks)


def prepared(
    training: TrainingSet,
    transform: Transform,
    known: KnownParameters,
    seed: int,
    matrices: Sequence[Sparse] = (),
) -> Inputs:
    """Transform the dense columns, and choose the rows to fit on and to score.

    `matrices` are of the views.
    """
    z = transform.apply(training.features)
    labeled, twins, copies = separate_twins(training, z, [sketch(matrix) for matrix in matrices])
    scored = rows_in_exact_basis(training, labeled) if matrices else rows_to_score(training, labeled)
    unlabeled = np.flatnonzero(training.labels == UNLABELED)
    return Inputs(training, known, seed, transform, z, labeled, unlabeled, scored, twins, copies)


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
