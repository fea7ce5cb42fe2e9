"""Logistic regression. Least squares wastes labels where classes are sharply parted, rare or ordered."""

import numpy as np

from mtbayes.classify.adaptive.hierarchical import affordable_rows, fit_hierarchical
from mtbayes.classify.adaptive.inputs import Candidates, Inputs

_PRIOR = 5.0


def learn_logistic(inputs: Inputs) -> Candidates | None:
    rows = affordable_rows(inputs, inputs.z.shape[1])
    if rows is None:
        return None
    fit = fit_hierarchical(inputs, rows, np.empty((len(rows), 0)), np.empty(0, int))
    return Candidates.single(
        "logistic", fit.held_out, np.full(inputs.training.n_tasks, _PRIOR), lambda: [fit.linear]
    )
