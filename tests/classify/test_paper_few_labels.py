from dataclasses import replace

import numpy as np
import pytest

from benchmarks.model_draws import Setting, exact_error, in_other_units
from mtbayes.classify.paper import fit_paper, message_passing
from mtbayes.classify.paper.rows import split_by_task
from mtbayes.classify.paper.spectral import top_spike
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.errors import Cancelled
from mtbayes.progress import Progress, reporting_to

NOISE = 1e-12
REGIMES = {
    "few labels": Setting((2,), (20,), (1000,)),
    "unlabelled target": Setting((2, 2), (0, 500), (500, 0), 0.7),
    "no labels": Setting((3,), (0,), (500,)),
    "no labels, learnable only together": Setting((1,) * 4, (0,) * 4, (500,) * 4, 0.95),
    "no labels, negative correlation": Setting((3, 3), (0, 0), (400, 400), -0.7),
    "five tasks": Setting((1.5,) * 5, (10,) * 5, (300,) * 5, 0.6),
    "negative correlation": Setting((2, 2), (15, 15), (500, 500), -0.7),
    "unequal noise": Setting((4, 0.5), (10, 150), (150, 1000), 0.8),
}


def one_task(features, labels):
    return TrainingSet(features, labels, np.zeros(len(labels), dtype=int), 2, 1)


def unlabeled(features):
    return one_task(features, np.full(len(features), UNLABELED))


@pytest.mark.parametrize("name", REGIMES)
def test_the_bayes_risk_is_reached_and_foreseen(name):
    setting = REGIMES[name]
    risk, swap = setting.theory.risk[0], setting.theory.up_to_label_swap[0]
    errors, expected = [], []
    for seed in range(12):
        sample = setting.draw(seed)
        moved, *units = in_other_units(sample.training, seed)
        given, estimated = fit_paper(sample.training, setting.known), fit_paper(moved)
        errors.append(
            [
                exact_error(given.classifier, sample.mixture),
                exact_error(estimated.classifier, sample.mixture, *units),
            ]
        )
        expected.append(estimated.error.expected)
        for fit in (given, estimated):
            assert fit.iteration.converged
            assert (fit.up_to_label_swap == swap).all()
    errors = np.where(swap, np.minimum(errors, 1 - np.array(errors)), errors)
    given_gap, estimated_gap = (errors - risk).mean(axis=(0, 2))
    assert given_gap < 0.007
    assert estimated_gap < 0.015
    assert np.mean(expected) == pytest.approx(errors[:, 1].mean(), abs=0.02)


@pytest.mark.parametrize(
    ("setting", "shifted"),
    [
        (Setting((2, 2), (20, 100), (500, 500), 0.7, share=0.8), False),
        (Setting((4, 4), (20, 100), (1000, 1000), 0.7, share=0.8), True),
    ],
)
def test_uneven_classes_cost_little_to_estimate(setting, shifted):
    gaps = []
    for seed in range(6):
        sample = setting.draw(seed)
        rows, *units = in_other_units(sample.training) if shifted else (sample.training,)
        fit = fit_paper(rows)
        given = fit_paper(sample.training, setting.known)
        gaps.append(
            exact_error(fit.classifier, sample.mixture, *units)
            - exact_error(given.classifier, sample.mixture)
        )
        assert fit.inferred_probabilities[:, 1].mean() == pytest.approx(0.8, abs=0.05)
        np.testing.assert_allclose(fit.paper_model.positive_share, 0.8, atol=0.07)
        assert fit.paper_model.center_known != shifted
    assert np.mean(gaps) < 0.006


@pytest.mark.parametrize("seed", [11, 46, 212])
def test_a_chance_skew_is_not_taken_for_uneven_classes(seed):
    """In these draws the weak first task's scores are skewed by luck."""
    sample = Setting((1, 1.5, 2), (0, 10, 25), (500,) * 3, 0.6).draw(seed)
    assert exact_error(fit_paper(sample.training).classifier, sample.mixture)[0] < 0.32


