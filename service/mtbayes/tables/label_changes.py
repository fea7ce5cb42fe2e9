"""Setting the labels of rows that are already in a table, from a list or from a filled-in sheet."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mtbayes.errors import InvalidInput, quoted
from mtbayes.tables.alignment import cells_of, matches
from mtbayes.tables.labels import LevelIndex
from mtbayes.tables.merging import id_key, joined_labels
from mtbayes.tables.table import DATASET_COLUMN, ROW_COLUMN, Coded, Label, Table, spelling

Change = tuple[Label | None, int | None, Label | None]  # a row's id, or else its position, and its new label
NO_DATASET = "unstored"  # in a sheet, where no data set holds the rows and the labels that they had


def is_label_sheet(table: Table, first: Table | None) -> bool:
    """Tell whether a table gives labels to earlier rows, by id or by position, and has no rows of its own.

    Either it has no other column, or it has the column of data sets that /suggest-labels writes. Whatever
    a labeller has added beside that is passed over.
    """
    if first is None:
        return not table.n_columns
    has_rows = _own_name(table, ROW_COLUMN) is not None
    if _own_name(table, DATASET_COLUMN) and not _own_name(first, DATASET_COLUMN):
        return has_rows or table.ids is not None
    return not table.n_columns if table.ids else has_rows and table.n_columns == 1


def _own_name(table: Table, name: str) -> str | None:
    return matches(table, {name: None})[name]


def _column(table: Table, name: str) -> list[Any] | None:
    own = _own_name(table, name)
    return None if own is None else cells_of(table, own, table.types[own])


def changes_in(sheet: Table, source: str, earlier: Mapping[str, range]) -> dict[str, Change]:
    """Return what a sheet changes, keyed by each entry's place in the request. A blank label changes nothing.

    `earlier` has the positions, in the merged table, of the rows of each data set that comes before it.
    """
    labels = sheet.labels.cells() if sheet.labels else []
    places = {at: f"{source}, entry {at + 1}" for at, label in enumerate(labels) if label is not None}
    named = _column(sheet, DATASET_COLUMN) or [None] * len(sheet)
    if NO_DATASET in named:
        raise InvalidInput(
            f"{source}: no data set holds the rows that it was picked from, with the labels that they had. "
            f"Add its labels to your own copy or, if an earlier data set does hold both, delete the column "
            f"{DATASET_COLUMN}."
        )
    if sheet.ids:
        ids = sheet.ids.cells()
        return {place: (ids[at], None, labels[at]) for at, place in places.items()}
    rows = _column(sheet, ROW_COLUMN) or []
    if not all(isinstance(row, float) and row >= 0 and row.is_integer() for row in rows):
        raise InvalidInput(f"{source}: the column {ROW_COLUMN} must hold positions from 0.")
    return {
        place: (None, _position(int(rows[at]), named[at], earlier, place), labels[at])
        for at, place in places.items()
    }


def in_known_classes(
    changes: Mapping[str, Change], table: Table, more: Iterable[Label | None]
) -> dict[str, Change]:
    """Spell a sheet's labels as the table does, or as `more` do. One typed otherwise would be a new class."""
    classes = Coded.of([*(table.labels.values if table.labels else ()), *more]).values
    if len(classes) < 2:
        return dict(changes)
    index, known = LevelIndex(list(map(spelling, classes))), dict[str, Change]()
    for place, (name, row, label) in changes.items():
        if label is None or (at := index.find(spelling(label))) is None:
            raise InvalidInput(
                f"{place}: its label {quoted(label)} is not among {quoted(*classes)}. Correct it or, if it "
                "is a new class, also give it to that row in `labels`."
            )
        known[place] = name, row, classes[at]
    return known


def _position(row: int, dataset_id: str | None, earlier: Mapping[str, range], place: str) -> int:
    """Find a row in the merged table. Guessing its data set could put a label on another row."""
    if not (isinstance(dataset_id, str) and dataset_id):  # a column with no cell is one of NaN
        if len(earlier) > 1:
            raise InvalidInput(
                f"{place}: its row is a position, and more than one data set comes before it. Put the one "
                "that it counts in first, these labels second, and the others after."
            )
        return row
    if dataset_id not in earlier:
        raise InvalidInput(
            f"{place}: its position counts in the data set {quoted(dataset_id)}, which does not come before "
            f"it. Put that one there or, if another has the same rows, delete the column {DATASET_COLUMN}."
        )
    if row >= len(earlier[dataset_id]):
        raise InvalidInput(f"{place}: no rows have the position {row}.")
    return earlier[dataset_id][row]


def relabelled(table: Table, changes: Mapping[str, Change]) -> Table:
    """Set labels. The changes are keyed by their places in the request."""
    rows_of: dict[str | None, list[int]] = {}
    unpadded: dict[str | None, list[int]] = {}
    if any(row is None for _, row, _ in changes.values()):
        if not table.ids:
            raise InvalidInput("labels: the rows have no ids. Give `row`, or upload them with the option id.")
        for at, name in enumerate(table.ids.cells()):
            rows_of.setdefault(id_key(name), []).append(at)
        for key, rows in rows_of.items():  # a spreadsheet saves 007 as 7
            if key and key.isdecimal() and key.startswith("0"):
                unpadded.setdefault(str(int(key)), []).extend(rows)
    given: dict[int, Label | None] = {}
    for place, (name, row, label) in changes.items():
        if isinstance(name, str) and id_key(name) not in rows_of:
            name = name.removeprefix("'")  # which our CSV puts before text that looks like a formula
        by_id = rows_of.get(id_key(name)) or unpadded.get(id_key(name), [])
        rows = by_id if row is None else [row] * (row < len(table))
        if len(rows) != 1:
            what = f"the id {quoted(name)}" if row is None else f"the position {row}"
            raise InvalidInput(f"{place}: {len(rows) or 'no'} rows have {what}.")
        if given.setdefault(rows[0], label) != label:
            raise InvalidInput(f"{place}: its row has already been given another label.")
    if len(set(map(type, given.values())) - {type(None)}) > 1:
        raise InvalidInput("labels: they must be all text, all integers or all booleans.")
    both = joined_labels([table.labels, Coded.of(list(given.values()))], [len(table), len(given)])
    assert both is not None
    codes = both.codes[: len(table)].copy()
    codes[list(given)] = both.codes[len(table) :]
    return replace(table, labels=Coded.of(Coded(both.values, codes).cells()))
