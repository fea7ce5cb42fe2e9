import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from benchmarks.rough_draws import Draw, draw, draw_table
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import Cancelled, UnsuitableData
from mtbayes.progress import Progress, reporting_to

SEEDS = range(8)


def mean_error(make, fit=fit_linear):
    return np.mean([(sample := make(seed)).error(fit(sample.training)) for seed in SEEDS])


def test_many_labels_reach_the_bayes_error_of_correlated_noise():
    sample = draw(0, [4000], dimension=40, decay=1.0)
    assert sample.error(fit_adaptive(sample.training)) < 0.0668 + 0.015  # Phi(-1.5)


def test_a_related_task_helps_and_the_fit_says_so():
    samples = [draw(seed, [20, 400], n_classes=3, separation=2.5, shift=0.5) for seed in SEEDS]
    fits = [fit_linear(sample.training) for sample in samples]
    alone = mean_error(lambda seed: samples[seed].without(samples[seed].training.tasks == 1))
    assert mean_error(samples.__getitem__) < 0.6 * alone
    assert np.mean([fit.error_alone[0] - fit.error.expected[0] for fit in fits]) > 0.05


def test_many_small_tasks_match_pooled_logistic_regression():
    gaps = []
    for seed in range(3):
        sample = draw(seed, [40] * 20, dimension=60, correlation=0.98, decay=0.7)
        rows = sample.training
        pooled = LogisticRegression(C=10, max_iter=1000).fit(rows.features, rows.labels)
        gaps.append(sample.error(fit_adaptive(rows)) - 1 + pooled.score(sample.features, sample.labels))
    assert np.mean(gaps) < 0.02


@pytest.mark.parametrize(
    ("sizes", "dimension"), [([20, 400], 200), ([200, 200], 200), ([60], 10), ([60, 60], 3)]
)
def test_it_is_within_a_point_of_the_paper_method_on_the_papers_model(sizes, dimension):
    def make(seed):
        return draw(seed, sizes, dimension=dimension, decay=0)

    assert mean_error(make, fit_adaptive) < mean_error(make, fit_paper) + 0.01


@pytest.mark.parametrize("intruder", ["noise", "loud noise", "flipped copy"])
def test_a_useless_task_costs_under_a_point(intruder):
    def spoilt(seed):
        sample, rng = draw(seed, [30, 300]), np.random.default_rng(seed + 100)
        features, labels = sample.training.features[30:], 1 - sample.training.labels[30:]
        if intruder != "flipped copy":
            features = rng.normal(size=features.shape) * (1000 if intruder == "loud noise" else 1)
        return sample.with_task(features, labels)

    assert mean_error(spoilt) < mean_error(lambda seed: draw(seed, [30, 300])) + 0.01


def test_a_flipped_task_helps_as_much_and_shows_a_negative_correlation():
    def flipped(seed):
        sample = draw(seed, [40, 300])
        return sample.relabeled(np.abs(sample.training.tasks - sample.training.labels))

    assert mean_error(flipped) < mean_error(lambda seed: draw(seed, [40, 300])) + 0.015
    assert fit_adaptive(flipped(0).training).correlation[0, 1] < -0.5


def test_the_estimated_correlation_is_not_diluted_by_noise():
    estimates = [
        fit_adaptive(draw(seed, [150, 150], 3, 300, correlation=0.6, decay=0).training).correlation[0, 1]
        for seed in range(4)
    ]
    assert np.mean(estimates) == pytest.approx(0.6, abs=0.08)


def test_a_given_correlation_replaces_the_estimate():
    samples = [draw(seed, [8, 400], correlation=0.95) for seed in SEEDS]

    def error_given(value):
        known = KnownParameters(correlation=np.array([[1, value], [value, 1]]))
        assert fit_linear(samples[0].training, known).correlation[0, 1] == value
        return mean_error(samples.__getitem__, lambda rows: fit_linear(rows, known))

    assert error_given(0.95) + 0.08 < error_given(0.0)