def test_the_error_alone_is_that_of_a_fit_alone():
    even = Setting((0.8, 2, 3), (0, 20, 0), (400, 500, 500), 0.7)
    alone = fit_paper(even.draw(0).training, even.known).error_alone
    np.testing.assert_allclose(alone, even.theory.risk_alone[0], atol=0.003)

    pair, single = (
        Setting((3, 3), (50, 500), (500, 0), 0.7, share=0.8),
        Setting((3,), (50,), (500,), share=0.8),
    )
    foreseen, measured = [], []
    for seed in range(8):
        foreseen.append(fit_paper(in_other_units(pair.draw(seed).training)[0]).error_alone[0])
        sample = single.draw(seed)
        rows, *units = in_other_units(sample.training)
        measured.append(exact_error(fit_paper(rows).classifier, sample.mixture, *units))
    assert np.mean(foreseen) == pytest.approx(np.mean(measured), abs=0.012)


@pytest.mark.parametrize("n_tasks", [1, 3])
def test_pure_noise_is_unlearnable(n_tasks):
    setting = Setting((NOISE,) * n_tasks, (0,) * n_tasks, (150,) * n_tasks, dimension=150)
    fits = [fit_paper(setting.draw(seed).training) for seed in range(60)]
    silent = [fit for fit in fits if not fit.learnable.any()]
    assert len(silent) >= 54
    for fit in silent:
        assert (fit.error.expected == 0.5).all()
        assert (fit.inferred_probabilities == 0.5).all()
        np.testing.assert_allclose(fit.classifier.probabilities(1e3 * np.eye(150), 0), 0.5, atol=1e-3)


def test_a_weak_signal_is_mostly_learned():
    setting = Setting((1.5,), (0,), (500,))
    assert np.mean([fit_paper(setting.draw(seed).training).learnable[0] for seed in range(50)]) >= 0.8


def test_given_parameters_below_the_transition_are_unlearnable():
    setting = Setting((0.9,), (0,), (200,), dimension=200)
    fit = fit_paper(setting.draw(0).training, setting.known)
    assert (fit.learnable[0], fit.error.expected[0], fit.paper_model.bayes_risk[0]) == (False, 0.5, 0.5)


@pytest.mark.parametrize("n_strong", [1, 10])
def test_correlated_noise_is_not_taken_for_classes(n_strong):
    scales = np.where(np.arange(100) < n_strong, 4, 1)
    draws = (np.random.default_rng(seed).standard_normal((400, 100)) * scales for seed in range(10))
    assert sum(fit_paper(unlabeled(features)).learnable[0] for features in draws) <= 1


def test_clear_clusters_are_found_in_correlated_noise():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    features = rng.standard_normal((300, 20)) * np.linspace(0.1, 2, 20) + 4 * labels[:, None]
    fit = fit_paper(unlabeled(features))
    assert fit.learnable[0]
    assert np.mean(fit.inferred_probabilities.argmax(axis=1) == labels) in (0, 1)


def test_a_task_with_no_label_has_an_interval_that_covers_a_negative_correlation():
    setting = Setting((3, 3), (0, 200), (200, 0), -0.8, dimension=200)
    sample = setting.draw(0)
    assumed = fit_paper(sample.training)
    told = fit_paper(sample.training, KnownParameters(correlation=setting.known.correlation))
    assert exact_error(assumed.classifier, sample.mixture)[0] > 0.8
    assert assumed.error.expected[0] < 0.15
    assert assumed.error.high[0] > 0.8
    assert exact_error(told.classifier, sample.mixture)[0] < 0.1
    assert told.error.high[0] < 0.15


def test_a_task_with_no_label_and_no_relation_says_so():
    noise = Setting((NOISE, 3), (0, 200), (600, 0), dimension=200)
    fit = fit_paper(noise.draw(0).training)
    assert fit.learnable.tolist() == [False, True]
    assert fit.iteration.converged
    fit = fit_paper(replace(noise, snr=(3, 3)).draw(0).training)
    assert fit.learnable.all()
    assert fit.up_to_label_swap.tolist() == [True, False]


def test_inferred_probabilities_are_calibrated_and_in_the_order_of_the_rows():
    sample = Setting((1.5, 1.5), (20, 20), (1500, 1500), 0.7).draw(0)
    rows, order = sample.training, np.random.default_rng(0).permutation(3040)
    fit = fit_paper(TrainingSet(rows.features[order], rows.labels[order], rows.tasks[order], 2, 2))
    truth = sample.true_labels[order][rows.labels[order] == UNLABELED]
    predicted = fit.inferred_probabilities[:, 1]
    for third in np.array_split(np.argsort(predicted), 3):
        assert truth[third].mean() == pytest.approx(predicted[third].mean(), abs=0.04)


