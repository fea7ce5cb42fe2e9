"""What a fit expects of new rows, when labels are few, of a rare class, or not a random sample."""

import numpy as np
import pytest

from benchmarks.rough_draws import draw
from mtbayes.classify.adaptive import fit_linear
from mtbayes.classify.adaptive.selection import allowing_for_selection
from mtbayes.classify.evaluation import evaluate
from mtbayes.classify.expectation import expectations, outlook
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.training import UNLABELED


def paper(rows):
    return allowing_for_selection(fit_paper(rows), rows)


def with_picked_labels(sample, hardest, fit):
    """Keep 20 of the first task's labels, and the 40 more that a fit on those is least or most sure of."""
    rows, first = sample.training, sample.keeping_labels(20)
    pool = np.flatnonzero(first.training.labels == UNLABELED)
    sureness = fit(first.training).inferred_probabilities.max(axis=1)
    labels, picked = first.training.labels.copy(), pool[np.argsort(sureness if hardest else -sureness)[:40]]
    labels[picked] = rows.labels[picked]
    return sample.relabeled(labels)


@pytest.mark.parametrize("hardest", [True, False], ids=["hardest", "easiest"])
@pytest.mark.parametrize("method", [fit_linear, paper])
def test_the_error_holds_however_the_labelled_rows_were_picked(method, hardest):
    misses, held = [], []
    for seed in range(8):
        sample = with_picked_labels(draw(seed, [400, 200], dimension=20, separation=1.2), hardest, method)
        fit = method(sample.training)
        misses.append(fit.error.expected[0] - sample.error(fit))
        held.append(fit.learnable[0] and fit.error.low[0] <= sample.error(fit) <= fit.error.high[0])
    assert abs(np.mean(misses)) < 0.04
    assert sum(held) >= 7


def test_labels_picked_for_being_hard_do_not_deny_a_lone_task_its_signal():
    lone = (draw(seed, [1000], dimension=3, separation=0.6) for seed in range(12))
    fits = [fit_linear(with_picked_labels(sample, True, fit_linear).training) for sample in lone]
    assert sum(fit.learnable[0] for fit in fits) >= 11


def test_a_task_of_one_class_is_never_said_to_do_worse_alone_than_by_guessing():
    sample = draw(0, [150, 200, 200], 3, dimension=4, separation=2, correlation=1)
    rows = sample.training.take(np.flatnonzero((sample.training.tasks > 0) | (sample.training.labels == 0)))
    fit, _, expected = outlook(fit_linear(rows), rows, None)
    assert fit.error_alone[0] <= max(expected[0].outcomes.baseline_error, fit.error.expected[0]) < 0.2


def test_the_recall_of_a_class_follows_how_rare_it_is_in_the_task_and_not_in_the_others():
    costs, misses = np.array([1, 3]), []
    for seed in range(10):
        sample = draw(seed, [200, 600], dimension=5, separation=0.6, correlation=1)
        rows, rng = sample.training, np.random.default_rng(seed)
        kept = (rows.tasks > 0) | (rows.labels == 0) | (rng.random(len(rows.labels)) < 0.08)
        fit = fit_linear(rows := rows.take(np.flatnonzero(kept)))
        seen = evaluate(fit.classifier.probabilities(sample.features, 0), sample.labels, costs)
        misses.append(expectations(fit, rows, costs)[0].outcomes.recall[1] - seen.outcomes.recall[1])
    assert abs(np.mean(misses)) < 0.1


def test_related_tasks_steady_the_error_of_a_task_with_few_labels():
    misses = []
    for seed in range(25):
        sample = draw(seed, [8, 200, 200], dimension=10, separation=0.8, correlation=1)
        fit = fit_linear(sample.training)
        misses.append(abs(fit.error.expected[0] - sample.error(fit)))
    assert np.mean(misses) < 0.035


def test_the_recall_and_auc_of_a_class_with_a_label_or_two_lean_on_the_other_tasks():
    costs, misses = np.array([1, 10]), []
    for seed in range(10):
        sample = draw(seed, [30, 1000], dimension=10, separation=0.8, correlation=1, shares=[0.94, 0.06])
        fit = fit_linear(sample.training)
        expected = expectations(fit, sample.training, costs)[0]
        seen = evaluate(fit.classifier.probabilities(sample.features, 0), sample.labels, costs)
        misses.append([expected.outcomes.recall[1] - seen.outcomes.recall[1], expected.auc - seen.auc])
    assert (np.abs(np.mean(misses, axis=0)) < 0.04).all()
    assert (np.abs(misses).mean(axis=0) < [0.15, 0.06]).all()


@pytest.mark.parametrize("method", [fit_linear, paper])
def test_with_many_classes_and_a_task_with_no_label(method):
    sample = draw(0, [500, 1000], 4, dimension=20, decay=0, correlation=1).keeping_labels(0)
    fit = method(sample.training)
    expected = expectations(fit, sample.training, None)[0]
    seen = evaluate(fit.classifier.probabilities(sample.features, 0), sample.labels)
    assert expected.outcomes.error == pytest.approx(fit.error.expected[0])
    assert expected.auc == pytest.approx(seen.auc, abs=0.05)
    np.testing.assert_allclose(expected.outcomes.recall, seen.outcomes.recall, atol=0.1)
