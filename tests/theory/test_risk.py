import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from mtbayes.errors import InvalidInput
from mtbayes.theory.correlation import to_correlation, undo_rounding, uniform_correlation
from mtbayes.theory.problem import Problem
from mtbayes.theory.psi import psi
from mtbayes.theory.risk import bayes_risk

SLACK = 1e-9


@st.composite
def problems(draw):
    """Up to five tasks, often with no labels, no rows or a singular correlation."""
    n_tasks = draw(st.integers(1, 5))
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    factors = rng.normal(size=(n_tasks, draw(st.integers(1, 6))))
    return Problem.single(
        10 ** rng.uniform(-1.5, 1.5, n_tasks),
        10 ** rng.uniform(-2, 1.5, n_tasks) * (rng.random(n_tasks) > 0.1),
        rng.choice([0, 0, 1e-4, 0.3, 1], n_tasks),
        to_correlation(factors @ factors.T),
    )


@pytest.mark.parametrize("overlap", [1e-12, 1e-6, 0.01, 0.7, 3, 25, 90])
def test_psi_and_its_slope_match_the_definition_in_high_precision(overlap):
    def definition(g):
        return mpmath.quad(lambda z: mpmath.tanh(g + mpmath.sqrt(g) * z) * mpmath.npdf(z), range(-14, 15, 2))

    with mpmath.workdps(40):
        g, step = mpmath.mpf(overlap), mpmath.mpf(overlap) * 1e-10
        expected, difference = definition(g), (definition(g + step) - definition(g - step)) / (2 * step)
    value, slope = psi(np.array([overlap]))
    assert value[0] == pytest.approx(float(expected), rel=1e-12, abs=0)
    assert slope[0] == pytest.approx(float(difference), abs=1e-10)


def test_one_labelled_task_has_a_closed_form():
    snr, alpha = 2.5, 0.7
    result = bayes_risk(Problem.single([snr], [alpha], [1], [[1]]))
    assert result.risk[0, 0] == pytest.approx(norm.sf(np.sqrt(alpha * snr**2 / (1 + alpha * snr))), rel=1e-13)


@given(problems())
def test_the_solution_satisfies_the_papers_equation(problem):
    result = bayes_risk(problem)
    signal = problem.correlation[0] * np.sqrt(np.outer(problem.snr, problem.snr))
    inverse = np.linalg.inv(np.eye(problem.n_tasks) + np.diag((problem.alpha * result.q_v)[0]) @ signal)
    np.testing.assert_allclose(result.q_u[0], np.diag(signal - signal @ inverse), rtol=1e-8, atol=1e-11)
    assert np.array_equal(result.feasible, result.risk < 0.5)


@given(problems())
def test_risk_lies_between_the_oracle_and_the_task_alone(problem):
    result = bayes_risk(problem)
    assert (result.risk_oracle <= result.risk).all()
    assert (result.risk <= result.risk_alone).all()


@given(problems())
def test_uncorrelated_tasks_decouple(problem):
    together = bayes_risk(Problem(problem.snr, problem.alpha, problem.eta, np.eye(problem.n_tasks)[None]))
    apart = bayes_risk(
        Problem(problem.snr.T, problem.alpha.T, problem.eta.T, np.ones((problem.n_tasks, 1, 1)))
    )
    np.testing.assert_allclose(together.risk[0], apart.risk[:, 0], atol=SLACK)
    np.testing.assert_allclose(bayes_risk(problem).risk_alone[0], apart.risk[:, 0], atol=SLACK)


@given(problems())
def test_identical_tasks_pool(problem):
    snr, alpha, eta = problem.snr[0, 0], problem.alpha[0] + 0.01, problem.eta[0]
    same = bayes_risk(Problem.single([snr] * len(alpha), alpha, eta, np.ones((len(alpha), len(alpha)))))
    pooled = bayes_risk(Problem.single([snr], [alpha.sum()], [alpha @ eta / alpha.sum()], [[1]]))
    np.testing.assert_allclose(same.risk[0], pooled.risk[0, 0], atol=SLACK)


@given(problems(), st.floats(0, 2), st.floats(0, 1))
def test_more_rows_or_labels_never_hurt(problem, more_rows, more_labels):
    first = np.arange(problem.n_tasks) == 0
    alpha, eta = problem.alpha + more_rows * first, problem.eta + (1 - problem.eta) * more_labels * first
    richer = bayes_risk(Problem(problem.snr, alpha, eta, problem.correlation))
    assert (richer.risk <= bayes_risk(problem).risk + SLACK).all()


@pytest.mark.parametrize(("n_tasks", "correlation"), [(1, 0), (2, 0.5), (3, -0.4), (10, 1)])
def test_the_phase_transition_is_where_the_closed_form_puts_it(n_tasks, correlation):
    def solved(factor):
        snr = np.full(n_tasks, factor / np.sqrt(1 + (n_tasks - 1) * correlation**2))
        return bayes_risk(Problem.single(snr, snr**0, snr * 0, uniform_correlation(correlation, n_tasks)))

    assert (solved(1).risk == 0.5).all()
    assert not solved(1).feasible.any()
    assert (solved(1 + 1e-12).risk < 0.5).all()
    assert solved(1 + 1e-12).up_to_label_swap.all()


def test_a_task_with_no_rows_learns_from_its_neighbours_but_does_not_link_them():
    chain = [[1, 0.6, 0], [0.6, 1, 0.6], [0, 0.6, 1]]
    stuck = bayes_risk(Problem.single([1, 1, 0.9], [1, 0, 1], [1, 0, 0], chain))
    assert stuck.feasible[0].tolist() == [True, True, False]
    assert not stuck.up_to_label_swap.any()
    unsigned = bayes_risk(Problem.single([1, 1, 2], [1, 0, 1], [1, 0, 0], chain))
    assert unsigned.up_to_label_swap[0].tolist() == [False, True, True]


@given(st.integers(0, 2**31))
def test_extreme_parameters_stay_in_range(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([1e-300, 1e-12, 1e-3, 1, 1e6, 1e12], (2, 200, 3))
    correlation = uniform_correlation(rng.choice([-0.5, 0, 1e-200, 0.3, 1], 200), 3)
    result = bayes_risk(Problem(*values, rng.choice([0, 1e-300, 1e-9, 1], (200, 3)), correlation))
    assert ((result.risk_oracle <= result.risk) & (result.risk <= 0.5)).all()


@given(st.integers(0, 2**31), st.integers(3, 30))
def test_a_rounded_singular_matrix_is_repaired(seed, n_tasks):
    factors = np.random.default_rng(seed).normal(size=(n_tasks, 2))
    rounded = to_correlation(factors @ factors.T).round(2)
    repaired = undo_rounding(rounded)
    assert np.linalg.eigvalsh(repaired)[0] > -1e-12
    assert abs(repaired - rounded).max() < 0.006


def test_a_matrix_that_no_rounding_explains_is_refused():
    with pytest.raises(InvalidInput, match="semidefinite"):
        undo_rounding(uniform_correlation(-0.52, 3))
