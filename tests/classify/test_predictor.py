"""The stored forms give the answers of the models that they come from."""

from unittest import mock

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier

from mtbayes.classify.adaptive import fit_linear
from mtbayes.classify.adaptive.boosted import Booster, forest_of
from mtbayes.classify.predictor.matrix_form import MatrixForm
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.predictor.terms import Linear
from mtbayes.classify.predictor.transform import Transform
from mtbayes.classify.predictor.views import RareLevels, Viewed
from mtbayes.classify.training import TrainingSet


def table(rng, n_rows):
    """Three numbers, two categories whose codes skip some, and a task. A tenth of the cells are missing."""
    cells = np.column_stack(
        [
            rng.normal(size=(n_rows, 3)).round(1),
            2 * rng.integers(9, size=n_rows),
            rng.integers(2, size=n_rows),
        ]
    )
    cells[rng.random(cells.shape) < 0.1] = np.nan
    return cells, rng.integers(3, size=n_rows)


@pytest.mark.parametrize(
    ("n_classes", "n_leaves", "categorical"), [(2, 8, True), (3, 32, True), (2, 9, False)]
)
def test_the_forest_is_scikit_learn_s(n_classes, n_leaves, categorical):
    rng = np.random.default_rng(0)
    cells, tasks = table(rng, 1500)
    score = np.nan_to_num(cells[:, 0] * (tasks - 1) + cells[:, 3] % 3 + cells[:, 4], nan=2) + np.isnan(
        cells[:, 1]
    )
    labels = np.digitize(score + rng.normal(size=1500), [1, 2][: n_classes - 1])
    model = HistGradientBoostingClassifier(
        max_iter=20, max_leaf_nodes=n_leaves, categorical_features=[3, 5] if categorical else None
    )
    model.fit(np.column_stack([cells, tasks]), labels)
    outputs = np.eye(n_classes)[n_classes == 2 :]
    forest = forest_of([Booster(model, np.arange(5), outputs, 0)], 4)

    new = table(rng, 700)[0]
    new[:50, 3], new[50:60, 0] = np.arange(50), 1e100  # categories that it has not seen, and far cells
    for task in range(4):
        theirs = model.decision_function(np.column_stack([new, np.full(700, task)])).reshape(700, -1)
        np.testing.assert_allclose(
            forest.logits(new, None, task), (theirs - model._baseline_prediction) @ outputs, atol=1e-4
        )
    one_by_one = np.vstack([forest.logits(row[None], None, 0) for row in new[:100]])
    np.testing.assert_allclose(one_by_one, forest.logits(new[:100], None, 0), atol=1e-5)


@pytest.mark.parametrize("roots", [False, True])
def test_the_exported_matrix_follows_its_formula(roots):
    rng = np.random.default_rng(0)
    numbers, labels = load_digits(return_X_y=True)
    numbers = numbers[:400] * rng.lognormal(size=(400, 1)) if roots else numbers[:400] - 1000
    codes = rng.choice([0, 2], 400)
    features = np.column_stack([numbers, codes])
    predictor = fit_linear(TrainingSet(features, labels[:400], np.arange(400) % 2, 10, 2, (3,))).classifier
    form, transform = MatrixForm.of(predictor, (3,)), predictor.transform
    assert bool(form.length_weights.size) == roots

    x = np.hstack([numbers.clip(transform.lower, transform.upper), np.eye(3)[codes]])
    z = np.sqrt(x / (x @ form.length_weights)[:, None]) if roots else x
    by_formula = softmax(z @ form.weights[1].T + form.intercepts[1], axis=1)
    np.testing.assert_allclose(predictor.probabilities(features, 1), by_formula, atol=1e-4)


def test_a_new_task_gets_its_lenders_mixed_logits_and_each_view_is_computed_once():
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.2, 0.3])
    linear = Linear(rng.normal(size=(3, 2, 2)), rng.normal(size=(3, 2)))
    viewed = Viewed(RareLevels(np.array([2]), np.array([4])), rng.normal(size=(3, 4, 2)))
    predictor = Predictor(Transform.identity(2), linear, viewed=(viewed,), borrowing=shares)
    rows = np.column_stack([rng.normal(size=(20, 2)), rng.integers(4, size=20)])
    of_tasks = (
        rows[:, :2] @ linear.weights + linear.intercepts[:, None] + viewed.weights[:, rows[:, 2].astype(int)]
    )
    with mock.patch.object(RareLevels, "matrix", autospec=True, side_effect=RareLevels.matrix) as matrix:
        np.testing.assert_allclose(predictor.logits(rows, 3), np.tensordot(shares, of_tasks, 1), atol=1e-5)
    assert matrix.call_count == 1
