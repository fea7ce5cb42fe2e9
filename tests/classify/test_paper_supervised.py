import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.model_draws import Setting, exact_error, in_other_units
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.paper.message_passing import held_out_scores
from mtbayes.classify.paper.rows import split_by_task
from mtbayes.classify.paper.solution import solve
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

UNEQUAL_NOISE = Setting((4, 0.25), (100, 1500), (0, 0), 0.8)


def one_task(features, labels):
    return TrainingSet(np.asarray(features), np.asarray(labels), np.zeros(len(labels), dtype=int), 2, 1)


def test_weights_are_those_of_the_corrected_algorithm():
    setting = replace(UNEQUAL_NOISE, labeled=(10, 150), dimension=50)
    rows, sigma = setting.draw(0).training, setting.known.sigma
    signed = rows.features * (2 * rows.labels[:, None] - 1)
    looks = np.array([signed[rows.tasks == t].mean(axis=0) / sigma[t] for t in range(2)])
    gain = setting.known.correlation / np.outer(sigma, sigma) @ np.diag([0.2, 3])
    means = gain @ np.linalg.inv(np.eye(2) + gain) @ looks

    weights = fit_paper(rows, setting.known).classifier.weights
    np.testing.assert_allclose(weights[:, 1] - weights[:, 0], 2 * means / sigma[:, None], atol=1e-10)


@pytest.mark.parametrize(
    "setting",
    [
        UNEQUAL_NOISE,
        Setting((4, 1), (100, 500), (0, 0), -0.7),
        Setting((2, 1, 3), (100, 200, 50), (0, 0, 0), 1.0),
    ],
)
def test_the_bayes_risk_is_reached(setting):
    given, estimated = [], []
    for seed in range(12):
        sample = setting.draw(seed)
        given.append(exact_error(fit_paper(sample.training, setting.known).classifier, sample.mixture))
        moved, *units = in_other_units(sample.training, seed)
        estimated.append(exact_error(fit_paper(moved).classifier, sample.mixture, *units))
    np.testing.assert_allclose(np.mean(given, axis=0), setting.theory.risk[0], atol=0.005)
    np.testing.assert_allclose(np.mean(estimated, axis=0), setting.theory.risk[0], atol=0.01)


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_probabilities_are_calibrated(share):
    setting = Setting((2, 1), (150, 400), (0, 0), 0.6, share, dimension=200)
    predicted, happened = [], []
    for seed in range(20):
        sample = setting.draw(seed, n_test=1000)
        test = in_other_units(sample.test)[0]
        classifier = fit_paper(in_other_units(sample.training)[0]).classifier
        predicted.append(classifier.probabilities(test.features[test.tasks == 0], 0)[:, 1])
        happened.append(test.labels[test.tasks == 0])
    predicted, happened = np.concatenate(predicted), np.concatenate(happened)
    for fifth in np.array_split(np.argsort(predicted), 5):
        assert happened[fifth].mean() == pytest.approx(predicted[fifth].mean(), abs=0.025)


def test_units_and_row_order_do_not_matter():
    rows = Setting((3, 2), (40, 80), (0, 0), 0.5, dimension=30).draw(0).training
    moved = in_other_units(rows)[0]
    order = np.random.default_rng(0).permutation(120)
    shuffled = TrainingSet(moved.features[order], moved.labels[order], moved.tasks[order], 2, 2)
    np.testing.assert_allclose(
        fit_paper(shuffled).classifier.probabilities(moved.features[:40], 0),
        fit_paper(rows).classifier.probabilities(rows.features[:40], 0),
        atol=1e-8,
    )


def test_held_out_scores_match_refitting_without_the_row():
    setting = Setting((3,), (60,), (0,), dimension=80)
    rows = setting.draw(0).training
    solution = solve(split_by_task(rows, setting.known), None)
    refitted = [
        fit_paper(
            one_task(np.delete(rows.features, i, 0), np.delete(rows.labels, i)), setting.known
        ).classifier.weights[0, 1]
        @ rows.features[i]
        for i in range(60)
    ]
    np.testing.assert_allclose(
        held_out_scores(solution.tasks[0], solution.posterior, 0, slice(None))[0], refitted, rtol=0.02
    )


def test_expected_error_holds_on_the_model():
    setting = Setting((3, 2), (40, 200), (0, 0), 0.7, dimension=200)
    samples = [setting.draw(seed) for seed in range(60)]
    fits = [fit_paper(sample.training) for sample in samples]
    truth = np.array([exact_error(f.classifier, s.mixture) for f, s in zip(fits, samples, strict=True)])
    expected, low, high = np.array([(f.error.expected, f.error.low, f.error.high) for f in fits]).swapaxes(
        0, 1
    )
    np.testing.assert_allclose(expected.mean(axis=0), truth.mean(axis=0), atol=0.015)
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.99
    alone = np.mean([fit.error_alone for fit in fits], axis=0)
    np.testing.assert_allclose(alone, setting.theory.risk_alone[0], atol=0.04)


def test_expected_error_and_probabilities_hold_on_correlated_noise():
    """The formula would promise next to no error: it takes the strong noise for signal."""
    truth, expected, sureness = [], [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=2100)
        features = rng.standard_normal((2100, 60))
        features[:, :3] = 6 * features[:, :3] + 3 * (2 * labels[:, None] - 1)
        fit = fit_paper(one_task(features[:100], labels[:100]))
        probabilities = fit.classifier.probabilities(features[100:], 0)
        truth.append(np.mean(probabilities.argmax(axis=1) != labels[100:]))
        expected.append(fit.error.expected[0])
        sureness.append(probabilities.max(axis=1).mean())
        assert "isotropic" in fit.paper_model
    assert np.mean(expected) == pytest.approx(np.mean(truth), abs=0.03)
    assert 1 - np.mean(sureness) == pytest.approx(np.mean(truth), abs=0.04)


