"""Laying tables end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats, Texts
from mtbayes.errors import InvalidInput, TooLarge, quoted
from mtbayes.tables.alignment import aligned, cells_of, matches
from mtbayes.tables.inference import names_an_identifier
from mtbayes.tables.labels import LevelIndex, canonical, like_no_label
from mtbayes.tables.sparse_rows import SparseLayout, stacked
from mtbayes.tables.table import (
    EMPTY,
    Coded,
    ColumnKind,
    Label,
    ReadOptions,
    SparseRows,
    Table,
    TypeChoice,
    spelling,
)
from mtbayes.tables.values import checked_tasks

_WORDS = {"category", "text"}


def merged(tables: list[Table], only_task: str) -> Table:
    """Join the rows. If tasks are added to a first table that has none, its rows are of `only_task`."""
    types = _shared_types(tables)
    date_orders = {name: order for table in tables[::-1] for name, order in table.date_orders.items()}
    units = {name: unit for table in tables[::-1] for name, unit in table.units.items()}
    parts = []
    for position, table in enumerate(tables):
        try:
            parts.append(aligned(table, types, ReadOptions(date_orders=date_orders, units=units)))
        except InvalidInput as error:
            raise InvalidInput(f"dataset_ids[{position}]: {error}") from None
    widths = [part.features.shape[1] for part in parts]
    if len(set(widths)) > 1:
        raise InvalidInput(
            f"dataset_ids: columns with no names must be as many in each, not {quoted(*widths)}."
        )
    first, n_rows = parts[0], [len(part) for part in parts]
    kinds: dict[str, ColumnKind] = {name: "ignored" for table in tables for name in table.identifiers}
    return Table(
        features=np.concatenate([part.features for part in parts]),
        columns=first.columns,
        categories={
            name: _joined([part.categories[name] for part in parts], n_rows) for name in first.categories
        },
        labels=joined_labels([part.labels for part in parts], n_rows),
        tasks=_tasks([part.tasks for part in parts], n_rows, only_task),
        ids=_ids([part.ids for part in parts], n_rows),
        fill=any(part.fill for part in parts),
        role_columns=first.role_columns,
        dates={name: np.concatenate([part.dates[name] for part in parts]) for name in first.dates},
        vectors={name: _vectors(name, [part.vectors[name] for part in parts]) for name in first.vectors},
        texts={name: np.concatenate([part.texts[name] for part in parts]) for name in first.texts},
        identifiers={
            name: _identifiers(name, tables)
            for name in kinds
            if name not in types and names_an_identifier(name)
        },
        sparse=_sparse([part.sparse for part in parts]),
        date_orders=date_orders,
        decimal_marks={name: mark for table in tables[::-1] for name, mark in table.decimal_marks.items()},
        units=units,
        headerless_columns=first.headerless_columns,
        type_choices={
            name: TypeChoice(kind, "It is so in the largest data set.")
            for name, kind in (kinds | types).items()
        },
    )


def size_of_texts_and_vectors(table: Table) -> int:
    """Count their characters and bytes, of which a table's shape says nothing."""
    n_characters = sum(sum(map(len, column)) for column in table.texts.values())
    return n_characters + sum(block.nbytes for block in table.vectors.values())


def id_key(name: Label | None) -> str | None:
    """Spell an id so that 1 in one table is "1" in another."""
    return None if name is None else spelling(name)


def _shared_types(tables: list[Table]) -> dict[str, ColumnKind]:
    """Give each column its type in the largest table that has cells in it. Few rows are easily misjudged."""
    wanted = tables[0].types
    owns = [(table, table.types, matches(table, wanted), _empty_columns(table)) for table in tables]
    for position, (_, types, found, _) in enumerate(owns):
        absent = [name for name, own in found.items() if own is None and wanted[name] != "ignored"]
        matched = set(found.values())
        extra = [name for name, kind in types.items() if name not in matched and kind != "ignored"]
        if absent or extra:
            raise InvalidInput(
                f"dataset_ids[{position}] and dataset_ids[0] do not both have the column "
                f"{quoted(*absent, *extra)}. Add it, or upload with the option ignore."
            )
    shared: dict[str, ColumnKind] = {}
    owns.sort(key=lambda own: -len(own[0]))
    for name in wanted:
        holders = [
            (table, own, types[own])
            for table, types, found, empty in owns
            if (own := found[name]) and own not in empty
        ]
        kind = holders[0][2] if holders else wanted[name]
        if kind != "ignored":
            for other in holders[1:]:
                _check_convertible(name, holders[0], other)
            shared[name] = kind
    return shared


def _empty_columns(table: Table) -> set[str]:
    return {name for name, rows in table.gaps().items() if rows.all()}


def _check_convertible(
    name: str, decided: tuple[Table, str, ColumnKind], other: tuple[Table, str, ColumnKind]
) -> None:
    """Words are categories or text alike. Numbers pass for categories that they spell, or for codes."""
    kind, other_kind = decided[2], other[2]
    if other_kind in (kind, "ignored") or {kind, other_kind} == _WORDS:
        return
    if (kind, other_kind) == ("category", "number"):
        levels = [str(value) for value in decided[0].categories[decided[1]].values]
        known, are_codes = LevelIndex(levels), all(map(str.isdigit, levels))
        cells = {cell for cell in cells_of(*other) if cell == cell}
        if all(known.find(cell) is not None or (are_codes and cell % 1 == 0) for cell in cells):
            return
    raise InvalidInput(
        f"dataset_ids: column {quoted(name)} has the type {kind} in one and {other_kind} in another. "
        "Upload them alike, with the option numeric, categorical, date or text."
    )


