"""The paper's model as a description of the data, where it is one. Both methods of fitting report it."""

from dataclasses import replace

import numpy as np

from mtbayes.classify.fit import ErrorEstimate, PaperModel
from mtbayes.classify.paper.groups import problem_of
from mtbayes.classify.paper.solution import Solution
from mtbayes.classify.training import KnownParameters
from mtbayes.theory.problem import MAX_SNR
from mtbayes.theory.risk import BayesRisk, bayes_risk

NOT_ISOTROPIC = "The noise is correlated, or unequal across features, while the paper's is isotropic."
_UNEVEN = "The classes are of unequal sizes, for which the Bayes risk is known only if there are two."
_DISAGREES = "The paper's formula disagrees with the error that the fit expects on these rows."
_NO_SIGNAL_SNR = 1e-6


def describe(
    solution: Solution, known: KnownParameters, error: ErrorEstimate
) -> tuple[PaperModel | str, ErrorEstimate]:
    """Return the estimated model, or a sentence on why it does not hold, and the error to report.

    That error is the one given, raised to the Bayes risk where it fell short of it by no more than noise.
    """
    if not solution.follows_model:
        return NOT_ISOTROPIC, error
    if solution.tasks[0].n_classes > 2 and solution.uneven.any():
        return _UNEVEN, error
    if reason := _replaced_sigma(solution, known):
        return reason, error

    model, theory = _estimated_model(solution, known)
    floor, reached = theory.risk[0], theory.risk_message_passing[0]
    # The formula is asymptotic, and its parameters come from the same rows as the error.
    slack = 0.015 + (error.high - error.low) / 2 + 0.5 / np.sqrt([len(rows) for rows in solution.tasks])
    # A sound method may land above the floor for having few labels to find those parameters with.
    price = 0.3 / np.sqrt([1 + rows.n_labeled for rows in solution.tasks])
    if (floor > error.high + slack).any() or (reached < error.low - slack - price).any():
        return _DISAGREES, error
    expected = np.maximum(error.expected, floor)
    return model, replace(error, expected=expected, high=np.maximum(error.high, expected))


def _replaced_sigma(solution: Solution, known: KnownParameters) -> str | None:
    for t, rows in enumerate(solution.tasks):
        if known.sigma is not None and not (np.isnan(known.sigma[t]) or rows.sigma_given):
            return (
                f"The noise of task {t + 1} of {len(solution.tasks)} measures "
                f"{rows.unit * solution.posterior.noise[t]:.3g}, not its sigma of {rows.unit:.3g}, "
                "and the fit used the measured value. Give that value, or leave sigma out."
            )
    return None


def _estimated_model(solution: Solution, known: KnownParameters) -> tuple[PaperModel, BayesRisk]:
    given = np.array([rows.given_snr for rows in solution.tasks])
    estimated = np.clip(np.diag(solution.posterior.signal) * solution.signal_found, _NO_SIGNAL_SNR, MAX_SNR)
    snr = np.where(np.isnan(given), estimated, given)
    correlation = solution.estimated_correlation if known.correlation is None else known.correlation
    shares, label_noise = solution.positive_share, solution.posterior.beliefs.label_noise
    problem = problem_of(solution.tasks, snr, correlation, shares, label_noise)
    # A specification has one center_known for all its tasks, and only uneven classes depend on it.
    problem.center_known[:] = center_known = (
        solution.uneven.any() and problem.center_known[0, solution.uneven].all()
    )
    theory = bayes_risk(problem)
    risks = theory.risk[0], theory.risk_guessing[0]
    return PaperModel(snr, correlation, shares, label_noise, bool(center_known), *risks), theory
