"""Gradient-boosted trees of all the tasks together, by scikit-learn. They find thresholds and interactions.

The trees read the rows as sent, with their missing cells and categories, and the task as one more category:
a split on it is how a task stops borrowing. The predictor is the mean of the models of the folds.
"""

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.boosted import Booster, forest_of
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
_MAX_TREES, _MIN_ROUNDS = 140, 6  # a round has a tree for each class
_MAX_CATEGORIES = 255  # scikit-learn's limit
_SETTINGS = {"min_samples_leaf": 5, "l2_regularization": 1.0, "max_features": 0.5, "n_iter_no_change": 6}
_RATE = 0.22


def learn_trees(inputs: Inputs) -> Candidates | None:
    n_tasks, dimension, n_classes = inputs.shape
    rounds, width = _MAX_TREES // n_classes, inputs.training.features.shape[1]
    if len(inputs.labeled) < _MIN_ROWS or rounds < _MIN_ROUNDS or not _few_columns_hold_the_signal(inputs):
        return None
    rows, n_scored = inputs.sample(_MAX_CELLS // min(width, _MAX_COLUMNS)), len(inputs.scored)
    # Where most rows are not scored, one model that sees none of the scored ones is enough.
    n_folds = 1 if len(rows) > 3 * n_scored else _FOLDS
    folds = np.append(inputs.folds(inputs.scored, n_folds), np.full(len(rows) - n_scored, -1))

    boosters: list[Booster] = []
    held_out = np.zeros((n_classes, n_scored))
    for fold in range(n_folds):
        checkpoint()
        found = _boost(inputs, rows[folds != fold], rows[folds == fold], rounds, fold)
        if found is None:
            return None
        booster, held_out[:, folds[:n_scored] == fold] = found
        boosters.append(booster)
        rounds = booster.model.n_iter_  # the first fold finds out when to stop

    def terms() -> list[Term]:
        intercepts = np.mean([booster.intercepts for booster in boosters], axis=0, keepdims=True)
        return [forest_of(boosters, n_tasks), Linear.constant(intercepts, dimension)]

    prior = _PRIOR * len(rows) / (len(rows) + _ROWS_PER_COLUMN * width)
    return Candidates.single("trees", held_out, inputs.curved_prior(prior), terms)


def _boost(
    inputs: Inputs, shown: Ints, hidden: Ints, rounds: int, fold: int
) -> tuple[Booster, Floats] | None:
    """Fit one fold, and return it with the (K, n) logits of the hidden rows. It needs two classes."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to load

    labels, n_classes = inputs.training.labels, inputs.training.n_classes
    classes = np.unique(labels[shown])
    checked = np.isin(labels[hidden], classes)
    if len(classes) < 2 or not checked.any():
        return None
    columns = _telling_columns(inputs, shown)
    x, x_hidden = _cells(inputs, shown, columns), _cells(inputs, hidden, columns)
    n_leaves = int(np.clip(np.sqrt(len(shown) / 32), 8, 32))
    model = HistGradientBoostingClassifier(
        learning_rate=_RATE * (n_leaves / 8) ** 0.2 * (n_classes / 2) ** 0.4,  # more to learn in fewer rounds
        max_iter=rounds,
        max_leaf_nodes=n_leaves,
        early_stopping=fold == 0,
        categorical_features=_splittable(x, np.append(columns >= len(inputs.transform.fill), True)),
        random_state=inputs.seed ^ fold,
        **_SETTINGS,
    )
    validation = {"X_val": x_hidden[checked], "y_val": labels[hidden][checked]} if fold == 0 else {}
    model.fit(x, labels[shown], **validation)

    outputs = np.eye(n_classes)[classes[1:] if len(classes) == 2 else classes]
    unseen = -np.log(len(shown)) * ~np.isin(np.arange(n_classes), classes)  # rarer than one row
    logits = model.decision_function(x_hidden).reshape(len(hidden), -1) @ outputs + unseen
    return Booster(model, columns, outputs, unseen), logits.T


def _cells(inputs: Inputs, rows: Ints, columns: Ints) -> Floats:
    cells = np.empty((len(rows), len(columns) + 1), order="F")
    for block in blocks(len(rows), inputs.training.features.shape[1]):
        cells[block, :-1] = inputs.training.features[rows[block]][:, columns]
    cells[:, -1] = inputs.training.tasks[rows]
    return cells


def _splittable(cells: Floats, is_category: Bools) -> Bools:
    """Mark the categories for scikit-learn, and blank the rarest levels of one that has too many.

    One with two levels splits just as well as a number, and then costs no copy of the rows.
    """
    cells[:, np.isnan(cells).all(axis=0)] = 0  # a column with no value at all is refused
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
    signal = _signal_by_column(inputs, rows)
    return np.sort(np.lexsort([-signal, signal == 0])[:_MAX_COLUMNS])  # the constant columns come last


def _few_columns_hold_the_signal(inputs: Inputs) -> bool:
    """Trees on a few of many pixels or words would take most of a fit's time, and add nothing."""
    if inputs.training.features.shape[1] <= 2 * _MAX_COLUMNS:
        return True
    signal = _signal_by_column(inputs, inputs.labeled)
    return int(np.count_nonzero(signal)) <= 2 * _MAX_COLUMNS or effective_count(signal) <= _FEW_COLUMNS
