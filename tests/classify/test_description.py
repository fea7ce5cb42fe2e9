from dataclasses import replace

import numpy as np
import pytest

from benchmarks.model_draws import Setting, exact_error, in_other_units
from mtbayes.classify.fit import ErrorEstimate, PaperModel
from mtbayes.classify.paper import fit_if_model_holds, fit_paper
from mtbayes.classify.paper.description import describe
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.solution import solve
from mtbayes.classify.training import KnownParameters, TrainingSet

SUPERVISED = Setting((3, 2), (300, 600), (0, 0), 0.6, dimension=150)
FEW_LABELS = Setting((3, 2), (10, 30), (300, 600), 0.6, dimension=150)


def described(rows, known, error):
    return describe(solve(checked_rows(rows, known), known.correlation), known, error)


def around(expected):
    return ErrorEstimate(expected, expected - 0.02, expected + 0.02)


@pytest.mark.parametrize("setting", [SUPERVISED, FEW_LABELS])
def test_the_model_is_recovered_from_rows_in_any_units(setting):
    risk = setting.theory.risk[0]
    models = [
        described(in_other_units(setting.draw(seed).training)[0], KnownParameters(), around(risk))[0]
        for seed in range(20)
    ]
    assert all(isinstance(model, PaperModel) for model in models)
    np.testing.assert_allclose(np.mean([model.snr for model in models], axis=0), setting.snr, rtol=0.06)
    assert np.mean([model.correlation[0, 1] for model in models]) == pytest.approx(0.6, abs=0.04)
    np.testing.assert_allclose(np.mean([model.bayes_risk for model in models], axis=0), risk, atol=0.01)


def test_given_parameters_give_the_formula_itself():
    model = fit_paper(FEW_LABELS.draw(0).training, FEW_LABELS.known).paper_model
    np.testing.assert_allclose(model.bayes_risk, FEW_LABELS.theory.risk[0], rtol=1e-9)


def test_an_error_just_under_the_floor_is_raised_to_it():
    risk = SUPERVISED.theory.risk[0]
    model, error = described(
        SUPERVISED.draw(0).training, SUPERVISED.known, around(risk + np.array([-0.025, 0.01]))
    )
    np.testing.assert_allclose(error.expected, [model.bayes_risk[0], risk[1] + 0.01])
    assert (error.high >= error.expected).all()


@pytest.mark.parametrize("miss", [-0.12, 0.2])
def test_an_error_far_from_the_formula_withholds_it(miss):
    setting = replace(SUPERVISED, snr=(1, 1))
    error = around(setting.theory.risk[0] + miss)
    reason, kept = described(setting.draw(0).training, KnownParameters(), error)
    assert "disagrees" in reason
    assert kept is error


@pytest.mark.parametrize("setting", [SUPERVISED, FEW_LABELS])
def test_each_departure_from_the_model_has_its_reason(setting):
    def reason(rows, known=KnownParameters()):  # noqa: B008
        return fit_if_model_holds(rows, known, 0)

    rows = setting.draw(0).training
    shared_noise = np.random.default_rng(0).standard_normal((len(rows.features), 1))
    assert "isotropic" in reason(replace(rows, features=rows.features * np.linspace(0.2, 2, 150)))
    assert "isotropic" in reason(replace(rows, features=rows.features + 0.3 * shared_noise))
    assert "centre and scale" in reason(replace(rows, features=rows.features + 5), setting.known)


@pytest.mark.parametrize(
    "setting",
    [
        Setting((4, 3), (100, 400), (400, 200), 0.6, (0.1, 0.5), 150, (0, 0.25), center_known=False),
        Setting((4, 3), (100, 400), (400, 200), 0.6, dimension=150, label_noise=(0.15, 0), n_classes=4),
    ],
)
def test_shares_label_noise_and_many_classes_are_recovered(setting):
    models = [fit_paper(in_other_units(setting.draw(seed).training)[0]).paper_model for seed in range(8)]

    def mean(field):
        return np.mean([getattr(model, field) for model in models], axis=0)

    np.testing.assert_allclose(mean("snr"), setting.snr, rtol=0.06)
    np.testing.assert_allclose(mean("positive_share"), setting.share, atol=0.015)
    np.testing.assert_allclose(mean("label_noise"), setting.label_noise, atol=0.03)
    np.testing.assert_allclose(mean("bayes_risk"), setting.theory.risk[0], atol=0.01)
    assert not mean("center_known")


def test_many_classes_of_unequal_sizes_are_fitted_but_have_no_bayes_risk():
    sample = Setting((3,), (900,), (0,), dimension=100, n_classes=3).draw(0)
    rows = sample.training
    kept = (rows.labels == 0) | (np.arange(900) % 4 == 0)
    fit = fit_paper(TrainingSet(rows.features[kept], rows.labels[kept], rows.tasks[kept], 3, 1))
    assert "unequal sizes" in fit.paper_model
    mixture = replace(sample.mixture, shares=np.array([[4, 1, 1]]) / 6)
    assert exact_error(fit.classifier, mixture) == pytest.approx(fit.error.expected, abs=0.015)
