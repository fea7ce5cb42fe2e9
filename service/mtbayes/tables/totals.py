"""Rows of totals and other statistics. One is left out only if its numbers follow from the other rows."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from mtbayes.arrays import Bools, Floats
from mtbayes.tables.numbers import is_missing
from mtbayes.tables.sheet import RawColumn, Sheet
from mtbayes.tables.table import EMPTY, folded

_COLUMNS_CHECKED, _MOST_STATISTICS, _CELLS_TO_ADD_UP = 20, 10, 10
_ROWS_TO_AVERAGE = 4  # among fewer, a sample is too often the mean of the others
_SUM_SLACK, _SPREAD_SLACK = 0.01, 0.05  # for rounding, as shares of the sum and of the standard deviation
_SUM = (
    r"(?:.{0,40} )?(?:sub)?tota(?:ls?|le|al|ux)(?: .{0,40})?|sum|summe|somme|suma|gesamt\w*|итого|合计|合計"
)
_SUM_OR_MEAN = rf"{_SUM}|all|overall|average|avg|mean"
_OTHER_STATISTICS: dict[str, Callable[..., Any]] = {
    "median": np.nanmedian,
    "min(?:imum)?": np.nanmin,
    "max(?:imum)?": np.nanmax,
    "count": lambda cells, axis: np.sum(~np.isnan(cells), axis),
    r"sd|st\.? ?dev|std": partial(np.nanstd, ddof=1),
}
_ANY_STATISTIC = "|".join([_SUM_OR_MEAN, *_OTHER_STATISTICS])


def names_a_sum_or_mean(cell: str) -> bool:
    return _is_named(cell, _SUM_OR_MEAN)


def summary_rows(
    sheet: Sheet, parsed: Mapping[int, Floats], label: int | None, levels: Mapping[str, Sequence[str]]
) -> list[int]:
    """Return the rows that sum up the others: the last ones with any subtotals, or else the first.

    `parsed` has the columns of numbers that the sheet holds as text, `label` is the position of the labels,
    and `levels` are those of a model's categories.
    """
    worded = {at: one for at, one in sheet.others.items() if isinstance(one, RawColumn) and at not in parsed}
    columns = [*sheet.numbers.T[:_COLUMNS_CHECKED], *islice(parsed.values(), _COLUMNS_CHECKED)]
    if len(sheet) < 3 or not columns:
        return []
    known = {folded(name): values for name, values in levels.items()}

    def words(row: int) -> dict[int, str]:
        return {at: str(one.values[one.codes[row]]) for at, one in worded.items() if one.codes[row] != EMPTY}

    def is_sample(row: int, named: int | None) -> bool:
        """Tell a row by a label or a category that others have. A Total may share a year or a region."""
        cells = {at: cell for at, cell in words(row).items() if not is_missing(cell)}
        if named is not None and _is_named(cells[named], _SUM):
            cells = {at: cell for at, cell in cells.items() if at in (named, label)}
        return any(
            cell in known.get(folded(sheet.names[at]), ())
            or (at != named and np.count_nonzero(worded[at].codes == worded[at].codes[row]) > 1)
            for at, cell in cells.items()
        )

    at_foot = next((at for at, cell in words(-1).items() if _is_named(cell, _ANY_STATISTIC)), None)
    at_head = next((at for at, cell in words(0).items() if _is_named(cell, _SUM)), None)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty or infinite columns
        if at_foot is not None and not is_sample(-1, at_foot):
            return _named_rows(worded[at_foot], np.column_stack(columns))
        if at_head is not None and not is_sample(0, at_head):
            numbers, codes = np.column_stack(columns), worded[at_head].codes
            is_total = codes[0] not in codes[1:] and _mostly(numbers[0], _is_sum(numbers[0], numbers[1:]))
            return [0] * is_total
        has_gaps = len(words(-1)) < len(worded)
        return [len(sheet) - 1] if _last_is_the_sum(columns, has_gaps) and not is_sample(-1, None) else []


def _is_named(cell: object, pattern: str) -> bool:
    return re.fullmatch(f"(?:{pattern}):?", str(cell).strip(), re.I) is not None


def _named_rows(names: RawColumn, numbers: Floats) -> list[int]:
    """Take the longest run of last rows that each hold what they are named for. Max may be a person."""
    is_single = np.bincount(names.codes + 1, minlength=len(names.values) + 1)[1:] == 1
    subtotals, start = [], 0
    sums = [code for code, name in enumerate(names.values) if _is_named(name, _SUM)]
    called_sums = np.flatnonzero(np.isin(names.codes, sums)).tolist()
    for row in called_sums:
        is_of_a_part = start > 0 or row < len(numbers) - 1
        if is_of_a_part and row > start and _mostly(numbers[row], _is_sum(numbers[row], numbers[start:row])):
            subtotals.append(row)
            start = row + 1
    for first in range(max(len(numbers) - _MOST_STATISTICS, 2), len(numbers)):
        codes = names.codes[first:]
        if (codes == EMPTY).any() or not is_single[codes].all():
            continue
        above, words = [row for row in subtotals if row < first], [names.values[code] for code in codes]
        samples = np.delete(numbers[:first], above, axis=0)
        rows = zip(words, numbers[first:], strict=True)
        if any(map(names_a_sum_or_mean, words)) and all(_holds(word, row, samples) for word, row in rows):
            return [*above, *range(first, len(numbers))]
    has_only_subtotals = subtotals == called_sums and start == len(numbers) >= 3 * len(subtotals)
    return subtotals if has_only_subtotals else []


def _holds(name: str, row: Floats, samples: Floats) -> bool:
    """Tell whether a row has the statistic that it is named for. One of totals may average some columns."""
    others = (statistic for pattern, statistic in _OTHER_STATISTICS.items() if _is_named(name, pattern))
    statistic = np.nanmean if names_a_sum_or_mean(name) else next(others, None)
    if statistic is None:
        return False
    agrees = np.abs(row - statistic(samples, axis=0)) <= _SPREAD_SLACK * np.nanstd(samples, axis=0)
    agrees &= len(samples) >= _ROWS_TO_AVERAGE
    return _mostly(row, agrees | (_is_sum(row, samples) & names_a_sum_or_mean(name)))


def _is_sum(row: Floats, samples: Floats) -> Bools:
    return np.asarray(np.isclose(row, np.nansum(samples, axis=0), _SUM_SLACK, 0))


def _mostly(row: Floats, agrees: Bools) -> bool:
    telling = np.abs(row) > 0
    return bool(2 * np.sum(agrees & telling) > telling.sum())


def _last_is_the_sum(columns: list[Floats], has_gaps: bool) -> bool:
    """Tell whether the last row holds the sums of the others, in more ways than chance would give."""
    filled = [column for column in columns if not np.isnan(column[-1])]
    if not all(np.isclose(column[-1], np.nansum(column[:-1]), 1e-6, 0) for column in filled):
        return False
    added = [
        int(np.sum(np.abs(one[:-1]) > 0)) for one in filled if abs(one[-1]) > np.nanmax(np.abs(one[:-1]))
    ]
    return sum(added) >= _CELLS_TO_ADD_UP and len(added) + (has_gaps or len(filled) < len(columns)) >= 2
