"""What the tasks' class means tell of each other: their correlation, their shift, a missing class."""

import numpy as np

from mtbayes.arrays import Floats, Ints
from mtbayes.classify.adaptive.averaging import Regression
from mtbayes.classify.adaptive.ridge import RidgePath, spread_out
from mtbayes.theory.correlation import nearest_psd, to_correlation

_MIN_BORROWED = 5


def estimate_correlation(paths: list[RidgePath]) -> Floats:
    """(T, T) cosines between the tasks' differences of class means, with the noise taken out of each."""
    contrasts, noise, doubt = np.empty((len(paths), paths[0].class_sums.size), np.float32), [], []
    for task, path in enumerate(paths):
        present, means = path.counts > 0, path.class_means
        contrasts[task] = ((means - means[present].mean(axis=0)) * present[:, None]).ravel()
        per_variance = np.sum(1 / path.counts[present]) * (1 - 1 / present.sum())
        between = np.sum(path.class_sums[:, present] ** 2 / path.counts[present])
        within = max(path.cloud.eigenvalues.sum() - between, 0) / max(path.n_rows - present.sum(), 1)
        spectrum = path.cloud.eigenvalues / (path.cloud.eigenvalues.sum() or 1)
        noise.append(per_variance * within)
        doubt.append(noise[-1] * np.sqrt(2 * spectrum @ spectrum))
    products = (contrasts @ contrasts.T).astype(float)
    # A length within its standard error of zero would make the cosine arbitrary.
    lengths = np.sqrt(np.maximum(np.diag(products) - noise, np.maximum(doubt, 1e-12)))
    cosines = np.clip(products / np.outer(lengths, lengths), -1, 1)
    np.fill_diagonal(cosines, 1)
    return to_correlation(nearest_psd(cosines))


def midpoint(path: RidgePath) -> tuple[Floats, float]:
    """The (D,) mean of the class means, and its variance over that of one row."""
    return path.class_means.mean(axis=0), float(np.mean(1 / np.maximum(path.counts, 1)) / len(path.counts))


def midpoint_error(path: RidgePath, regression: Regression, others: Floats, others_noise: Floats) -> Floats:
    """(D,), how far the task's true midpoint probably lies from the one seen, given (S, D) other tasks'.

    With few labels much of the loss is in the intercept. The others help as far as they lie within
    noise of this task, both overall and along its weights.
    """
    own, noise = midpoint(path)
    gaps = others - own
    closeness = 1 / np.maximum(np.vecdot(gaps, gaps) / path.cloud.variance - noise, others_noise)
    gap: Floats = closeness @ gaps / closeness.sum()
    scores, targets = regression.held_out.T, path.targets
    scatter = np.mean((scores - targets * np.sum(scores * targets) / (np.sum(targets**2) + 1e-9)) ** 2)
    apart = max(gap @ gap / path.cloud.variance, np.mean((gap @ regression.weights) ** 2) / (scatter + 1e-9))
    return gap * (noise / max(apart, noise))


def with_borrowed_classes(
    path: RidgePath, donors: list[RidgePath], quality: Floats
) -> tuple[Floats, Ints] | None:
    """The task's rows and labels, followed by rows of each class that it lacks, from the best of the donors.

    Borrowed rows are moved by the shift between the two tasks. None if there is nothing to borrow.
    """
    if path.counts.all() or not donors:
        return None
    offers = np.array([donor.counts for donor in donors]) * quality[:, None]
    wanted = np.flatnonzero((path.counts == 0) & offers.any(axis=0))
    if not len(wanted):
        return None
    rows, labels = [path.cloud.rows + path.cloud.centre.astype(np.float32)], [path.labels]
    chosen = offers.argmax(axis=0)
    centres = {t: donors[t].cloud.centre + _shift(donors[t], path) for t in set(chosen[wanted])}
    for label in wanted:
        donor = donors[chosen[label]]
        members = np.flatnonzero(donor.labels == label)
        as_common = path.n_rows * len(members) / max(donor.counts[path.counts > 0].sum(), len(members))
        members = members[spread_out(len(members), max(_MIN_BORROWED, round(as_common)))]
        rows.append(donor.cloud.rows[members] + centres[chosen[label]].astype(np.float32))
        labels.append(donor.labels[members])
    return np.vstack(rows), np.concatenate(labels)


def _shift(donor: RidgePath, path: RidgePath) -> Floats:
    """(D,), from the classes that both have, shrunk by the part of it that noise explains (James-Stein)."""
    shared = (donor.counts > 0) & (path.counts > 0)
    if not shared.any():
        return np.zeros_like(path.cloud.centre)
    precision = 1 / (1 / donor.counts[shared] + 1 / path.counts[shared])
    shift: Floats = precision @ (path.class_means[shared] - donor.class_means[shared]) / precision.sum()
    noise = donor.cloud.variance / precision.sum()
    return shift * float(1 - noise / max(shift @ shift, noise))
