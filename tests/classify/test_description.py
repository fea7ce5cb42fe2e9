from dataclasses import replace

import numpy as np
import pytest

from benchmarks.model_draws import Setting, in_other_units
from mtbayes.classify.adaptive import fit_adaptive
from mtbayes.classify.fit import ErrorEstimate, PaperModel
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.paper.description import describe
from mtbayes.classify.paper.given_sigma import checked_rows
from mtbayes.classify.paper.solution import solve
from mtbayes.classify.training import KnownParameters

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
        return fit_adaptive(rows, known).paper_model

    rows = setting.draw(0).training
    shared_noise = np.random.default_rng(0).standard_normal((len(rows.features), 1))
    assert "two classes" in reason(replace(rows, n_classes=3))
    assert "isotropic" in reason(replace(rows, features=rows.features * np.linspace(0.2, 2, 150)))
    assert "isotropic" in reason(replace(rows, features=rows.features + 0.3 * shared_noise))
    assert "more common" in reason(replace(setting, share=0.75).draw(0).training)
    assert "centre and scale" in reason(replace(rows, features=rows.features + 5), setting.known)
