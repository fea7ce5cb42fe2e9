"""Setting the labels of rows that are already in a table, from a list or from a filled-in sheet."""

from collections.abc import Mapping
from dataclasses import replace

from mtbayes.errors import InvalidInput, quoted
from mtbayes.tables.alignment import cells_of
from mtbayes.tables.merging import id_key, joined_labels
from mtbayes.tables.table import DATASET_COLUMN, ROW_COLUMN, Coded, Label, Table

Change = tuple[Label | None, int | None, Label | None]  # a row's id, or else its position, and its new label


def is_label_sheet(table: Table) -> bool:
    """Return whether a table has nothing but labels, and the ids or the positions of their rows."""
    if table.ids:
        return not table.n_columns
    n_others = table.n_columns - (table.types.get(DATASET_COLUMN, "ignored") != "ignored")
    return table.columns == [ROW_COLUMN] and n_others == 1


def changes_in(sheet: Table, source: str, earlier: Mapping[str, range]) -> dict[str, Change]:
    """Return what a sheet changes, keyed by each entry's place in the request. A blank label changes nothing.

    `earlier` has the positions, in the merged table, of the rows of each data set that comes before it.
    """
    labels = sheet.labels.cells() if sheet.labels else []
    places = {at: f"{source}, entry {at + 1}" for at, label in enumerate(labels) if label is not None}
    if sheet.ids:
        ids = sheet.ids.cells()
        return {place: (ids[at], None, labels[at]) for at, place in places.items()}
    rows, kind = sheet.features[:, 0], sheet.types.get(DATASET_COLUMN)
    if not ((rows >= 0) & (rows % 1 == 0)).all():
        raise InvalidInput(f"{source}: the column {ROW_COLUMN} must hold positions from 0.")
    named = cells_of(sheet, DATASET_COLUMN, kind) if kind else [None] * len(sheet)
    return {
        place: (None, _position(int(rows[at]), named[at], earlier, place), labels[at])
        for at, place in places.items()
    }


def _position(row: int, dataset_id: str | None, earlier: Mapping[str, range], place: str) -> int:
    """Find a row in the merged table. Guessing its data set could put a label on another row."""
    if not dataset_id:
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
    if any(row is None for _, row, _ in changes.values()):
        if not table.ids:
            raise InvalidInput("labels: the rows have no ids. Give `row`, or upload them with the option id.")
        for at, name in enumerate(table.ids.cells()):
            rows_of.setdefault(id_key(name), []).append(at)
    given: dict[int, Label | None] = {}
    for place, (name, row, label) in changes.items():
        if isinstance(name, str) and id_key(name) not in rows_of:
            name = name.removeprefix("'")  # which our CSV puts before text that looks like a formula
        rows = [row] * (row < len(table)) if row is not None else rows_of.get(id_key(name), [])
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
