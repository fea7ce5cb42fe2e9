"""Finding the table in the first rows of a text file or a sheet: titles above it, its header, its numbers."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, zip_longest

import numpy as np

from mtbayes.errors import UnreadableFile
from mtbayes.tables.cells import COLUMNS_LOOKED_AT, Row, is_blank, is_text, value_columns
from mtbayes.tables.margins import FirstRows
from mtbayes.tables.numbers import is_missing, is_number, parse_numbers, possible_marks
from mtbayes.tables.roles import known_names, text_names
from mtbayes.tables.table import ReadOptions, folded

_ROWS_TO_STAND_APART = 10
_COLUMNS_TO_RISE = 10  # fewer may be in order by chance
_YEARS = range(1800, 2100)


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # the index of the first row of data
    width: int
    descriptions: Sequence[int] = ()  # the indexes of rows of units or the like, under the header
    texts: Sequence[int] = ()  # the columns that an option or a model says are free text

    def first_rows(self, rows: Sequence[Row]) -> FirstRows:
        return FirstRows(rows[self.start :], self.width, self.texts)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length among the later rows, where titles are behind."""
    filled = [row for row in rows if not is_blank(row)]
    widths = Counter(len(row) for row in filled[len(filled) // 3 :])
    return widths.most_common(1)[0][0] if widths else 0


def find_layout(rows: Sequence[Row], options: ReadOptions, quotes_names: bool = False) -> Layout:
    """`quotes_names` tells a file whose first name is in quotes, as R writes it."""
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        raise UnreadableFile("The file is empty.")
    width = usual_width(rows)
    tests = value_columns([rows[at] for at in filled], width)
    numeric = list(tests)
    sizes = {at: _n_filled(rows[at]) for at in filled}
    used = min(width, max(sizes.values()))
    full = [at for at, size in sizes.items() if 2 * size > used]  # a title fills few cells
    first_data = next((at for at in filled if _is_data(rows[at], tests)), full[0])
    if options.header is False:
        return Layout(None, min(first_data, full[0]), width)

    header = _find_header(rows, full, first_data, options)
    if header is None and (options.header or _names_columns(rows, first_data, numeric, options)):
        header = first_data
    if header is not None and not (options.header or numeric) and _recurs_below(rows, header, options):
        return Layout(None, header, width)
    if header is None:
        return Layout(None, first_data, width)
    below = [at for at in filled if at > header]
    if not below:
        raise UnreadableFile("The file has a header but no rows of data.")
    body = [rows[at] for at in below]
    above = rows[header - 1] if header else ()
    names = _names(rows[header], above, body, width, quotes_names)
    has_two_levels = _n_filled(above) > 1 and not names[0].strip()
    wanted = text_names(options)
    texts = [at for at, name in enumerate(names) if folded(name) in wanted] if wanted else []
    n_descriptions = FirstRows(body, len(names), texts).n_descriptions(names_an_index=has_two_levels)
    return Layout(names, below[n_descriptions], len(names), below[:n_descriptions], texts)


def _names(header: Row, above: Row, body: Sequence[Row], width: int, quotes_names: bool) -> Row:
    """Return a name for each column, which may be empty."""
    names = list(header)
    if len(above) == len(names) and len(set(filter(None, names))) < _n_filled(names):
        # A header of two rows, whose upper cells may each span several columns.
        upper, uses = [cell.strip() for cell in above], Counter(names)
        pairs = zip(accumulate(upper, lambda last, cell: str(cell or last)), names, strict=True)
        names = [f"{group}.{name}" if group and name and uses[name] > 1 else name for group, name in pairs]
    if names[0].startswith("#"):  # as numpy.savetxt writes it
        names = (
            names[1:] if names[0] == "#" and len(names) > width else [names[0].removeprefix("# "), *names[1:]]
        )
    firsts = [row[0] for row in body]
    is_numbered = len(body) > 1 and firsts == [str(number + 1) for number in range(len(body))]
    has_row_names = is_numbered or (quotes_names and len(set(firsts)) == len(body))
    if has_row_names and len(names) == width - 1 and not all(is_blank(row[-1:]) for row in body):
        names = ["", *names]  # as R's write.table gives them no name
    # A separator at the end of the header alone, or of the rows alone.
    if is_blank(names[width:]) and all(is_blank(row[len(names) : width]) for row in body):
        names = (names + [""] * width)[:width]
    return names


def _is_data(row: Row, tests: Mapping[int, Callable[[str], bool]]) -> bool:
    cells = [(row[at], fits) for at, fits in tests.items() if at < len(row) and row[at].strip()]
    return 0 < len(cells) >= 2 * sum(not (is_missing(cell) or fits(cell)) for cell, fits in cells)


def _find_header(rows: Sequence[Row], full: list[int], first_data: int, options: ReadOptions) -> int | None:
    """Of the rows above the data, take that with the most known names, then the fullest, then the last."""
    known = {name for name in known_names(options) if not is_number(name)}

    @cache
    def n_known(at: int) -> int:
        return len(known.intersection(folded(cell).removeprefix("# ") for cell in rows[at]))

    candidates = [at for at in range(first_data) if at in full or n_known(at)]
    # A line such as `Rows, 150` among the titles can pass for data, so the next full row has its chance too.
    for at in [at for at in full if at >= first_data][:1]:
        if n_known(at) or all(is_text(cell) for cell in rows[at] if cell.strip()):
            candidates.append(at)
    best = max(candidates, key=lambda at: (n_known(at), _n_filled(rows[at]), at), default=None)
    # Right under as good a row of names, it is a first row of data whose cells happen to be words.
    while (
        best
        and best - 1 in candidates
        and n_known(best - 1) == n_known(best)
        and _are_names(rows[best - 1], rows[best])
    ):
        best -= 1
    return best


def _are_names(row: Row, below: Row) -> bool:
    names = [cell for cell in map(str.strip, row) if cell]
    return len(set(names)) == len(names) == _n_filled(below) > 1 and all(
        is_text(name) and not name.endswith(":") for name in names
    )


def _recurs_below(rows: Sequence[Row], at: int, options: ReadOptions) -> bool:
    """Tell whether a row's cells recur in the columns of categories, as values do and names do not."""
    below = [row for row in rows[at + 1 :] if row != rows[at] and not is_blank(row)]
    columns = zip(rows[at][:COLUMNS_LOOKED_AT], columns_of(below, len(rows[at])), strict=False)
    again = [
        cell in cells
        for cell, cells in columns
        if cell.strip() and (cell in cells or 2 * len(set(cells)) < len(cells))
    ]
    return 3 * sum(again) > 2 * len(again) and known_names(options).isdisjoint(map(folded, rows[at]))


def _n_filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _names_columns(rows: Sequence[Row], at: int, numeric: list[int], options: ReadOptions) -> bool:
    """Whether a first row of numbers is a header: the 0, 1, 2... that pandas writes, or a model's columns."""
    names = [cell.strip() for cell in rows[at]]
    counted = names[1:] if not names[0] else names
    is_count = len(counted) > 1 and counted == [str(position) for position in range(len(counted))]
    if is_count or (options.types and set(options.types) <= set(names)):
        fractional = any(re.search("[.,]", cell) for row in rows[at + 1 :] for cell in row)
        if len(set(counted)) > 3 or (fractional and is_count) or not names[0]:
            return True
    elif not any(is_text(names[position]) for position in numeric if position < len(names)):
        is_scale, stands_apart = _as_a_scale([row for row in rows[at:] if not is_blank(row)], numeric)
        if stands_apart or not is_scale:
            return is_scale
    raise UnreadableFile(f"Row {at + 1} could be a header or data. Say which: header=true or header=false.")


def _as_a_scale(rows: Sequence[Row], numeric: list[int]) -> tuple[bool, bool]:
    """Tell whether the first row may be a header of years or wavelengths, and if it plainly is.

    Such numbers rise or fall in steps, and are not like the cells under them.
    """
    usable = [row for row in rows if len(row) > max(numeric, default=0)]
    if len(usable) < 3 or usable[0] is not rows[0]:
        return False, False
    named = [at for at in numeric if not is_missing(rows[0][at])]  # an index has no name
    first, *body = ([row[at].strip() for at in named] for row in usable)
    if len(first) < 2:
        return False, False
    cells = np.array([first, *body], object)
    filled = np.vectorize(is_number)(cells)
    if not filled[0].all() or not (marks := possible_marks(list(cells[filled]))):
        return False, False
    numbers = np.full(cells.shape, np.nan)
    numbers[filled] = parse_numbers(list(cells[filled]), marks[0])
    top, rest = numbers[0], numbers[1:]
    steps, low, high = np.diff(top), np.fmin.reduce(rest), np.fmax.reduce(rest)
    years = all(cell.isdigit() and int(cell) in _YEARS for cell in first)
    with np.errstate(all="ignore"):
        far = bool(np.all(np.maximum(low - top, top - high) > 3 * (high - low)))
        whole_over_fractions = bool((top % 1 == 0).all() and np.mean(rest[filled[1:]] % 1 != 0) > 0.7)
        even = bool(np.allclose(steps, steps[0])) and not any(
            np.allclose(np.diff(row), steps[0]) for row in rest
        )
    if not ((steps > 0).all() or (steps < 0).all()) or not (years or len(first) > 2):
        return far and (whole_over_fractions or len(rest) >= _ROWS_TO_STAND_APART), False  # codes, perhaps
    signs = far + whole_over_fractions + (even and (years or len(first) > 3))
    alone = not (np.sign(np.diff(rest)) == np.sign(steps)).all(axis=1).any()  # in rising, or in falling
    signs += (years and len(first) > 4 and (even or alone)) + (len(first) >= _COLUMNS_TO_RISE and alone)
    return signs > 0, signs > 1


def columns_of(rows: Sequence[Row], width: int) -> list[Row]:
    """Return the cells of each column, with an empty one where a row is short."""
    return list(zip_longest(*rows, [""] * width, fillvalue=""))
