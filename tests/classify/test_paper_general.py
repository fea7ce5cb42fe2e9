"""The paper's method with uneven classes, wrong labels and many classes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_classification

from benchmarks.model_draws import Setting, exact_error, in_other_units
from mtbayes.classify.paper import fit_if_model_holds, fit_paper
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import UnsuitableData

Shifted = partial(Setting, dimension=250, center_known=False)
REGIMES = {
    "a rare class": Shifted((5,), (100,), (400,), share=0.05),
    "a rare class, often with no label": Shifted((7,), (20,), (800,), share=0.05),
    "a known centre and no label": Shifted((2,), (0,), (250,), share=0.2, center_known=True),
    "wrong labels": Shifted((3,), (100,), (200,), label_noise=0.3),
    "more wrong labels than positive rows": Shifted((6,), (800,), (0,), share=0.05, label_noise=0.3),
    "three classes": Shifted((3,), (50,), (450,), n_classes=3),
    "ten classes and no label": Shifted((7,), (0,), (800,), n_classes=10),
    "a mix": Shifted(
        (3, 5, 3), (0, 150, 250), (250, 350, 0), 0.7, (0.2, 0.05, 0.5), label_noise=(0, 0.1, 0.3)
    ),
    "a mix of three classes": Shifted((3, 4), (0, 250), (250, 0), 0.7, label_noise=0.3, n_classes=3),
}


def one_task(features, labels, n_classes=2):
    return TrainingSet(features, labels, np.zeros(len(labels), dtype=int), n_classes, 1)


@pytest.mark.parametrize("name", REGIMES)
def test_the_risk_of_message_passing_is_reached_and_foreseen(name):
    setting, runs = REGIMES[name], []
    risk, swap = setting.theory.risk_message_passing[0], setting.theory.up_to_label_swap[0, 0]
    for seed in range(8):
        sample = setting.draw(seed)
        given = fit_paper(sample.training, setting.known)
        estimated = fit_paper(sample.training, KnownParameters(center_known=setting.center_known))
        runs.append(
            [
                exact_error(given.classifier, sample.mixture, best_names=swap),
                exact_error(estimated.classifier, sample.mixture, best_names=not any(setting.labeled)),
                estimated.error.expected,
            ]
        )
    given, estimated, _ = np.mean(runs, axis=0)
    expected = np.median(runs, axis=0)[2]  # a draw whose labels hardly beat chance rightly promises less
    np.testing.assert_allclose(given, risk, atol=0.007)
    np.testing.assert_allclose(estimated, risk, atol=0.015)
    np.testing.assert_allclose(expected, estimated, atol=0.02)


@pytest.mark.parametrize("name", ["three classes", "more wrong labels than positive rows"])
def test_probabilities_are_those_of_the_true_classes(name):
    predicted, happened = [], []
    for seed in range(6):
        sample = REGIMES[name].draw(seed, n_test=2000)
        predicted.append(fit_paper(sample.training).classifier.probabilities(sample.test.features, 0)[:, 1])
        happened.append(sample.test.labels == 1)
    predicted, happened = np.concatenate(predicted), np.concatenate(happened)
    for low, high in ((0, 0.1), (0.1, 0.9), (0.9, 1)):
        alike = (low <= predicted) & (predicted <= high)
        assert happened[alike].mean() == pytest.approx(predicted[alike].mean(), abs=0.04)


def test_right_labels_are_not_taken_for_wrong_ones():
    setting = Setting((1,), (200,), (0,), dimension=100)
    assert sum(fit_paper(setting.draw(seed).training).iteration is not None for seed in range(60)) <= 1


def test_groups_that_the_labels_ignore_are_not_taken_for_the_classes():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        features, labels = rng.standard_normal((1000, 100)), rng.integers(2, size=1000)
        features[:, 0] += rng.choice([-1.5, 1.5], 1000)
        features[:, 1] += seed / 8 * (2 * labels - 1)
        fit = fit_paper(one_task(features, labels))
        assert fit.iteration is None
        assert fit.error.expected[0] > 0.3


def test_a_few_labels_that_ignore_the_groups_promise_nothing():
    expected = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        features = rng.standard_normal((100, 20)) + rng.choice([-2, 2], (100, 1)) * np.eye(20)[0]
        expected.append(fit_paper(one_task(features, rng.integers(2, size=100))).error.expected[0])
    assert np.median(expected) > 0.4
    assert np.quantile(expected, 0.1) > 0.2


def test_a_class_made_of_two_groups_is_not_taken_for_wrong_labels():
    for seed in range(15):
        features, groups = make_blobs(330, 50, centers=3, cluster_std=20, random_state=seed)
        model = fit_paper(
            one_task(features, np.where(np.arange(330) < 30, groups % 2, UNLABELED))
        ).paper_model
        assert isinstance(model, str) or not model.label_noise.any()


def two_groups_a_class(seed):
    """Return the fit to 60 right labels and 100 unlabelled rows, and its error."""
    features, classes = make_classification(2000, 20, n_redundant=0, random_state=seed)
    fit = fit_paper(one_task(features[:160], np.where(np.arange(160) < 60, classes[:160], UNLABELED)))
    return fit, np.mean(fit.classifier.probabilities(features[1000:], 0).argmax(axis=1) != classes[1000:])


def test_labels_that_go_against_one_side_of_a_group_are_not_wrong():
    fit, error = two_groups_a_class(46)
    assert fit.error.expected[0] == pytest.approx(error, abs=0.1)


@pytest.mark.parametrize("seed", [39, 50])
def test_the_interval_allows_that_a_few_labels_are_right_after_all(seed):
    fit, error = two_groups_a_class(seed)
    assert fit.error.high[0] > error - 0.02


@pytest.mark.parametrize("seed", [40, 55])
def test_uneven_groups_that_the_labels_do_not_name_promise_nothing(seed):
    features, classes = make_classification(2000, 100, n_redundant=0, random_state=seed)
    fit = fit_paper(one_task(features[:330], np.where(np.arange(330) < 30, classes[:330], UNLABELED)))
    assert fit.error.expected[0] > 0.4


def test_many_labels_that_are_wrong_at_random_leave_a_narrow_interval():
    rows = Setting((3,), (1000,), (0,), dimension=20, label_noise=0.2).draw(0).training
    assert fit_paper(rows).error.high[0] < 0.06


@pytest.mark.parametrize("wrong", [0, 0.3])
def test_a_given_label_noise_never_promises_an_error_of_zero(wrong):
    errors, expected = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        classes = rng.integers(2, size=3000)
        features = rng.standard_normal((3000, 20)) * np.linspace(0.1, 1.2, 20)
        features[:, -1] += 3 * classes
        labels = (classes ^ (rng.random(3000) < wrong))[:300]
        fit = fit_paper(one_task(features[:300], labels), KnownParameters(label_noise=np.array([0.3])))
        assert fit.error.low[0] > 0
        errors.append(
            np.mean(fit.classifier.probabilities(features[300:], 0).argmax(axis=1) != classes[300:])
        )
        expected.append(fit.error.expected[0])
    assert np.mean(expected) == pytest.approx(np.mean(errors), abs=0.04)


def test_held_out_logits_allow_for_wrong_labels():
    rows = REGIMES["wrong labels"].draw(0).training
    held_out = fit_if_model_holds(rows, KnownParameters(), 0).held_out
    assert abs(held_out[:, 1] - held_out[:, 0]).max() == pytest.approx(np.log(0.7 / 0.3), abs=0.35)


def test_renaming_the_classes_renames_the_answers():
    rows, names = (
        Shifted((4, 3), (40, 80), (100, 0), 0.5, dimension=30, n_classes=4).draw(0).training,
        [2, 0, 3, 1],
    )
    renamed = replace(rows, labels=np.array([*names, UNLABELED])[rows.labels])
    np.testing.assert_allclose(
        fit_paper(renamed).classifier.probabilities(rows.features, 0)[:, names],
        fit_paper(rows).classifier.probabilities(rows.features, 0),
        atol=1e-4,
    )


def test_below_the_transition_given_shares_still_name_the_larger_class():
    setting = Shifted((2,), (0,), (250,), share=0.05)
    sample = setting.draw(0)
    fit = fit_paper(sample.training, setting.known)
    assert not fit.learnable[0]
    assert exact_error(fit.classifier, sample.mixture) == pytest.approx(fit.error.expected) == [0.05]


def test_a_sigma_implies_the_centre_unless_told_otherwise():
    setting = Shifted((4,), (300,), (0,), share=0.2, dimension=50)
    rows, sigma = setting.draw(0).training, setting.known.sigma
    with pytest.raises(UnsuitableData, match="center_known is false"):
        fit_paper(rows, KnownParameters(sigma))
    assert fit_paper(rows, KnownParameters(sigma, center_known=False)).paper_model.snr == [4]
    with pytest.raises(UnsuitableData, match="contradict center_known"):
        fit_paper(in_other_units(rows)[0], KnownParameters(center_known=True))


def test_a_centre_that_is_said_to_be_unknown_is_not_used():
    rows = Setting((2,), (50,), (200,), share=0.2, dimension=200).draw(0).training
    assert fit_paper(rows).paper_model.center_known
    assert not fit_paper(rows, KnownParameters(center_known=False)).paper_model.center_known


@pytest.mark.filterwarnings("error")
def test_odd_little_inputs_give_finite_answers():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        n_tasks, dimension, n_classes = (
            rng.choice([1, 2, 3]),
            rng.choice([1, 2, 30]),
            int(rng.choice([2, 3, 7])),
        )
        tasks = np.repeat(np.arange(n_tasks), rng.choice([1, 2, 5, 40], n_tasks))
        labels = rng.integers(rng.choice([1, 2, n_classes]), size=len(tasks))
        noise = rng.choice([0, 1e-9, 1]) * rng.standard_cauchy((len(tasks), dimension))
        features = noise + rng.choice([0, 1]) * labels[:, None] + rng.choice([0, 1e9])
        labels[rng.random(len(tasks)) < rng.choice([0, 0.7, 1], n_tasks)[tasks]] = UNLABELED
        known = KnownParameters(
            correlation=np.ones((n_tasks, n_tasks)) if seed % 3 == 0 else None,
            label_noise=rng.choice([np.nan, 0, 1e-300, 0.4999], n_tasks),
            positive_share=rng.choice([np.nan, 1e-6, 0.5, 0.9], n_tasks) if n_classes == 2 else None,
        )
        fit = fit_paper(TrainingSet(features, labels, tasks, n_classes, n_tasks), known)
        assert np.isfinite(fit.classifier.probabilities(features, 0)).all()
        assert np.isfinite([*fit.correlation.ravel(), *fit.error_alone]).all()
        bounds = [np.zeros(n_tasks), fit.error.low, fit.error.expected, fit.error.high, np.ones(n_tasks)]
        assert (np.diff(bounds, axis=0) >= 0).all()
