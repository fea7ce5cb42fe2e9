"""The paper's model as a description of the data, where it is one. Both methods of fitting report it."""

from dataclasses import replace

import numpy as np

from mtbayes.arrays import Floats
from mtbayes.classify.fit import ErrorEstimate, PaperModel
from mtbayes.classify.paper.assumptions import noise_is_isotropic
from mtbayes.classify.paper.rows import TaskRows, split_by_task
from mtbayes.classify.paper.solution import Solution, problem_of, solve
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.theory.correlation import to_correlation
from mtbayes.theory.problem import MAX_SNR
from mtbayes.theory.risk import bayes_risk

_NOT_ISOTROPIC = "The noise is correlated or unequal across features, while the paper's is isotropic."
_EVEN_BALANCE = 0.1  # shares of 55 to 45 move the risk by less than the formula's own error
_SLACK = 0.015
_NO_SIGNAL_SNR = 1e-6


def describe(
    training: TrainingSet, known: KnownParameters, error: ErrorEstimate, seed: int = 0
) -> tuple[PaperModel | str, ErrorEstimate]:
    """The estimated model, or one sentence on why it does not describe the data; and the error to report.

    That error is the one given, raised to the Bayes risk where it fell short of it by no more than noise.
    """
    if training.n_classes != 2:
        return "The paper's model has two classes.", error
    tasks = split_by_task(training, known)
    if not noise_is_isotropic(tasks):  # real data mostly stop here, before any iteration
        return _NOT_ISOTROPIC, error
    solution = solve(tasks, known.correlation, seed)
    return describe_solution(tasks, solution, error, isotropic=noise_is_isotropic(tasks, solution.posterior))


def describe_solution(
    tasks: list[TaskRows], solution: Solution, error: ErrorEstimate, *, isotropic: bool
) -> tuple[PaperModel | str, ErrorEstimate]:
    """`describe`, for a caller who has run the message passing already."""
    if not isotropic:
        return _NOT_ISOTROPIC, error
    if _shares_are_uneven(tasks, solution.posterior.beliefs.balance):
        return "One class is more common than the other, while the paper's are equally likely.", error
    model = _estimated_model(tasks, solution)
    floor = model.bayes_risk
    # The floor was estimated from the same rows as the error, and is about as uncertain.
    slack = _SLACK + (error.high - error.low) / 2
    if (floor > error.high + slack).any() or (floor < error.low - slack - _price_of_estimation(tasks)).any():
        return "The paper's formula disagrees with the error that the fit expects on these rows.", error
    expected = np.maximum(error.expected, floor)
    return model, replace(error, expected=expected, high=np.maximum(error.high, expected))


def _estimated_model(tasks: list[TaskRows], solution: Solution) -> PaperModel:
    signal = solution.posterior.signal
    trusted = solution.signal_found | [rows.sigma_given for rows in tasks]
    snr = np.clip(np.diag(signal) * trusted, _NO_SIGNAL_SNR, MAX_SNR)
    correlation = to_correlation(signal)
    return PaperModel(snr, correlation, bayes_risk(problem_of(tasks, snr, correlation)).risk[0])


def _shares_are_uneven(tasks: list[TaskRows], balance: Floats) -> bool:
    chance = 3 / np.sqrt([len(rows) for rows in tasks])
    return bool((abs(balance) > np.maximum(_EVEN_BALANCE, chance)).any())


def _price_of_estimation(tasks: list[TaskRows]) -> Floats:
    """How far above the floor a sound method may land, for having few labels to find the parameters with."""
    price: Floats = 0.3 / np.sqrt([1 + rows.n_labeled for rows in tasks])
    return price
