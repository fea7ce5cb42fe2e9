"""How far the asymptotic formula holds at a given dimension: draw, fit, test, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import Fit
from mtbayes.classify.sampling import Mixture, draw_rows, draw_sample
from mtbayes.classify.training import KnownParameters, TrainingSet
from mtbayes.progress import checkpoint
from mtbayes.theory.problem import Problem
from mtbayes.theory.risk import bayes_risk

FitFunction = Callable[[TrainingSet, KnownParameters, int], Fit]

TEST_ROWS = 2000
_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Simulation:
    """Shapes are (T,)."""

    risk: Floats  # by the formula, for exactly these counts of rows
    measured_error: Floats  # the mean over the trials
    standard_error: Floats  # of that mean


def simulate(
    fit: FitFunction,
    sigma: Floats,
    correlation: Floats,
    dimension: int,
    n_labeled: Ints,
    n_unlabeled: Ints,
    trials: int,
    *,
    parameters_given: bool = True,
    n_test: int = TEST_ROWS,
    seed: int = 0,
) -> Simulation:
    """Each trial draws new means and rows, with (T,) counts, and tests on `n_test` fresh rows of each task.

    Where the theory can find the classes only up to a swap, the better of the two namings counts.
    """
    n_rows = n_labeled + n_unlabeled
    theory = bayes_risk(
        Problem.single(sigma**-2.0, n_rows / dimension, n_labeled / np.maximum(n_rows, 1), correlation)
    )
    # A fit knows a task by its rows, so a task with none gets a single unlabelled one. Nothing can be
    # estimated from that, so its sigma is always given.
    empty = n_rows == 0
    known = KnownParameters(sigma, correlation)
    if not parameters_given:
        known = KnownParameters(np.where(empty, sigma, np.nan) if empty.any() else None)

    errors = np.empty((trials, len(sigma)))
    for trial in range(trials):
        checkpoint(trial / trials)
        rng = np.random.default_rng([seed, trial])
        sample = draw_sample(sigma, correlation, dimension, n_labeled, n_unlabeled + empty, seed=rng)
        classifier = fit(sample.training, known, seed).classifier
        errors[trial] = [_test_error(classifier, sample.mixture, t, n_test, rng) for t in range(len(sigma))]
    errors = np.where(theory.up_to_label_swap, np.minimum(errors, 1 - errors), errors)

    mean = errors.mean(axis=0)
    # A single trial shows no spread, but its test rows are still a sample.
    variance = errors.var(axis=0, ddof=1) if trials > 1 else mean * (1 - mean) / n_test
    return Simulation(theory.risk[0], mean, np.sqrt(variance / trials))


def _test_error(
    classifier: Classifier, mixture: Mixture, task: int, n_test: int, rng: np.random.Generator
) -> float:
    n_tasks, dimension = mixture.means.shape
    step = max(1, _BLOCK_CELLS // dimension)
    mistakes = 0
    for start in range(0, n_test, step):
        rows = draw_rows(mixture, min(step, n_test - start) * (np.arange(n_tasks) == task), rng)
        mistakes += int((classifier.probabilities(rows.features, task).argmax(axis=1) != rows.labels).sum())
    return mistakes / n_test
