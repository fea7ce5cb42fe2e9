"""The closed forms, against refitting by the naive formula."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from mtbayes.classify.adaptive.candidates import Advice, candidates_alone, candidates_with_advice
from mtbayes.classify.adaptive.pooling import pooled_weights
from mtbayes.classify.adaptive.ridge import ridge_path


def small_path(dimension, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(25) % n_classes
    return ridge_path(
        (rng.normal(size=(25, dimension)) + labels[:, None]).astype(np.float32), labels, n_classes
    )


def refitted_scores(rows, targets, penalty, prior_mean):
    """Of each row, from a penalised regression with an intercept on the other rows."""
    scores = []
    for left_out in range(len(rows)):
        x, y = np.delete(rows, left_out, axis=0), np.delete(targets, left_out, axis=0)
        centre = x.mean(axis=0)
        x = x - centre
        weights = np.linalg.solve(x.T @ x + np.diag(penalty), x.T @ y + (penalty * prior_mean.T).T)
        scores.append((rows[left_out] - centre) @ weights)
    return np.array(scores)


@pytest.mark.parametrize("dimension", [6, 60])
def test_held_out_scores_alone(dimension):
    path = small_path(dimension, 3)
    for ridge, held_out in list(zip(path.ridges, candidates_alone(path).held_out[0], strict=True))[3::3]:
        penalty, zero = np.full(dimension, ridge), np.zeros((dimension, 3))
        naive = refitted_scores(path.cloud.rows.astype(float), np.eye(3)[path.labels], penalty, zero)
        np.testing.assert_allclose(held_out.T, naive, atol=2e-3)


@pytest.mark.parametrize("dimension", [6, 60])
def test_held_out_scores_and_evidence_with_advice(dimension):
    path, rng = small_path(dimension, 2), np.random.default_rng(1)
    lines = rng.normal(size=(2, dimension)) / dimension
    advice = Advice((lines[:, :, None] * [-1, 1]).astype(np.float32), np.array([1.5, 0]), unanimity=1.0)
    candidates = candidates_with_advice(path, advice)

    rows, target = path.cloud.rows.astype(float), path.targets[1].astype(float)
    firmness, advised = target.var() / 2, rows @ lines.T  # of one column, where the fit sums two
    contrasts = np.linalg.svd(np.ones((1, 25))).Vh[1:]
    evidence = []
    for index in (4, 7, 10):
        ridge = path.ridges[index]
        penalty = np.append(np.full(dimension, ridge), [firmness] * 2)
        naive = refitted_scores(
            np.hstack([rows, advised]), target, penalty, np.append(np.zeros(dimension), advice.start)
        )
        np.testing.assert_allclose(candidates.held_out[1, index, 1], naive, atol=2e-3)

        kernel = (
            contrasts @ (np.eye(25) + rows @ rows.T / ridge + advised @ advised.T / firmness) @ contrasts.T
        )
        residual = contrasts @ (target - advised @ advice.start)
        noise = residual @ np.linalg.solve(kernel, residual) / 24
        evidence.append(multivariate_normal.logpdf(residual, cov=noise * kernel))
    np.testing.assert_allclose(np.diff(candidates.log_evidence[1, [4, 7, 10]]), np.diff(evidence), atol=1e-2)


@pytest.mark.parametrize("dimension", [6, 60, 200])
def test_pooled_weights_are_a_ridge_regression_on_the_other_tasks(dimension):
    paths = [small_path(dimension, 2, seed) for seed in range(4)]
    weights = pooled_weights(paths, np.ones(4), np.ones(4, dtype=bool))[0, :, 1]
    rows = np.vstack([path.cloud.rows for path in paths[1:]]).astype(float)
    moments = rows.T @ np.concatenate([path.labels for path in paths[1:]])
    # (Z'Z + ridge) w is proportional to Z'y, for some ridge.
    basis = np.column_stack([rows.T @ (rows @ weights), weights])
    np.testing.assert_allclose(
        basis @ np.linalg.lstsq(basis, moments)[0], moments, atol=0.01 * abs(moments).max()
    )
