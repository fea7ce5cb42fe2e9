"""The closed forms, against refitting by the naive formula or by scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.rough_draws import draw_table
from mtbayes.classify.adaptive import calibration, hierarchical, stacking
from mtbayes.classify.adaptive.advice import Advice, regress_with_advice, weights_of
from mtbayes.classify.adaptive.fitting import prepared
from mtbayes.classify.adaptive.representation import learn_transform
from mtbayes.classify.adaptive.ridge_path import ridge_path
from mtbayes.classify.adaptive.twins import held_out_residuals
from mtbayes.classify.training import KnownParameters


def small_path(dimension, n_classes):
    labels = np.arange(25) % n_classes
    rows = (np.random.default_rng(0).normal(size=(25, dimension)) + labels[:, None]).astype(np.float32)
    path = ridge_path(rows, labels, n_classes, 25)
    return path, rows.astype(float), np.eye(n_classes)[labels]


def refitted(rows, targets, penalty, prior_mean):
    """The weights of a penalised regression with an intercept."""
    x = rows - rows.mean(axis=0)
    return np.linalg.solve(x.T @ x + np.diag(penalty), x.T @ targets + (penalty * prior_mean.T).T)


def left_out_scores(rows, targets, *prior):
    others = [np.arange(len(rows)) != row for row in range(len(rows))]
    return np.array(
        [
            (rows[~kept][0] - rows[kept].mean(axis=0)) @ refitted(rows[kept], targets[kept], *prior)
            for kept in others
        ]
    )


@pytest.mark.parametrize("dimension", [6, 60])
def test_held_out_scores_alone(dimension):
    path, rows, targets = small_path(dimension, 3)
    for ridge, held_out in list(
        zip(path.ridges, path.held_out(path.coefficients, path.leverage), strict=True)
    )[2::2]:
        naive = left_out_scores(rows, targets, np.full(dimension, ridge), np.zeros((dimension, 3)))
        np.testing.assert_allclose(held_out.T, naive, atol=2e-3)


@pytest.mark.parametrize("dimension", [6, 60])
def test_held_out_scores_and_weights_with_advice(dimension):
    path, rows, targets = small_path(dimension, 2)
    lines = np.random.default_rng(1).normal(size=(2, dimension)) / dimension
    advice = Advice(np.ones(1), (lines[:, :, None] * [-1, 1]).astype(np.float32), np.array([1.5, 0]))
    borrowed, held_out = regress_with_advice(path, advice)

    design, target = np.hstack([rows, rows @ lines.T]), targets[:, 1]
    for index in (2, 4, 6):
        penalty = np.append(np.full(dimension, path.ridges[index]), [target.var() / 2] * 2)
        prior = penalty, np.append(np.zeros(dimension), advice.start)
        np.testing.assert_allclose(held_out[0, index, 1], left_out_scores(design, target, *prior), atol=2e-3)

        matrices = np.zeros((*borrowed.shape[:2], 2, 2))
        matrices[0, index] = np.eye(2)
        own, on_advice = np.split(refitted(design, target, *prior), [dimension])
        np.testing.assert_allclose(
            weights_of(path, advice.directions, borrowed, matrices)[:, 1], own + on_advice @ lines, atol=1e-3
        )


def test_twins_are_held_out_together():
    rng = np.random.default_rng(0)
    design, targets, twins = (
        rng.normal(size=(12, 8)),
        rng.normal(size=(12, 2)),
        np.array([0, 1, 2, 3] * 2 + [0, 9, 10, 11]),
    )
    root = np.linalg.cholesky(np.linalg.inv(design.T @ design + 3 * np.eye(8)))
    whitened = design @ root
    found = held_out_residuals(whitened, np.zeros(12), targets - whitened @ whitened.T @ targets, twins)
    for row, twin in enumerate(twins):
        x, y = design[twins != twin], targets[twins != twin]
        naive = targets[row] - design[row] @ np.linalg.solve(x.T @ x + 3 * np.eye(8), x.T @ y)
        np.testing.assert_allclose(found[row], naive, atol=0.02)


def test_the_hierarchical_fit_is_logistic_regression_with_a_copy_of_the_columns_for_each_task(monkeypatch):
    monkeypatch.setattr(hierarchical, "_GUESS_WEIGHT", 1e9)  # which keeps the variances at their guesses
    monkeypatch.setattr(hierarchical, "_SETTLED", 1e-7)
    training = draw_table(0, [40, 80], dimension=4, sharpness=2).training
    inputs = prepared(training, learn_transform(training), KnownParameters(), 0)
    fit = hierarchical.fit_hierarchical(inputs, inputs.scored, np.empty((120, 0)), np.empty(0, int))

    z = (inputs.z - inputs.z.mean(axis=0)) / np.sqrt(inputs.z.var(axis=0).sum())
    common = np.column_stack([np.full(120, hierarchical._INTERCEPT**0.5), z * hierarchical._COMMON**0.5])
    own = np.column_stack([np.full(120, hierarchical._OWN_INTERCEPT**0.5), z * hierarchical._OWN**0.5])
    design = np.hstack([common, *(own * (training.tasks == task)[:, None] for task in (0, 1))])

    def log_odds(shown, asked):
        model = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=999)
        return model.fit(design[shown], training.labels[shown]).decision_function(design[asked])

    ours = np.diff(fit.linear.logits(None, inputs.z[:40], 0))[:, 0]
    np.testing.assert_allclose(ours, log_odds(slice(None), slice(40)), atol=0.01)
    left_out = np.concatenate([log_odds(np.arange(120) != row, [row]) for row in range(40)])
    np.testing.assert_allclose(fit.held_out[1, :40], left_out, atol=0.1 * abs(ours - left_out).max())


def test_stacking_minimises_its_objective_and_takes_back_each_row_s_vote():
    rng = np.random.default_rng(0)
    labels, prior = rng.integers(3, size=40), np.array([0.5, 0.3, 0.2])
    logits = rng.normal(size=(3, 3, 40)) + np.array([0.2, 1, 2])[:, None, None] * np.eye(3)[:, labels]

    logits -= logits.mean(axis=1, keepdims=True)

    def best(rows):
        def objective(log_weights):
            weights = np.exp(log_weights)
            fit = log_softmax(np.tensordot(weights, logits, 1), axis=0)[labels[rows], rows].sum()
            divergence = weights @ (log_weights - np.log(prior) - 1)
            return 3 * divergence + stacking._SUM_PRECISION * (weights.sum() - 1) ** 2 / 2 - fit

        return np.exp(minimize(objective, np.log(prior)).x)

    found, everything = stacking.stack(logits, labels, prior, strength=3), np.arange(40)
    np.testing.assert_allclose(found.weights, best(everything), atol=0.03)
    own_votes = np.array(
        [(best(everything) - best(np.delete(everything, row))) @ logits[..., row] for row in everything]
    ).T
    taken_back = np.tensordot(found.weights, logits, 1) - found.held_out
    assert np.linalg.norm(taken_back - own_votes) < 0.25 * np.linalg.norm(own_votes)


def test_the_calibration_leaves_each_row_out_as_a_refit_would():
    labels = np.arange(12) % 2
    logits = np.random.default_rng(0).normal(size=(2, 12)) + np.eye(2)[:, labels]

    def log_likelihoods(factor_and_offsets):
        scores = factor_and_offsets[0] * logits + factor_and_offsets[1:, None]
        return log_softmax(scores, axis=0)[labels, range(12)]

    def without(row):
        def loss(v):
            prior = (
                calibration._FACTOR_PRECISION * (v[0] - 1) ** 2
                + calibration._OFFSET_PRECISION * v[1:] @ v[1:]
            )
            return prior / 2 - np.delete(log_likelihoods(v), row).sum()

        return log_likelihoods(minimize(loss, [1.0, 0, 0]).x)[row]

    held_out = calibration.calibrate(logits, labels, np.full(2, 0.5), np.zeros(2)).held_out
    np.testing.assert_allclose(np.log(held_out[labels, range(12)]), list(map(without, range(12))), atol=0.005)
