"""How alike the tasks are, as the paper measures it: the cosines between their differences of class means."""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.inputs import Inputs
from mtbayes.classify.adaptive.ridge_path import ridge_path
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.theory.correlation import nearest_psd, to_correlation

_MAX_ROWS = 500


def estimate_correlation(inputs: Inputs, labels: Ints) -> Floats:
    """Estimate the (T, T) cosines, with the noise taken out of each length.

    A task with no label of its own goes by the predicted ones among the (N,) labels.
    """
    n_tasks, dimension, n_classes = inputs.shape
    contrasts, (noise, doubt) = np.empty((n_tasks, n_classes * dimension), np.float32), np.empty((2, n_tasks))
    for task in range(n_tasks):
        if (path := inputs.experts.paths.get(task)) is None:
            rows = evenly(inputs.unlabeled_of(task), _MAX_ROWS)
            path = ridge_path(inputs.z[rows], labels[rows], n_classes, 0)
        present, means, spectrum = path.counts > 0, path.class_means, path.cloud.eigenvalues
        contrasts[task] = ((means - means[present].mean(axis=0)) * present[:, None]).ravel()
        between = np.sum(path.class_sums[:, present] ** 2 / path.counts[present])
        within = max(spectrum.sum() - between, 0) / max(path.cloud.n_rows - present.sum(), 1)
        noise[task] = within * np.sum(1 / path.counts[present]) * (1 - 1 / present.sum())
        doubt[task] = noise[task] * np.sqrt(2 * spectrum @ spectrum) / (spectrum.sum() or 1)
    products = (contrasts @ contrasts.T).astype(float)
    # A length within its standard error of zero would make the cosine arbitrary.
    lengths = np.sqrt(np.maximum(np.diag(products) - noise, np.maximum(doubt, 1e-12)))
    cosines = np.clip(products / np.outer(lengths, lengths), -1, 1)
    np.fill_diagonal(cosines, 1)
    return to_correlation(nearest_psd(cosines))
