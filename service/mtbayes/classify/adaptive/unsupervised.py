"""A fit with no labels, or with those of one class only, which is left to the paper's method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats, Sparse
from mtbayes.classify.adaptive.learners.paper import RESCALED, cleaned, on_coordinates
from mtbayes.classify.adaptive.views import ViewedRows
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import Fit
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.training import KnownParameters, TrainingSet

_UNEQUAL_UNITS = 3.0
_COMPONENTS = 50  # of each view


def fit_unsupervised(
    training: TrainingSet,
    transform: Transform,
    views: Sequence[ViewedRows],
    known: KnownParameters,
    seed: int,
) -> Fit:
    """Find the classes. The columns are rescaled first if their units differ, and views are reduced."""
    gain = transform.gain[transform.gain > 0]
    if not (views or transform.roots or (len(gain) and gain.max() > _UNEQUAL_UNITS * gain.min())):
        fit = fit_paper(cleaned(training, transform), known, seed)
        return replace(fit, classifier=Predictor.of(transform, [on_coordinates(fit, transform)]))

    axes = [_leading_axes(each.matrix, seed) for each in views]
    parts = [
        transform.apply(training.features),
        *(each.matrix @ its for each, its in zip(views, axes, strict=True)),
    ]
    fit = fit_paper(
        replace(training, features=np.hstack(parts), n_levels=(), sparse=None, texts=()), known, seed
    )
    assert isinstance(fit.classifier, Classifier)
    dense, *others = np.split(
        fit.classifier.weights.mT, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int), axis=1
    )
    viewed = [each.term(its @ w) for each, its, w in zip(views, axes, others, strict=True)]
    predictor = Predictor.of(transform, [Linear(dense, fit.classifier.intercepts), *viewed])
    return replace(fit, classifier=predictor, paper_model=RESCALED)


def _leading_axes(matrix: Sparse, seed: int) -> Floats:
    """Return the (V, d) leading singular vectors, scaled to give a median variance of 1."""
    from sklearn.utils.extmath import randomized_svd  # slow to load

    axes = randomized_svd(matrix, _COMPONENTS, n_iter=4, random_state=seed % 2**32)[2].T
    return np.asarray(axes / np.float32(np.median((matrix @ axes).std(axis=0)) or 1))