def test_units_offsets_and_idle_columns_change_nothing():
    sample, rng = draw(0, [40, 200], n_classes=3), np.random.default_rng(0)
    scales, offsets = 10 ** rng.uniform(-8, 8, 50), 10 ** rng.uniform(0, 7, 50)

    def converted(features):
        return np.column_stack([(features + offsets) * scales, np.full(len(features), 7.0)])

    plain = fit_linear(sample.training).classifier.probabilities(sample.features, 0)
    fit = fit_linear(replace(sample.training, features=converted(sample.training.features)))
    np.testing.assert_allclose(fit.classifier.probabilities(converted(sample.features), 0), plain, atol=0.01)
    errors = [one.error(fit_adaptive(one.training)) for one in (sample, sample.changed(converted))]
    assert errors[1] == pytest.approx(errors[0], abs=0.005)


def test_a_task_in_other_units_still_helps():
    def rescaled(seed):
        sample = draw(seed, [20, 400])
        features = sample.training.features * np.where(sample.training.tasks, 100, 1)[:, None]
        return replace(sample, training=replace(sample.training, features=features))

    assert mean_error(rescaled) < mean_error(lambda seed: draw(seed, [20, 400])) + 0.02


def test_counts_are_judged_by_their_proportions():
    features, labels = load_digits(return_X_y=True)
    features *= np.random.default_rng(0).lognormal(size=(len(labels), 1))
    rows = TrainingSet(features[::4], labels[::4], np.zeros(450, dtype=int), 10, 1)
    classifier = fit_adaptive(rows).classifier
    probabilities = classifier.probabilities(features[1::4], 0)
    assert np.mean(probabilities.argmax(axis=1) != labels[1::4]) < 0.08

    assert np.isfinite(classifier.probabilities(np.array([[0.0] * 64, [-1.0] * 64]), 0)).all()


def test_rare_words_that_mean_nothing_are_not_blown_up():
    def with_rare_words(seed):
        rng = np.random.default_rng(seed)
        return draw(seed, [150], dimension=20, decay=0.2).changed(
            lambda x: np.hstack([x, rng.random((len(x), 400)) < 0.01])
        )

    assert mean_error(with_rare_words) < 0.15  # plain standardisation gives 0.18


def test_calibration_moves_the_boundary_between_a_tight_class_and_a_loose_one():
    def uneven(seed):
        sample = draw(seed, [150], dimension=200, decay=0.3, separation=2)
        means = np.array([sample.features[sample.labels == label].mean(axis=0) for label in (0, 1)])

        def spread(x, labels):
            return means[labels] + (x - means[labels]) * np.where(labels, 0.4, 1.3)[:, None]

        rows = replace(sample.training, features=spread(sample.training.features, sample.training.labels))
        return Draw(rows, spread(sample.features, sample.labels), sample.labels)

    assert mean_error(uneven) < 0.065  # the boundary halfway between the classes gives 0.08


def test_a_related_task_steadies_the_expected_error_of_ten_labels():
    samples = [draw_table(seed, [10, 400]) for seed in range(30)]
    fits = [fit_linear(sample.training) for sample in samples]
    assert (
        np.mean(
            [
                abs(fit.error.expected[0] - sample.error(fit))
                for sample, fit in zip(samples, fits, strict=True)
            ]
        )
        < 0.04
    )


def test_a_task_borrows_the_classes_it_lacks():
    def complete(seed):
        return draw(seed, [100, 400], n_classes=4, separation=2.5, shift=0.5)

    def lacking(seed):
        sample = complete(seed)
        return sample.without((sample.training.tasks == 0) & (sample.training.labels >= 2))

    assert mean_error(lacking) < mean_error(complete) + 0.07


@pytest.mark.parametrize("n_labels", [1, 2, 5])
def test_a_handful_of_labels_is_enough_beside_a_related_task(n_labels):
    assert mean_error(lambda seed: draw(seed, [n_labels, 400], n_classes=3, separation=2.5)) < 0.15


