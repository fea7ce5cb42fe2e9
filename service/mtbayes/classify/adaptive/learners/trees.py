"""Gradient-boosted trees of all the tasks together, by scikit-learn. They find thresholds and interactions.

The trees read the rows as sent, with their missing cells and categories, and the task as one more category:
a split on it is how a task stops borrowing. The predictor is the mean of the models of the folds.
"""

from typing import Any

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.boosted import forest_of
from mtbayes.classify.adaptive.inputs import Candidates, Inputs
from mtbayes.classify.adaptive.screening import effective_count, marginal_signal
from mtbayes.classify.predictor.predictor import Term
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import blocks
from mtbayes.progress import checkpoint

_PRIOR, _ROWS_PER_COLUMN = 6.0, 10  # with so few rows, the prior is half that
_FOLDS, _MIN_ROWS = 5, 40
_MAX_COLUMNS, _FEW_COLUMNS = 64, 25
_MAX_CELLS = 25_000_000
_MAX_ROUNDS, _MAX_TREES, _MIN_ROUNDS = 70, 210, 10
_MAX_CATEGORIES = 255  # scikit-learn's limit
_SETTINGS = {"min_samples_leaf": 5, "l2_regularization": 1.0, "max_features": 0.5, "n_iter_no_change": 6}
_RATE = 0.22


def learn_trees(inputs: Inputs) -> Candidates | None:
    n_tasks, dimension, n_classes = inputs.shape
    rounds = min(_MAX_ROUNDS, _MAX_TREES // n_classes)
    if len(inputs.labeled) < _MIN_ROWS or rounds < _MIN_ROUNDS or not _few_columns_hold_the_signal(inputs):
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to load

    training, n_scored = inputs.training, len(inputs.scored)
    rows = inputs.sample(_MAX_CELLS // min(training.features.shape[1], _MAX_COLUMNS))
    # Where most rows are not scored, one model that sees none of the scored ones is enough.
    n_folds = 1 if len(rows) > 3 * n_scored else _FOLDS
    folds = np.append(inputs.folds(inputs.scored, n_folds), np.full(len(rows) - n_scored, -1))
    n_leaves = int(np.clip(np.sqrt(len(rows) / 32), 8, 32))
    rate = _RATE * ((n_leaves / 8) ** 0.5 * _MAX_ROUNDS / rounds) ** 0.4

    models, held_out = [], np.zeros((n_classes, n_scored))
    for fold in range(n_folds):
        checkpoint()
        shown, hidden = rows[folds != fold], rows[folds == fold]
        classes = np.unique(training.labels[shown])
        checked = np.isin(training.labels[hidden], classes)
        if len(classes) < 2 or not checked.any():
            return None
        columns = _telling_columns(inputs, shown)
        x, x_hidden = (_cells(inputs, part, columns) for part in (shown, hidden))
        is_category = np.append(columns >= len(inputs.transform.fill), True)
        model = HistGradientBoostingClassifier(
            learning_rate=rate, max_iter=rounds, max_leaf_nodes=n_leaves, early_stopping=fold == 0,
            categorical_features=_splittable(x, is_category), random_state=inputs.seed ^ fold, **_SETTINGS,
        )  # fmt: skip
        validation: dict[str, Any] = {"X_val": x_hidden[checked], "y_val": training.labels[hidden][checked]}
        model.fit(x, training.labels[shown], **(validation if fold == 0 else {}))
        rounds = model.n_iter_  # the first fold finds out when to stop
        signs = _class_signs(classes, n_classes)
        offsets = np.where(
            np.isin(np.arange(n_classes), classes), 0, model._baseline_prediction.min() - np.log(len(shown))
        )
        held_out[:, folds[:n_scored] == fold] = (
            model.decision_function(x_hidden).reshape(len(hidden), -1) @ signs + offsets
        ).T
        models.append(
            (model, columns, signs / n_folds, (model._baseline_prediction[0] @ signs + offsets) / n_folds)
        )

    def terms() -> list[Term]:
        intercepts = np.sum([model[3] for model in models], axis=0, keepdims=True)
        return [forest_of([model[:3] for model in models], n_tasks), Linear.constant(intercepts, dimension)]

    prior = _PRIOR * len(rows) / (len(rows) + _ROWS_PER_COLUMN * training.features.shape[1])
    return Candidates.single("trees", held_out, inputs.curved_prior(prior), terms)


def _class_signs(classes: Ints, n_classes: int) -> Floats:
    """Return (outputs, K): which class each output of a model of these classes is the logit of."""
    return np.eye(n_classes)[classes[1:] if len(classes) == 2 else classes]


def _cells(inputs: Inputs, rows: Ints, columns: Ints) -> Floats:
    cells = np.empty((len(rows), len(columns) + 1), order="F")
    for block in blocks(len(rows), inputs.training.features.shape[1]):
        cells[block, :-1] = inputs.training.features[rows[block]][:, columns]
    cells[:, -1] = inputs.training.tasks[rows]
    cells[:, np.isnan(cells).all(axis=0)] = 0
    return cells


def _splittable(cells: Floats, is_category: Any) -> Any:
    """Mark the categories for scikit-learn, and blank the rarest levels of one that has too many.

    One with two levels splits just as well as a number, and then costs no copy of the rows.
    """
    marked = np.zeros(len(is_category), bool)
    for at in np.flatnonzero(is_category):
        column = cells[:, at]
        codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        column[np.isin(column, codes[np.argsort(-counts, kind="stable")[_MAX_CATEGORIES:]])] = np.nan
        marked[at] = len(codes) > 2
    return marked


def _signal_by_column(inputs: Inputs, rows: Ints) -> Floats:
    """Add up the signal of each category's levels, which gives that of the columns as sent."""
    sources = np.append(np.arange(len(inputs.transform.fill)), inputs.transform.level_columns)
    return np.asarray(np.bincount(sources, marginal_signal(inputs, rows), inputs.training.features.shape[1]))


def _telling_columns(inputs: Inputs, rows: Ints) -> Ints:
    features = inputs.training.features
    if features.shape[1] <= _MAX_COLUMNS:
        return np.flatnonzero(features.min(axis=0) != features.max(axis=0))
    return np.sort(np.argsort(-_signal_by_column(inputs, rows))[:_MAX_COLUMNS])


def _few_columns_hold_the_signal(inputs: Inputs) -> bool:
    """Trees on a few of many pixels or words would take most of a fit's time, and add nothing."""
    if inputs.training.features.shape[1] <= 2 * _MAX_COLUMNS:
        return True
    return effective_count(_signal_by_column(inputs, inputs.labeled)) <= _FEW_COLUMNS