def test_one_unlabelled_row_hardly_changes_the_supervised_fit():
    rows = Setting((3,), (300,), (1,), dimension=50).draw(0).training
    supervised = fit_paper(one_task(rows.features[:300], rows.labels[:300]))
    assert supervised.iteration is None
    assert supervised.inferred_probabilities is None
    np.testing.assert_allclose(fit_paper(rows).classifier.weights, supervised.classifier.weights, atol=0.03)


def test_many_rows_in_two_dimensions_reach_the_oracle():
    setting = Setting((2,), (10,), (1000,), dimension=2)
    for seed in range(5):
        sample = setting.draw(seed)
        fit = fit_paper(sample.training)
        assert fit.iteration.converged
        assert exact_error(fit.classifier, sample.mixture)[0] < setting.theory.risk_oracle[0, 0] + 0.005


def test_an_iteration_led_astray_by_correlated_noise_is_dropped():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    features = rng.standard_normal((1000, 50)) * np.where(np.arange(50) < 5, 3, 1)
    features[:, -1] += 2 * (2 * labels - 1)
    fit = fit_paper(one_task(features, np.where(np.arange(1000) < 100, labels, UNLABELED)))
    assert not fit.iteration.converged
    assert np.mean(fit.inferred_probabilities.argmax(axis=1) != labels[100:]) < 0.15


def test_an_iteration_that_has_not_settled_is_dropped(monkeypatch):
    monkeypatch.setattr(message_passing, "MAX_ROUNDS", 1)
    setting = Setting((2,), (20,), (400,), dimension=200)
    rows = setting.draw(0).training
    fit = fit_paper(rows, setting.known)
    supervised = fit_paper(one_task(rows.features[:20], rows.labels[:20]), setting.known)
    assert not fit.iteration.converged
    assert np.corrcoef(fit.classifier.weights[0, 1], supervised.classifier.weights[0, 1])[0, 1] > 0.99


@pytest.mark.parametrize("shape", [(300, 80), (30, 200), (500, 3)])
def test_the_spike_is_the_top_principal_direction(shape):
    rng = np.random.default_rng(0)
    features = rng.standard_normal(shape) * np.where(np.arange(shape[1]) == 0, 6, 1)
    spike = top_spike(split_by_task(unlabeled(features), KnownParameters()), rng)
    principal = np.linalg.svd(features - features.mean(axis=0), full_matrices=False).Vh[0]
    assert abs(spike.directions[0] @ principal) == pytest.approx(1, abs=1e-3)
    assert spike.p_value < 1e-3


def test_a_fit_can_be_cancelled():
    rows = REGIMES["no labels"].draw(0).training
    with reporting_to(Progress(cancelled=True)), pytest.raises(Cancelled):
        fit_paper(rows)


@pytest.mark.filterwarnings("error")
def test_odd_little_inputs_give_finite_answers():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        n_tasks, dimension = rng.choice([1, 2, 4]), rng.choice([1, 2, 30])
        tasks = np.repeat(np.arange(n_tasks), rng.choice([1, 2, 5, 40], n_tasks))
        labels = rng.integers(2, size=len(tasks))
        noise = rng.choice([0, 1e-9, 1]) * rng.standard_cauchy((len(tasks), dimension))
        features = noise + rng.choice([0, 1]) * labels[:, None] + rng.choice([0, 1e9])
        labels[rng.random(len(tasks)) < rng.choice([0, 0.7, 1], n_tasks)[tasks]] = UNLABELED
        correlation = np.ones((n_tasks, n_tasks)) if seed % 3 == 0 else None
        fit = fit_paper(TrainingSet(features, labels, tasks, 2, n_tasks), KnownParameters(None, correlation))
        assert np.isfinite(fit.classifier.probabilities(features, 0)).all()
        assert np.isfinite(fit.correlation).all()
        bounds = [np.zeros(n_tasks), fit.error.low, fit.error.expected, fit.error.high, np.ones(n_tasks)]
        assert (np.diff(bounds, axis=0) >= 0).all()
