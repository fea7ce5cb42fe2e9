"""Rows that are no samples: units under the header, and notes under the table.

A row is left out only on plain evidence. Any other stays, and is refused if it does not fit.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from mtbayes.tables.cells import Row, is_blank, is_text, is_value, value_columns
from mtbayes.tables.numbers import is_missing
from mtbayes.tables.totals import names_a_sum_or_mean
from mtbayes.tables.units import is_known_unit

MOST_NOTES = 50
_MOST_DESCRIPTIONS = 3
_LAST_LINE = re.compile(  # a database's count of rows, or the end of a code block
    r"[(\[]\d+ (?:rows?|records?|row\(s\))(?: affected| x \d+ columns)?[)\]]"
    r"|\d+ (?:rows?|records?) (?:in set|selected).*|```"
)
_MARKED_NOTE = re.compile(
    r"[†©]|(?:#|\*+|--) |(?:data )?(?:source|note|footnote|quelle|fuente|fonte|bron|nota|hinweis)s? ?:"
    r"|(?:last |report |data )?(?:updated|generated|exported|downloaded|printed)(?::| (?:on|at|by|from)\b)"
    r"|page \d+ of \d+$|end of (?:report|file|data)$",
    re.I,
)
_REMARK = re.compile(r"[#*†©(\[]|--|.*:(?: |$)|\S+\s+\S+\s+\S")
_SENTENCE = re.compile(r".*:(?: |$)|(?:\S+\s+){4}\S")
_PHRASE = re.compile(r".*\?|\S+\s+\S+\s+\S.*")
_DESCRIPTION = re.compile(  # something in brackets, an underline, or a type
    r"[(\[{<].*[)\]}>]|---+|===+|(?:u?int|float|[fi])\d\d|int(?:eger)?|float|double|real"
    r"|num(?:ber|eric)?|continuous|discrete|date(?:time)?|str(?:ing)?|varchar|text|object|category|bool(?:ean)?",
    re.I,
)
_FAILED_MEASURE = re.compile(
    r"[(\[]?(?:[<>≤≥~≈].*\d|[-+]?[\d.,]+\w?|(?:about|ca\.?|approx\.?|not|no) .*"
    r"|n[./]?[ad]\.?|[<b]?lo[dq]|bdl|unknown|missing|refused|blank|null|err(?:or)?)[)\]]?",
    re.I,
)


def _is_description(cell: str) -> bool:
    return is_known_unit(cell) or _DESCRIPTION.fullmatch(cell) is not None


@dataclass(frozen=True)
class FirstRows:
    """The first rows under the header, which show what a row of data is like."""

    rows: Sequence[Row]
    width: int
    texts: Collection[int] = ()  # the columns that are known to hold free text, where any cell is a sample's

    @cached_property
    def _tests(self) -> dict[int, Callable[[str], bool]]:
        return value_columns([row for row in self.rows if not is_blank(row)], self.width)

    def _misfits(self, row: Row) -> list[str]:
        """Return the cells that stand among numbers or dates and are none."""
        cells = ((row[at].strip(), fits) for at, fits in self._tests.items() if at < len(row))
        return [cell for cell, fits in cells if not is_missing(cell) and not fits(cell)]

    def n_descriptions(self, names_an_index: bool) -> int:
        """Count the first rows that give the columns' units, types or questions.

        `names_an_index` says that the first may be the line on which pandas names its index.
        """
        rows = self.rows[: min(_MOST_DESCRIPTIONS, len(self.rows) - 1)]
        return next((at for at in range(len(rows)) if not self._describes(at, names_an_index)), len(rows))

    def _describes(self, position: int, names_an_index: bool) -> bool:
        row, below = self.rows[position], self.rows[position + 1 :]
        if any(map(is_value, row)) or self._is_lone_text(row):
            return False
        filled, misfits = [at for at, cell in enumerate(row) if not is_missing(cell)], self._misfits(row)
        if not filled:  # dashes stand for no unit, unless they mark missing cells below
            only_dashes = {cell.strip() for cell in row} <= {"-", ""}
            return only_dashes and not any(cell.strip() == "-" for other in below for cell in other)
        if any(map(_FAILED_MEASURE.fullmatch, misfits)):
            return False
        if any(at < len(other) and other[at] == row[at] for at in filled for other in below):
            return False
        cells = [row[at].strip() for at in filled]
        if not misfits:  # Orange marks the class on a line under the types
            return {"class", "meta"}.issuperset(cells) if position else names_an_index and filled == [0]
        if re.fullmatch("units?:?", cells[0], re.I):
            return True
        is_one_slip = len(set(misfits)) == 1 and len(misfits) < len(cells)  # in a sample, perhaps
        if self.width > 1 and not is_one_slip and 2 * sum(map(_is_description, misfits)) >= len(misfits):
            return True
        is_all_described = all(_is_description(cell) or _PHRASE.fullmatch(cell) for cell in cells)
        return is_all_described and len(cells) == self.width > 1

    def n_notes(self, from_the_end: Iterable[Row]) -> int:
        """Count the last rows that are notes, with the blank ones among and after them."""
        n_notes, n_if_set_apart = 0, 0
        for number, row in enumerate(islice(from_the_end, MOST_NOTES), 1):
            if is_blank(row):
                n_notes = max(n_notes, n_if_set_apart)
            elif self._is_lone_text(row):
                break
            elif self._is_note(row) and (n_notes >= n_if_set_apart or _MARKED_NOTE.match(row[0])):
                n_notes = number
            elif self._may_be_note(row):
                n_if_set_apart = number
            else:
                break
        return n_notes

    def _is_note(self, row: Row) -> bool:
        """Tell a remark that says that it is one, or that stands where no word could."""
        first, *others = (cell.strip() for cell in row if cell.strip())
        if not others and _LAST_LINE.fullmatch(first):
            return True
        if others and names_a_sum_or_mean(first) and self._misfits(row) == [first]:
            return not any(map(is_text, others))
        if not self._is_remark(row):
            return False
        is_sentence_cut_short = len(row) != self.width and _SENTENCE.match(first)
        is_among_numbers = first in self._misfits(row) and not _FAILED_MEASURE.fullmatch(first)
        return bool(_MARKED_NOTE.match(first) or is_sentence_cut_short or is_among_numbers)

    def _may_be_note(self, row: Row) -> bool:
        """Tell a row that is a note if a blank one parts it from the table."""
        first = next(cell.strip() for cell in row if cell.strip())
        if not is_text(first):
            return self._is_note(row)
        cannot_be_data = self._is_ragged(row) or (self._is_sparse(row) and bool(self._misfits(row)))
        is_sentence = self._is_remark(row) and _SENTENCE.match(first) is not None
        is_close_set = 4 * sum(map(is_blank, self.rows)) < len(self.rows) + 4
        is_apart = (cannot_be_data or is_sentence) and is_close_set and self.width > 1
        return is_apart or self._is_note(row)

    def _is_remark(self, row: Row) -> bool:
        """Tell a row of little more than a phrase, unless its column holds such cells anyway."""
        at, *others = (at for at, cell in enumerate(row) if cell.strip())
        first = row[at].strip()
        if not (is_text(first) and _REMARK.match(first) and (self._is_sparse(row) or self._is_ragged(row))):
            return False
        if others and not re.match(r"[#*]|.*:", first):
            return False
        usual = [other[at] for other in self.rows if at < len(other) and self._is_full(other)]
        return bool(usual) and not any(is_text(cell) and _REMARK.match(cell.strip()) for cell in usual)

    def _is_lone_text(self, row: Row) -> bool:
        """Tell a whole row with only a text in it, which is all that a row to predict may need."""
        filled = [at for at, cell in enumerate(row) if cell.strip()]
        return len(row) == self.width and all(at in self.texts for at in filled) and not self._tests

    def _is_ragged(self, row: Row) -> bool:
        """Tell a row of another length, unless it has the numbers of a row of data that has lost a cell."""
        return len(row) != self.width and sum(map(is_value, row)) <= (len(row) <= max(self.width // 2, 2))

    def _is_sparse(self, row: Row) -> bool:
        return 2 * sum(bool(cell.strip()) for cell in row) <= self.width

    def _is_full(self, row: Row) -> bool:
        return len(row) == self.width and not self._is_sparse(row)
