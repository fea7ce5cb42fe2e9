"""Drawing from the model: Y = midpoint + V U_t + sigma_t Z, where V is the class's corner of the simplex.

With two classes, class 1 is V = +1.
"""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.errors import InvalidInput
from mtbayes.progress import checkpoint
from mtbayes.theory.problem import Problem
from mtbayes.theory.simplex import corners

_RANK_TOLERANCE = 1e-10
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class TrueMixture:
    """One instance of the model."""

    class_means: Floats  # (T, K, D)
    sigma: Floats  # (T,)
    shares: Floats  # (T, K)


@dataclass(frozen=True)
class Sample:
    """Rows are in task order, and within a task the labelled ones come first."""

    mixture: TrueMixture
    training: TrainingSet
    true_labels: Ints  # (N,), of every training row, labelled or not
    test: TrainingSet  # fresh rows, all with their true labels


@dataclass(frozen=True)
class Design:
    """A problem at a given dimension, in whole numbers of rows. Arrays are (T,), or one value for all."""

    sigma: Floats
    correlation: Floats  # (T, T)
    dimension: int
    n_labeled: Ints
    n_unlabeled: Ints
    positive_share: Floats | float = 0.5
    label_noise: Floats | float = 0.0
    n_classes: int = 2
    center_known: Bools | bool = False

    @property
    def uneven(self) -> bool:
        return bool(np.any(self.positive_share != 0.5))

    @property
    def problem(self) -> Problem:
        n_rows = self.n_labeled + self.n_unlabeled
        return Problem.single(
            self.sigma**-2.0,
            n_rows / self.dimension,
            self.n_labeled / np.maximum(n_rows, 1),
            self.correlation,
            positive_share=self.positive_share,
            label_noise=self.label_noise,
            n_classes=self.n_classes,
            center_known=self.center_known,
        )

    def draw(self, n_test: int = 0, seed: int | np.random.Generator = 0) -> Sample:
        """Draw means, a training set, and `n_test` fresh rows of each task, even of one with no other row."""
        rng = np.random.default_rng(seed)
        mixture, counts = self._draw_mixture(rng), self.n_labeled + self.n_unlabeled
        rows = draw_rows(mixture, counts, rng)
        keeps_label = np.concatenate(
            [np.arange(n) < kept for n, kept in zip(counts, self.n_labeled, strict=True)]
        )
        labels = _with_mistakes(rows, np.broadcast_to(self.label_noise, len(counts)), rng)
        training = replace(rows, labels=np.where(keeps_label, labels, UNLABELED))
        return Sample(mixture, training, rows.labels, draw_rows(mixture, np.full(len(counts), n_test), rng))

    def _draw_mixture(self, rng: np.random.Generator) -> TrueMixture:
        n_tasks, n_classes = len(self.sigma), self.n_classes
        means = corners(n_classes) @ draw_means(self.correlation, self.dimension, rng, n_classes - 1)
        if self.uneven and not np.all(self.center_known):
            # Around 0, the mean row would give away a midpoint that is meant to be unknown.
            reach = np.where(self.center_known, 0, np.maximum(self.sigma, 1))
            means += reach[:, None, None] * rng.standard_normal((n_tasks, 1, self.dimension))
        shares = np.full((n_tasks, n_classes), 1 / n_classes)
        if self.uneven:
            shares[:, 0], shares[:, 1] = 1 - self.positive_share, self.positive_share
        return TrueMixture(means, self.sigma, shares)


def draw_sample(
    sigma: Floats,
    correlation: Floats,
    dimension: int,
    n_labeled: Ints,
    n_unlabeled: Ints,
    n_test: int = 0,
    seed: int | np.random.Generator = 0,
) -> Sample:
    """Draw from the paper's own model, of two even classes with right labels. `Design` draws from any."""
    counts = np.asarray(n_labeled), np.asarray(n_unlabeled)
    return Design(np.asarray(sigma, dtype=float), correlation, dimension, *counts).draw(n_test, seed)


def draw_means(correlation: Floats, dimension: int, rng: np.random.Generator, n_axes: int = 1) -> Floats:
    """Draw (T, J, D) unit vectors in a random orientation.

    Those of one axis have exactly the correlation as inner products, and are orthogonal to all the others.
    """
    values, vectors = np.linalg.eigh(correlation)
    kept = values > _RANK_TOLERANCE
    rank = int(kept.sum()) * n_axes
    if dimension < rank:
        raise InvalidInput(
            f"dimension: {dimension} is too small for the means of so many classes, with these correlations. "
            f"Use {rank} or more."
        )
    basis, triangle = np.linalg.qr(rng.standard_normal((dimension, rank)))
    basis *= np.sign(np.diag(triangle))  # QR alone favours one sign
    means: Floats = (vectors[:, kept] * np.sqrt(values[kept])) @ basis.T.reshape(-1, n_axes * dimension)
    return means.reshape(len(correlation), n_axes, dimension)


def draw_rows(mixture: TrueMixture, counts: Ints, rng: np.random.Generator) -> TrainingSet:
    """Draw rows with their true labels, counts[t] of them for task t."""
    n_tasks, n_classes, dimension = mixture.class_means.shape
    tasks = np.repeat(np.arange(n_tasks), counts)
    draws = np.split(rng.random(len(tasks)), np.cumsum(counts)[:-1])
    bounds = mixture.shares[:, :0:-1].cumsum(axis=1)  # from the last class down
    labels = (
        n_classes
        - 1
        - np.concatenate([ends.searchsorted(own, "right") for ends, own in zip(bounds, draws, strict=True)])
    )
    features = np.empty((len(tasks), dimension))
    step = max(1, _BLOCK_CELLS // dimension)  # in blocks, so that no temporary is the size of the data
    for start in range(0, len(tasks), step):
        checkpoint()
        block = slice(start, start + step)
        rng.standard_normal(out=features[block])
        features[block] *= mixture.sigma[tasks[block], None]
        features[block] += mixture.class_means[tasks[block], labels[block]]
    return TrainingSet(features, labels, tasks, n_classes, n_tasks)


def _with_mistakes(rows: TrainingSet, label_noise: Floats, rng: np.random.Generator) -> Ints:
    if not label_noise.any():
        return rows.labels
    wrong = rng.random(len(rows.labels)) < label_noise[rows.tasks]
    labels: Ints = (rows.labels + wrong * rng.integers(1, rows.n_classes, len(wrong))) % rows.n_classes
    return labels
