import numpy as np
import pytest
from scipy.special import ndtr, softmax

from benchmarks.rough_draws import draw
from mtbayes.classify.adaptive import fit_linear
from mtbayes.classify.suggestion import Shortlist, choose, shortlist


def suggested(probabilities, coordinates, count, costs=None, **options):
    listed = shortlist(probabilities, costs, coordinates.__getitem__, **options)
    return choose(probabilities, costs, listed, count)


def by_first_column(rows):
    return softmax(np.outer(rows[:, 0], [-1, 1]), axis=1)


def test_each_pick_lowers_the_posterior_variance_most():
    z = np.random.default_rng(0).normal(size=(60, 30)) / np.sqrt(30)
    picked = choose(np.full((60, 2), 0.5), None, Shortlist(np.arange(60), z, np.zeros(60)), 10).tolist()

    def variance_after(rows):
        return np.trace(z @ np.linalg.inv(np.eye(30) + z[rows].T @ z[rows] / 0.3) @ z.T)

    for turn, row in enumerate(picked):
        others = set(range(60)) - set(picked[:turn])
        assert row == min(others, key=lambda other: variance_after([*picked[:turn], other]))


@pytest.mark.parametrize("dimension", [3, 200])
def test_a_batch_has_no_near_twins(dimension):
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(300, dimension)), 10, axis=0) + 1e-3 * rng.normal(
        size=(3000, dimension)
    )
    assert len(set(suggested(by_first_column(rows), rows, 30) // 10)) == 30


@pytest.mark.parametrize(("costs", "boundary"), [(None, 0), (np.array([1, np.e**3]), -1.5)])
def test_picks_lie_near_the_boundary_that_the_costs_set(costs, boundary):
    rows = np.random.default_rng(0).normal(size=(3000, 5))
    picked = rows[suggested(by_first_column(rows), rows, 20, costs), 0]
    assert np.abs(picked - boundary).mean() < 0.2


@pytest.mark.parametrize("scale", [0, 1, 1e30])
def test_every_row_is_picked_once_even_past_the_shortlist(scale):
    rows = np.random.default_rng(0).normal(size=(50, 80))
    assert sorted(suggested(by_first_column(rows), scale * rows, 99, size=20)) == list(range(50))


def test_picked_labels_beat_as_many_random_ones():
    errors = []
    for seed in range(12):
        sample = draw(seed, [800], dimension=30, separation=2, decay=0.2)
        rows, labeled = sample.training, np.arange(20)
        for _ in range(2):
            predictor, pool = fit_linear(rows.take(labeled)).classifier, np.setdiff1d(np.arange(800), labeled)
            features = rows.rows[pool]
            picked = suggested(predictor.probabilities(features, 0), predictor.coordinates(features), 20)
            labeled = np.append(labeled, pool[picked])
        errors.append([sample.error(fit_linear(rows.take(some))) for some in (labeled, np.arange(60))])
    ours, at_random = np.mean(errors, axis=0)
    assert ours - ndtr(-2) < 0.8 * (at_random - ndtr(-2))  # beyond the error with known means
