"""Drawing from the paper's model: Y = V U_t + sigma_t Z. Class 1 is V = +1."""

from dataclasses import dataclass

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.training import UNLABELED, TrainingSet
from mtbayes.errors import InvalidInput
from mtbayes.progress import checkpoint

_RANK_TOLERANCE = 1e-10
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Mixture:
    """One instance of the model."""

    means: Floats  # (T, D), the U_t
    sigma: Floats  # (T,)
    share: float = 0.5  # of class 1; the paper's classes are even


@dataclass(frozen=True)
class Sample:
    """Rows are in task order, and within a task the labelled ones come first."""

    mixture: Mixture
    training: TrainingSet
    true_labels: Ints  # (N,), of every training row, labelled or not
    test: TrainingSet  # fresh rows, all labelled


def draw_sample(
    sigma: Floats,
    correlation: Floats,
    dimension: int,
    n_labeled: Ints,
    n_unlabeled: Ints,
    n_test: int = 0,
    seed: int | np.random.Generator = 0,
    share: float = 0.5,
) -> Sample:
    """Means, a training set with (T,) counts of rows, and `n_test` fresh rows of each task.

    A task whose counts are both 0 has test rows only.
    """
    rng = np.random.default_rng(seed)
    mixture = Mixture(draw_means(correlation, dimension, rng), np.asarray(sigma, dtype=float), share)
    counts = np.add(n_labeled, n_unlabeled)
    rows = draw_rows(mixture, counts, rng)
    keeps_label = np.concatenate([np.arange(n) < kept for n, kept in zip(counts, n_labeled, strict=True)])
    labels = np.where(keeps_label, rows.labels, UNLABELED)
    training = TrainingSet(rows.features, labels, rows.tasks, 2, rows.n_tasks)
    return Sample(mixture, training, rows.labels, draw_rows(mixture, np.full(len(counts), n_test), rng))


def draw_means(correlation: Floats, dimension: int, rng: np.random.Generator) -> Floats:
    """(T, D) unit vectors, in a random orientation, whose inner products are exactly the correlation."""
    values, vectors = np.linalg.eigh(correlation)
    kept = values > _RANK_TOLERANCE
    rank = int(kept.sum())
    if dimension < rank:
        raise InvalidInput(
            f"dimension: {dimension} is too small for class means with these correlations. "
            f"Use {rank} or more."
        )
    basis, triangle = np.linalg.qr(rng.standard_normal((dimension, rank)))
    basis *= np.sign(np.diag(triangle))  # QR alone favours one sign
    means: Floats = (vectors[:, kept] * np.sqrt(values[kept])) @ basis.T
    return means


def draw_rows(mixture: Mixture, counts: Ints, rng: np.random.Generator) -> TrainingSet:
    """Labelled rows, counts[t] of them for task t."""
    n_tasks, dimension = mixture.means.shape
    tasks = np.repeat(np.arange(n_tasks), counts)
    labels = (rng.random(len(tasks)) < mixture.share).astype(np.int64)
    features = np.empty((len(tasks), dimension))
    step = max(1, _BLOCK_CELLS // dimension)  # in blocks, so that no temporary is the size of the data
    for start in range(0, len(tasks), step):
        checkpoint()
        block = slice(start, start + step)
        rng.standard_normal(out=features[block])
        features[block] *= mixture.sigma[tasks[block], None]
        features[block] += (2 * labels[block, None] - 1) * mixture.means[tasks[block]]
    return TrainingSet(features, labels, tasks, 2, n_tasks)
