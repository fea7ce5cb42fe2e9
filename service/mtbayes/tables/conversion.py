"""Reading the cells of a column as the type that it has been given."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats, Texts
from mtbayes.errors import TooLarge, UnreadableFile, quoted
from mtbayes.tables import labels
from mtbayes.tables.dates import ORDERS, Order, depends_on_order, parse_dates
from mtbayes.tables.numbers import (
    MARKS,
    Mark,
    first_ambiguous,
    first_misfit,
    has_thousands,
    is_currency,
    is_missing,
    may_group,
    parse_numbers,
    possible_marks,
    present,
    signs_of,
    without_top_code,
)
from mtbayes.tables.sheet import RawColumn, Sheet, as_floats
from mtbayes.tables.table import Coded, ReadOptions, folded
from mtbayes.tables.units import split_unit, unit_key
from mtbayes.tables.values import checked_numbers, checked_tasks

T = TypeVar("T")

_SECONDS = np.timedelta64(1, "s")


def _by_folded_name(facts: Mapping[str, T]) -> dict[str, T]:
    return {folded(name): fact for name, fact in facts.items()}


class Converter:
    """Each method takes a column's position, and refuses the first cell that does not fit, by name."""

    def __init__(self, sheet: Sheet, options: ReadOptions, numeric: list[int]) -> None:
        self.sheet, self.options, self._numeric = sheet, options, numeric
        self._judges_case = not options.keep_case and options.types is None
        # What a model knows of its columns, which a file may name in another letter case.
        self._known_orders = _by_folded_name(options.date_orders)
        self._known_marks = _by_folded_name(options.decimal_marks)
        self._known_units = _by_folded_name(options.units)
        self.date_orders: dict[str, Order] = {}  # of the columns where it matters
        self.decimal_marks: dict[str, Mark] = {}  # of the columns in which the other mark groups thousands
        self.units: dict[str, str] = {}  # of the columns that have one

    def numbers(self, position: int) -> Floats:
        if self.sheet.names[position] in self.options.never_filled:
            return np.full(len(self.sheet), np.nan)
        column, (places, cells) = self._raw(position), self._written(position)
        if self._has_unit(position, cells):
            cells = self._without_unit(position, places, cells)
        cells = without_top_code(cells)
        marks = [self.options.decimal] if self.options.decimal else possible_marks(cells)
        if len(marks) == 2 and (doubtful := first_ambiguous(cells)):
            marks = [self._settled(position, cells, doubtful)]
        if not marks or (self.options.decimal and first_misfit(cells, marks[0]) is not None):
            misfit = max(first_misfit(cells, mark) or 0 for mark in marks or MARKS)
            raise self._misfit(position, places[misfit], "a number")
        numbers = parse_numbers(cells, marks[0])
        self._note_sign(position, places, cells, numbers)
        if has_thousands(cells, marks[0]):
            self.decimal_marks[self.sheet.names[position]] = marks[0]
        values = as_floats([*(None if isinstance(value, str) else value for value in column.values), None])
        values[places] = numbers
        return np.asarray(values[column.codes])

    def _note_sign(self, position: int, places: list[int], cells: list[str], numbers: Floats) -> None:
        """Take a currency for the column's unit. Refuse a second one, and a bare 10 beside 5%."""
        signs = signs_of(cells)
        first = next(iter(signs), "")
        others = [at for sign, at in signs.items() if unit_key(sign) != unit_key(first)]
        if first == "%":
            others += [at for at in np.flatnonzero(np.abs(numbers) > 1).tolist() if "%" not in cells[at]]
        if others:
            raise self._misfit(position, places[min(others)], f"a number in {quoted(first)}, as others are")
        if is_currency(first):
            self.units[self.sheet.names[position]] = first

    def _has_unit(self, position: int, cells: list[str]) -> bool:
        """Tell whether most cells have a unit, or any has for a model that knows one."""
        if self.options.types is not None:
            return folded(self.sheet.names[position]) in self._known_units
        return 2 * sum(bool(split_unit(cell)[1]) for cell in cells[:100]) >= len(cells[:100]) > 0

    def _without_unit(self, position: int, places: list[int], cells: list[str]) -> list[str]:
        """Take off the unit, which must be one throughout. A zero needs none, nor does a cell for a model."""
        pairs = list(map(split_unit, cells))
        unit = next((unit for _, unit in pairs if unit), "")
        for place, (number, own) in zip(places, pairs, strict=True):
            may_be_bare = number == "0" or self.options.types is not None
            if unit_key(own) != unit_key(unit) and (own or not may_be_bare):
                raise self._misfit(position, place, f"a number in {quoted(unit.strip())}, as the first is")
        if unit:
            self.units[self.sheet.names[position]] = unit
        return [number for number, _ in pairs]

    def dates(self, position: int) -> Floats:
        column, name = self.sheet.raw(position), self.sheet.names[position]
        if isinstance(column, np.ndarray) and column.dtype.kind == "M":
            return np.asarray((column - np.datetime64(0, "s")) / _SECONDS)
        column = self._raw(position)
        places, cells = present([str(value).strip() for value in column.values])
        matters = depends_on_order(cells)
        orders = [self.options.date_order] if self.options.date_order else ORDERS[: 1 + matters]
        readings = {order: parse_dates(cells, order) for order in orders}
        fitting = [order for order, seconds in readings.items() if len(seconds) == len(cells)]
        if not fitting:
            raise self._misfit(position, places[max(map(len, readings.values()))], "a date")
        if len(fitting) == 2 and readings["dmy"] != readings["mdy"]:
            if folded(name) not in self._known_orders:
                raise UnreadableFile(
                    f"The dates of column {quoted(name)} could have the day or the month first. "
                    "Pass date_order=dmy or date_order=mdy."
                )
            fitting = [self._known_orders[folded(name)]]
        if matters:
            self.date_orders[name] = fitting[0]
        values = np.full(len(column.values) + 1, np.nan)
        values[places] = readings[fitting[0]]
        return np.asarray(values[column.codes])

    def vectors(self, position: int) -> Floats:
        column = self.sheet.raw(position)
        block = column if isinstance(column, np.ndarray) and column.ndim == 2 else self._lists(position)
        return checked_numbers(block, True, lambda row, _: self.sheet.at(row, position))

    def _lists(self, position: int) -> Floats:
        """Read vectors that are written as text, such as [0.5, 1.5]."""
        column, rows = self._raw(position), dict[int, Floats]()
        for at, value in enumerate(column.values):
            try:
                if not is_missing(str(value)):
                    rows[at] = np.array(str(value).strip().strip("[]{}()").replace(",", " ").split(), float)
            except ValueError:
                raise self._misfit(position, at, "a list of numbers") from None
        width = len(next(iter(rows.values()), ()))
        limits.check_shape(len(self.sheet), width, f"Column {quoted(self.sheet.names[position])}")
        values = np.full((len(column.values) + 1, width), np.nan)
        for at, row in rows.items():
            if len(row) != width:
                raise self._misfit(position, at, f"a list of {width} numbers, as the first is")
            values[at] = row
        return np.asarray(values[column.codes])

    def texts(self, position: int) -> Texts:
        column = self._raw(position)
        cells = [one.strip() if isinstance(one, str) else labels.canonical(one) for one in column.values]
        cells.append("")
        if max(map(len, cells)) > limits.FREE_TEXT_LENGTH:
            row = column.first_row(max(range(len(cells)), key=lambda at: len(cells[at])))
            cell = self.sheet.at(row, position)
            raise TooLarge(f"{cell} is too long; the limit is {limits.FREE_TEXT_LENGTH:,} characters.")
        return np.array(cells, object)[column.codes]

    def identifiers(self, position: int) -> Floats | Texts:
        if position in self.sheet.others:
            return self.texts(position)
        return self.sheet.numbers[:, self.sheet.number_positions.index(position)]

    def categories(self, position: int) -> Coded:
        coded = self._coded(position, with_points=True)
        coded = Coded.merging(list(map(labels.canonical, coded.values)), coded.codes)
        return labels.in_one_case(coded) if self._judges_case else coded

    def special(self, position: int, role: str) -> Coded:
        """Read the labels, the tasks or the ids."""
        coded = self._coded(position, with_points=role == "label", limited=role != "id")
        if role == "label" and self.options.unlabeled is not None:
            coded = labels.without(coded, self.options.unlabeled)
        if self.sheet.typed_by_hand and role != "task":
            # A doubtful "NA" must not turn the other labels to text: the fit may yet be told what it is.
            apart = labels.like_no_label(coded.values) if role == "label" else []
            coded = labels.typed_from_text(coded, apart)
        if role != "id" and self._judges_case:
            labels.check_spellings(coded, lambda row: self.sheet.at(row, position))
        coded = labels.without_floats(coded)
        return checked_tasks(coded, lambda row: self.sheet.at(row, position)) if role == "task" else coded

    def _raw(self, position: int) -> RawColumn:
        column = self.sheet.raw(position)
        if isinstance(column, RawColumn):
            return column
        if column.ndim == 2:
            raise UnreadableFile(
                f"Column {quoted(self.sheet.names[position])} holds lists, not single values."
            )
        return RawColumn.of(
            [None if text == "NaT" else text for text in np.datetime_as_string(column, "auto").tolist()]
        )

    def _coded(self, position: int, with_points: bool, limited: bool = True) -> Coded:
        column = self._raw(position)
        if limited and len(column.values) > limits.CATEGORIES:
            name = quoted(self.sheet.names[position])
            raise TooLarge(f"Column {name} has too many distinct values; the limit is {limits.CATEGORIES:,}.")
        values: list[Any] = column.values
        if len({isinstance(value, str) for value in values}) > 1:
            values = [labels.canonical(value) for value in values]
        coded = Coded.merging(values, column.codes)
        coded = labels.without(coded, "?") if "?" in coded.values else coded
        has_commas = with_points and any("," in str(value) for value in values)
        return labels.with_decimal_points(coded) if has_commas and self._file_mark == "comma" else coded

    def _written(self, position: int) -> tuple[list[int], list[str]]:
        """Return the distinct cells that are text and not missing, with their places among the values."""
        return present([value if isinstance(value, str) else "" for value in self._raw(position).values])

    @cached_property
    def _file_mark(self) -> Mark | None:
        """Return the decimal mark that is given, or that any of the file's numbers shows."""
        written = (
            self._written(at)[1] for at in self._numeric if isinstance(self.sheet.others.get(at), RawColumn)
        )
        shown = (marks[0] for marks in map(possible_marks, written) if len(marks) == 1)
        return self.options.decimal or self.sheet.seen_mark or next(shown, None)

    def _settled(self, position: int, cells: list[str], doubtful: str) -> Mark:
        """Choose the mark for cells such as 1.250, which are decimals only in their file's usual mark."""
        as_decimal: Mark = "comma" if "," in doubtful else "point"
        if self._file_mark:
            return self._file_mark
        if (learnt := self._known_marks.get(folded(self.sheet.names[position]))) and learnt != as_decimal:
            return learnt  # the same sign grouped this column's thousands in training
        if as_decimal == self.sheet.usual_mark and not may_group(cells):
            return as_decimal
        row = self._raw(position).first_row(self._written(position)[0][cells.index(doubtful)])
        raise UnreadableFile(
            f"{self.sheet.at(row, position)} has a {as_decimal} that could mark decimals or thousands. "
            f"Pass decimal={as_decimal} or thousands={as_decimal}."
        )

    def _misfit(self, position: int, value: int, expected: str) -> UnreadableFile:
        cell, name = self.sheet.at(self._raw(position).first_row(value), position), self.sheet.names[position]
        other_ways = (
            "" if self.options.types is not None else f", or pass categorical={name} or ignore={name}"
        )
        return UnreadableFile(f"{cell} is not {expected}. Correct or empty it{other_ways}.")
