"""An additive model: logistic regression in which each number may act through a curve of its own."""

import numpy as np

from mtbayes.arrays import Ints
from mtbayes.classify.adaptive.hierarchical import affordable_rows, fit_hierarchical
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.predictor.predictor import Term
from mtbayes.classify.predictor.terms import Ramps, Splines

_PRIOR = 5.5
_PIECES = (8, 5, 3)  # of each curve; the first that can be afforded
_PROBED_ROWS = 2000


def learn_splines(inputs: Inputs) -> Candidates | None:
    dimension = inputs.z.shape[1]
    if affordable_rows(inputs, dimension) is None:
        return None
    for n_pieces in _PIECES:
        ramps = _ramps(inputs, n_pieces)
        groups = np.append(ramps.columns, ramps.gap_columns)
        if len(groups) and (rows := affordable_rows(inputs, dimension + len(groups))) is not None:
            return _fit(inputs, ramps, rows, np.unique(groups, return_inverse=True)[1])
    return None


def _fit(inputs: Inputs, ramps: Ramps, rows: Ints, groups: Ints) -> Candidates:
    fit = fit_hierarchical(
        inputs, rows, ramps.apply(inputs.training.features[rows], inputs.z[rows]).T, groups
    )
    terms: list[Term] = [fit.linear, Splines(ramps, fit.extra_weights[None])]
    return Candidates.single("splines", fit.held_out, inputs.curved_prior(_PRIOR), lambda: terms)


def _ramps(inputs: Inputs, n_pieces: int) -> Ramps:
    """Put the knots at quantiles. A number with two values needs no curve."""
    rows, n_numbers = evenly(inputs.labeled, _PROBED_ROWS), len(inputs.transform.fill)
    knots = np.quantile(
        inputs.z[rows][:, :n_numbers], np.linspace(0.01, 0.99, n_pieces + 1), axis=0, method="nearest"
    ).T
    widths = np.diff(knots)
    rising = widths > 1e-6
    rising &= rising.sum(axis=1, keepdims=True) > 1
    gaps = np.flatnonzero(np.isnan(inputs.training.features[rows, :n_numbers]).any(axis=0))
    return Ramps(np.nonzero(rising)[0], knots[:, :-1][rising], 1 / widths[rising], gaps)
