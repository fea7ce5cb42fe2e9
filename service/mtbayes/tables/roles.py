"""Which column of a file is the label, the task, the id, a category or a feature."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.table import ReadOptions, clean, folded
from mtbayes.tables.values import check_distinct_columns

ROLES = ("label", "task", "id")
# What pandas, R and spreadsheets call a column that only numbers the rows.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__")


class NameIndex:
    """Finds a name among others: as spelt, or else in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._folded: dict[str, int] = {}

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        if not self._folded:
            self._folded = {folded(other): position for other, position in reversed(self._exact.items())}
        return self._folded.get(folded(name))


@dataclass(frozen=True)
class Roles:
    """Positions among the file's columns."""

    names: list[str]
    has_header: bool
    special: dict[str, int]  # label, task, id
    categorical: list[int]
    numeric: list[int]
    ignored: list[int]
    blank: list[int]  # numeric columns with no name, which are dropped if they hold nothing


def known_names(options: ReadOptions) -> set[str]:
    """Names that give a header away."""
    roles = [getattr(options, role) or role for role in ROLES]
    listed = [part for name in (*options.ignore, *options.categorical) for part in (name, *name.split(","))]
    return {folded(name) for name in (*roles, *listed, *(options.wanted or ()))} - {""}


def assign_roles(
    header: Sequence[str] | None, width: int, options: ReadOptions, indexes: Collection[str] = ()
) -> Roles:
    """`indexes` are the columns that the file itself marks as its index."""
    given = [clean(name) for name in header] if header else [""] * width
    names = [name or f"column_{position + 1}" for position, name in enumerate(given)]
    check_distinct_columns(names)
    index = NameIndex(names)

    def declared(option: str, wanted: Iterable[str]) -> list[int]:
        # A list separated by commas, unless a column has just that name.
        parts = (name.split(",") if index.find(name) is None else [name] for name in wanted)
        found = {name: index.find(name) for part in parts for name in part if name.strip()}
        absent = [name for name, position in found.items() if position is None]
        if absent and options.wanted is None:
            raise UnreadableFile(f"{option}: there is no column {quoted(*absent)} among {quoted(*names)}.")
        return sorted({position for position in found.values() if position is not None})

    ignored, categorical = declared("ignore", options.ignore), declared("categorical", options.categorical)
    model_columns = set(declared("columns", options.wanted or ()))
    spoken_for = {*ignored, *categorical, *model_columns}
    special = {
        role: at for role in ROLES if (name := getattr(options, role)) for at in declared(role, [name])
    }
    uses = [*special.values(), *ignored, *categorical]
    if twice := [names[position] for position in set(uses) if uses.count(position) > 1]:
        raise UnreadableFile(f"The options give column {quoted(*twice)} two roles. Keep one.")
    for role in ROLES:
        position = index.find(role)
        if role not in special and position is not None and position not in {*spoken_for, *special.values()}:
            special[role] = position

    taken = {*special.values(), *ignored, *categorical}
    row_numbers = {
        at
        for at, name in enumerate(given)
        if header and (name or not at) and (_INDEX.fullmatch(name.lower()) or name in indexes)
    }
    numeric = [at for at in range(width) if at not in taken and at not in row_numbers - model_columns]
    if header and options.wanted:
        ignored += [position for position in numeric if position not in model_columns]
        numeric = [position for position in numeric if position in model_columns]
    blank = [position for position in numeric if not given[position]]
    return Roles(names, bool(header), special, categorical, numeric, ignored, blank)
