import numpy as np
import pytest

from mtbayes.classify.paper import fit_paper
from mtbayes.classify.sampling import Design
from mtbayes.classify.simulation import simulate
from mtbayes.progress import Progress, reporting_to
from mtbayes.theory.correlation import uniform_correlation


def run(labeled, unlabeled, trials=12, fit=fit_paper, dimension=200, extensions=(), **options):
    sigma, correlation = np.full(2, 0.5), uniform_correlation(0.7, 2)
    counts = np.array(labeled), np.array(unlabeled)
    design = Design(sigma, correlation, dimension, *counts, **dict(extensions))
    return simulate(fit, design, trials, **{"n_test": 1000} | options)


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


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("labeled", "unlabeled", "extensions"),
    [
        ((0, 0), (400, 400), {"positive_share": 0.2}),
        ((0, 300), (0, 0), {"positive_share": 0.2}),
        ((0, 0), (400, 400), {"n_classes": 3}),
    ],
    ids=["named by the shares alone", "a task with no rows is not shifted", "up to a renaming"],
)
def test_so_it_does_beyond_the_papers_model(labeled, unlabeled, extensions, given):
    result = run(labeled, unlabeled, trials=6, extensions=extensions, parameters_given=given)
    np.testing.assert_allclose(result.measured_error, result.risk_message_passing, atol=0.015)


@pytest.mark.parametrize("center_known", [True, False])
def test_the_fit_is_told_the_midpoint_only_if_it_is_known(center_known):
    def spy(training, known, seed):
        assert (known.center_known == center_known).all()
        assert (np.linalg.norm(training.features[:100].mean(axis=0)) < 3) == center_known
        return fit_paper(training, known, seed)

    extensions = {"positive_share": 0.2, "center_known": center_known}
    assert (run((100, 100), (0, 0), trials=1, fit=spy, extensions=extensions).measured_error < 0.15).all()
