"""How far the asymptotic formula holds at a given dimension: draw, fit, test, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mtbayes.arrays import Bools, Floats
from mtbayes.classify.classifier import Classifier
from mtbayes.classify.fit import Fit
from mtbayes.classify.paper import fit_paper
from mtbayes.classify.paper.orientation import best_names
from mtbayes.classify.predictor.predictor import Predictor
from mtbayes.classify.sampling import Design, TrueMixture, draw_rows
from mtbayes.classify.training import UNLABELED, KnownParameters, TrainingSet
from mtbayes.progress import checkpoint
from mtbayes.theory.risk import bayes_risk
from mtbayes.theory.threshold import phase_threshold

FitFunction = Callable[[TrainingSet, KnownParameters, int], Fit]

TEST_ROWS = 2000
_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Simulation:
    """Shapes are (T,)."""

    risk: Floats  # by the formula, for exactly these counts of rows
    risk_message_passing: Floats
    measured_error: Floats  # the mean over the trials
    standard_error: Floats  # of that mean


def simulate(
    fit: FitFunction,
    design: Design,
    trials: int,
    *,
    parameters_given: bool = True,
    n_test: int = TEST_ROWS,
    seed: int = 0,
) -> Simulation:
    """Each trial draws new means and rows, and tests on `n_test` fresh rows of each task, with true labels.

    Where nothing that the fit is told says which class is which, the best naming of the classes counts.
    """
    problem = design.problem
    theory = bayes_risk(problem)
    unnamed = theory.up_to_label_swap[0]
    if not parameters_given:  # uneven shares name the classes only for a fit that knows them
        unnamed = unnamed | (theory.feasible & ~phase_threshold(problem).labeled)[0]
    # A fit knows a task by its rows, so a task with none gets a single unlabelled one. Nothing can be
    # estimated from that, so its parameters are always given, and it is not shifted.
    empty = design.n_labeled + design.n_unlabeled == 0
    known = _what_is_told(design, parameters_given, empty)
    drawn = replace(design, n_unlabeled=design.n_unlabeled + empty, center_known=design.center_known | empty)

    errors = np.empty((trials, len(empty)))
    for trial in range(trials):
        checkpoint(trial / trials)
        rng = np.random.default_rng([seed, trial])
        sample = drawn.draw(seed=rng)
        # A rare class is often missing from the labels, and only the paper's method can do without it.
        one_class = len(np.setdiff1d(sample.training.labels, UNLABELED)) == 1
        classifier = (fit_paper if one_class else fit)(sample.training, known, seed).classifier
        for task in range(len(empty)):
            counts = _confusion_counts(classifier, sample.mixture, task, n_test, rng)
            errors[trial, task] = (
                1 - np.trace(counts[:, best_names(counts)] if unnamed[task] else counts) / n_test
            )

    mean = errors.mean(axis=0)
    # A single trial shows no spread, but its test rows are still a sample.
    variance = errors.var(axis=0, ddof=1) if trials > 1 else mean * (1 - mean) / n_test
    return Simulation(theory.risk[0], theory.risk_message_passing[0], mean, np.sqrt(variance / trials))


def _what_is_told(design: Design, parameters_given: bool, empty: Bools) -> KnownParameters:
    told = empty | parameters_given

    def where_told(values: ArrayLike) -> Floats | None:
        return np.where(told, values, np.nan) if told.any() else None

    # Whether the midpoint is known is part of the problem, and no parameter to estimate.
    at_stake = design.uneven or np.any(design.center_known)
    # With uneven classes the threshold depends on a task's correlation, of which one row says nothing.
    needs_correlation = design.uneven and empty.any()
    return KnownParameters(
        sigma=where_told(design.sigma),
        correlation=design.correlation if parameters_given or needs_correlation else None,
        label_noise=where_told(design.label_noise),
        positive_share=where_told(design.positive_share) if design.n_classes == 2 else None,
        center_known=design.center_known | empty if at_stake else None,
    )


def _confusion_counts(
    classifier: Classifier | Predictor, mixture: TrueMixture, task: int, n_test: int, rng: np.random.Generator
) -> Floats:
    """Count the fresh rows of each class, a row, that are given each name, a column."""
    n_tasks, n_classes, dimension = mixture.class_means.shape
    step, counts = max(1, _BLOCK_CELLS // dimension), np.zeros((n_classes, n_classes))
    for start in range(0, n_test, step):
        rows = draw_rows(mixture, min(step, n_test - start) * (np.arange(n_tasks) == task), rng)
        np.add.at(counts, (rows.labels, classifier.probabilities(rows.features, task).argmax(axis=1)), 1)
    return counts
