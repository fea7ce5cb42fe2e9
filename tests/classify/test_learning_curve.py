from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks.rough_draws import draw
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.learning_curve import errors_at, labels_needed, learning_curve
from mtbayes.classify.paper import fit_paper

SAMPLES = {
    "alone": draw(0, [60]),
    "with a source": draw(0, [20, 300], 4),
    "no label": draw(0, [100, 300], 3).keeping_labels(0),
    "noise": draw(0, [80], separation=0),
    "separable": draw(0, [80], separation=30),
    "rare class": draw(0, [300], shares=[0.95, 0.05]),
}


def curve_of(sample, fit=fit_adaptive):
    return learning_curve(fit(sample.training), sample.training)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_curve_passes_through_the_fit_and_never_rises(name):
    fit = fit_adaptive(SAMPLES[name].training)
    curve = learning_curve(fit, SAMPLES[name].training)
    today = errors_at(curve, 0, curve.n_labels[:1])
    assert (today.low, today.expected, today.high) == (
        fit.error.low[0],
        fit.error.expected[0],
        fit.error.high[0],
    )

    errors = errors_at(curve, 0, np.array([*range(400), 1e4, 1e9, np.inf]))
    bands = np.array([errors.low, errors.expected, errors.high])
    assert (np.diff(bands, axis=1) <= 1e-12).all()
    assert (np.diff(bands, axis=0) >= 0).all()
    assert 0 <= bands.min() <= bands.max() <= 1


def test_on_the_papers_model_it_is_the_papers_curve():
    curve = curve_of(draw(0, [1000], dimension=1000, decay=0), fit_paper)
    alpha = np.array([0.25, 4, 100])
    theory = ndtr(-np.sqrt(2.25**2 * alpha / (1 + 2.25 * alpha)))
    np.testing.assert_allclose(errors_at(curve, 0, 1000 * alpha).expected, theory, atol=0.02)


def test_it_predicts_four_times_the_labels_better_than_no_change():
    misses, unchanged, held = [], [], []
    for seed in range(30):
        curve, later = curve_of(draw(seed, [50], dimension=100), fit_linear), draw(seed, [200], dimension=100)
        error, predicted = later.error(fit_linear(later.training)), errors_at(curve, 0, np.array([200]))
        misses.append(abs(predicted.expected[0] - error))
        unchanged.append(abs(curve.expected[0] - error))
        held.append(predicted.low[0] <= error <= predicted.high[0])
    assert np.mean(misses) < min(0.07, 0.75 * np.mean(unchanged))
    assert np.mean(held) >= 0.8


def test_a_better_labelled_relative_draws_the_curve_towards_its_own_error():
    rows = draw(0, [20, 400]).training
    fit = fit_adaptive(rows)

    def beside(peer_error):
        expected = np.array([0.18, peer_error])
        error = replace(fit.error, expected=expected, low=expected - 0.05, high=expected + 0.05)
        curve = learning_curve(replace(fit, error=error, error_alone=expected + 0.01), rows)
        return errors_at(curve, 0, np.array([20, 80])).expected

    assert beside(0.05)[0] == beside(0.18)[0] == 0.18
    assert 0.05 < beside(0.05)[1] < beside(0.18)[1] - 0.03


def test_labels_needed_is_the_least_number_that_meets_the_target():
    curve = curve_of(SAMPLES["alone"])
    target = 0.85 * curve.expected[0]
    needed = labels_needed(curve, 0, target)
    one_short, enough = errors_at(curve, 0, np.array([needed.n_labels - 1, needed.n_labels])).expected
    assert one_short > target >= enough == needed.error
    assert labels_needed(curve, 0, 0.49).n_labels == 60


def test_a_target_out_of_reach_gives_the_best_that_labels_can_do():
    curve = curve_of(SAMPLES["alone"])
    needed = labels_needed(curve, 0, 1e-9)
    assert needed.n_labels is None
    assert 1e-9 < needed.error < curve.expected[0]
    assert labels_needed(curve, 0, 1.01 * needed.error).n_labels is not None
