"""Draws from the paper's model and the exact error of a linear rule on it, for benchmarks and tests."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from mtbayes.classify.sampling import draw_sample
from mtbayes.classify.training import KnownParameters
from mtbayes.theory.correlation import uniform_correlation
from mtbayes.theory.problem import Problem
from mtbayes.theory.risk import bayes_risk


@dataclass(frozen=True)
class Setting:
    snr: tuple[float, ...]
    labeled: tuple[int, ...]
    unlabeled: tuple[int, ...]
    correlation: float = 0.0
    share: float = 0.5
    dimension: int = 500

    @property
    def known(self):
        return KnownParameters(
            np.array(self.snr) ** -0.5, uniform_correlation(self.correlation, len(self.snr))
        )

    @property
    def theory(self):
        rows = np.add(self.labeled, self.unlabeled)
        return bayes_risk(
            Problem.single(self.snr, rows / self.dimension, self.labeled / rows, self.known.correlation)
        )

    def draw(self, seed, n_test=0):
        known = self.known
        return draw_sample(
            known.sigma,
            known.correlation,
            self.dimension,
            self.labeled,
            self.unlabeled,
            n_test,
            seed,
            self.share,
        )


def in_other_units(rows, seed=0):
    """The rows with a shift and a scale of each task's own, and those (T, D) shifts and (T,) scales."""
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-2, 2, rows.n_tasks)
    shifts = 5 * scales[:, None] * rng.standard_normal((rows.n_tasks, rows.features.shape[1]))
    return (
        replace(rows, features=rows.features * scales[rows.tasks, None] + shifts[rows.tasks]),
        shifts,
        scales,
    )


def exact_error(classifier, mixture, shifts=0.0, scales=1.0):
    """(T,), on rows scale * Y + shift."""
    weights = classifier.weights[:, 1] - classifier.weights[:, 0]
    offset = classifier.intercepts[:, 1] - classifier.intercepts[:, 0] + (weights * shifts).sum(axis=1)
    signal = np.vecdot(weights, mixture.means) * scales
    noise = np.linalg.norm(weights, axis=1) * mixture.sigma * scales
    return mixture.share * ndtr(-(signal + offset) / noise) + (1 - mixture.share) * ndtr(
        (offset - signal) / noise
    )
