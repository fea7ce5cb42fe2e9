"""A linear predictor as one matrix on the caller's own columns, which is how /weights exports it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import Embedding, Ngrams, RareLevels, SparseColumns
from mtbayes.errors import InvalidInput


@dataclass(frozen=True)
class MatrixForm:
    """Class probabilities of a row x of task t are softmax(weights[t] @ z + intercepts[t]).

    First clip each number to its `lower_bounds` and `upper_bounds`, if there are any. Where `length_weights`
    is empty, z = x. Otherwise the rows are counts or the like, and z is their square root brought to unit
    length: z = sign(x) sqrt(|x|) / sqrt(length_weights @ |x| + 1e-30).
    """

    weights: Floats  # (T, K, D), with a column for every level of every category
    intercepts: Floats  # (T, K)
    length_weights: Floats  # (D,) or (0,)

    @classmethod
    def of(cls, predictor: Predictor, n_levels: Sequence[int], n_sparse: int = 0) -> Self:
        """Fold the transform into the linear term. The sparse columns come last."""
        if any(isinstance(term.view, Ngrams | Embedding) for term in predictor.viewed):
            raise InvalidInput(
                "model_id: this classifier reads text, so it is no matrix of weights on your columns. To "
                "export weights, send counts of your own terms as sparse rows."
            )
        transform, linear = predictor.transform, predictor.linear
        n_numbers = len(transform.fill)
        starts = np.cumsum([n_numbers, *n_levels])
        places = np.append(
            np.arange(n_numbers), starts[transform.level_columns - n_numbers] + transform.level_codes
        )
        lengths = np.zeros(starts[-1] + n_sparse)
        weights = np.zeros((*linear.intercepts.shape, len(lengths)))
        weights[..., places], lengths[places] = linear.weights.mT * transform.gain, transform.gain**2
        intercepts = linear.intercepts - weights[..., places] @ transform.origin
        roots = [transform.roots] if len(places) else []
        for term in predictor.viewed:
            if isinstance(view := term.view, RareLevels):
                firsts = np.repeat(starts[view.columns - n_numbers] - view.starts, view.n_levels)
                weights[..., firsts + np.arange(len(firsts))] += term.weights.mT
            elif isinstance(view, SparseColumns):
                theirs = starts[-1] + view.columns
                weights[..., theirs], lengths[theirs] = term.weights.mT * view.gain, view.gain**2
                roots.append(view.roots)
        if len(roots) > 1 and any(roots):
            raise InvalidInput(
                "model_id: this classifier scales its sparse columns apart from its other ones, so it is no "
                "single matrix of weights. To export it, send all the columns as sparse."
            )
        return cls(weights, intercepts, lengths if any(roots) else lengths[:0])

    def predictor(self, n_levels: Sequence[int], fill: Sequence[float] | None) -> Predictor:
        """Wrap the matrix in a transform that only fills gaps and encodes categories."""
        dimension, roots = self.weights.shape[2], bool(self.length_weights.size)
        n_numbers = dimension - sum(n_levels)
        gain = np.sqrt(self.length_weights) if roots else np.ones(dimension)
        transform = Transform(
            lower=np.full(n_numbers, -np.inf),
            upper=np.full(n_numbers, np.inf),
            fill=np.zeros(n_numbers) if fill is None else np.array(fill, float),
            level_columns=n_numbers + np.repeat(np.arange(len(n_levels)), n_levels),
            level_codes=np.concatenate([np.arange(n) for n in (0, *n_levels)]),
            origin=np.zeros(dimension),
            gain=gain,
            roots=roots,
        )
        weights = (self.weights / np.where(gain > 0, gain, 1)).mT
        return Predictor(transform, Linear(np.ascontiguousarray(weights), self.intercepts))


def as_predictor(
    classifier: Classifier | Predictor, n_levels: Sequence[int] = (), fill: Sequence[float] | None = None
) -> Predictor:
    """Return any method's classifier as a predictor. The paper's method gives a bare matrix."""
    if isinstance(classifier, Predictor):
        return classifier
    return MatrixForm(classifier.weights, classifier.intercepts, np.empty(0)).predictor(n_levels, fill)
