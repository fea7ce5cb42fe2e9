import numpy as np
import pytest

from mtbayes.classify.paper import fit_paper
from mtbayes.classify.simulation import simulate
from mtbayes.progress import Progress, reporting_to
from mtbayes.theory.correlation import uniform_correlation


def run(labeled, unlabeled, trials=12, fit=fit_paper, dimension=200, **options):
    sigma, correlation = np.full(2, 0.5), uniform_correlation(0.7, 2)
    counts = np.array(labeled), np.array(unlabeled)
    return simulate(fit, sigma, correlation, dimension, *counts, trials, **{"n_test": 1000} | options)


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("labeled", "unlabeled"),
    [((50, 100), (0, 0)), ((0, 0), (150, 150)), ((0, 100), (0, 0))],
    ids=["supervised", "up to a swap", "a task with no rows"],
)
def test_the_measured_error_meets_the_formula(labeled, unlabeled, given):
    result = run(labeled, unlabeled, parameters_given=given)
    np.testing.assert_allclose(result.measured_error, result.risk, atol=0.015)


def test_the_standard_error_is_the_spread_between_seeds():
    results = [run((10, 10), (0, 0), trials=4, dimension=10, n_test=200, seed=seed) for seed in range(40)]
    claimed = np.sqrt(np.mean([result.standard_error**2 for result in results]))
    assert np.std([result.measured_error for result in results]) == pytest.approx(claimed, rel=0.3)


def test_one_trial_has_a_standard_error():
    assert (run((20, 20), (0, 0), trials=1).standard_error > 0).all()


def test_parameters_are_withheld_and_progress_is_reported():
    progress, seen = Progress(), []

    def spy(training, known, seed):
        seen.append((known.sigma, known.correlation, progress.fraction))
        return fit_paper(training, known, seed)

    with reporting_to(progress):
        run((10, 10), (50, 50), trials=2, fit=spy, parameters_given=False)
    assert seen == [(None, None, 0), (None, None, 0.5)]
