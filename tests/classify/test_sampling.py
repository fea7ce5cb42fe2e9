import numpy as np
import pytest

from mtbayes.classify.sampling import Design, draw_means, draw_sample
from mtbayes.classify.training import UNLABELED
from mtbayes.errors import InvalidInput
from mtbayes.theory.correlation import uniform_correlation


@pytest.mark.parametrize(("value", "dimension"), [(0.3, 3), (0.3, 100), (1.0, 1), (-0.5, 2)])
def test_means_have_exactly_the_correlation(value, dimension):
    correlation = uniform_correlation(value, 3)
    means = draw_means(correlation, dimension, np.random.default_rng(0))[:, 0]
    np.testing.assert_allclose(means @ means.T, correlation, atol=1e-12)


def test_a_dimension_below_the_rank_is_refused():
    with pytest.raises(InvalidInput, match="3 or more"):
        draw_means(np.eye(3), 2, np.random.default_rng(0))


def test_rows_follow_the_model():
    sigma = np.array([0.5, 2.0, 1.0])
    sample = Design(sigma, np.eye(3), 40, np.array([5, 0, 0]), np.array([7, 9, 0]), 0.7).draw(n_test=8000)
    training, test = sample.training, sample.test
    assert training.tasks.tolist() == [0] * 12 + [1] * 9
    assert training.labels.tolist() == [*sample.true_labels[:5], *[UNLABELED] * 16]
    assert test.labels.mean() == pytest.approx(0.7, abs=0.01)
    noise = (test.features - sample.mixture.class_means[test.tasks, test.labels]) / sigma[test.tasks, None]
    np.testing.assert_allclose(noise.T @ noise / len(noise), np.eye(40), atol=0.035)


def test_the_seed_alone_decides_the_training_rows():
    def draw(seed, n_test):
        return draw_sample(
            np.ones(1), np.eye(1), 5, np.array([4]), np.array([0]), n_test, seed
        ).training.features

    assert (draw(1, 0) == draw(1, 10)).all()
    assert (draw(1, 0) != draw(2, 0)).all()


def test_many_classes_are_each_2_apart_and_correlated_as_asked():
    counts = np.array([1, 1])
    means = (
        Design(np.ones(2), uniform_correlation(0.6, 2), 8, counts, counts, n_classes=5)
        .draw()
        .mixture.class_means
    )
    first, second = means[:, :, None] - means[:, None]
    np.testing.assert_allclose(np.vecdot(first, first), 4 - 4 * np.eye(5), atol=1e-12)
    np.testing.assert_allclose(np.vecdot(first, second), 0.6 * (4 - 4 * np.eye(5)), atol=1e-12)


def test_a_wrong_label_is_any_other_class_alike():
    design = Design(
        np.ones(2), np.eye(2), 6, np.full(2, 20_000), np.zeros(2, int), 0.5, np.array([0.3, 0]), 4
    )
    sample = design.draw()
    steps = ((sample.training.labels - sample.true_labels) % 4).reshape(2, -1)
    np.testing.assert_allclose(np.bincount(steps[0]) / 20_000, [0.7, 0.1, 0.1, 0.1], atol=0.01)
    assert not steps[1].any()


@pytest.mark.parametrize(
    ("share", "known", "shifted"), [(0.2, False, True), (0.2, True, False), (0.5, False, False)]
)
def test_only_uneven_classes_with_an_unknown_centre_are_shifted(share, known, shifted):
    one = np.ones(1, int)
    mixture = Design(np.ones(1), np.eye(1), 50, one, one, share, center_known=known).draw().mixture
    assert (np.linalg.norm(mixture.class_means.mean(axis=1)) > 1) == shifted
