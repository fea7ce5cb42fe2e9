"""From a `Sheet`, whichever file it was read from, to a `Table`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import InvalidInput, UnreadableFile, quoted
from mtbayes.tables.conversion import Converter
from mtbayes.tables.inference import INDEX, NUMBERS, ROW_NUMBERS, type_of, types_of_numbers
from mtbayes.tables.roles import Roles
from mtbayes.tables.sheet import RawColumn, Sheet
from mtbayes.tables.table import (
    DATASET_COLUMN,
    ROW_COLUMN,
    ColumnKind,
    ReadOptions,
    Table,
    TypeChoice,
    folded,
)
from mtbayes.tables.totals import summary_rows
from mtbayes.tables.values import FILL_HINT, checked_numbers

T = TypeVar("T")

_PROBLEMS_SHOWN = 20


def assemble(sheet: Sheet, roles: Roles, options: ReadOptions) -> Table:
    """Give each column its type and read its cells. One refusal lists every problem."""
    if not len(sheet):
        raise UnreadableFile("The file has no rows of data.")
    choices, problems = _type_choices(sheet, roles), list[str]()

    def read_all(positions: Iterable[int], read: Callable[[int], T]) -> dict[int, T]:
        columns = {}
        for at in positions:
            try:
                columns[at] = read(at)
            except InvalidInput as problem:
                problems.append(str(problem))
        return columns

    def named(columns: dict[int, T]) -> dict[str, T]:
        return {sheet.names[at]: column for at, column in columns.items()}

    written = [at for at in sorted(sheet.others) if at in choices and choices[at].kind == "number"]
    convert = Converter(sheet, options, written)
    parsed = read_all(written, convert.numbers)
    may_have_totals = sheet.typed_by_hand and not (problems or sheet.lost_its_totals)
    if may_have_totals and (rows := summary_rows(sheet, parsed, roles.special.get("label"), options.levels)):
        return assemble(sheet.without_totals(rows), roles, options)
    # A sheet of labels for /datasets/merge has no features: it only names rows, by id or by position.
    # Rows for a model are never one, so a prediction does not pay for these names.
    candidates = choices.keys() - roles.unread if options.types is None else ()
    names = {folded(sheet.names[at]) for at in candidates}
    keys = set() if "id" in roles.special else {ROW_COLUMN}
    only_labels = "label" in roles.special and names - {DATASET_COLUMN} == keys
    if options.types is None and not only_labels:
        choices = _with_identifiers(choices, sheet, parsed)
    of_kind: dict[ColumnKind, list[int]] = defaultdict(list)
    for at, choice in choices.items():
        of_kind[choice.kind].append(at)
    numeric = of_kind["number"]
    # An index is not kept, unless a data set is named beside it: it may then say which rows a sheet is of.
    guessed = [
        at
        for at in of_kind["ignored"]
        if at not in roles.declared and (choices[at] is not INDEX or DATASET_COLUMN in names)
    ]

    categories = read_all(of_kind["category"], convert.categories)
    dates, vectors = read_all(of_kind["date"], convert.dates), read_all(of_kind["vector"], convert.vectors)
    texts = read_all(of_kind["text"], convert.texts)
    identifiers = read_all(guessed, lambda at: parsed[at] if at in parsed else convert.identifiers(at))
    role_at = {at: role for role, at in roles.special.items()}
    of_roles = read_all(role_at, lambda at: convert.special(at, role_at[at]))
    special = {role_at[at]: column for at, column in of_roles.items()}
    _refuse(problems)
    if options.types is None and len(of_kind["ignored"]) == len(choices) and not only_labels:
        raise _no_features(sheet, [sheet.names[at] for at in guessed])

    limits.check_shape(len(sheet), len(numeric) + sum(block.shape[1] for block in vectors.values()))
    features = checked_numbers(
        _matrix(sheet, numeric, parsed), True, lambda row, at: sheet.at(row, numeric[at])
    )
    only_numbers = len(numeric) == len(sheet.names)
    has_names = roles.has_names or len(numeric) + len(roles.unread) < len(choices)
    table = Table(
        features=features,
        columns=[sheet.names[at] for at in numeric] if has_names else None,
        categories=named(categories),
        labels=special.get("label"),
        tasks=special.get("task"),
        ids=special.get("id"),
        fill=options.missing == "fill",
        role_columns=roles.unusual_names,
        dates=named(dates),
        vectors=named(vectors),
        texts=named(texts),
        identifiers=named(identifiers),
        date_orders=convert.date_orders,
        decimal_marks=convert.decimal_marks,
        units=convert.units,
        headerless_columns=[] if roles.has_names or only_numbers else sheet.names,
        type_choices=named(choices),
        skipped_rows=sheet.skipped_rows,
    )
    if not table.fill:
        gaps = replace(table, columns=[sheet.names[at] for at in numeric]).gaps()
        cells = [
            sheet.at(int(gaps[name].argmax()), at) for at, name in enumerate(sheet.names) if name in gaps
        ]
        _refuse([f"{cell} is missing." for cell in cells], f" {FILL_HINT}")
    return table


def _refuse(problems: list[str], advice: str = "") -> None:
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        raise UnreadableFile(
            " ".join(problems[:_PROBLEMS_SHOWN]) + f" And {more} more." * (more > 0) + advice
        )


def _no_features(sheet: Sheet, identifiers: list[str]) -> UnreadableFile:
    advice = f" To use {quoted(*identifiers)}, name it in the option text, categorical or numeric."
    return UnreadableFile(
        f"The file has no feature columns, only {quoted(*sheet.names)}." + advice * bool(identifiers)
    )


def _type_choices(sheet: Sheet, roles: Roles) -> dict[int, TypeChoice]:
    """Give a type to every column that has no role. One with neither a name nor a cell is not a column."""
    choices = dict.fromkeys(range(len(sheet.names)), NUMBERS) | roles.declared
    for at in (*roles.special.values(), *_empty(sheet, roles.nameless)):
        choices.pop(at, None)
    for at in choices.keys() & sheet.others.keys() - roles.declared.keys():
        is_category = at in sheet.categories
        choices[at] = (
            TypeChoice("category", "The file says so.")
            if is_category
            else type_of(sheet.names[at], sheet.others[at])
        )
    return choices


def _empty(sheet: Sheet, positions: set[int]) -> set[int]:
    """Return those of the columns that have no cell. With no header at all, only the last may go."""
    if len(positions) == len(sheet.names):
        positions = {len(sheet.names) - 1}  # after a separator at the end of each row
    if not positions:
        return set()
    numbers = (
        at
        for column, at in enumerate(sheet.number_positions)
        if at in positions and np.isnan(sheet.numbers[:, column]).all()
    )
    others = ((at, sheet.others.get(at)) for at in positions)
    blank = (
        at for at, one in others if isinstance(one, RawColumn) and not any(str(v).strip() for v in one.values)
    )
    return {*numbers, *blank}


def _with_identifiers(
    choices: dict[int, TypeChoice], sheet: Sheet, parsed: dict[int, Floats]
) -> dict[int, TypeChoice]:
    """Look again at the numbers, now that all are parsed. A lone feature is never taken for row numbers."""
    found: dict[int, TypeChoice] = {}
    blocks = [
        (sheet.number_positions, sheet.numbers),
        *(([at], column[:, None]) for at, column in parsed.items()),
    ]
    for positions, numbers in blocks:
        judged = types_of_numbers([sheet.names[at] for at in positions], numbers)
        found |= {positions[at]: one for at, one in judged.items() if choices.get(positions[at]) is NUMBERS}
    if all(found.get(at, choice).kind == "ignored" for at, choice in choices.items()):
        found = {at: choice for at, choice in found.items() if choice is not ROW_NUMBERS}
    return choices | found


def _matrix(sheet: Sheet, numeric: list[int], parsed: dict[int, Floats]) -> Floats:
    if numeric == sheet.number_positions:
        return sheet.numbers
    in_matrix = {at: column for column, at in enumerate(sheet.number_positions)}
    if parsed.keys().isdisjoint(numeric):
        return sheet.numbers.take(np.array([in_matrix[at] for at in numeric], np.intp), axis=1)
    return np.column_stack(
        [parsed[at] if at in parsed else sheet.numbers[:, in_matrix[at]] for at in numeric]
    )
