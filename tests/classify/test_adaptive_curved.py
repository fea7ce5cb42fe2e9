"""Boundaries that are not linear, and the gates that decide which learners are worth their cost."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.rough_draws import Draw, draw, draw_curved, draw_table
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.adaptive.fitting import CURVED, LINEAR, fit_with, prepared
from mtbayes.classify.adaptive.learners.kernel import learn_kernel
from mtbayes.classify.adaptive.learners.logistic import learn_logistic
from mtbayes.classify.adaptive.learners.splines import learn_splines
from mtbayes.classify.adaptive.learners.trees import learn_trees
from mtbayes.classify.adaptive.representation import learn_transform
from mtbayes.classify.training import KnownParameters, TrainingSet


def error(sample, fit=fit_adaptive):
    return sample.error(fit(sample.training))


def without(learner):
    return lambda rows: fit_with(
        [one for one in LINEAR + CURVED if one is not learner], rows, KnownParameters(), 0
    )


def runs(learner, sample):
    rows = sample.training
    return learner(prepared(rows, learn_transform(rows), KnownParameters(), 0)) is not None


def one_task(features, labels, n_rows, n_levels=()):
    rows = TrainingSet(
        features[:n_rows], labels[:n_rows], np.zeros(n_rows, int), labels.max() + 1, 1, n_levels
    )
    return Draw(rows, features[n_rows:], labels[n_rows:])


def test_a_curved_boundary_is_learned_better_than_by_boosting_and_the_error_is_known():
    sample = draw_curved(0, [20, 500, 500])
    rows, fit = sample.training, fit_adaptive(sample.training)
    peer = HistGradientBoostingClassifier(random_state=0).fit(rows.features, rows.labels)
    assert (
        sample.error(fit) < 1 - peer.score(sample.features, sample.labels) < 0.6 * error(sample, fit_linear)
    )
    assert fit.error.expected[1] == pytest.approx(sample.error(fit), abs=0.025)
    assert sum(fit.learners[0].values()) == pytest.approx(1)
    assert fit.learners[0].get("ridge", 0) + fit.learners[0].get(learn_logistic, 0) < 0.2


def test_trees_find_rules_on_categories_and_on_missing_cells():
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=(2600, 8)), rng.integers(12, size=2600)
    missing = rng.random(2600) < 0.3
    labels = np.where(shop % 3 == 0, x[:, 0] > 0.3, missing | (x[:, 1] > 1)).astype(int)
    x[missing, 2] = np.nan
    sample = one_task(np.column_stack([x, shop]), labels, 600, n_levels=(12,))
    assert error(sample) < 0.02 < 0.5 * error(sample, without(learn_trees))


def test_splines_find_a_sum_of_many_curves():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, size=(3000, 10))
    sample = one_task(x, (np.sin(2 * x).sum(axis=1) > 0).astype(int), 1000)
    assert error(sample) < error(sample, without(learn_splines)) - 0.03


def test_the_kernel_helps_on_pixels():
    features, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    sample = one_task(np.tile(features, 4)[order], labels[order] % 2, 500)
    assert error(sample) < 0.6 * error(sample, without(learn_kernel))


@pytest.mark.parametrize(
    ("intruder", "n_classes"), [("flipped", 2), ("flipped", 3), ("shuffled", 2), ("loud", 2)]
)
def test_a_useless_task_costs_a_curved_fit_under_a_point(intruder, n_classes):
    costs = []
    for seed in range(2):
        whole, rng = draw_curved(seed, [30, 400, 400], n_classes=n_classes), np.random.default_rng(seed)
        theirs = whole.training.tasks == 2
        clean, rows, labels = (
            whole.without(theirs),
            whole.training.features[theirs],
            whole.training.labels[theirs],
        )
        labels = n_classes - 1 - labels if intruder == "flipped" else rng.permutation(labels)
        costs.append(
            error(clean.with_task(rows * (1000 if intruder == "loud" else 1), labels)) - error(clean)
        )
    assert np.mean(costs) < 0.01


def test_a_task_that_is_curved_in_its_own_way_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2200, 4))
    labels = np.where(np.arange(2200) < 1600, x[:, 0] * x[:, 1] > 0, x[:, 2] > 0).astype(int)
    sample = Draw(TrainingSet(x[1000:], labels[1000:], np.repeat([0, 1], 600), 2, 2), x[:1000], labels[:1000])
    assert error(sample) < 0.12


def with_noise_columns(sample, dimension):
    rng = np.random.default_rng(0)
    return sample.changed(
        lambda x: np.hstack([x, rng.normal(size=(200, len(x)))[: dimension - x.shape[1]].T])
    )


def first_rows(sample, n_rows):
    return sample.without(np.arange(len(sample.training.labels)) >= n_rows)


def diffuse(seed, n_weak):
    """A curved signal in a few columns, and a linear one over many."""
    sample, rng = with_noise_columns(draw_curved(seed, [600]), 200), np.random.default_rng(seed)
    shift = np.append(np.zeros(200 - n_weak), rng.choice([-0.2, 0.2], 200)[:n_weak])
    training = replace(
        sample.training, features=sample.training.features + np.outer(sample.training.labels, shift)
    )
    return Draw(training, sample.features + np.outer(sample.labels, shift), sample.labels)


# Each gate has the learner that it skips, and a family of tables along which it closes.
GATES = {
    "logistic, by rows for each column": (
        learn_logistic,
        lambda seed, n: first_rows(draw_table(seed, [20, 400], dimension=120), n),
        336,
        335,
    ),
    "splines, by width": (
        learn_splines,
        lambda seed, d: with_noise_columns(draw_curved(seed, [300]), d),
        28,
        29,
    ),
    "trees, by rows": (learn_trees, lambda seed, n: first_rows(draw_curved(seed, [40]), n), 40, 39),
    "trees, by classes": (
        learn_trees,
        lambda seed, k: replace(
            s := draw(seed, [300], 20, 4, separation=6), training=replace(s.training, n_classes=k)
        ),
        23,
        24,
    ),
}


@pytest.mark.parametrize("gate", GATES)
def test_the_error_is_smooth_across_each_gate(gate):
    learner, make, inside, outside = GATES[gate]
    samples = [[make(seed, size) for seed in range(3)] for size in (inside, outside)]
    fits = [[fit_adaptive(sample.training) for sample in side] for side in samples]
    assert [runs(learner, side[0]) for side in samples] == [True, False]
    errors = [
        np.mean([sample.error(fit) for sample, fit in zip(*side, strict=True)])
        for side in zip(samples, fits, strict=True)
    ]
    assert errors[1] < errors[0] + 0.02


def test_trees_keep_the_telling_columns_of_a_wide_table():
    errors = [error(with_noise_columns(draw_curved(0, [800]), dimension)) for dimension in (64, 65, 200)]
    assert max(errors) < errors[0] + 0.02 < 0.2


def test_trees_are_skipped_only_once_the_signal_is_spread_too_widely_for_them():
    samples = (diffuse(0, n_weak) for n_weak in range(70, 200, 5))
    last = next(samples)
    assert runs(learn_trees, last)
    while runs(learn_trees, first := next(samples)):
        last = first
    assert error(first) < error(last) + 0.02


@pytest.mark.parametrize("dimension", [50, 150])
def test_two_columns_that_matter_only_together_are_found_among_many(dimension):
    features = np.random.default_rng(0).normal(size=(2000, dimension))
    assert error(one_task(features, (features[:, 3] * features[:, 7] > 0).astype(int), 1000)) < 0.06


def test_many_classes_of_several_clumps_each_are_learnt_without_trees():
    rng = np.random.default_rng(0)
    clumps = rng.integers(300, size=6000)
    features = rng.normal(size=(300, 8))[clumps] + 0.3 * rng.normal(size=(6000, 8))
    sample = one_task(features, clumps % 30, 5000)
    neighbours = KNeighborsClassifier().fit(sample.training.features, sample.training.labels)
    assert error(sample) < 1 - neighbours.score(sample.features, sample.labels) + 0.02


def test_a_small_task_that_names_curved_classes_the_other_way_round_still_borrows():
    features = np.random.default_rng(0).normal(size=(1530, 2))
    labels, tasks = (np.hypot(*features.T) > 1.18).astype(int), (np.arange(1530) >= 500).astype(int)
    fit = fit_adaptive(TrainingSet(features[:530], (labels ^ tasks)[:530], tasks[:530], 2, 2))
    assert np.mean(fit.classifier.probabilities(features[530:], 1).argmax(axis=1) == labels[530:]) < 0.05
