"""The paper's method, where the rows pass the tests of its model. It is then the best that there can be."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.adaptive.shares import not_labeled_yet
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import Fit, PaperModel
from mtbayes.classify.paper import fit_if_model_holds
from mtbayes.classify.paper.assumptions import orthonormal
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform, blocks
from mtbayes.classify.training import UNLABELED, TrainingSet

NAME = "paper"
RESCALED = (
    "The columns differ in scale, or are counts, categories or text, while the paper's noise is isotropic."
)
OUTDONE = "The held-out labels disagree with the paper's model, or favour other learners."
_PRIOR = 150.0
_LEADING_SHARE = 0.3
_PASSED_OVER = 0.1
_PROBED_ROWS, _SPREAD_RATIO, _STANDARD_ERRORS = 200, 2.0, 5.0


def learn_paper(inputs: Inputs) -> tuple[Candidates, Fit] | str:
    """Return the candidate with the fit that it comes from, or the reason why there is none."""
    training, transform = inputs.training, inputs.transform
    labeled = np.flatnonzero(training.labels != UNLABELED)
    if transform.roots or training.n_levels:
        return RESCALED
    if len(np.unique(inputs.twins[labeled])) < len(labeled) or len(inputs.unlabeled_copies):
        return "Some rows are copies of others, while the paper's are independent."
    if not_labeled_yet(inputs.counts).max() > _PASSED_OVER:
        return "A task's labels pass over a class, while the paper's are a random sample."
    found = fit_if_model_holds(cleaned(training, transform), inputs.known, inputs.seed)
    if isinstance(found, str):
        return found
    held_out = found.held_out[np.searchsorted(labeled, inputs.scored)].T
    term = on_coordinates(found.fit, transform)
    if _spreads_differ(inputs, term):
        return "Some rows are spread far wider than others, while the paper's classes have one noise."
    return Candidates.single(NAME, held_out, np.full(training.n_tasks, _PRIOR), lambda: [term]), found.fit


def _spreads_differ(inputs: Inputs, term: Linear) -> bool:
    """Test whether the rows' squared lengths, across the classifier, vary far more than a chi-square does."""
    for task, weights in enumerate(term.weights):
        rows = inputs.z[evenly(np.flatnonzero(inputs.training.tasks == task), _PROBED_ROWS)]
        axes = orthonormal(weights.T)
        if len(rows) < 2 or (freedom := np.count_nonzero(inputs.transform.gain) - len(axes)) < 1:
            continue
        rows -= rows.mean(axis=0)
        squares = np.vecdot(rows, rows) - np.sum((rows @ axes.T) ** 2, axis=1)
        allowed = _SPREAD_RATIO + _STANDARD_ERRORS * np.sqrt((2 + 12 / freedom) / len(rows))
        if squares.var() * freedom / 2 > allowed * squares.mean() ** 2:
            return True
    return False


def where_it_leads(fit: Fit, own: Fit, inputs: Inputs) -> Fit:
    """Report the paper's own errors and model, which need fewer labels, if the held-out labels bear them out.

    Where labels are known or plainly shown to be wrong it stands alone, as the others have learned those
    mistakes.
    """
    if min(shares.get(NAME, 0) for shares in fit.learners or []) < _LEADING_SHARE:
        return fit
    if isinstance(own.paper_model, PaperModel) and own.paper_model.label_noise.any():
        if inputs.known.label_noise is None and not (own.error.high < fit.error.low).all():
            return fit
        return replace(
            own, classifier=Predictor.of(inputs.transform, [on_coordinates(own, inputs.transform)])
        )
    if (own.error.low > fit.error.high).any() or (fit.error.low > own.error.high).any():
        return fit
    return replace(own, classifier=fit.classifier, learners=fit.learners)


def cleaned(training: TrainingSet, transform: Transform) -> TrainingSet:
    """Clip and fill the rows, in their own units. They are copied only if that changes a cell."""
    features = training.features
    if (
        not training.n_levels
        and ((transform.lower <= features.min(axis=0)) & (features.max(axis=0) <= transform.upper)).all()
    ):
        return training
    cells = np.empty((len(features), len(transform.gain)), features.dtype)
    for block in blocks(*cells.shape):
        cells[block] = transform.cells(features[block])
    return replace(training, features=cells, n_levels=())


def on_coordinates(fit: Fit, transform: Transform) -> Linear:
    """Express a classifier of the cells as one of the transformed rows."""
    classifier = fit.classifier
    assert isinstance(classifier, Classifier)
    per_unit: Floats = np.divide(
        1, transform.gain, out=np.zeros_like(transform.gain), where=transform.gain > 0
    )
    return Linear(
        (classifier.weights * per_unit).mT, classifier.intercepts + classifier.weights @ transform.origin
    )
