"""The Bayes risk, from numbers."""

import numpy as np
from numpy.typing import ArrayLike

from mtbayes.library.requests import as_value_errors, correlation_fields, request_of
from mtbayes.schemas.specification import Specification
from mtbayes.theory import risk as theory


def bayes_risk(
    snr: ArrayLike,
    alpha: ArrayLike | None = None,
    eta: ArrayLike | None = None,
    correlation: ArrayLike | None = None,
    *,
    labeled: ArrayLike | None = None,
    unlabeled: ArrayLike | None = None,
    dimension: int | None = None,
    positive_share: ArrayLike = 0.5,
    label_noise: ArrayLike = 0.0,
    n_classes: int = 2,
    center_known: bool = False,
) -> theory.BayesRisk:
    """Return the lowest error that any method can reach. `.risk` and the other fields have a value a task.

    `snr` is the signal-to-noise ratio. Give the rows as `alpha` (rows per dimension) with `eta` (their
    labelled share), or as the counts `labeled` and `unlabeled` with `dimension`. Each of those is a list with
    a value for each task, or one number for all. `correlation` is one number for every pair, or a matrix.
    Bad input raises `ValueError`.
    """
    named = {"snr": snr, "alpha": alpha, "eta": eta, "labeled": labeled, "unlabeled": unlabeled}
    named |= {"positive_share": positive_share, "label_noise": label_noise}
    given = {name: np.asarray(value) for name, value in named.items() if value is not None}
    shapes = {name: value.shape for name, value in given.items() if value.ndim}
    if len(set(shapes.values())) > 1 or any(len(shape) > 1 for shape in shapes.values()):
        raise ValueError(f"Give one number, or one for each task. The shapes are {shapes}.")
    columns = np.broadcast_arrays(*map(np.atleast_1d, given.values()))
    tasks = [dict(zip(given, values, strict=True)) for values in zip(*columns, strict=True)]
    with as_value_errors():
        specification = request_of(
            Specification,
            tasks=tasks,
            dimension=dimension,
            n_classes=n_classes,
            center_known=center_known,
            **correlation_fields(correlation),
        )
        found = theory.bayes_risk(specification.to_problem("")[0])
    return theory.BayesRisk(**{name: batch[0] for name, batch in vars(found).items()})
