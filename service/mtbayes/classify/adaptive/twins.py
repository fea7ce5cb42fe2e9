"""Rows that are equal, or nearly so.

A model that has seen one copy of a row knows the other, so its held-out score proves nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.adaptive.subsets import evenly
from mtbayes.classify.predictor.transform import blocks
from mtbayes.classify.training import UNLABELED, TrainingSet

_PROBED_ROWS = 200
_BEYOND_CHANCE, _NEVER = 10.0, 1e-6
_NEIGHBOURS, _NEAR_PROBES, _MAX_SEARCHED = 12, 32, 20_000
_GAP, _MOST = 5.0, 0.6  # distinct rows on a line show such a gap one time in four, and others less often
_HARMLESS_SHARE, _AFFORDABLE_SHARE = 0.1, 0.25


def separate_twins(training: TrainingSet, z: Floats, sketches: list[Floats]) -> tuple[Ints, Ints, Ints]:
    """Return the labelled rows to fit on, for each of the N rows a number that its twins share, and the
    unlabelled rows that equal a labelled one. The sketches stand for the text and the sparse columns.
    """
    if sketches:
        training = replace(training, features=np.hstack([*sketches, training.features]))
        z = np.hstack([*sketches, z])
    counters = _row_counters(training.features[:, : training.features.shape[1] - len(training.n_levels)])
    fingerprints, unlabeled = _fingerprints(z, counters), training.labels == UNLABELED
    copies = np.flatnonzero(unlabeled)[np.isin(fingerprints[unlabeled], fingerprints[~unlabeled])]
    return *_twins_among_labeled(training, z, fingerprints, counters), copies


def _twins_among_labeled(
    training: TrainingSet, z: Floats, fingerprints: Ints, counters: list[int]
) -> tuple[Ints, Ints]:
    """Return the rows to fit on, and the (N,) numbers.

    Within a task one copy of a row is kept. A task that can spare the rows that it shares with a smaller one
    leaves them out. Rows that are equal by chance, as in a table of a few categories, are not twins.
    """
    labeled, twins = _unstacked(training, fingerprints), np.arange(len(z))
    _, first, group = np.unique(fingerprints[labeled], return_index=True, return_inverse=True)
    near = _near_copies(z, labeled[first])
    if near is not None and _labels_agree(training, labeled, near[group]):
        _, first, group = np.unique(near[group], return_index=True, return_inverse=True)
    elif len(first) == len(labeled) or not _are_copies(training, labeled, group, counters):
        return labeled, twins
    twins[labeled] = labeled[first][group]
    labeled = labeled[
        np.sort(np.unique(_with_task_and_label(training, labeled, group), return_index=True)[1])
    ]

    sizes = np.bincount(training.tasks[labeled], minlength=training.n_tasks)
    own_size, smallest = sizes[training.tasks[labeled]], np.full(len(z), len(z))
    np.minimum.at(smallest, twins[labeled], own_size)
    shared = own_size > smallest[twins[labeled]]
    can_spare = np.bincount(training.tasks[labeled], shared, len(sizes)) <= _AFFORDABLE_SHARE * sizes
    return labeled[~(shared & can_spare[training.tasks[labeled]])], twins


def _unstacked(training: TrainingSet, fingerprints: Ints) -> Ints:
    """Return the labelled rows. If each distinct one comes a multiple of m times, the table was stacked on
    itself, and one in m is returned.
    """
    labeled = np.flatnonzero(training.labels != UNLABELED)
    keys = _with_task_and_label(training, labeled, (fingerprints[labeled] >> 16).astype(int))
    order, counts = np.argsort(keys, kind="stable"), np.unique(keys, return_counts=True)[1]
    return (
        np.asarray(np.sort(labeled[order[:: np.gcd.reduce(counts)]]))
        if len(counts) > _NEIGHBOURS
        else labeled
    )


def shares_rows(twins: Ints, tasks: Ints, n_tasks: int) -> Bools:
    """Return (T, T), true where more than a harmless share of task t's rows have a twin in task s."""
    _, group, copies = np.unique(twins, return_inverse=True, return_counts=True)
    members = np.zeros((n_tasks, np.sum(copies > 1) + 1), np.float32)
    members[tasks, np.where(copies > 1, np.cumsum(copies > 1), 0)[group]] = 1
    shared = members[:, 1:] @ members[:, 1:].T
    return np.asarray(shared > _HARMLESS_SHARE * np.bincount(tasks, minlength=n_tasks)[:, None])


