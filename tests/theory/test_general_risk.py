"""The Bayes risk with uneven classes, wrong labels and many classes."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import softmax
from scipy.stats import norm

from mtbayes.theory import phases
from mtbayes.theory.correlation import uniform_correlation
from mtbayes.theory.overlaps import solve_overlaps
from mtbayes.theory.problem import Problem
from mtbayes.theory.recovery import GeneralRecovery
from mtbayes.theory.risk import bayes_risk, risk_at

SLACK = 1e-7


def problems(count, n_tasks, seed=0):
    """Mostly near a transition, where about one in five has a hard phase."""
    rng, shape = np.random.default_rng([seed, n_tasks]), (count, n_tasks)
    n_classes = rng.choice([2, 2, 2, 2, 3, 10, 100], (count, 1))
    share = np.where((n_classes > 2) | (rng.random(shape) < 0.25), 0.5, 10 ** rng.uniform(-3, -0.5, shape))
    alpha = 10 ** rng.uniform(-1, 1.5, shape)
    snr = 10 ** rng.uniform(-0.5, 0.15, shape) * n_classes / (8 * share * (1 - share) * np.sqrt(alpha))
    factors = rng.normal(size=(*shape, n_tasks + 1))
    factors /= np.linalg.norm(factors, axis=2, keepdims=True)
    strength = rng.random((count, 1, 1)) ** 2
    return Problem(
        snr,
        alpha * (rng.random(shape) > 0.05),
        np.where(rng.random(shape) < 0.6, 0, 10 ** rng.uniform(-4, 0, shape)),
        strength * factors @ factors.mT + (1 - strength) * np.eye(n_tasks),
        share,
        rng.choice([0, 0, 0.1, 0.4], shape),
        n_classes,
        rng.random((count, 1)) < 0.1,
    )


@pytest.fixture(scope="module", params=[1, 2, 3])
def solved(request):
    problem = problems(600, request.param)
    return problem, bayes_risk(problem)


def recovery(overlaps, eta, **extensions):
    problem = Problem.single([1], [1], [eta], [[1]], **extensions)
    return GeneralRecovery.of(problem)(np.reshape(overlaps, (-1, 1, 1)))[0].ravel()


@pytest.mark.parametrize(("share", "noise"), [(0.5, 0.2), (0.2, 0), (0.03, 0.35), (0.999, 1e-9)])
def test_two_classes_are_recovered_as_the_definition_says(share, noise):
    overlaps, z = np.array([1e-3, 0.1, 0.7, 3, 12, 50, 200])[:, None], np.linspace(-12, 12, 2001)

    def sureness(prior):
        if prior in (0, 1):
            return 1
        field = np.log(prior / (1 - prior)) / 2 + np.sqrt(overlaps) * z
        squares = prior * np.tanh(field + overlaps) ** 2 + (1 - prior) * np.tanh(field - overlaps) ** 2
        return simpson(squares * norm.pdf(z), x=z)

    says = share * (1 - noise) + (1 - share) * noise
    labeled = says * sureness(share * (1 - noise) / says) + (1 - says) * sureness(share * noise / (1 - says))
    expected = 0.3 * labeled + 0.7 * sureness(share) - (2 * share - 1) ** 2
    np.testing.assert_allclose(
        recovery(overlaps, 0.3, positive_share=share, label_noise=noise), expected, rtol=1e-7
    )


@pytest.mark.parametrize(("n_classes", "overlap"), [(3, 0.5), (10, 2), (100, 5)])
def test_many_classes_are_recovered_and_misread_as_in_a_simulation(n_classes, overlap):
    rng, n_rows = np.random.default_rng(0), 2_000_000 // n_classes
    scores = np.sqrt(2 * overlap) * rng.standard_normal((n_rows, n_classes))
    scores[:, 0] += 2 * overlap
    problem = Problem.single([1], [1], [0], [[1]], n_classes=n_classes)
    slack = 1.5 / np.sqrt(n_rows)
    assert risk_at(np.array([[overlap]], float), problem) == pytest.approx(
        np.mean(scores.argmax(axis=1) > 0), abs=slack
    )
    labels = (rng.random(n_rows) < 0.3) * rng.integers(1, n_classes, n_rows)
    scores[np.arange(n_rows // 2), labels[: n_rows // 2]] += np.log(0.7 * (n_classes - 1) / 0.3)
    expected = (n_classes * softmax(scores, axis=1)[:, 0].mean() - 1) / (n_classes - 1)
    assert recovery(overlap, 0.5, n_classes=n_classes, label_noise=0.3) == pytest.approx(expected, abs=slack)


def test_the_risks_are_in_order(solved):
    _, result = solved
    assert 0.03 < result.hard_phase.mean() < 0.5
    ordered = [result.risk_oracle, result.risk, result.risk_message_passing, result.risk_guessing]
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert (result.risk <= result.risk_alone).all()
    assert np.array_equal(result.feasible, result.q_u > 0)


def test_the_defaults_give_the_papers_result(solved):
    problem = Problem(*list(vars(solved[0]).values())[:4])
    problem.snr = problem.snr * solved[0].class_variance
    paper = bayes_risk(problem)
    assert not paper.hard_phase.any()
    assert np.array_equal(bayes_risk(replace(problem, center_known=True)).risk, paper.risk)
    nearly = bayes_risk(replace(problem, label_noise=1e-30))  # takes the general solver
    for field in ("risk", "risk_message_passing", "risk_alone", "q_v", "feasible", "up_to_label_swap"):
        np.testing.assert_allclose(getattr(nearly, field), getattr(paper, field), atol=1e-6)


def test_a_share_and_its_complement_agree(solved):
    problem, result = solved
    mirrored = bayes_risk(replace(problem, positive_share=1 - problem.positive_share))
    np.testing.assert_allclose(mirrored.risk, result.risk, atol=1e-9)
    np.testing.assert_allclose(mirrored.risk_message_passing, result.risk_message_passing, atol=1e-9)


@pytest.mark.parametrize("field", ["alpha", "eta", "label_noise", "center_known"])
def test_more_data_cleaner_labels_or_a_known_centre_never_hurt(solved, field):
    problem, result = solved
    step = np.random.default_rng(0).random(problem.snr.shape) ** 4
    better = {
        "alpha": problem.alpha * (1 + step) + step / 10,
        "eta": problem.eta + (1 - problem.eta) * step / 10,
        "label_noise": problem.label_noise * (1 - step),
        "center_known": True,
    }
    richer = bayes_risk(replace(problem, **{field: better[field]}))
    assert (richer.risk <= result.risk + SLACK).all()
    assert (richer.risk_message_passing <= result.risk_message_passing + SLACK).all()
    assert (richer.risk < result.risk - 1e-4).any()


def test_a_result_does_not_depend_on_the_rest_of_the_batch(solved):
    problem, result = solved
    for at in range(12):
        assert np.array_equal(bayes_risk(problem[at : at + 1]).risk[0], result.risk[at])


@pytest.mark.parametrize("n_tasks", [1, 2, 3])
def test_plain_iteration_from_every_corner_finds_the_same(n_tasks):
    problem = problems(150, n_tasks, seed=1)
    signal = problem.correlation * np.sqrt(problem.snr[:, None] * problem.snr[:, :, None])
    of_overlap = GeneralRecovery.of(problem).times((2 * problem.alpha / problem.n_classes).T)

    def precision(q):
        return of_overlap(q.mT)[0].mT

    q = np.array([np.where(corner, problem.snr, 1e-9) for corner in product([0, 1], repeat=n_tasks)])
    for _ in range(250):
        gain = np.eye(n_tasks) + precision(q)[..., None] * signal
        last, q = q, np.einsum("...tt->...t", signal - signal @ np.linalg.inv(gain)).clip(0)
    settled = (abs(q - last) <= 1e-10 * q + 1e-11 * (q < 1e-9)).all(axis=(0, 2))
    steps = np.linspace(0, 1, 201)[:, None, None, None]
    integral = simpson(precision(q * steps**2) * 2 * q * steps, dx=1 / 200, axis=0)
    potential = (precision(q) * (problem.snr - q) + integral).sum(axis=2) - np.linalg.slogdet(gain)[1]

    found = solve_overlaps(problem)
    assert settled.mean() > 0.7
    np.testing.assert_allclose(found.q_u_message_passing[settled], q[0, settled], rtol=1e-6, atol=1e-8)
    best = q[potential.argmax(axis=0), np.arange(len(problem))]
    np.testing.assert_allclose(found.q_u[settled], best[settled], rtol=1e-6, atol=1e-8)


def test_with_many_tasks_best_responses_nearly_always_find_the_best_corner(monkeypatch):
    problem = problems(200, 6)
    by_responses = solve_overlaps(problem)
    monkeypatch.setattr(phases, "_MAX_TASKS_FOR_CORNERS", 6)
    by_corners = solve_overlaps(problem)
    assert (by_corners.q_u > by_corners.q_u_message_passing).any(axis=1).sum() > 30
    assert (~np.isclose(by_responses.q_u, by_corners.q_u, rtol=1e-5)).any(axis=1).sum() <= 1


@pytest.mark.parametrize(
    ("extensions", "variance"), [({"positive_share": 0.05}, 0.19), ({"n_classes": 3}, 2 / 3)]
)
def test_message_passing_starts_where_the_closed_form_puts_it(extensions, variance):
    def overlap(factor):
        snr = np.full(2, factor / variance / np.sqrt(1 + 0.5**2))
        problem = Problem.single(snr, [1, 1], [0, 0], uniform_correlation(0.5, 2), **extensions)
        return solve_overlaps(problem).q_u_message_passing

    assert (overlap(1 - 1e-6) == 0).all()
    assert (overlap(1 + 1e-6) > 1e-7).all()


def test_uneven_shares_say_which_class_is_which_and_many_classes_do_not():
    def swap(**extensions):
        return bayes_risk(Problem.single([9, 9], [1, 1], [0, 0], np.eye(2), **extensions)).up_to_label_swap[0]

    assert swap(positive_share=[0.2, 0.5]).tolist() == [False, True]
    assert swap(n_classes=3).all()


@pytest.mark.filterwarnings("error")
def test_extreme_parameters_stay_in_range():
    rng, shape = np.random.default_rng(0), (1500, 3)
    n_classes = rng.choice([2, 2, 3, 100], (1500, 1))
    result = bayes_risk(
        Problem(
            *rng.choice([1e-300, 1e-12, 1e-3, 1, 8, 1e6, 1e12], (2, *shape)),
            rng.choice([0, 1e-300, 1e-9, 1], shape),
            uniform_correlation(rng.choice([-0.5, 0, 1e-200, 0.3, 1], 1500), 3),
            np.where(n_classes > 2, 0.5, rng.choice([1e-6, 0.1, 0.5, 1 - 1e-6], shape)),
            rng.choice([0, 1e-300, 0.5 - 1e-12], shape),
            n_classes,
            rng.random((1500, 1)) < 0.5,
        )
    )
    ordered = [result.risk_oracle, result.risk, result.risk_message_passing, result.risk_guessing]
    assert (np.diff(ordered, axis=0) >= 0).all()
