from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks.rough_draws import draw
from mtbayes.classify.adaptive import fit_linear
from mtbayes.classify.expectation import expectations
from mtbayes.classify.extrapolation import learning_curve
from mtbayes.classify.paper import fit_paper

SAMPLES = {
    "alone": draw(0, [60]),
    "with a source": draw(0, [20, 300], 4),
    "no label": draw(0, [100, 300], 3).keeping_labels(0),
    "noise": draw(0, [80], separation=0),
    "separable": draw(0, [80], separation=30),
    "rare class": draw(0, [300], shares=[0.95, 0.05]),
}


def extrapolated(fit, rows):
    guessing = [each.outcomes.baseline_error for each in expectations(fit, rows, None)]
    return learning_curve(fit, rows, np.array(guessing))


def curve_of(sample, fit=fit_linear):
    return extrapolated(fit(sample.training), sample.training)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_curve_passes_through_the_fit_and_never_rises(name):
    fit = fit_linear(SAMPLES[name].training)
    curve = extrapolated(fit, SAMPLES[name].training)
    today = curve.at(0, curve.n_labels[:1])
    assert (today.low, today.expected, today.high) == (
        fit.error.low[0],
        fit.error.expected[0],
        fit.error.high[0],
    )

    errors = curve.at(0, np.array([*range(400), 1e4, 1e9, np.inf]))
    bands = np.array([errors.low, errors.expected, errors.high])
    assert (np.diff(bands, axis=1) <= 1e-12).all()
    assert (np.diff(bands, axis=0) >= 0).all()
    assert 0 <= bands.min() <= bands.max() <= 1


def test_on_the_papers_model_it_is_the_papers_curve():
    curve = curve_of(draw(0, [1000], dimension=1000, decay=0), fit_paper)
    alpha = np.array([0.25, 4, 100])
    theory = ndtr(-np.sqrt(2.25**2 * alpha / (1 + 2.25 * alpha)))
    np.testing.assert_allclose(curve.at(0, 1000 * alpha).expected, theory, atol=0.02)


def test_it_predicts_four_times_the_labels_better_than_no_change():
    misses, unchanged, held = [], [], []
    for seed in range(30):
        curve, later = curve_of(draw(seed, [50], dimension=100), fit_linear), draw(seed, [200], dimension=100)
        error, predicted = later.error(fit_linear(later.training)), curve.at(0, np.array([200]))
        misses.append(abs(predicted.expected[0] - error))
        unchanged.append(abs(curve.expected[0] - error))
        held.append(predicted.low[0] <= error <= predicted.high[0])
    assert np.mean(misses) < min(0.07, 0.75 * np.mean(unchanged))
    assert np.mean(held) >= 0.8


def test_a_better_labelled_relative_draws_the_curve_towards_its_own_error():
    rows = draw(0, [20, 400]).training
    fit = fit_linear(rows)

    def beside(peer_error):
        expected = np.array([0.18, peer_error])
        error = replace(fit.error, expected=expected, low=expected - 0.05, high=expected + 0.05)
        curve = extrapolated(replace(fit, error=error, error_alone=expected + 0.01), rows)
        return curve.at(0, np.array([20, 80])).expected

    assert beside(0.05)[0] == beside(0.18)[0] == 0.18
    assert 0.05 < beside(0.05)[1] < beside(0.18)[1] - 0.03


def test_an_unrelated_task_does_not_move_the_curve():
    rows = draw(0, [20, 400]).training
    fit = fit_linear(rows)

    def floor_beside(peer_error):
        expected = np.array([0.18, peer_error])
        error = replace(fit.error, expected=expected, low=expected - 0.05, high=expected + 0.05)
        apart = replace(fit, error=error, error_alone=expected, correlation=np.eye(2))
        return extrapolated(apart, rows).expected[0, -1]

    assert floor_beside(0.05) == floor_beside(0.3)


def test_the_floor_of_many_labels_of_noise_is_that_of_guessing():
    floor = curve_of(draw(0, [600], separation=0)).at(0, np.array([np.inf]))
    assert floor.expected[0] > 0.45


def test_the_floor_of_the_papers_model_is_the_risk_with_known_means():
    floor = curve_of(draw(0, [1000], dimension=300, decay=0), fit_paper).at(0, np.array([np.inf]))
    assert floor.low[0] < ndtr(-1.5) < floor.high[0] < floor.low[0] + 0.06


@pytest.mark.parametrize("confidence", [0.3, 0.5, 0.8])
def test_labels_needed_is_the_least_number_that_meets_the_target(confidence):
    curve = curve_of(SAMPLES["alone"])
    target = 0.85 * curve.promised(0, 60, confidence)
    needed = curve.labels_needed(0, target, confidence)
    assert curve.promised(0, needed - 1, confidence) > target >= curve.promised(0, needed, confidence)
    assert curve.labels_needed(0, 0.7, confidence) == 60


def test_a_target_under_the_floor_is_out_of_reach():
    curve = curve_of(SAMPLES["alone"])
    floor = curve.expected[0, -1]
    assert curve.labels_needed(0, 0.99 * floor, 0.5) is None
    assert curve.labels_needed(0, 1.01 * floor, 0.5) is not None
    assert curve.labels_needed(0, 1.01 * floor, 0.8) is None


def test_plans_from_twenty_labels_keep_their_promise():
    kept = []
    for seed in range(15):
        curve = curve_of(draw(seed, [20, 200], correlation=0.6))
        for target in curve.at(0, np.array([20])).expected[0] * np.array([1, 1.3]):
            if (needed := curve.labels_needed(0, target, 0.8)) and needed <= 1000:
                later = draw(seed, [needed, 200], correlation=0.6)
                kept.append(later.error(fit_linear(later.training)) <= target)
                assert needed > 20
    assert len(kept) >= 15
    assert np.mean(kept) >= 0.8
