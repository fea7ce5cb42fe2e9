"""Draws that break the paper's model: correlated noise, shifted tasks, many classes, ordinary tables."""

from dataclasses import dataclass, replace

import numpy as np

from mtbayes.classify.training import UNLABELED, TrainingSet


@dataclass(frozen=True)
class Draw:
    """A training set, and fresh rows of its first task."""

    training: TrainingSet
    features: np.ndarray
    labels: np.ndarray

    def error(self, fit):
        return np.mean(fit.classifier.probabilities(self.features, 0).argmax(axis=1) != self.labels)

    def log_loss(self, fit):
        probabilities = fit.classifier.probabilities(self.features, 0)
        return -np.log(probabilities[np.arange(len(self.labels)), self.labels]).mean()

    def changed(self, change):
        """Apply a function to the training rows and to the fresh ones."""
        training = replace(self.training, features=change(self.training.features))
        return replace(self, training=training, features=change(self.features))

    def without(self, dropped):
        """Whole tasks may be dropped from the end only."""
        rows, kept = self.training, ~dropped
        tasks = rows.tasks[kept]
        fewer = TrainingSet(rows.features[kept], rows.labels[kept], tasks, rows.n_classes, tasks.max() + 1)
        return replace(self, training=fewer)

    def with_task(self, features, labels):
        rows = self.training
        tasks = np.append(rows.tasks, np.full(len(labels), rows.n_tasks))
        features, labels = np.vstack([rows.features, features]), np.append(rows.labels, labels)
        return replace(self, training=TrainingSet(features, labels, tasks, rows.n_classes, rows.n_tasks + 1))

    def relabeled(self, labels):
        return replace(self, training=replace(self.training, labels=labels))

    def keeping_labels(self, n_labels):
        """The first task's other rows become unlabelled."""
        hidden = (self.training.tasks == 0) & (np.arange(len(self.training.tasks)) >= n_labels)
        return self.relabeled(np.where(hidden, UNLABELED, self.training.labels))


def draw(
    seed,
    sizes,
    n_classes=2,
    dimension=50,
    *,
    separation=1.5,
    correlation=0.9,
    decay=0.4,
    shift=0.0,
    shares=None,
    n_test=3000,
):
    """Class means lie `separation` noise deviations from their midpoint. The noise's spread along its
    k-th axis is k^-decay. Draws of one seed share their means and test rows, whatever the sizes.
    """
    rng, shape = np.random.default_rng(seed), (len(sizes), n_classes, dimension)
    means = np.sqrt(correlation) * rng.normal(size=shape[1:]) + np.sqrt(1 - correlation) * rng.normal(
        size=shape
    )
    means -= means.mean(axis=1, keepdims=True)
    means *= separation / np.linalg.norm(means, axis=2, keepdims=True)
    means += shift * rng.normal(size=(len(sizes), 1, dimension))
    mixing = (
        np.arange(1.0, dimension + 1)[:, None] ** -decay * np.linalg.qr(rng.normal(size=(dimension,) * 2)).Q
    )

    def rows_of(tasks):
        labels = rng.choice(n_classes, len(tasks), p=shares)
        return (means[tasks, labels] + rng.normal(size=(len(tasks), dimension))) @ mixing, labels

    test_rows = rows_of(np.zeros(n_test, dtype=int))
    tasks = np.repeat(np.arange(len(sizes)), sizes)
    return Draw(TrainingSet(*rows_of(tasks), tasks, n_classes, len(sizes)), *test_rows)


def draw_table(seed, sizes, n_classes=2, dimension=8, *, sharpness=4.0, skew=0.0, categories=(), n_test=3000):
    """Identical tasks of correlated columns in mixed units, and labels from a logistic law.

    `sharpness` is the spread of the logits; `categories` adds one-hot columns with these numbers of levels.
    """
    rng, n_rows = np.random.default_rng(seed), sum(sizes)
    total = n_rows + n_test
    numbers = rng.normal(size=(total, dimension)) + 0.7 * rng.normal(size=(total, 1))
    numbers = np.exp(skew * numbers) if skew else numbers + 8
    encoded = [np.eye(levels)[rng.integers(levels, size=total)] for levels in categories]
    columns = np.hstack([numbers, *encoded])
    logits = (columns - columns.mean(axis=0)) @ rng.normal(size=(columns.shape[1], n_classes))
    logits *= sharpness / np.std(logits[:, 0] - logits[:, 1])
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    columns[:, :dimension] *= np.logspace(-1, 2, dimension)
    tasks = np.repeat(np.arange(len(sizes)), sizes)
    training = TrainingSet(columns[:n_rows], labels[:n_rows], tasks, n_classes, len(sizes))
    return Draw(training, columns[n_rows:], labels[n_rows:])


def draw_curved(seed, sizes, dimension=6, n_classes=2, n_test=2000):
    """Identical tasks whose classes depend on a threshold, a product and a bump. Other columns are noise."""
    rng, n_rows = np.random.default_rng(seed), sum(sizes)
    x = rng.normal(size=(n_test + n_rows, dimension)) * np.linspace(1, 3, dimension)
    a, b, c = (x[:, :3] / x[:, :3].std(axis=0)).T
    score = 3 * (a > 0.5) + 2 * a * b + 2 * np.cos(2 * c) + 1.5 * b + 0.5 * rng.logistic(size=len(x))
    labels = np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes))
    tasks = np.repeat(np.arange(len(sizes)), sizes)
    training = TrainingSet(x[n_test:], labels[n_test:], tasks, n_classes, len(sizes))
    return Draw(training, x[:n_test], labels[:n_test])
