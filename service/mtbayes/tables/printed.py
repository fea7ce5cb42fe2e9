"""Tables that were laid out for the eye: Markdown, what database clients print, and columns of fixed width.

They are rewritten with tabs between the cells, line for line, so that messages count their rows rightly.
"""

import re
from collections.abc import Container
from itertools import pairwise

from mtbayes import limits
from mtbayes.errors import UnreadableFile
from mtbayes.progress import checkpoint
from mtbayes.tables.cells import is_text, is_value
from mtbayes.tables.unwrapping import NOT_UTF8

_HEAD_BYTES, _HEAD_LINES, _LINES_ABOVE_RULE = 1 << 16, 100, 12
_MOST_PADDING = 20  # lines of fixed width are about as long as each other
_RULES_OF_A_GRID = 5  # with fewer, they only set off a header or a total
_BARS = "|│┃║┆"
# Strokes with a joint between them, as in |---|:-:|, +===+===+, ├───┼───┤ and ----- -----.
_RULE = re.compile(
    r"(?=[-=+:|,;\t \u2500-\u257f]++$)(?!\s*+[-=─━═]++\s*$)(?:\|-|.*?(?:[-=]{3}|:-|-:|[─━═])).*"
)
_BAR = re.compile(rf"(?<!\\)[{_BARS}]")
_FILLED = re.compile(r"\S")


def as_delimited(data: bytes) -> bytes | None:
    """Return the table with tabs between its cells, or None if it is not a printed one."""
    head = data[:_HEAD_BYTES].decode("utf-8-sig", "ignore").splitlines()[:_HEAD_LINES]
    rule = next((at for at, line in enumerate(head[:_LINES_ABOVE_RULE]) if _RULE.fullmatch(line)), None)
    if rule is not None and "".join(head[:rule]).count('"') % 2:  # it is inside a cell
        rule = None
    beside = [] if rule is None else head[max(rule - 1, 0) : rule + 2]
    barred = [line for line in beside if _BAR.search(line) and not _RULE.fullmatch(line)]
    head = [line for line in head if rule is None or not _RULE.fullmatch(line)]
    if not (barred or _is_aligned(list(filter(str.strip, head[_extent(head)])))):
        return None
    limits.check_shape(data.count(b"\n") - _HEAD_LINES, 1)  # before each line is made a string
    try:
        lines = data.decode("utf-8-sig").replace("\t", " ").replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError:
        raise UnreadableFile(NOT_UTF8) from None
    rules = [] if rule is None else [at for at, line in enumerate(lines) if _RULE.fullmatch(line)]
    if barred and (at := _continued_line(lines, rules)):
        raise UnreadableFile(f"A cell on line {at} goes on in the next line. Export the table as CSV.")
    for at in rules:
        lines[at] = ""
    if barred:
        is_framed = all(line.lstrip()[0] in _BARS for line in barred)
        return "\n".join(_cut_at_bars(line, is_framed) for line in lines).encode()
    table = _extent(lines, set(rules))
    if max(map(len, lines[table]), default=0) * len(lines[table]) > _MOST_PADDING * len(data):
        return None
    spans = _spans(list(filter(str.strip, lines[table])))
    lines[table] = [line and "\t".join(line[span].strip() for span in spans) for line in lines[table]]
    return "\n".join(lines).encode()


def _continued_line(lines: list[str], rules: list[int]) -> int | None:
    """Return the number of the first line with a cell that goes on in the next, which is then no row."""
    if len(rules) >= _RULES_OF_A_GRID:  # a second line between two rules, with little on it
        second = (above + 2 for above, below in pairwise(rules[1:]) if below - above > 2)
        return next((at for at in second if "" in _cut_at_bars(lines[at], True).split("\t")), None)
    if not (rules and lines[rules[0]].startswith("-") and lines[rules[0] - 1].startswith(" ")):
        return None
    width = len(lines[rules[0]])  # psql puts a + in the margin of the cell
    return next((at for at, line in enumerate(lines, 1) if "+|" in line or line[width - 1 :] == "+"), None)


def _extent(lines: list[str], rules: Container[int] = ()) -> slice:
    """Find the longest block of lines, and the others that end in a row like its own.

    Blank lines part the blocks, as they do groups of rows, or pages. Titles and notes lie outside.
    """
    blanks = (at for at, line in enumerate(lines) if not line.strip() and at not in rules)
    edges = pairwise([-1, *blanks, len(lines)])
    blocks = [slice(above + 1, below) for above, below in edges if below > above + 1]
    longest = max(blocks, key=lambda block: block.stop - block.start, default=slice(0, 0))
    rows = list(filter(None, lines[longest]))[:_HEAD_LINES]
    if len(blocks) < 2 or not rows:
        return longest
    row, spans = rows[len(rows) // 2], _spans(rows)
    alike = [block for block in blocks if block == longest or _is_like(lines[block.stop - 1], row, spans)]
    return slice(alike[0].start, alike[-1].stop)


def _is_like(line: str, row: str, spans: list[slice]) -> bool:
    """Tell a line that reaches past the middle of the row, keeps its gaps, and has no word for a number."""
    if len(spans) < 2 or len(line) <= spans[len(spans) // 2].start:
        return False
    checkpoint()
    gaps = (line[before.stop : after.start] for before, after in pairwise(spans) if after.start < len(line))
    return all(" " in gap for gap in gaps) and not any(
        is_value(row[span].strip()) and is_text(line[span].strip()) for span in spans
    )


def _cut_at_bars(line: str, is_framed: bool) -> str:
    checkpoint()
    cells = [cell.strip().replace("\\|", "|") for cell in _BAR.split(line)]
    if is_framed and len(cells) > 1:
        cells = cells[not cells[0] : len(cells) - (not cells[-1])]
    return "\t".join(cells)


def _is_aligned(block: list[str]) -> bool:
    """Tell named columns of fixed width, unless splitting at every space would do as well."""
    if (
        len(block) < 3
        or re.search('^#|[\t,;|"]', block[0])
        or 2 * sum("  " in one for one in block) < len(block)
    ):
        return False
    first, *widths = (len(line.split()) for line in block)
    if len(set(widths)) == 1 and (first == widths[0] or not any(map(is_value, block[1].split()))):
        return False
    spans = _spans(block)
    return len(spans) > 1 and all(block[0][span].strip() for span in spans[1:])


def _spans(lines: list[str]) -> list[slice]:
    """Cut where every line has a space.

    A piece with nothing in the first line is part of its left neighbour, unless the columns are flush right.
    """
    filled = 0
    for line in lines:
        checkpoint()
        filled |= int("0" + re.sub(r"\s", "0", _FILLED.sub("1", line))[::-1], 2)
    pieces = [slice(*found.span()) for found in re.finditer("1+", f"{filled:b}"[::-1])]
    spans = pieces[:1]
    for at, (before, piece) in enumerate(pairwise(pieces), 1):
        is_index = len(spans) == 1 and all(line[before].strip().isdigit() for line in lines[1:])
        is_near = piece.start - before.stop == 1 and not is_index
        has_right_neighbour = at + 1 < len(pieces) and pieces[at + 1].start - piece.stop == 1
        is_complete = is_near and has_right_neighbour and _is_flush_right(lines, spans[-1])
        if is_near and not (lines[0][spans[-1]].strip() and (lines[0][piece].strip() or is_complete)):
            spans[-1] = slice(spans[-1].start, piece.stop)
        else:
            spans.append(piece)
    return spans


def _is_flush_right(lines: list[str], span: slice) -> bool:
    return all(line[span.stop - 1 : span.stop].strip() or not line[span].strip() for line in lines)