def test_a_sigma_may_be_given_for_some_tasks_only():
    sample = UNEQUAL_NOISE.draw(0)
    features = sample.training.features.copy()
    features[sample.training.tasks == 1] += 100
    fit = fit_paper(replace(sample.training, features=features), KnownParameters(np.array([0.5, np.nan])))
    assert fit.paper_model.snr == pytest.approx([4, 0.25], abs=0.08)
    assert fit.paper_model.snr[0] == 4
    assert fit.correlation[0, 1] == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize(
    ("change", "seen"),
    [
        (lambda rows, signal: rows * 10, "a typical row has length"),
        (lambda rows, signal: rows + 0.3, "away from 0"),
        (lambda rows, signal: rows + 1.5 * signal, "at least .* apart"),
        (lambda rows, signal: rows - signal, "at most .* apart"),
        (lambda rows, signal: signal + 1.4 * (rows - signal), "standard deviation of 0.(69|70)"),
    ],
)
def test_rows_that_contradict_a_sigma_are_refused(change, seen):
    setting = Setting((4,), (600,), (0,), dimension=30)
    sample = setting.draw(0)
    signal = sample.mixture.class_means[0, sample.true_labels]
    with pytest.raises(UnsuitableData, match=f"{seen}.*Leave sigma out"):
        fit_paper(one_task(change(sample.training.features, signal), sample.true_labels), setting.known)


def test_a_sigma_that_is_slightly_off_does_not_promise_too_much():
    known = replace(UNEQUAL_NOISE.known, sigma=np.array([0.43, 2]))
    expected = [fit_paper(UNEQUAL_NOISE.draw(seed).training, known).error.expected[0] for seed in range(12)]
    assert np.mean(expected) == pytest.approx(UNEQUAL_NOISE.theory.risk[0, 0], abs=0.015)
    assert "not its sigma of 0.43" in fit_paper(UNEQUAL_NOISE.draw(0).training, known).paper_model


@pytest.mark.parametrize("sigma", [0.2, 0.5, 1.0])
def test_a_few_rows_made_up_by_hand_fit_with_a_sigma(sigma):
    rows = one_task([[1.1, 0.2], [0.8, -0.3], [-0.9, 0.1], [-1.3, 0.4]], [1, 1, 0, 0])
    classifier = fit_paper(rows, KnownParameters(np.array([sigma]))).classifier
    assert classifier.probabilities(rows.features, 0).argmax(axis=1).tolist() == [1, 1, 0, 0]


def test_too_many_tasks_times_classes_point_to_the_other_method():
    with pytest.raises(UnsuitableData, match="adaptive"):
        fit_paper(TrainingSet(np.eye(100), np.arange(100), np.arange(100) % 21, 100, 21))


@pytest.mark.parametrize(
    "features",
    [
        [[0.0, 1.0], [2.0, 3.0]],
        [[1.0], [1.2], [3.0], [3.1]],
        [[7.0, 0.0], [7.0, 0.1], [7.0, 1.0], [7.0, 1.2]],
        [[0.0, 0.0], [0.0, 0.0], [1.0, 1.0], [1.0, 1.0]],
        np.array([[0, 1], [1, 0], [9, 8], [8, 9]]) + 1e12,
        np.array([[0, 1], [1, 0], [9, 8], [8, 9]], dtype=np.float32) * 1e30,
    ],
    ids=["one row per class", "one column", "constant column", "no noise", "far from 0", "huge float32"],
)
def test_tiny_separable_rows_are_separated(features):
    labels = np.repeat([0, 1], len(features) // 2)
    fit = fit_paper(one_task(features, labels))
    assert (fit.classifier.probabilities(np.asarray(features), 0).argmax(axis=1) == labels).all()
    assert 0 <= fit.error.low[0] <= fit.error.expected[0] <= fit.error.high[0] <= 1


def test_equal_rows_teach_nothing():
    fit = fit_paper(one_task(np.full((6, 3), 0.1), [0, 1] * 3))
    np.testing.assert_allclose(fit.classifier.probabilities(np.eye(3), 0), 0.5)
    assert fit.error.expected == pytest.approx([0.5])
    assert not fit.learnable[0]


def test_a_task_with_one_class_borrows_the_other():
    sample = Setting((9, 9), (8, 200), (0, 0), 1.0, dimension=10).draw(0)
    rows = sample.training
    kept = (rows.tasks == 1) | (rows.labels == 1)
    fit = fit_paper(TrainingSet(rows.features[kept], rows.labels[kept], rows.tasks[kept], 2, 2))
    assert exact_error(fit.classifier, sample.mixture)[0] < 0.15


def test_a_scale_that_would_overflow_is_refused():
    with pytest.raises(UnsuitableData, match="Rescale"):
        fit_paper(one_task([[1e200], [-1e200]], [0, 1]))


@pytest.mark.parametrize(
    "setting",
    [
        Setting((4, 4), (10_000, 10_000), (0, 0), 0.5, dimension=50),
        Setting((4,), (20,), (20_000,), share=0.8, dimension=50),
        Setting((400,), (50,), (50,), dimension=10_000),
    ],
)
def test_float32_rows_are_not_widened_or_copied_over_and_over(setting):
    rows = setting.draw(0).training
    rows = replace(rows, features=rows.features.astype(np.float32))
    rows.features.flags.writeable = False
    tracemalloc.start()
    fit_paper(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * rows.features.nbytes
