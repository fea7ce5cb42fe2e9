"""Rows that mislead a careless fit: luck, copies, stray cells, and tasks with one class or no label."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.rough_draws import Draw, draw, draw_table
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.adaptive.fitting import prepared
from mtbayes.classify.adaptive.learners.paper import learn_paper, where_it_leads
from mtbayes.classify.adaptive.representation import learn_transform
from mtbayes.classify.adaptive.twins import separate_twins
from mtbayes.classify.fit import ErrorEstimate
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet


def pooled(sample):
    rows = sample.training
    known = rows.labels != UNLABELED
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(rows.features[known], rows.labels[known])


def one_task(features, labels):
    return TrainingSet(features, labels, np.zeros(len(labels), int), 2, 1)


def test_a_few_labels_that_part_cleanly_do_not_make_the_probabilities_sure():
    ratios = []
    for seed in range(40):
        sample = draw_table(seed, [5, 300], dimension=15, sharpness=2.5)
        theirs = log_loss(sample.labels, pooled(sample).predict_proba(sample.features))
        ratios.append(sample.log_loss(fit_linear(sample.training)) / theirs)
    assert max(ratios) < 1.5


def test_a_task_whose_labels_are_all_one_class_still_ranks_its_rows():
    sample = draw_table(0, [60, 400])
    rows = sample.training
    sample = sample.without((rows.tasks == 0) & ((rows.labels == 0) | (np.cumsum(rows.labels) > 20)))
    chances = fit_adaptive(sample.training).classifier.probabilities(sample.features, 0)[:, 0]
    assert roc_auc_score(sample.labels == 0, chances) > 0.9
    assert np.median(chances[sample.labels == 0]) > 0.3


def test_a_task_with_no_label_whose_rows_are_mostly_of_one_class_keeps_the_common_boundary():
    sample = draw_table(0, [1500, 400, 400], n_test=6000)
    rows, peer = sample.training, pooled(sample)
    cut = np.quantile(peer.decision_function(sample.features), 0.6)
    mild = peer.decision_function(sample.features) < cut
    sample = sample.without((rows.tasks == 0) & (peer.decision_function(rows.features) > cut)).keeping_labels(
        0
    )
    sample = replace(sample, features=sample.features[mild], labels=sample.labels[mild])
    fit = fit_adaptive(sample.training)
    assert sample.error(fit) < 1.02 - pooled(sample).score(sample.features, sample.labels)
    assert fit.error.low[0] < sample.error(fit) < fit.error.high[0]


def test_the_labelled_tasks_show_that_a_shift_of_a_few_columns_is_a_nuisance():
    sample = draw(0, [300] * 5, dimension=8, correlation=1, separation=2, shift=2.0).keeping_labels(0)
    assert (
        sample.error(fit_linear(sample.training))
        < 0.06
        < 0.5 - pooled(sample).score(sample.features, sample.labels) / 2
    )


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_of_noise_are_not_learnable(copies):
    rng = np.random.default_rng(0)
    fit = fit_adaptive(
        one_task(np.tile(rng.normal(size=(100, 200)), (copies, 1)), np.tile(np.arange(100) % 2, copies))
    )
    assert fit.error.expected[0] > 0.43
    assert not fit.learnable[0]


@pytest.mark.parametrize("dimension", [8, 300])
def test_rows_shared_with_another_task_do_not_flatter_the_error(dimension):
    sample = draw(0, [150], dimension=dimension, separation=0)
    twice = sample.with_task(sample.training.features, sample.training.labels)
    assert fit_adaptive(twice.training).error.expected.min() > 0.4


def test_a_task_whose_few_rows_are_in_a_larger_one_still_borrows_from_it():
    sample = draw(0, [20, 400], dimension=200)
    features, labels = sample.training.features.copy(), sample.training.labels.copy()
    features[20:40], labels[20:40] = features[:20], labels[:20]
    overlapping = replace(sample.training, features=features, labels=labels)
    assert sample.error(fit_linear(overlapping)) < sample.error(fit_linear(sample.training)) + 0.02


def test_rows_that_are_equal_by_chance_are_not_copies():
    switches = np.random.default_rng(0).integers(2, size=(200, 3))
    fit = fit_adaptive(one_task(switches.astype(float), switches[:, 0] ^ switches[:, 1]))
    assert fit.error.expected[0] < 0.03


@pytest.mark.parametrize("dimension", [49, 50, 400])
def test_the_length_of_a_row_of_counts_is_kept_where_it_is_the_signal(dimension):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2400)
    counts = (
        rng.exponential(size=(2400, dimension))
        * (rng.random((2400, dimension)) > 0.3)
        * (1 + labels[:, None])
    )
    sample = Draw(one_task(counts[:400], labels[:400]), counts[400:], labels[400:])
    by_length = np.mean((sample.features.mean(axis=1) > 0.97) != sample.labels)  # about the best rule
    assert sample.error(fit_adaptive(sample.training)) < by_length + 0.025


def test_a_constant_column_changes_nothing():
    sample = draw_table(0, [20, 3000], dimension=127, sharpness=20)
    wider = sample.changed(lambda x: np.column_stack([x, np.ones(len(x))]))
    errors = [one.error(fit_linear(one.training)) for one in (sample, wider)]
    assert errors[1] == pytest.approx(errors[0], abs=0.003)
    assert errors[0] < 1.01 - pooled(sample).score(sample.features, sample.labels)


def test_a_true_correlation_does_no_harm():
    samples, known = (
        [draw_table(seed, [20, 400], sharpness=30) for seed in range(6)],
        KnownParameters(correlation=np.ones((2, 2))),
    )
    gaps = [
        one.error(fit_linear(one.training, known)) - one.error(fit_linear(one.training)) for one in samples
    ]
    assert np.mean(gaps) < 0.003


def test_a_code_for_unknown_is_tamed_in_new_rows_too():
    rng = np.random.default_rng(0)
    clean = draw(0, [600], dimension=10, decay=0).changed(
        lambda x: np.hstack([x, rng.normal(size=(len(x), 20))])
    )
    coded = clean.changed(lambda x: np.where((rng.random(x.shape) < 0.02) & (np.arange(30) >= 10), -9999, x))
    fit = fit_adaptive(coded.training)
    assert coded.error(fit) < clean.error(fit_adaptive(clean.training)) + 0.015
    assert fit.error.low[0] - 0.01 < coded.error(fit) < fit.error.high[0] + 0.01


def test_one_stray_cell_does_not_spoil_the_paper_s_model():
    sample = draw(0, [600], dimension=200, decay=0, separation=2)
    features = sample.training.features.copy()
    features[7, 3] = 9999
    fit = fit_adaptive(replace(sample.training, features=features))
    assert sample.error(fit) < sample.error(fit_adaptive(sample.training)) + 0.005 < 0.045


@pytest.mark.parametrize("shape", [(40, 80), (40, 3), (300, 10)])
def test_zeros_are_not_learnable(shape):
    fit = fit_adaptive(one_task(np.zeros(shape), np.arange(shape[0]) % 2))
    assert not fit.learnable[0]
    assert fit.error.expected[0] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("fit", [fit_adaptive, fit_linear])
def test_one_stray_label_of_a_third_class_changes_little(fit):
    sample = draw_table(0, [5000], dimension=8)
    rows = replace(sample.training, labels=np.append(2, sample.training.labels[1:]), n_classes=3)
    stray = fit(rows)
    assert stray.learnable[0]
    assert sample.log_loss(stray) < 1.1 * sample.log_loss(fit(sample.training))


@pytest.mark.parametrize(("dimension", "jitter", "relabeled"), [(200, 1e-4, 0), (8, 0.01, 0), (200, 0, 15)])
def test_copies_that_differ_a_little_do_not_flatter_the_error(dimension, jitter, relabeled):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(100, dimension)), np.arange(100) % 2
    copies = np.vstack([rows, rows + jitter * rng.normal(size=rows.shape)])
    fit = fit_adaptive(one_task(copies, np.append(labels, labels ^ (np.arange(100) < relabeled))))
    assert fit.error.expected[0] > 0.4


@pytest.mark.parametrize("dimension", [1, 2, 10])
def test_distinct_rows_are_all_kept(dimension):
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(200, dimension))
        kept, *_ = separate_twins(one_task(rows, np.arange(200) % 2), rows.astype(np.float32), [])
        assert len(kept) == 200


def gaussian_classes(n_rows, dimension=5):
    labels = np.arange(n_rows) % 2
    noise = np.random.default_rng(n_rows).normal(size=(n_rows, dimension))
    return noise + 1.5 * (2 * labels[:, None] - 1) / np.sqrt(dimension), labels  # a Bayes risk of 6.7%


def test_gaussian_tasks_whose_labels_are_of_one_class_still_tell_both_classes():
    (rows, labels), fresh = gaussian_classes(140), gaussian_classes(2000)
    each_class_apart = TrainingSet(rows, labels, labels, 2, 2)
    first_of_one_class = replace(each_class_apart, tasks=1 - labels * (np.arange(140) < 40))
    for training in (each_class_apart, first_of_one_class):
        assert Draw(training, *fresh).error(fit_adaptive(training)) < 0.12


def test_unlabelled_rows_of_classes_with_unequal_spreads_are_not_taken_for_the_papers_model():
    for seed in range(4):
        labels = np.arange(2500) % 2
        noise = np.random.default_rng(seed).normal(size=(2500, 20))
        rows = np.where(labels[:, None], 2 * noise, noise + 0.45)
        sample = Draw(one_task(rows[:1500], labels[:1500]), rows[1500:], labels[1500:]).keeping_labels(30)
        fit = fit_adaptive(sample.training)
        assert isinstance(fit.paper_model, str)
        assert sample.error(fit) < fit.error.high[0]


def test_many_tiny_tasks_are_learnable_together():
    sample = draw_table(0, [5] * 60, dimension=8)
    fit = fit_adaptive(sample.training)
    assert fit.learnable.all()
    assert fit.error.expected.mean() == pytest.approx(sample.error(fit), abs=0.07)


def interacting(n_rows, n_constant=0):
    rows = np.random.default_rng(n_rows).normal(size=(n_rows, 4))
    return np.hstack([np.zeros((n_rows, n_constant)), rows]), (rows[:, 0] * rows[:, 1] > 0).astype(int)


def test_constant_columns_do_not_crowd_out_those_that_interact():
    sample = Draw(one_task(*interacting(1000, 140)), *interacting(2000, 140))
    assert "trees" in (fit := fit_adaptive(sample.training)).learners[0]
    assert sample.error(fit) < 0.03


@pytest.mark.parametrize("sign", [1, -1])
def test_a_true_correlation_lets_a_small_task_borrow_a_curved_boundary_beside_an_unrelated_task(sign):
    (rows, labels), (fresh, truth) = interacting(1060), interacting(2000)
    tasks = np.repeat([0, 1, 2], [10, 1000, 50])
    labels = np.where(tasks == 2, np.arange(1060) % 2, labels ^ ((tasks == 0) & (sign < 0)))
    sample = Draw(TrainingSet(rows, labels, tasks, 2, 3), fresh, truth ^ (sign < 0))
    known = KnownParameters(correlation=np.array([[1.0, sign, 0], [sign, 1, 0], [0, 0, 1]]))
    assert sample.error(fit_adaptive(sample.training, known)) < 0.05


def test_an_unlabelled_copy_of_noise_does_not_flatter_the_error():
    rows = np.tile(np.random.default_rng(0).normal(size=(100, 200)), (2, 1))
    fit = fit_adaptive(one_task(rows, np.append(np.arange(100) % 2, [UNLABELED] * 100)))
    assert fit.error.expected[0] > 0.43


def test_inferred_label_noise_takes_over_only_where_it_promises_a_clearly_lower_error():
    rows, labels = gaussian_classes(600)
    training = one_task(rows, labels ^ (np.arange(600) % 5 == 0))
    inputs = prepared(training, learn_transform(training), KnownParameters(), 0)
    _, own = learn_paper(inputs)
    assert own.paper_model.label_noise[0] == pytest.approx(0.2, abs=0.05)
    as_good = replace(own, learners=[{"paper": 1.0}])
    worse = replace(as_good, error=ErrorEstimate(*np.array([[0.25], [0.22], [0.28]])))
    assert where_it_leads(as_good, own, inputs) is as_good
    assert where_it_leads(worse, own, inputs).error is own.error


def test_a_column_that_counts_the_rows_does_not_hide_copies():
    rows = np.tile(np.random.default_rng(0).normal(size=(300, 6)), (2, 1))
    fit = fit_adaptive(one_task(np.column_stack([rows, np.arange(600)]), np.arange(600) % 300 // 2 % 2))
    assert fit.error.expected[0] > 0.43


def test_many_cases_with_the_same_attributes_keep_their_class_shares():
    rng = np.random.default_rng(0)
    shops = rng.normal(size=(20, 8))
    chances, shop = np.where(shops[:, 0] > 0, 0.3, 0.05), np.arange(2000) % 20
    fit = fit_adaptive(one_task(shops[shop], (rng.random(2000) < chances[shop]).astype(int)))
    assert np.abs(fit.classifier.probabilities(shops, 0)[:, 1] - chances).mean() < 0.05


def test_a_coarse_table_stacked_on_itself_does_not_flatter_the_error():
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(4, size=(300, 4)).astype(float), rng.integers(2, size=300)
    assert fit_adaptive(one_task(np.tile(rows, (3, 1)), np.tile(labels, 3))).error.expected[0] > 0.44


def test_near_copies_are_found_in_the_dense_part_of_skewed_rows_too():
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(300, 6)) * rng.lognormal(0, 0.7, (300, 1)), (3, 1))
    rows += 0.02 * rng.normal(size=rows.shape)
    kept, *_ = separate_twins(one_task(rows, np.arange(900) % 2), rows.astype(np.float32), [])
    assert 290 <= len(kept) <= 310


def test_two_groups_of_unequal_spread_are_learnable_with_no_label():
    rows, labels = load_breast_cancer(return_X_y=True)
    fit = fit_adaptive(one_task(rows, np.full(len(rows), UNLABELED)))
    error = np.mean(fit.inferred_probabilities.argmax(axis=1) != labels)
    assert fit.learnable[0]
    assert min(error, 1 - error) == pytest.approx(fit.error.expected[0], abs=0.03)


def test_noise_with_heavy_tails_is_not_learnable_with_no_label():
    draws = np.random.default_rng(0).exponential(size=(12, 500, 8))
    assert not any(fit_adaptive(one_task(rows, np.full(500, UNLABELED))).learnable[0] for rows in draws)


def test_a_rare_word_weighs_less_than_a_common_one():
    rng = np.random.default_rng(0)
    rows = (rng.random((2000, 2)) < [0.5, 0.005]) - 0.5
    spreads = learn_transform(one_task(rows, np.arange(2000) % 2)).apply(rows).std(axis=0)
    assert spreads[1] < 0.7 * spreads[0]
