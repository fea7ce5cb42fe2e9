"""Ordinary tables: few columns, labels that follow a logistic law, stray cells, a handful of rows."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.rough_draws import draw, draw_table
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.training import TrainingSet


def gap_to_pooling(samples):
    def pooled_error(sample):
        rows = sample.training
        spread = rows.features.std(axis=0)
        model = LogisticRegression(C=10, max_iter=1000).fit(rows.features / spread, rows.labels)
        return 1 - model.score(sample.features / spread, sample.labels)

    return np.mean([sample.error(fit_linear(sample.training)) - pooled_error(sample) for sample in samples])


def mean_error(samples):
    return np.mean([sample.error(fit_linear(sample.training)) for sample in samples])


@pytest.mark.parametrize(
    "table",
    [
        {"sizes": [20, 400]},
        {"sizes": [20, 200, 200], "skew": 0.8},
        {"sizes": [20, 400], "sharpness": 30},
        {"sizes": [30, 400], "n_classes": 4},
        {"sizes": [3000], "sharpness": 30, "skew": 0.8},
        {"sizes": [20, 600], "categories": (10, 20, 30)},
    ],
    ids=str,
)
def test_identical_tasks_lose_little_to_pooled_logistic_regression(table):
    assert gap_to_pooling([draw_table(seed, **table) for seed in range(8)]) < 0.015


def test_an_unrelated_table_does_little_harm():
    alone = [draw_table(seed, [60]) for seed in range(10)]
    others = [draw_table(seed + 100, [400]).training for seed in range(10)]
    joined = [one.with_task(other.features, other.labels) for one, other in zip(alone, others, strict=True)]
    assert mean_error(joined) < mean_error(alone) + 0.01


def test_a_code_for_unknown_does_not_drown_its_column():
    def coded(sample, seed):
        features = sample.training.features
        unknown = np.random.default_rng(seed).random(features.shape) < 0.005
        return replace(sample, training=replace(sample.training, features=np.where(unknown, -9999, features)))

    clean = [draw_table(seed, [100, 400]) for seed in range(6)]
    assert mean_error(map(coded, clean, range(6))) < mean_error(clean) + 0.02


def test_six_rows_follow_the_column_that_parts_them_without_being_sure():
    income, age = [2.5, 1.1, 3.2, 0.9, 2.9, 1.3], [31, 36, 45, 23, 52, 36]
    features = np.column_stack([income, age, np.eye(3)[[2, 1, 2, 0, 0, 1]]])
    fit = fit_adaptive(
        TrainingSet(features, np.array([1, 0, 1, 0, 1, 0]), np.array([0, 0, 1, 1, 0, 1]), 2, 2)
    )
    rich, poor = fit.classifier.probabilities(np.array([[3.0, 30, 0, 0, 0], [1.0, 40, 0, 0, 0]]), 0)[:, 1]
    assert 0.01 < poor < 0.5 < rich < 0.99


def test_a_few_rows_of_noise_give_modest_probabilities():
    samples = [draw(seed, [4], dimension=3, separation=0).relabeled(np.arange(4) % 2) for seed in range(30)]
    assert (
        np.mean([sample.log_loss(fit_adaptive(sample.training)) for sample in samples]) < 1.0
    )  # guessing has 0.69
