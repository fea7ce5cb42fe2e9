"""From a data frame, whichever file it was read from, to a Table."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mtbayes import limits
from mtbayes.arrays import Floats, Ints
from mtbayes.errors import TooLarge, UnreadableFile, quoted
from mtbayes.tables import labels
from mtbayes.tables.layout import MISSING_MARKS
from mtbayes.tables.roles import ROLES, Roles
from mtbayes.tables.table import EMPTY, Coded, ReadOptions, Table, folded
from mtbayes.tables.values import FILL_HINT, checked_numbers, checked_tasks, first_cell

_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean"}


@dataclass(frozen=True)
class Source:
    first_row: int = 1  # the number that the caller's own tools show for the first row of data
    typed_by_hand: bool = False  # text or a sheet: it may have empty rows, and its cells carry no type
    decimal_comma: bool = False


@dataclass(frozen=True)
class _Cells:
    """A file's columns, and how to name a cell of theirs in a message."""

    frame: pl.DataFrame
    names: list[str]
    row_numbers: Ints

    def at(self, row: int, position: int) -> str:
        return f"Row {self.row_numbers[row]}, column {quoted(self.names[position])}"


def frame_to_table(frame: pl.DataFrame, roles: Roles, source: Source, options: ReadOptions) -> Table:
    cells = _Cells(frame, roles.names, np.arange(len(frame)) + source.first_row)
    if source.typed_by_hand:
        cells = _without_empty_rows(cells)
    if not len(cells.frame):
        raise UnreadableFile("The file has no rows of data.")
    numeric = _feature_positions(cells, roles, options)
    if not numeric and not roles.categorical and not options.wanted:
        raise UnreadableFile(f"The file has no feature columns, only {quoted(*roles.names)}.")

    fill = options.missing == "fill"
    features = _numbers(cells, numeric, source.decimal_comma)
    features = checked_numbers(features, fill, lambda row, column: cells.at(row, numeric[column]))
    special = {role: _coded(cells, at, role, source, options) for role, at in roles.special.items()}
    if source.typed_by_hand:
        _refuse_totals(cells, list(special.values()), features)
    if "task" in special:
        special["task"] = checked_tasks(special["task"], lambda row: cells.at(row, roles.special["task"]))
    kept = {*numeric, *roles.blank}
    return Table(
        features=features,
        columns=[roles.names[at] for at in numeric] if roles.has_header or roles.categorical else None,
        categories={roles.names[at]: _categories(cells, at, source, options) for at in roles.categorical},
        labels=special.get("label"),
        tasks=special.get("task"),
        ids=special.get("id"),
        fill=fill,
        role_columns={
            role: name
            for role in ROLES
            if roles.has_header and folded(name := getattr(options, role) or role) != role
        },
        ignored_columns=[roles.names[at] for at in (*roles.ignored, *roles.numeric) if at not in kept],
    )


