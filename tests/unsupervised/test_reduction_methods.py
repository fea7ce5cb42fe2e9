import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import kl_div
from sklearn import datasets, decomposition

from benchmarks import shapes
from mtbayes.unsupervised import nmf
from mtbayes.unsupervised.autoencoder import fit_autoencoder, loss_and_gradients
from mtbayes.unsupervised.dictionary import fit_dictionary
from mtbayes.unsupervised.gaussian import Gaussian
from mtbayes.unsupervised.nmf import fit_nmf
from mtbayes.unsupervised.pca import fit_pca
from mtbayes.unsupervised.reduction import reconstruction_error
from mtbayes.unsupervised.sparse_coding import lasso_codes
from mtbayes.unsupervised.topics import fit_topics

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=["iris", "wine", "digits"])
def rows(request):
    return getattr(datasets, f"load_{request.param}")().data


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-5, 1e3)])
def test_pca_matches_the_singular_value_decomposition(rows, unit, origin):
    left, values, right = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    moved = rows * unit + origin
    fit = fit_pca(moved, 2)
    np.testing.assert_allclose(np.abs(fit.components), np.abs(right[:2]), atol=1e-6)
    np.testing.assert_allclose(np.abs(fit.embedding) / unit, np.abs(left * values)[:, :2], atol=1e-4)
    np.testing.assert_allclose(fit.explained_variance_ratio, values[:2] ** 2 / np.sum(values**2), rtol=1e-5)
    assert reconstruction_error(moved, fit) / unit**2 == pytest.approx(np.sum(values[2:] ** 2) / rows.size)


def test_nmf_matches_scikit_learn(rows):
    fit, theirs = fit_nmf(rows, 3), decomposition.NMF(3, random_state=0).fit(rows)
    assert reconstruction_error(rows, fit) <= 1.0001 * theirs.reconstruction_err_**2 / rows.size
    assert min(fit.embedding.min(), fit.components.min()) >= 0


def test_nmf_in_rounds_and_in_tiny_units_is_as_good(monkeypatch):
    rows = datasets.load_digits().data
    expected = reconstruction_error(rows, fit_nmf(rows, 5))
    monkeypatch.setattr(nmf, "ROUND_OPERATIONS", 0)
    fit = fit_nmf(rows * 1e-12, 5)
    assert fit.converged
    assert reconstruction_error(rows * 1e-12, fit) * 1e24 == pytest.approx(expected, rel=0.02)


def test_nmf_codes_are_non_negative_least_squares(rows):
    model = fit_nmf(rows, 3).model
    expected = [nnls(model.components.T, row)[0] for row in rows[::10]]
    np.testing.assert_allclose(model.encode(rows[::10]), expected, atol=1e-4 * rows.max())


@pytest.mark.parametrize("unit", [1, 1e-40])
def test_topics_are_as_likely_as_scikit_learns(unit):
    counts = shapes.counts(np.random.default_rng(0))[0].astype(float)
    fit, theirs = fit_topics(counts * unit, 3), decomposition.NMF(3, solver="mu", beta_loss=1, random_state=0)
    loss = kl_div(counts, fit.model.decode(fit.embedding) / unit).sum()
    assert loss <= 1.002 * theirs.fit(counts).reconstruction_err_ ** 2 / 2
    np.testing.assert_allclose(fit.components.sum(axis=1), 1)


def test_a_gaussian_fills_and_draws_as_the_closed_form_says():
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(np.zeros(5), 0.7 ** np.abs(np.subtract.outer(range(5), range(5))), 20_000)
    covariance = np.cov(rows.T)
    model = Gaussian.fit(np.where(rng.random(rows.shape) < 0.2, np.nan, rows))
    row, slopes = (
        np.array([[np.nan, np.nan, 2, -1, 0.5]]),
        covariance[:2, 2:] @ np.linalg.inv(covariance[2:, 2:]),
    )
    np.testing.assert_allclose(model.filled(row)[0, :2], slopes @ row[0, 2:], atol=0.06)
    draws = model.drawn(np.tile(row, (5000, 1)), rng)[:, :2]
    np.testing.assert_allclose(np.cov(draws.T), covariance[:2, :2] - slopes @ covariance[2:, :2], atol=0.05)


def test_a_spike_in_a_rare_column_is_not_carried_into_another():
    rows = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 0, 0]
    rows[0, 1:] = 1
    assert Gaussian.fit(rows).filled(np.array([[0, 16, np.nan]]))[0, 2] < 1


def test_lasso_matches_scikit_learn():
    rows, atoms = shapes.sparse_mixtures(np.random.default_rng(0), 50, 16, 24)
    codes = lasso_codes(rows, atoms, np.array(0.1), np.zeros((50, 24)), 500)
    np.testing.assert_allclose(codes, decomposition.sparse_encode(rows, atoms, alpha=0.1), atol=1e-5)


@pytest.mark.parametrize(("shape", "unit"), [((5000, 32, 48), 1), ((1500, 20, 50), 1e-30)])
def test_dictionary_recovers_planted_atoms(shape, unit):
    rows, atoms = shapes.sparse_mixtures(np.random.default_rng(0), *shape)
    fit = fit_dictionary(rows * unit, len(atoms))
    assert shapes.share_recovered(atoms, fit.components) >= 0.9
    assert np.count_nonzero(fit.embedding, axis=1).mean() < 4
    assert reconstruction_error(rows * unit, fit) < 0.02 * rows.var() * unit**2


def test_autoencoder_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    rows, layers = (
        rng.normal(size=(7, 3)),
        [rng.normal(size=shape) for shape in [(4, 5), (6, 2), (3, 5), (6, 3)]],
    )
    _, gradients = loss_and_gradients(rows, layers)
    for depth, gradient in enumerate(gradients):
        nudge = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (
            loss_and_gradients(rows, [*layers[:depth], layers[depth] + by, *layers[depth + 1 :]])[0]
            for by in (nudge, -nudge)
        )
        assert np.sum(gradient * nudge) == pytest.approx((up - down) / 4, rel=1e-5)


def test_autoencoder_beats_pca_on_digits():
    rows = datasets.load_digits().data
    fit = fit_autoencoder(rows, 2)
    assert fit.converged
    assert reconstruction_error(rows, fit) < 0.85 * reconstruction_error(rows, fit_pca(rows, 2))


@pytest.mark.parametrize("fit", [fit_nmf, fit_dictionary, fit_autoencoder])
def test_stopping_early_is_reported(fit):
    assert not fit(datasets.load_digits().data, 5, max_iterations=3).converged
