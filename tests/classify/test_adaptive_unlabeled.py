from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rough_draws import draw, draw_table
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet


def errors_with_and_without(samples, fit=fit_linear):
    """Mean errors with the unlabelled rows, and with those rows dropped."""
    dropped = [sample.without(sample.training.labels == UNLABELED) for sample in samples]
    return [np.mean([one.error(fit(one.training)) for one in group]) for group in (samples, dropped)]


def with_no_label(features):
    return TrainingSet(features, np.full(len(features), UNLABELED), np.zeros(len(features), dtype=int), 2, 1)


@pytest.mark.parametrize(("n_classes", "decay"), [(2, 0.4), (3, 0.0), (5, 0.2)])
def test_unlabelled_rows_help_where_the_classes_are_clusters(n_classes, decay):
    samples = [
        draw(s, [600], n_classes, separation=2.5, decay=decay).keeping_labels(8 * n_classes) for s in range(5)
    ]
    semi, supervised = errors_with_and_without(samples, fit_adaptive if n_classes == 2 else fit_linear)
    assert semi < 0.8 * supervised


def test_clusters_that_are_not_the_classes_do_not_spoil():
    def with_strangers(seed):
        sample, rng = draw(seed, [500, 300], decay=0.7).keeping_labels(30), np.random.default_rng(seed)
        gap = rng.normal(size=50) * 0.3

        def split(features):
            return features + rng.choice([-1, 1], (len(features), 1)) * gap

        training = replace(sample.training, features=split(sample.training.features))
        return replace(sample, training=training, features=split(sample.features))

    semi, supervised = errors_with_and_without([with_strangers(seed) for seed in range(8)])
    assert semi < supervised + 0.02


def test_categories_are_not_taken_for_the_classes():
    samples = [draw_table(seed, [600, 400, 400], dimension=4, categories=(3, 5, 8)) for seed in range(8)]
    semi, supervised = errors_with_and_without([sample.keeping_labels(20) for sample in samples])
    assert semi < supervised + 0.02


def test_it_is_within_a_point_of_the_paper_method_on_the_papers_model():
    samples = [draw(seed, [400, 100], dimension=200, decay=0).keeping_labels(6) for seed in range(3)]
    gaps = [one.error(fit_adaptive(one.training)) - one.error(fit_paper(one.training)) for one in samples]
    assert np.mean(gaps) < 0.01


def test_inferred_probabilities_follow_the_order_of_the_rows():
    rows = draw(0, [200, 200], 3, separation=3, shift=1.0).training
    order = np.random.default_rng(0).permutation(400)
    truth, hidden = rows.labels[order], np.arange(400) % 4 > 0
    fit = fit_adaptive(
        TrainingSet(rows.features[order], np.where(hidden, UNLABELED, truth), rows.tasks[order], 3, 2)
    )
    assert np.mean(fit.inferred_probabilities.argmax(axis=1) == truth[hidden]) > 0.9
    assert fit.iteration is not None

    labelled = fit_adaptive(rows)
    assert labelled.iteration is None
    assert labelled.inferred_probabilities is None


def test_a_task_with_no_label_follows_its_neighbour_with_a_wide_interval():
    sample = draw(0, [300, 400], 3, separation=2.5, shift=1.0).keeping_labels(0)
    fit = fit_adaptive(sample.training)
    assert fit.error.low[0] - 0.02 < sample.error(fit) < 0.12
    assert fit.error.high[0] > 3 * fit.error.high[1]


def test_a_given_correlation_tells_a_task_with_no_label_which_way_round_it_is():
    sample = draw(0, [300, 400]).keeping_labels(0)
    opposed = sample.relabeled(np.where(sample.training.tasks, 1 - sample.training.labels, UNLABELED))
    fit = fit_adaptive(opposed.training, KnownParameters(correlation=np.array([[1, -0.9], [-0.9, 1]])))
    assert opposed.error(fit) < 0.15
    assert not fit_adaptive(opposed.training, KnownParameters(correlation=np.eye(2))).learnable[0]


def test_with_no_label_clusters_are_found_in_any_units():
    sample = draw(0, [600], separation=2.5, decay=0)
    scales = 10 ** np.random.default_rng(0).uniform(-3, 3, 50)
    fit = fit_adaptive(with_no_label(sample.training.features * scales + 1000))
    error = replace(sample, features=sample.features * scales + 1000).error(fit)
    assert min(error, 1 - error) < 0.03
    assert fit.up_to_label_swap[0]


def test_with_no_label_correlated_noise_in_any_units_is_not_learnable():
    scales = 10 ** np.random.default_rng(0).uniform(-3, 3, 50)
    noise = [draw(seed, [300], separation=0, decay=0.8).training.features * scales for seed in range(20)]
    assert np.mean([fit_adaptive(with_no_label(features)).learnable[0] for features in noise]) <= 0.1