def _is_empty(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _without_empty_rows(cells: _Cells) -> _Cells:
    empty = pl.repeat(True, len(cells.frame), eager=True)
    for position in range(cells.frame.width):
        empty &= _is_empty(cells.frame.to_series(position))
        if not empty.any():
            return cells
    return replace(cells, frame=cells.frame.filter(~empty), row_numbers=cells.row_numbers[~empty.to_numpy()])


def _feature_positions(cells: _Cells, roles: Roles, options: ReadOptions) -> list[int]:
    """The numeric columns, less those with neither name nor content, and the one that reset_index adds."""
    dropped = {at for at in roles.blank if _is_empty(cells.frame.to_series(at)).all()}
    if roles.numeric and not options.wanted and roles.names[roles.numeric[0]].lower() == "index":
        numbers = cells.frame.to_series(roles.numeric[0]).cast(float, strict=False)
        if numbers.is_unique().all() and (numbers.fill_null(0.5) % 1 == 0).all():
            dropped.add(roles.numeric[0])
    return [at for at in roles.numeric if at not in dropped]


def _numbers(cells: _Cells, positions: list[int], decimal_comma: bool) -> Floats:
    """(N, D), with NaN for a missing cell."""
    frame = cells.frame[:, positions] if len(positions) < cells.frame.width else cells.frame
    dtypes = frame.dtypes
    if not positions:
        return np.empty((len(cells.frame), 0))
    if len(set(dtypes)) == 1 and dtypes[0].is_float():
        return np.asarray(frame.to_numpy(order="c"), np.float64 if dtypes[0] == pl.Float64 else np.float32)

    numbers = np.empty(frame.shape)
    text = [at for at, dtype in enumerate(dtypes) if not (dtype.is_numeric() or dtype == pl.Boolean)]
    if others := sorted(set(range(frame.width)) - set(text)):
        numbers[:, others] = frame[:, others].cast(pl.Float64).to_numpy()
    # Many columns end to end, as one call per column is slow on a wide table.
    step = max(limits.MIB // len(frame), 1)
    for group in (text[start : start + step] for start in range(0, len(text), step)):
        columns = [_as_text(cells, positions[at]) for at in group]
        parsed, bad = _parse_numbers(pl.concat(columns, rechunk=True), decimal_comma)
        if bad.any():
            where = bad.to_numpy().reshape(len(group), -1).T
            row, column = first_cell(where)
            raise _not_a_number(cells, row, positions[group[column]], where[:, column].mean() > 0.5)
        numbers[:, group] = parsed.to_numpy().reshape(len(group), -1).T
    return numbers


def _as_text(cells: _Cells, position: int) -> pl.Series:
    column = cells.frame.to_series(position)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise UnreadableFile(
            f"Column {quoted(cells.names[position])} holds neither numbers nor text. "
            "Spread it over plain columns, or leave it out with the option ignore."
        )
    return column.cast(pl.String)


def _parse_numbers(text: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """The numbers, and where a cell is neither a number nor a mark for a missing one."""
    if decimal_comma:
        text = text.str.replace_many({",": ".", ".": ","})
    numbers = text.cast(pl.Float64, strict=False)
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    tidy = text.gather(rest).str.strip_chars().str.to_lowercase().str.replace("\u2212", "-")
    tidy = tidy.replace({"true": "1", "false": "0"}).str.replace_all(r"(\d)[\u00a0\u202f](\d{3})", "$1$2")
    numbers.scatter(rest, tidy.cast(pl.Float64, strict=False))
    marks_missing = pl.repeat(True, len(text), eager=True).scatter(rest, tidy.is_in(MISSING_MARKS))
    return numbers, numbers.is_null() & ~marks_missing


def _not_a_number(cells: _Cells, row: int, position: int, mostly_text: bool) -> UnreadableFile:
    name = cells.names[position][:40]
    if mostly_text:
        return UnreadableFile(
            f"{cells.at(row, position)} is text, like most of that column. Encode it with "
            f"categorical={name}, or leave it out with ignore={name}. "
            f"If it holds the classes, pass label={name}."
        )
    return UnreadableFile(
        f"{cells.at(row, position)} is not a number. Write numbers with one kind of decimal mark and no "
        f"thousands separators or units. If the column is text, pass categorical={name} or ignore={name}."
    )


def _coded(cells: _Cells, position: int, role: str, source: Source, options: ReadOptions) -> Coded:
    column = cells.frame.to_series(position)
    if not (column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean):
        column = _as_text(cells, position)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    distinct = column.drop_nulls().unique(maintain_order=True)
    name = f"Column {quoted(cells.names[position])}"
    if role != "id" and len(distinct) > limits.CATEGORIES:
        raise TooLarge(f"{name} has {len(distinct):,} distinct values; the limit is {limits.CATEGORIES:,}.")
    codes = column.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=EMPTY)
    coded = Coded.merging(distinct.to_list(), codes.cast(pl.Int32).to_numpy())
    if source.decimal_comma and column.dtype == pl.String and role in ("label", "category"):
        coded = labels.with_decimal_points(coded)
    if role == "label" and options.unlabeled is not None:
        coded = labels.without(coded, options.unlabeled)
    if role == "category":
        coded = Coded.merging([labels.canonical(value) for value in coded.values], coded.codes)
    elif source.typed_by_hand and role != "task":
        # A doubtful "NA" must not turn the other labels to text: the fit may yet be told what it is.
        apart = labels.like_no_label(coded.values) if role == "label" else []
        coded = labels.typed_from_text(coded, apart)
    if source.typed_by_hand and role != "id" and not options.keep_case and options.wanted is None:
        labels.check_spellings(coded, lambda row: cells.at(row, position))
    return labels.without_floats(coded)


def _categories(cells: _Cells, position: int, source: Source, options: ReadOptions) -> Coded:
    coded = _coded(cells, position, "category", source, options)
    if options.missing == "refuse" and (coded.codes == EMPTY).any():
        raise UnreadableFile(f"{cells.at(int(coded.codes.argmin()), position)} is empty. {FILL_HINT}")
    return coded


def _refuse_totals(cells: _Cells, special: list[Coded], features: Floats) -> None:
    """A last row that sums or averages the others would be taken for one more sample."""
    words = [str(column.values[column.codes[-1]]) for column in special if column.codes[-1] != EMPTY]
    named = any(word.lower().rstrip(":") in _TOTALS for word in words)
    if len(features) < 3 or not features[-1].any() or (words and not named):
        return
    last, sums = features[-1, :20], np.nansum(features[:-1, :20], axis=0)
    adds_up = np.allclose(last, sums, 0.01 if named else 1e-6, 0) or (
        named and np.allclose(last, sums / (len(features) - 1), 0.01, 0.05)
    )
    if adds_up and (special or np.count_nonzero(features[:-1, :20]) > 3 * len(last) > 3):
        raise UnreadableFile(f"Row {cells.row_numbers[-1]} is a row of totals. Remove it.")