def test_probabilities_of_a_rare_class_are_calibrated():
    sample = draw(0, [3000], dimension=20, separation=1.0, shares=[0.95, 0.05], n_test=40_000)
    chance = fit_adaptive(sample.training).classifier.probabilities(sample.features, 0)[:, 1]
    for low, high in [(0, 0.05), (0.05, 0.3), (0.3, 1)]:
        inside = (low < chance) & (chance <= high)
        assert sample.labels[inside].mean() == pytest.approx(chance[inside].mean(), rel=0.25)


@pytest.mark.parametrize(("sizes", "n_classes"), [([30, 300], 2), ([100], 2), ([100, 300], 5)])
def test_the_expected_error_is_honest(sizes, n_classes):
    samples = [draw(seed, sizes, n_classes, correlation=0.7) for seed in range(50)]
    fits = [fit_linear(sample.training) for sample in samples]
    errors = np.array([sample.error(fit) for sample, fit in zip(samples, fits, strict=True)])
    expected, low, high = np.array([(f.error.expected[0], f.error.low[0], f.error.high[0]) for f in fits]).T
    assert abs(np.mean(expected - errors)) < 0.025
    assert np.mean((low <= errors) & (errors <= high)) >= 0.78


def test_noise_is_not_reported_as_learnable():
    fits = [fit_linear(draw(seed, [150], separation=0).training) for seed in range(20)]
    assert np.mean([fit.learnable[0] for fit in fits]) <= 0.15
    assert np.mean([fit.error.expected[0] for fit in fits]) > 0.45


@pytest.mark.parametrize("features", [np.ones((6, 3)), np.zeros((6, 60)), np.eye(2)[[0, 1] * 3] * 1e30])
def test_degenerate_rows_give_finite_answers(features):
    fit = fit_adaptive(
        TrainingSet(features, np.array([0, 1, 0, 1, 0, 1]), np.array([0, 0, 0, 1, 1, 2]), 3, 3)
    )
    assert np.isfinite(fit.classifier.probabilities(features, 2)).all()
    assert np.isfinite([*fit.correlation.ravel(), *fit.error_alone]).all()
    assert ((fit.error.low <= fit.error.expected) & (fit.error.expected <= fit.error.high)).all()


def test_one_class_is_refused():
    with pytest.raises(UnsuitableData, match="fewer than two classes"):
        fit_adaptive(TrainingSet(np.eye(3), np.zeros(3, dtype=int), np.zeros(3, dtype=int), 2, 1))


def test_a_column_too_small_to_weigh_is_ignored_and_a_table_of_them_refused():
    rows = draw(0, [40], dimension=3).training
    fit = fit_adaptive(replace(rows, features=rows.features * [1e-100, 1, 1e-320]))
    assert np.isfinite(fit.classifier.probabilities(rows.features, 0)).all()
    assert fit.classifier.transform.gain.astype(bool).tolist() == [True, True, False]
    with pytest.raises(UnsuitableData, match="Rescale"):
        fit_adaptive(replace(rows, features=rows.features * 1e-320))


def test_a_fit_can_be_cancelled():
    with reporting_to(Progress(cancelled=True)), pytest.raises(Cancelled):
        fit_adaptive(draw(0, [20]).training)


@pytest.mark.parametrize("shape", [(200, 20_000), (150_000, 50)])
@pytest.mark.parametrize("method", [fit_linear, fit_adaptive])
def test_wide_and_tall_rows_fit_in_little_memory_and_are_left_untouched(shape, method):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=shape[0])
    features = rng.standard_normal(shape, dtype=np.float32) + labels[:, None].astype(np.float32)
    features[:, :5] *= 100
    features.flags.writeable = False
    sample = Draw(TrainingSet(features, labels, np.zeros_like(labels), 2, 1), features[:200], labels[:200])
    tracemalloc.start()
    fit = method(sample.training)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for_trees = 3 * (
        "trees" in fit.learners[0]
    )  # scikit-learn takes doubles, and copies them to find its bins
    assert peak < (3 + for_trees) * features.nbytes
    assert sample.error(fit) < 0.02
