import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binom
from sklearn import metrics

from mtbayes.classify.evaluation import evaluate


@pytest.mark.parametrize("n_classes", [2, 5])
def test_scores_match_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    labels = rng.choice(n_classes, 500, p=softmax(np.arange(n_classes) / 2))
    # Whole scores make ties.
    probabilities = softmax(
        np.round(rng.standard_normal((500, n_classes))) + np.eye(n_classes)[labels], axis=1
    )
    predicted = probabilities.argmax(axis=1)
    result = evaluate(probabilities, labels)
    assert result.outcomes.error == pytest.approx(metrics.zero_one_loss(labels, predicted))
    assert result.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(labels, predicted))
    assert result.auc == pytest.approx(metrics.roc_auc_score(np.eye(n_classes)[labels], probabilities))
    assert result.log_loss == pytest.approx(metrics.log_loss(labels, probabilities))
    assert (result.confusion == metrics.confusion_matrix(labels, predicted)).all()


def test_absent_classes_are_left_out():
    probabilities = np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7], [0.2, 0.7, 0.1]])
    two = evaluate(probabilities, np.array([0, 0, 1]))
    assert (two.balanced_error, two.auc) == (0.25, 0.75)
    assert evaluate(probabilities, np.array([1, 1, 1])).auc is None


def test_a_certain_mistake_has_a_finite_loss():
    result = evaluate(np.array([[1, 0]], dtype=np.float32), np.array([1]))
    assert 30 < result.log_loss < 40
    assert result.error_interval[1] == 1


def test_the_interval_covers_nine_times_in_ten():
    always_first = np.tile([0.9, 0.1], (60, 1))
    low, high = np.array(
        [evaluate(always_first, (np.arange(60) < k) * 1).error_interval for k in range(61)]
    ).T
    rates = np.linspace(0.02, 0.6, 100)[:, None]
    coverage = (binom.pmf(np.arange(61), 60, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
    assert coverage.mean() == pytest.approx(0.9, abs=0.01)
