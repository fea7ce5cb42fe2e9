import numpy as np
import pytest

from mtbayes.classify.sampling import draw_means, draw_sample
from mtbayes.classify.training import UNLABELED
from mtbayes.errors import InvalidInput
from mtbayes.theory.correlation import uniform_correlation


@pytest.mark.parametrize(("value", "dimension"), [(0.3, 3), (0.3, 100), (1.0, 1), (-0.5, 2)])
def test_means_have_exactly_the_correlation(value, dimension):
    correlation = uniform_correlation(value, 3)
    means = draw_means(correlation, dimension, np.random.default_rng(0))
    np.testing.assert_allclose(means @ means.T, correlation, atol=1e-12)


def test_a_dimension_below_the_rank_is_refused():
    with pytest.raises(InvalidInput, match="3 or more"):
        draw_means(np.eye(3), 2, np.random.default_rng(0))


def test_rows_follow_the_model():
    sigma = np.array([0.5, 2.0, 1.0])
    sample = draw_sample(
        sigma, np.eye(3), 40, np.array([5, 0, 0]), np.array([7, 9, 0]), n_test=8000, share=0.7
    )
    training, test = sample.training, sample.test
    assert training.tasks.tolist() == [0] * 12 + [1] * 9
    assert training.labels.tolist() == [*sample.true_labels[:5], *[UNLABELED] * 16]
    assert test.labels.mean() == pytest.approx(0.7, abs=0.01)
    noise = (test.features - (2 * test.labels[:, None] - 1) * sample.mixture.means[test.tasks]) / sigma[
        test.tasks, None
    ]
    np.testing.assert_allclose(noise.T @ noise / len(noise), np.eye(40), atol=0.035)


def test_the_seed_alone_decides_the_training_rows():
    def draw(seed, n_test):
        return draw_sample(
            np.ones(1), np.eye(1), 5, np.array([4]), np.array([0]), n_test, seed
        ).training.features

    assert (draw(1, 0) == draw(1, 10)).all()
    assert (draw(1, 0) != draw(2, 0)).all()
