"""Finding the table in the first rows of a text file or a sheet: titles above it, its header, its numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mtbayes.errors import UnreadableFile
from mtbayes.tables.roles import known_names
from mtbayes.tables.table import ReadOptions, folded

Row = Sequence[str]

MISSING_MARKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"]
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,\s]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?|true|false", re.I)
_WITH_COMMA = re.compile(r"[-+\u2212]?[\d.\s]*,\d+(e[-+]?\d+)?", re.I)
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
_WITH_POINT = re.compile(r"[-+\u2212]?[\d,]*\.\d+(e[-+]?\d+)?", re.I)
_COLUMNS_LOOKED_AT = 100


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # the index of the first row of data
    width: int


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest length among the later rows, where titles are behind."""
    filled = [row for row in rows if not is_blank(row)]
    widths = Counter(len(row) for row in filled[len(filled) // 3 :])
    return widths.most_common(1)[0][0] if widths else 0


def find_layout(rows: Sequence[Row], options: ReadOptions) -> Layout:
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        raise UnreadableFile("The file is empty.")
    width = usual_width(rows)
    numeric = _numeric_columns([rows[at] for at in filled[len(filled) // 2 :]], width)
    sizes = {at: _n_filled(rows[at]) for at in filled}
    used = min(width, max(sizes.values()))
    full = [at for at, size in sizes.items() if 2 * size > used]  # a title fills few cells
    first_data = next((at for at in filled if _is_data(rows[at], numeric)), full[0])
    if options.header is False:
        return Layout(None, min(first_data, full[0]), width)

    header = _find_header(rows, full, first_data, options)
    if header is None and (options.header or _names_columns(rows, first_data, numeric, options)):
        header = first_data
    if header is None:
        return Layout(None, first_data, width)
    start = next((at for at in filled if at > header), None)
    if start is None:
        raise UnreadableFile("The file has a header but no rows of data.")
    names = list(rows[header])
    if names[0].startswith("#"):  # as numpy.savetxt writes it
        names = (
            names[1:] if names[0] == "#" and len(names) > width else [names[0].removeprefix("# "), *names[1:]]
        )
    # A separator at the end of the header alone, or of the rows alone.
    if is_blank(names[width:]) and all(
        is_blank(rows[at][len(names) : width]) for at in filled if at > header
    ):
        names = (names + [""] * width)[:width]
    return Layout(names, start, len(names))


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _is_text(cell: str) -> bool:
    return cell.strip().lower() not in MISSING_MARKS and not _is_number(cell)


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    columns = ([row[at] for row in rows if at < len(row)] for at in range(min(width, _COLUMNS_LOOKED_AT)))
    return [at for at, cells in enumerate(columns) if sum(map(_is_number, cells)) > sum(map(_is_text, cells))]


def _is_data(row: Row, numeric: list[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row) and row[at].strip()]
    return 0 < len(cells) >= 2 * sum(map(_is_text, cells))


def _find_header(rows: Sequence[Row], full: list[int], first_data: int, options: ReadOptions) -> int | None:
    """Of the rows above the data, the one with the most known names, then the fullest, then the lowest."""
    known = {name for name in known_names(options) if not _is_number(name)}

    def n_known(at: int) -> int:
        return len(known.intersection(folded(cell).removeprefix("# ") for cell in rows[at]))

    candidates = [at for at in range(first_data) if at in full or n_known(at)]
    # A line such as `Rows, 150` among the titles can pass for data, so the next full row has its chance too.
    for at in [at for at in full if at >= first_data][:1]:
        if n_known(at) or all(_is_text(cell) for cell in rows[at] if cell.strip()):
            candidates.append(at)
    return max(candidates, key=lambda at: (n_known(at), _n_filled(rows[at]), at), default=None)


def _n_filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _names_columns(rows: Sequence[Row], at: int, numeric: list[int], options: ReadOptions) -> bool:
    """Whether a first row of numbers is a header: the 0, 1, 2... that pandas writes, or a model's columns."""
    names = [cell.strip() for cell in rows[at]]
    counted = names[1:] if not names[0] else names
    is_count = len(counted) > 1 and counted == [str(position) for position in range(len(counted))]
    if is_count or (options.wanted and set(options.wanted) <= set(names)):
        fractional = any(re.search("[.,]", cell) for row in rows[at + 1 :] for cell in row)
        if len(set(counted)) > 3 or (fractional and is_count) or not names[0]:
            return True
    elif not any(_is_text(names[position]) for position in numeric if position < len(names)):
        return False
    raise UnreadableFile(f"Row {at + 1} could be a header or data. Say which: header=true or header=false.")


def uses_decimal_comma(cells: Sequence[str], comma_is_usual: bool) -> bool | None:
    """How the numbers among these cells are written, or None if none has a decimal mark."""
    with_comma = [cell for cell in map(str.strip, cells) if _WITH_COMMA.fullmatch(cell)]
    if any(not _THOUSANDS.fullmatch(cell) for cell in with_comma):
        return True
    if any(_WITH_POINT.fullmatch(cell.strip()) for cell in cells):
        return False
    if with_comma and not comma_is_usual:
        raise UnreadableFile(
            "The commas in the numbers could mark decimals or thousands. "
            "Pass decimal=comma, or save the file without thousands separators."
        )
    return True if with_comma else None


def feature_cells(rows: Sequence[Row], numeric: list[int]) -> list[str]:
    return [row[at] for row in rows for at in numeric[:_COLUMNS_LOOKED_AT] if at < len(row)]
