import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.model_draws import Setting, in_other_units
from mtbayes.classify.paper import ModelFit, fit_if_model_holds, fit_paper
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet

NOTHING = KnownParameters()


@pytest.mark.parametrize(
    "setting",
    [
        Setting((3, 2), (100, 300), (0, 0), 0.6, dimension=100),
        Setting((30, 2), (10, 30), (200, 300), 0.6, dimension=100),
        Setting((4,), (20,), (0,), dimension=50),
        Setting((9,), (200,), (100,), share=0.2, dimension=50, label_noise=0.2),
        Setting((9,), (200,), (100,), dimension=50, n_classes=6),
    ],
)
def test_rows_of_the_model_get_the_papers_fit(setting):
    for seed in range(5):
        rows = in_other_units(setting.draw(seed).training, seed)[0]
        offered = fit_if_model_holds(rows, NOTHING, 0)
        assert isinstance(offered, ModelFit)
        np.testing.assert_array_equal(offered.fit.classifier.weights, fit_paper(rows).classifier.weights)


def test_held_out_logits_are_in_the_order_of_the_rows_and_err_as_new_rows_do():
    setting = Setting((2, 2), (600, 600), (50, 50), 0.6, dimension=400)
    rows, order = setting.draw(0).training, np.random.default_rng(0).permutation(1300)
    labels = rows.labels[order]
    held_out = fit_if_model_holds(
        TrainingSet(rows.features[order], labels, rows.tasks[order], 2, 2), NOTHING, 0
    ).held_out
    error = np.mean(held_out.argmax(axis=1) != labels[labels != UNLABELED])
    assert error == pytest.approx(setting.theory.risk.mean(), abs=0.02)


@pytest.mark.parametrize("n_labeled", [4, 2000])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows * np.geomspace(0.1, 10, 400), "isotropic"),
        (lambda rows: rows + np.roll(rows, 1, axis=1), "isotropic"),
        (lambda rows: np.maximum(rows, 0), "counts"),
    ],
)
def test_other_rows_are_refused_without_a_copy(change, reason, n_labeled):
    rows = Setting((3,), (n_labeled,), (2000 - n_labeled,), dimension=400).draw(0).training
    rows = replace(rows, features=change(rows.features))
    tracemalloc.start()
    refusal = fit_if_model_holds(rows, NOTHING, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reason in refusal
    assert peak < rows.features.nbytes / 8
