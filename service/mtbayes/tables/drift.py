"""Telling when new rows are unlike those that a model was fitted on.

A cell can be odd in four ways: missing, a new category, outside the bulk of every task, or far outside the
whole range. Training gives the share of ordinary rows that are odd in each way, in the task where it is
highest. A column is reported when the share among the new rows is much higher, and too high to be chance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.errors import quoted
from mtbayes.features import Features

_SAMPLE_CELLS, _LEAST_TASK_ROWS = 200_000, 20
_BULK = (0.1, 0.9)  # quantiles; the bounds lie as far again beyond them
_FAR_RANGES = 2.0  # how many times the training range a cell must lie beyond it
_CHANCE = 1e-4  # of a false warning, for one column and one way
_CHANCE_OF_ANY = 0.02  # over all the columns, where the chance is only bounded, and loosely
_ROWS_FOR_BULK = 8  # fewer rows are judged by the whole range alone
_LEAST_SHARE_OUTSIDE, _SCREENED_ROWS = 0.1, 1000  # of the bulk
_PRIOR_ROWS = 2  # keeps one odd row in a tiny task from counting as a large share
_MOST_SENTENCES = 5


@dataclass(frozen=True)
class EncodedRows(Features):
    """Rows, with what a model does not need to know: which are new categories, and what was left out."""

    new_levels: Bools | None = None  # (N, C), or None if there is none
    skipped_rows: Sequence[int] = ()  # of the file


@dataclass(frozen=True)
class Drift:
    """What the training rows were like. M dense columns are continuous, and C more are categories."""

    n_rows: int
    extremes: Floats  # (2, M), the least and the greatest cell
    far: Floats  # (2, M), bounds
    bulk: Floats  # (2, M), bounds
    outside_bulk: Floats  # (M,), the share of ordinary rows
    missing: Floats  # (M + C + texts,), likewise
    new_levels: Floats  # (C,), likewise

    @classmethod
    def learn(cls, rows: Features, tasks: Ints | None, n_levels: Sequence[int], dates: slice) -> Self:
        """Learn from the training rows. The columns `dates` get no bounds, since new rows come later."""
        n_rows, width = len(rows), rows.dense.shape[1] - len(n_levels)
        tasks = np.zeros(n_rows, np.intp) if tasks is None else tasks
        numbers = rows.dense[:, :width]
        extremes = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], float)
        # Of many columns, some will by chance have shown only a sliver of their range.
        span = np.where(extremes[1] > extremes[0], extremes[1] - extremes[0], np.abs(extremes[0]))
        far = extremes + np.outer([-1, 1], span * (_FAR_RANGES + 10 * width / n_rows))
        sampled = _some_of_each_task(tasks, _SAMPLE_CELLS // max(width, 1))
        sample = numbers[sampled]
        of_tasks = np.array([_bulk_bounds(sample[tasks[sampled] == task]) for task in np.unique(tasks)])
        bulk = np.array([np.fmin.reduce(of_tasks[:, 0]), np.fmax.reduce(of_tasks[:, 1])])
        for bounds in (far, bulk):
            bounds[:, ~(bounds[1] > bounds[0])] = bounds[:, dates] = [[-np.inf], [np.inf]]
        seen_once = np.empty((n_rows, len(n_levels)), bool)  # such a level was new when it came
        for at, codes in enumerate(rows.dense[:, width:].T):
            filled = np.nan_to_num(codes, nan=n_levels[at]).astype(np.intp)
            seen_once[:, at] = (np.bincount(filled)[filled] == 1) & ~np.isnan(codes)
        outside_bulk = _highest_share(_outside(sample, bulk), tasks[sampled])
        missing, new_levels = _highest_share(_missing(rows), tasks), _highest_share(seen_once, tasks)
        return cls(n_rows, extremes, far, bulk, outside_bulk, missing, new_levels)

    def warnings(self, rows: Features, names: Callable[[], list[str]], far: Bools | None = None) -> list[str]:
        """Return a sentence for each column that has drifted, and one for rows `far` from every cluster.

        `names` gives those of the dense columns and the texts.
        """
        sentences = self._of_columns(rows, names)
        if far is not None and far.any():
            first = f"; the first is row {far.argmax()}" * (len(far) > 1)
            sentences.insert(0, f"Every cluster is far from {_of(int(far.sum()), len(far))}{first}.")
        return sentences

    def _of_columns(self, rows: Features, names: Callable[[], list[str]]) -> list[str]:
        n_rows, width = len(rows), self.far.shape[1]
        new = rows.new_levels if isinstance(rows, EncodedRows) else None
        if n_rows == 1 and new is None and self._plainly_ordinary(rows):
            return []
        numbers, gaps, found = rows.dense[:, :width], _missing(rows), dict[int, str]()
        if new is not None:
            gaps[:, width : rows.dense.shape[1]] &= ~new
            for at, count in self._too_many(new, self.new_levels, least_share=0.5):
                found[width + at] = f"has a category that training never saw in {_of(count, n_rows)}"
        for at, count in self._too_many(gaps, self.missing, least_share=0.5):
            found[at] = f"is empty in {_of(count, n_rows)}, unlike in training"
        for at, count in self._outlying(numbers):
            low, high = self.extremes[:, at]
            seen = f"training saw {low:g} to {high:g}"
            found[at] = f"is far from its usual values in {_of(count, n_rows)}; {seen}"
        return _sentences(found, names()) if found else []

    def _outlying(self, numbers: Floats) -> list[tuple[int, int]]:
        found = []
        if _outside(np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)]), self.far).any():
            far = _outside(numbers, self.far)
            # A zero is the same in any unit, so it does not speak for the other cells.
            n_telling = np.count_nonzero(far | (np.abs(numbers) > 0), axis=0)
            found = self._too_many(far, 0.0, least_share=0, n_telling=n_telling)
        if len(numbers) >= _ROWS_FOR_BULK and self._may_have_left_the_bulk(numbers):
            found += self._too_many(_outside(numbers, self.bulk), self.outside_bulk, _LEAST_SHARE_OUTSIDE)
        return found

    def _may_have_left_the_bulk(self, numbers: Floats) -> bool:
        """Clear many rows by a sample, which fails to show half of a share to report once in ten million."""
        if len(numbers) <= 2 * _SCREENED_ROWS:
            return True
        sample = numbers[np.random.default_rng(0).integers(len(numbers), size=_SCREENED_ROWS)]
        return bool((_outside(sample, self.bulk).mean(axis=0) >= _LEAST_SHARE_OUTSIDE / 2).any())

    def _plainly_ordinary(self, rows: Features) -> bool:
        """Clear one row in one step, as most calls send no more."""
        low, high, may_be_missing = self._quick_bounds
        row = rows.dense[0]
        inside = (row >= low) & (row <= high)
        if np.count_nonzero(inside) < len(row) and not (inside | (np.isnan(row) & may_be_missing)).all():
            return False
        return all(map(all, rows.texts))

    @cached_property
    def _quick_bounds(self) -> tuple[Floats, Floats, Bools]:
        """Return the bounds of every dense column, and where a missing cell is too usual to report."""
        low, high = np.hstack([self.far, np.tile([[-np.inf], [np.inf]], len(self.new_levels))])
        return low, high, self.missing[: len(low)] > _CHANCE

    def _too_many(
        self, odd: Bools, usual: Floats | float, least_share: float, n_telling: Ints | None = None
    ) -> list[tuple[int, int]]:
        """Return each column with too many of these (N, D) odd cells, and their number.

        What training never saw is too many once it is half of the rows, or of the `n_telling` cells.
        """
        if not odd.any():
            return []
        n_rows, counts = len(odd), np.count_nonzero(odd, axis=0)
        share = counts / n_rows
        # The chance that so many of the new rows and the training rows together are odd only among the new.
        by_luck = counts * np.log(n_rows / (n_rows + self.n_rows))
        most = (counts > 0) & (2 * counts >= (n_rows if n_telling is None else n_telling))
        never_seen = (usual == 0) & ((by_luck < np.log(_CHANCE)) | most)
        # Otherwise Chernoff's bound on the binomial tail, for as many rows as both samples can speak for.
        with np.errstate(all="ignore"):
            divergence = share * np.log(share / usual) + np.nan_to_num(
                (1 - share) * np.log((1 - share) / (1 - usual))
            )
        # The training rows also set the bounds, so they count half.
        n_effective = 1 / (1 / n_rows + 2 / self.n_rows)
        unlikely = (usual > 0) & (n_effective * divergence > np.log(odd.shape[1] / _CHANCE_OF_ANY))
        much_higher = share >= np.maximum(least_share, 2 * usual)
        return [(at, counts[at]) for at in np.flatnonzero((never_seen | unlikely) & much_higher).tolist()]


def _missing(rows: Features) -> Bools:
    gaps = np.isnan(rows.dense)
    return np.column_stack([gaps, *(column == "" for column in rows.texts)]) if rows.texts else gaps


def _outside(numbers: Floats, bounds: Floats) -> Bools:
    return np.asarray((numbers < bounds[0]) | (numbers > bounds[1]))


def _some_of_each_task(tasks: Ints, n_rows: int) -> Ints:
    """Return about so many evenly spread rows, shared equally among the tasks."""
    of_tasks = [np.flatnonzero(tasks == task) for task in range(tasks.max() + 1)]
    each = max(n_rows // len(of_tasks), _LEAST_TASK_ROWS) if len(tasks) > n_rows else len(tasks)
    return np.concatenate([rows[:: 1 + len(rows) // (each + 1)] for rows in of_tasks])


def _bulk_bounds(sample: Floats) -> Floats:
    ordered, n_present = np.sort(sample.T), np.count_nonzero(~np.isnan(sample), axis=0)  # NaN sorts last
    low, high = (ordered[np.arange(len(ordered)), (q * n_present).astype(int)].astype(float) for q in _BULK)
    with np.errstate(all="ignore"):  # a positive column is widened by a ratio, so that a smaller unit shows
        lower = np.where(low > 0, low * (low / high), 2 * low - high)
    return np.array([lower, 2 * high - low])


def _highest_share(odd: Bools, tasks: Ints) -> Floats:
    """Return each column's share of odd cells, in the task where it is highest."""
    shares = np.zeros(odd.shape[1])
    if len(seen := np.flatnonzero(odd.any(axis=0))):
        parts = [odd[:, seen][tasks == task] for task in np.unique(tasks)]
        shares[seen] = np.max([part.sum(axis=0) / (len(part) + _PRIOR_ROWS) for part in parts], axis=0)
    return shares


def _of(count: int, n_rows: int) -> str:
    return "the row" if n_rows == 1 else f"{count:,} of {n_rows:,} rows"


def _sentences(found: dict[int, str], names: list[str]) -> list[str]:
    by_name = {names[at]: found[at] for at in sorted(found)}  # a vector is named once
    sentences = [f"Column {quoted(name)} {what}." for name, what in list(by_name.items())[:_MOST_SENTENCES]]
    if rest := list(by_name)[_MOST_SENTENCES:]:
        sentences.append(f"Also unlike the training rows: {quoted(*rest)}.")
    return sentences
