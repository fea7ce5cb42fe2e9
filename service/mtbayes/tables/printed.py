"""Tables that were laid out for the eye: Markdown, what database clients print, and columns of fixed width.

They are rewritten with tabs between the cells, line for line, so that messages count their rows rightly.
"""

import re
from itertools import pairwise

from mtbayes import limits
from mtbayes.errors import UnreadableFile
from mtbayes.progress import checkpoint
from mtbayes.tables.cells import is_value
from mtbayes.tables.unwrapping import NOT_UTF8

_HEAD_BYTES, _HEAD_LINES, _LINES_ABOVE_RULE = 1 << 16, 100, 12
_MOST_PADDING = 20  # lines of fixed width are about as long as each other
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
    barred = [] if rule is None else list(filter(_BAR.search, head[max(rule - 1, 0) : rule + 2]))
    head = [line for line in head if rule is None or not _RULE.fullmatch(line)]
    if not (barred or _is_aligned(head[_longest_block(head)])):
        return None
    limits.check_shape(data.count(b"\n") - _HEAD_LINES, 1)  # before each line is made a string
    try:
        lines = data.decode("utf-8-sig").replace("\t", " ").replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError:
        raise UnreadableFile(NOT_UTF8) from None
    block = _longest_block(lines)
    lines = ["" if rule is not None and _RULE.fullmatch(line) else line for line in lines]
    if barred:
        is_framed = all(line.lstrip()[0] in _BARS for line in barred)
        return "\n".join(_cut_at_bars(line, is_framed) for line in lines).encode()
    if max(map(len, lines[block])) * len(lines[block]) > _MOST_PADDING * len(data):
        return None
    spans = _spans(list(filter(None, lines[block])))
    lines[block] = [line and "\t".join(line[span].strip() for span in spans) for line in lines[block]]
    return "\n".join(lines).encode()


def _longest_block(lines: list[str]) -> slice:
    """Find the longest run of lines that are not blank. Titles and notes lie outside it."""
    blanks = [-1, *(at for at, line in enumerate(lines) if not line.strip()), len(lines)]
    before, after = max(pairwise(blanks), key=lambda pair: pair[1] - pair[0])
    return slice(before + 1, after)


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
    """Cut where every line has a space. A piece with nothing in the first line is part of its neighbour."""
    filled = 0
    for line in lines:
        checkpoint()
        filled |= int("0" + re.sub(r"\s", "0", _FILLED.sub("1", line))[::-1], 2)
    pieces = [slice(*found.span()) for found in re.finditer("1+", f"{filled:b}"[::-1])]
    spans = pieces[:1]
    for before, piece in pairwise(pieces):
        is_index = len(spans) == 1 and all(line[before].strip().isdigit() for line in lines[1:])
        is_near = piece.start - before.stop == 1 and not is_index
        if is_near and not (lines[0][spans[-1]].strip() and lines[0][piece].strip()):
            spans[-1] = slice(spans[-1].start, piece.stop)
        else:
            spans.append(piece)
    return spans
