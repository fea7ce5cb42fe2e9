"""Draws from the model and the exact error of a linear rule on it, for benchmarks and tests."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr

from mtbayes.classify.sampling import Design
from mtbayes.classify.training import KnownParameters
from mtbayes.theory.correlation import uniform_correlation
from mtbayes.theory.risk import bayes_risk


@dataclass(frozen=True)
class Setting:
    snr: tuple[float, ...]
    labeled: tuple[int, ...]
    unlabeled: tuple[int, ...]
    correlation: float = 0.0
    share: float | tuple[float, ...] = 0.5
    dimension: int = 500
    label_noise: float | tuple[float, ...] = 0.0
    n_classes: int = 2
    center_known: bool = True  # or else uneven classes are drawn around a random midpoint

    @property
    def design(self):
        n_tasks = len(self.snr)
        return Design(
            np.array(self.snr) ** -0.5,
            uniform_correlation(self.correlation, n_tasks),
            self.dimension,
            np.array(self.labeled),
            np.array(self.unlabeled),
            np.full(n_tasks, self.share),
            np.full(n_tasks, self.label_noise),
            self.n_classes,
            self.center_known,
        )

    @property
    def known(self):
        """Every parameter."""
        design = self.design
        shares = design.positive_share if self.n_classes == 2 else None
        return KnownParameters(
            design.sigma, design.correlation, design.label_noise, shares, self.center_known
        )

    @property
    def theory(self):
        return bayes_risk(self.design.problem)

    def draw(self, seed, n_test=0):
        return self.design.draw(n_test, seed)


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


def exact_error(classifier, mixture, shifts=0.0, scales=1.0, best_names=False):
    """(T,), on rows scale * Y + shift. With more than two classes it is from 40,000 draws of the logits."""
    n_tasks, n_classes, dimension = mixture.class_means.shape
    shifts, scales = np.broadcast_to(shifts, (n_tasks, dimension)), np.broadcast_to(scales, n_tasks)
    errors = []
    for task, weights in enumerate(classifier.weights):
        logits = (scales[task] * mixture.class_means[task] + shifts[task]) @ weights.T
        logits += classifier.intercepts[task]
        named = (
            _confusion(logits, weights * mixture.sigma[task] * scales[task]) * mixture.shares[task, :, None]
        )
        order = linear_sum_assignment(named, maximize=True)[1] if best_names else np.arange(n_classes)
        errors.append(1 - np.trace(named[:, order]))
    return np.array(errors)


def _confusion(mean_logits, noise_weights):
    """P(name | class), where the logits of a class are its row of the means plus noise_weights @ Z."""
    n_classes = len(mean_logits)
    if n_classes == 2:
        second = ndtr(np.diff(mean_logits)[:, 0] / np.linalg.norm(np.diff(noise_weights, axis=0)))
        return np.column_stack([1 - second, second])
    root = np.linalg.qr(noise_weights.T, mode="r")
    noise = (
        np.random.default_rng(list(root.tobytes()[:8])).standard_normal(
            (n_classes, 40_000 // n_classes, len(root))
        )
        @ root
    )
    names = (mean_logits[:, None] + noise).argmax(axis=2)
    return np.array([np.bincount(row, minlength=n_classes) / len(row) for row in names])