def held_out_residuals(shared: Floats, own: Floats, residuals: Floats, twins: Ints) -> Floats:
    """Return the (A, K) residuals of a penalised regression as they would be without each row and its twins.

    That is (I - H)^-1 residuals within each group of twins. The hat matrix H is shared @ shared.T +
    diag(own).
    """
    held_out = residuals / np.maximum(1 - own - np.vecdot(shared, shared), 1e-3)[:, None]
    _, group, copies = np.unique(twins, return_inverse=True, return_counts=True)
    by_group = np.argsort(group, kind="stable")
    for size in np.unique(copies[copies > 1]):
        rows = by_group[copies[group[by_group]] == size].reshape(-1, size)
        room = np.eye(size) * (1 + 1e-3 - own[rows, None]) - shared[rows] @ shared[rows].mT
        held_out[rows] = np.linalg.solve(room, residuals[rows])
    return np.asarray(held_out)


def _row_counters(numbers: Floats) -> list[int]:
    """Return the columns that only count the rows, and so make copies look distinct."""
    rising = np.flatnonzero(numbers[1] - numbers[0] == 1).tolist()
    return [column for column in rising if (np.diff(numbers[:, column]) == 1).all()]


def _fingerprints(z: Floats, ignored: Sequence[int]) -> Ints:
    odd = np.random.default_rng(0).integers(2**63, size=z.shape[1], dtype=np.uint64) * 2 + 1
    multipliers = np.where(np.isin(np.arange(z.shape[1]), ignored), np.uint64(0), odd)
    return np.concatenate([z[block].view(np.uint32) @ multipliers for block in blocks(*z.shape)])


def _near_copies(z: Floats, rows: Ints) -> Ints | None:
    """Group distinct rows if most have a few neighbours far nearer than the next, as rounded copies do."""
    if not 2 * _NEIGHBOURS < len(rows) <= _MAX_SEARCHED:
        return None
    norms = np.einsum("nd,nd->n", z, z)[rows]

    def distances_from(some: Ints) -> tuple[Floats, Floats]:
        """Return the squared distances to every row, and each row's last one before a gap, or 0."""
        probe = z[rows[some]]
        products = np.hstack([probe @ z[rows[block]].T for block in blocks(len(rows), z.shape[1])])
        squares = np.maximum(norms[some, None] + norms - 2 * products, 1e-5 * norms[some, None] + 1e-30)
        nearest = np.sort(np.partition(squares, _NEIGHBOURS)[:, : _NEIGHBOURS + 1])[:, 1:]
        before_gap = nearest[:, :-1] * (nearest[:, 1:] > _GAP**2 * nearest[:, :-1])
        return squares, before_gap.max(axis=1, keepdims=True)

    everyone = np.arange(len(rows))
    probed = distances_from(evenly(everyone, _NEAR_PROBES))[1]
    if np.mean(probed > 0) <= _MOST:
        return None
    usual = _GAP * np.median(probed[probed > 0])  # for the copies of a row that has others near it as well
    found = (distances_from(everyone[block]) for block in blocks(len(rows), len(rows)))
    close = (squares <= np.maximum(radius, usual) for squares, radius in found)
    lowest = np.concatenate([np.where(each.any(axis=1), each.argmax(axis=1), len(rows)) for each in close])
    return np.asarray(np.minimum(lowest, everyone))


def _with_task_and_label(training: TrainingSet, rows: Ints, group: Ints) -> Ints:
    return (group * training.n_tasks + training.tasks[rows]) * training.n_classes + training.labels[rows]


def _are_copies(training: TrainingSet, labeled: Ints, group: Ints, ignored: list[int]) -> bool:
    """Copies are far more common than independent columns would make them, and agree on their label.

    Pairs that cannot be chance may disagree, as keeping one row for each label then loses little.
    """
    probe = np.nan_to_num(training.features[evenly(labeled, _PROBED_ROWS)], nan=np.inf)
    pairs_equal = np.mean([(probe == row).mean(axis=0) for row in probe[::10]], axis=0)
    by_chance = len(labeled) * np.prod(np.delete(pairs_equal, ignored))
    seen = np.mean(np.bincount(group)[group] - 1)
    plain_pairs = by_chance < _NEVER and seen <= 1
    return bool(
        seen > _BEYOND_CHANCE * by_chance and (plain_pairs or _labels_agree(training, labeled, group))
    )


def _labels_agree(training: TrainingSet, labeled: Ints, group: Ints) -> bool:
    """Where equal rows often differ in label they are separate cases, and their counts are the evidence."""
    keys, rows = np.unique(_with_task_and_label(training, labeled, group), return_counts=True)
    _, cell, n_labels = np.unique(keys // training.n_classes, return_inverse=True, return_counts=True)
    repeats = np.bincount(cell, rows) - 1
    return bool(repeats[n_labels > 1].sum() <= _HARMLESS_SHARE * repeats.sum())
