"""How a text file is cut into rows and cells: its separator, and what its quotes mean."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mtbayes import limits
from mtbayes.errors import TooLarge, UnreadableFile
from mtbayes.tables.cells import Row, is_blank, is_text
from mtbayes.tables.layout import find_layout, usual_width
from mtbayes.tables.roles import text_names
from mtbayes.tables.table import ReadOptions, folded
from mtbayes.tables.unwrapping import NOT_UTF8

_USUAL_SEPARATORS, _RARE_SEPARATORS = "\t;,|", "\x01~^ "
_NO_SEPARATOR = "\x1f"  # for a file of one column
_DECLARED_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?sep=([\t!#-~])[\r\n]")  # as Excel reads it
_LEAST_HEAD_ROWS, _HEAD_ROWS, _HEAD_CELLS = 12, 100, 5_000
_LONGEST_LINE = 64 * limits.COLUMNS


class StrayQuote(UnreadableFile):
    """A quote opens a cell and does not close it."""

    @property
    def code(self) -> str:
        return "unreadable_file"


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None  # that which encloses cells; with None, quotes are characters like any other
    spans_lines: bool = False  # whether a cell may have several lines
    escapes: bool = False  # whether a backslash makes a plain character of a quote or a separator


def find_dialect(data: bytes, options: ReadOptions) -> Dialect:
    """Take the usual quoting, unless the file has signs of another that cuts its rows more evenly."""
    separator = _find_separator(data, options)
    rivals, start = [], data[: limits.MIB // 4]
    if b"\\" in data and re.search(rb'\\["%b]' % re.escape(separator.encode()), data):
        rivals.append(Dialect(separator, '"', spans_lines=True, escapes=True))
    if (
        b"'" in start
        and b'"' not in data
        and re.search(rb"(?m)(^|%b)'" % re.escape(separator.encode()), start)
    ):
        rivals.append(Dialect(separator, "'", spans_lines=True))
    if rivals and options.quotes is not False:
        usual = Dialect(separator, '"')
        in_turn = [*rivals, usual] if re.match(rb"'[^'\n]*'", data) else [usual, *rivals]
        if (best := min(in_turn, key=lambda dialect: _n_widths(data, dialect))) is not usual:
            return best
    return _with_double_quotes(data, separator, options)


def _n_widths(data: bytes, dialect: Dialect) -> float:
    """Count the different lengths of the rows. A reading that fails has the most."""
    try:
        return len({len(row) for row, _ in records(data, dialect)})
    except StrayQuote:
        return np.inf


def _with_double_quotes(data: bytes, separator: str, options: ReadOptions) -> Dialect:
    """Quotes enclose cells, unless that breaks or joins lines that are each a whole row without them."""
    if options.quotes is False or b'"' not in data:
        return Dialect(separator, None)
    quoted, literal = Dialect(separator, '"', _has_unpaired_quotes(data)), Dialect(separator, None)
    if options.quotes or not quoted.spans_lines:
        return quoted
    start = find_layout([row for row, _ in head(data, literal)], replace(options, header=False)).start
    rows = (row for row, _ in islice(records(data, literal), start, None))
    widths = (len(row) for row in rows if len(row) > 1 or not is_blank(row))
    if (width := next(widths, 1)) == 1 or any(other != width for other in widths):
        return quoted
    try:
        joined = next((at for at, (_, line) in enumerate(records(data, quoted), 1) if line != at), None)
    except StrayQuote:
        return literal if separator == "\t" else quoted
    if joined and separator != "\t":
        raise UnreadableFile(
            f"A quote on line {joined} either opens a cell of several lines or is just a character. "
            "Pass quotes=true or quotes=false."
        )
    return literal if joined else quoted


def records(data: bytes, dialect: Dialect) -> Iterator[tuple[Row, int]]:
    """Yield each row, with the line on which it ends."""
    csv.field_size_limit(_LONGEST_LINE)
    lines = _lines(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline=""))
    if dialect.escapes:  # any other backslash is kept, as in a path or in MySQL's \N
        other = re.compile(rf'\\\\|\\(?=[^"\r\n{re.escape(dialect.separator)}])')
        lines = (other.sub(r"\\\\", line) for line in lines)
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.escapes else None,
        skipinitialspace=True,
        strict=True,
    )
    line = 0
    try:
        for row in reader:
            yield row, (line := reader.line_num)
    except UnicodeDecodeError:
        raise UnreadableFile(NOT_UTF8) from None
    except csv.Error:
        raise StrayQuote(
            f"The row that starts on line {line + 1} has a quote that is not closed. "
            "If quotes are just characters in this file, pass quotes=false."
        ) from None


def head(data: bytes, dialect: Dialect) -> list[tuple[Row, int]]:
    """Return the first `records`, which are enough to find the layout."""
    first, n_cells, n_filled = [], 0, 0
    for row, line in islice(records(data, dialect), 100 * _HEAD_ROWS):
        limits.check_shape(1, len(row) - 3)  # beside the label, task and id
        first.append((row, line))
        if not is_blank(row):
            n_cells, n_filled = n_cells + len(row), n_filled + 1
        if n_filled >= _HEAD_ROWS or (n_cells > _HEAD_CELLS and n_filled >= _LEAST_HEAD_ROWS):
            break
    return first


def last_records(data: bytes, dialect: Dialect) -> Iterator[tuple[Row, int]]:
    """Yield the rows from the end, each with the byte at which it starts, for as long as they read alone."""
    end, quote = line_end(data).encode(), dialect.quote and dialect.quote.encode()
    start = stop = len(data)
    for _ in range(_HEAD_ROWS):
        start = data.rfind(end, 0, max(start - 1, 0)) + 1
        if not start or stop - start > limits.MIB:
            return
        if not (quote and data.count(quote, start, stop) % 2):  # or else a cell has more lines above
            try:
                [(row, _)] = records(data[start:stop], dialect)
            except (UnreadableFile, ValueError):
                return
            yield row, (stop := start)


def line_end(data: bytes) -> str:
    return "\n" if b"\n" in data else "\r"


def count(data: bytes, character: str) -> int:
    """Count a character, several times faster than `bytes.count`."""
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(data))


def _blocks(data: bytes) -> Iterator[NDArray[np.uint8]]:
    codes = np.frombuffer(data, np.uint8)
    return (codes[start : start + limits.MIB] for start in range(0, len(codes), limits.MIB))


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise TooLarge(f"A line is too long for a table: the limit is {limits.COLUMNS:,} columns.")
        yield line


def _has_unpaired_quotes(data: bytes) -> bool:
    """Tell whether any line has an odd number of them."""
    end, is_open = ord(line_end(data)), 0
    for block in _blocks(data):
        quotes = np.flatnonzero(block == ord('"'))
        if ((np.searchsorted(quotes, np.flatnonzero(block == end)) + is_open) % 2).any():
            return True
        is_open = (is_open + len(quotes)) % 2
    return bool(is_open)


def _find_separator(data: bytes, options: ReadOptions) -> str:
    """Take the one that splits the most rows alike. The comma loses a tie, as it may be a decimal mark."""
    start = data[: limits.MIB // 4]
    if declared := _DECLARED_SEPARATOR.match(start):
        return declared[1].decode()
    first_line = re.split(rb"[\r\n]", start, maxsplit=1)[0].decode("utf-8-sig", "ignore")
    if folded(first_line) in text_names(options):  # its separators are the punctuation of that one column
        return _NO_SEPARATOR
    present = [one for one in _USUAL_SEPARATORS + _RARE_SEPARATORS if one.encode() in start]
    commas_are_in_numbers = options.decimal == "comma" and not re.search(rb'"|,[A-Za-z]', start)
    if commas_are_in_numbers:
        present = [separator for separator in present if separator != ","] or [";"]
    if len(present) == 1 and present[0] in _USUAL_SEPARATORS:
        return present[0]
    if _is_prose(start):
        return _NO_SEPARATOR
    scores = {}
    for separator in present:
        try:
            scores[separator] = _rows_split_alike(data, separator)
        except TooLarge:
            if separator != " ":  # a long text may have more words than a table may have columns
                raise
    if not any(scores.values()):
        return ";" if options.decimal == "comma" else ","
    # Spaces also occur in titles, in text and beside other separators, so they are the last resort.
    return max(scores, key=lambda separator: (scores[separator] > 0, separator != " ", scores[separator]))


def _is_prose(start: bytes) -> bool:
    """Tell a name above sentences that are not in quotes, whose commas and semicolons are punctuation."""
    name, *lines = start.strip().splitlines()[:_HEAD_ROWS] or [b""]
    text = b"\n".join(lines)
    if re.search(rb"[\s,;|]", name) or re.search(rb'(?m)[\t|]|;\S|,[^\s\d]|\D,\d|^"', text):
        return False
    phrases = re.split(rb"[,;\n]", text)
    return len(phrases) > len(lines) > 0 and len(text.split()) >= 2 * len(phrases)


def _rows_split_alike(data: bytes, separator: str) -> float:
    """Return the share of the first rows that the separator splits into the usual number of cells."""
    for quote, escapes in (('"', False), ('"', True), (None, False))[: 2 + (separator == "\t")]:
        with suppress(StrayQuote):
            rows = [
                row for row, _ in head(data, Dialect(separator, quote, escapes=escapes)) if not is_blank(row)
            ]
            width = usual_width(rows)
            if data.startswith(b'"') and len(rows[0]) == width - 1:  # R gives its row names no name
                rows = rows[1:]
            share = sum(len(row) == width for row in rows) / len(rows) if width > 1 else 0
            # A column of sentences has spaces and commas too, but not as many in each row and in its name.
            if separator == " " and 0 < share < 1 and 2 * sum(map(is_text, rows[-1])) > len(rows[-1]):
                return 0
            return share if 2 * share > 1 or separator in "\t;|" else 0
    return 0
