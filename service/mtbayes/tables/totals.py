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


def names_a_sum_or_mean(cell: str) -> bool:
    return _is_named(cell, _SUM_OR_MEAN)


def summary_rows(
    sheet: Sheet, parsed: Mapping[int, Floats], label: int | None, levels: Mapping[str, Sequence[str]]
) -> list[int]:
    """Return the rows that sum up the others: the last ones, and then any subtotals above them.

    `parsed` has the columns of numbers that the sheet holds as text, `label` is the position of the labels,
    and `levels` are those of a model's categories.
    """
    worded = {at: one for at, one in sheet.others.items() if isinstance(one, RawColumn) and at not in parsed}
    columns = [*sheet.numbers.T[:_COLUMNS_CHECKED], *islice(parsed.values(), _COLUMNS_CHECKED)]
    if len(sheet) < 3 or not columns:
        return []
    last = {at: str(one.values[one.codes[-1]]) for at, one in worded.items() if one.codes[-1] != EMPTY}
    any_name = "|".join([_SUM_OR_MEAN, *_OTHER_STATISTICS])
    named = next((at for at, cell in last.items() if _is_named(cell, any_name)), None)
    known = {folded(name): values for name, values in levels.items()}

    def is_usual(at: int) -> bool:
        recurs = worded[at].codes[-1] in worded[at].codes[:-1]
        return not is_missing(last[at]) and (recurs or last[at] in known.get(folded(sheet.names[at]), ()))

    # A sample has a label or a category that others have. A row called Total may share a year or a region.
    is_called_a_sum = named is not None and _is_named(last[named], _SUM)
    if any(map(is_usual, last.keys() & {named, label} if is_called_a_sum else last)):
        return []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty or infinite columns
        if named is not None:
            return _named_rows(worded[named], np.column_stack(columns))
        return [len(sheet) - 1] if _last_is_the_sum(columns, has_gaps=len(last) < len(worded)) else []


def _is_named(cell: object, pattern: str) -> bool:
    return re.fullmatch(f"(?:{pattern}):?", str(cell).strip(), re.I) is not None


def _named_rows(names: RawColumn, numbers: Floats) -> list[int]:
    """Take the longest run of last rows that each hold what they are named for. Max may be a person."""
    is_single = np.bincount(names.codes + 1, minlength=len(names.values) + 1)[1:] == 1
    subtotals, start = [], 0
    sums = [code for code, name in enumerate(names.values) if _is_named(name, _SUM)]
    for row in np.flatnonzero(np.isin(names.codes, sums)).tolist():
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
    return []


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