def _joined(columns: Sequence[Coded | None], n_rows: list[int]) -> Coded:
    """Join columns. A value takes its spelling from an earlier one, as it would from a model."""
    values: list[Label] = []
    earlier, codes = LevelIndex([]), []
    for column, length in zip(columns, n_rows, strict=True):
        column = column or Coded([], np.full(length, EMPTY, np.int32))
        places, n_earlier = [], len(values)
        for value in column.values:
            if (place := earlier.find(value)) is None:
                place = len(values)
                values.append(value)
            places.append(place)
        codes.append(np.array([*places, EMPTY], np.int32)[column.codes])
        if len(values) > limits.CATEGORIES:
            raise TooLarge(
                f"A merged column has too many distinct values; the limit is {limits.CATEGORIES:,}."
            )
        earlier.extend({spelling(value): at for at, value in enumerate(values[n_earlier:], n_earlier)})
    return Coded(values, np.concatenate(codes))


def joined_labels(columns: list[Coded | None], n_rows: list[int]) -> Coded | None:
    """Join columns of labels, which must be of one type."""
    if not any(columns):
        return None
    labels = _joined(columns, n_rows)
    doubtful = like_no_label(labels.values)
    by_type = {type(label): label for label in labels.values[::-1] if label not in doubtful}
    if len(by_type) > 1:
        raise InvalidInput(
            f"labels: {quoted(*by_type.values())} are of different types. They must be all text, all "
            "integers or all booleans."
        )
    return labels


def _tasks(columns: list[Coded | None], n_rows: list[int], only_task: str) -> Coded | None:
    if not any(columns):
        return None
    if None in columns[1:]:
        raise InvalidInput(f"dataset_ids[{columns.index(None, 1)}] has no column of tasks, and another has.")
    columns = [columns[0] or Coded([only_task], np.zeros(n_rows[0], np.int32)), *columns[1:]]
    return checked_tasks(_joined(columns, n_rows), str)


def _ids(columns: list[Coded | None], n_rows: list[int]) -> Coded | None:
    """Join the ids, of which no two tables may share one."""
    if not any(columns):
        return None
    seen: set[str] = set()
    for position, column in enumerate(columns):
        names = list(map(spelling, column.values)) if column else []
        if shared := [name for name in names if name in seen]:
            raise InvalidInput(
                f"dataset_ids[{position}]: the id {quoted(*shared)} is also in an earlier data set. Send "
                "only new rows; `labels` sets the labels of those already there."
            )
        seen.update(names)
    cells = [
        cell
        for column, n in zip(columns, n_rows, strict=True)
        for cell in (column.cells() if column else [None] * n)
    ]
    if len(set(map(type, cells)) - {type(None)}) > 1:
        cells = list(map(id_key, cells))
    return Coded.of(cells)


def _identifiers(name: str, tables: list[Table]) -> Floats | Texts:
    """Join a column that was guessed to identify the rows. As with ids, no two tables may share a value."""
    seen: set[str] = set()
    cells: list[Any] = []
    for position, table in enumerate(tables):
        own = matches(table, {name: None})[name]
        its = cells_of(table, own, table.types[own]) if own else [None] * len(table)
        its = [None if cell != cell or cell == "" else cell for cell in its]
        # A long number has lost its last digits, so it may only seem to recur.
        exact = (cell for cell in its if cell is not None and (isinstance(cell, str) or abs(cell) < 2**53))
        values = set(map(canonical, exact))
        if shared := sorted(values & seen):
            raise InvalidInput(
                f"dataset_ids[{position}]: {quoted(*shared)} in column {quoted(name)} is also in an earlier "
                f"data set. Send only new rows or, if they may share it, upload them with ignore={name}."
            )
        seen |= values
        cells += its
    if not any(isinstance(cell, str) for cell in cells):
        return np.array(cells, float)
    return np.array(["" if cell is None else canonical(cell) for cell in cells], object)


def _vectors(name: str, blocks: list[Floats]) -> Floats:
    widths = {block.shape[1] for block in blocks} - {0}
    if len(widths) > 1:
        raise InvalidInput(f"dataset_ids: column {quoted(name)} has lists of lengths {quoted(*widths)}.")
    width = max(widths, default=0)
    limits.check_shape(sum(map(len, blocks)), width, f"Column {quoted(name)}")
    return np.concatenate([block if block.size else np.full((len(block), width), np.nan) for block in blocks])


def _sparse(parts: list[SparseRows | None]) -> SparseRows | None:
    """Join sparse rows. Where all have names, the columns are those of any of them."""
    present = [part for part in parts if part]
    if not present:
        return None
    if len(present) < len(parts):
        raise InvalidInput("dataset_ids: some are sparse and some are not. Upload them in one form.")
    layout = SparseLayout(max(part.matrix.shape[1] for part in present))
    if all(part.columns for part in present):
        names = list(dict.fromkeys(name for part in present for name in part.columns or ()))
        layout = SparseLayout(len(names), names)
    elif any(part.columns for part in present):
        raise InvalidInput("dataset_ids: some name their sparse columns and some do not.")
    matrix = stacked([layout.arrange(part) for part in present])
    return SparseRows(matrix, layout.columns, all(part.open_ended for part in present))
