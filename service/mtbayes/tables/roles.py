"""Which column of a file is the label, the task, the id, a category or a feature."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from mtbayes.errors import UnreadableFile, quoted
from mtbayes.tables.table import ColumnKind, ReadOptions, TypeChoice, clean, folded, numbered_columns
from mtbayes.tables.values import check_distinct_columns

ROLES = ("label", "task", "id")
_DECLARING: dict[str, ColumnKind] = {
    "ignore": "ignored",
    "numeric": "number",
    "categorical": "category",
    "date": "date",
    "text": "text",
}
# What pandas, R and spreadsheets call a column that only numbers the rows.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__", re.I)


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
    """What the options, or a model, say of the columns. They are known by their positions in the file."""

    names: list[str]
    has_names: bool
    special: dict[str, int]  # label, task, id
    declared: dict[int, TypeChoice]
    nameless: set[int]

    @property
    def unread(self) -> set[int]:
        return {at for at, choice in self.declared.items() if choice.kind == "ignored"}

    @property
    def may_be_numbers(self) -> list[int]:
        apart = {
            *self.special.values(),
            *(at for at, choice in self.declared.items() if choice.kind != "number"),
        }
        return [at for at in range(len(self.names)) if at not in apart]

    @property
    def unusual_names(self) -> dict[str, str]:
        """Return the names of the columns with a role, where they are not that of the role."""
        return {role: self.names[at] for role, at in self.special.items() if folded(self.names[at]) != role}


def known_names(options: ReadOptions) -> set[str]:
    """Return the names that give a header away."""
    roles = [getattr(options, role) or role for role in ROLES]
    listed = [name for option in _DECLARING for name in _with_parts(getattr(options, option))]
    return {folded(name) for name in (*roles, *listed, *(options.types or ()))} - {""}


def _with_parts(names: Iterable[str]) -> list[str]:
    """Return an option's names and their parts, as each may be a list separated by commas."""
    return [part for name in names for part in (name, *name.split(","))]


def text_names(options: ReadOptions) -> set[str]:
    """Return the folded names of the columns that an option or a model says are free text."""
    of_model = (name for name, kind in (options.types or {}).items() if kind == "text")
    return {folded(name) for name in (*options.text, *of_model)}


def opens_object(name: str, options: ReadOptions) -> bool:
    """Tell whether a column of objects is wanted: a model names a part of it, or else it is not ignored."""
    if options.types is None:
        return folded(name) not in map(folded, _with_parts(options.ignore))
    return any(known.startswith(f"{folded(name)}.") for known in known_names(options))


def assign_roles(
    header: Sequence[str] | None, width: int, options: ReadOptions, indexes: Collection[str] = ()
) -> Roles:
    """Apply the options to a header. `indexes` are the columns that the file itself marks as its index."""
    given = [clean(name) for name in header] if header else _names_by_position(width, options)
    nameless = {at for at, name in enumerate(given) if not name}
    names = (
        [name or other for name, other in zip(given, numbered_columns(width), strict=True)]
        if nameless
        else given
    )
    check_distinct_columns(names)
    index, has_names = NameIndex(names), len(nameless) < width
    special, declared = _named_in_options(names, index, options)
    for name, kind in (options.types or {}).items():
        if (at := index.find(name)) is not None and at not in special.values():
            declared.setdefault(at, TypeChoice(kind, "The model says so."))
    for role in ROLES:
        at = index.find(role)
        if role not in special and at is not None and at not in declared and at not in special.values():
            special[role] = at
    # Where either side has no names, a model of numbers alone takes them by position.
    by_name = options.types and (
        has_names or options.headerless_columns or set(options.types.values()) != {"number"}
    )
    for at in set(range(width)).difference(declared, special.values()):
        if has_names and (given[at] or not at) and (_INDEX.fullmatch(given[at]) or given[at] in indexes):
            declared[at] = TypeChoice("ignored", "It is the index of a data frame.")
        elif options.types is not None:
            declared[at] = TypeChoice("ignored" if by_name else "number", "The model says so.")
    return Roles(names, has_names, special, declared, nameless)


def _named_in_options(
    names: list[str], index: NameIndex, options: ReadOptions
) -> tuple[dict[str, int], dict[int, TypeChoice]]:
    """Return the position of each role that the options name, and the types that they give."""
    problems = []

    def positions(option: str, wanted: Iterable[str]) -> set[int]:
        # A list separated by commas, unless a column has just that name.
        parts = (name.split(",") if index.find(name) is None else [name] for name in wanted)
        found = {name: index.find(name) for part in parts for name in part if name.strip()}
        if (absent := [name for name, at in found.items() if at is None]) and options.types is None:
            problems.append(f"{option}: there is no column {quoted(*absent)} among {quoted(*names)}.")
        return {at for at in found.values() if at is not None}

    special = {
        role: at for role in ROLES if (name := getattr(options, role)) for at in positions(role, [name])
    }
    told = [
        (at, TypeChoice(kind, f"The option {option} says so."))
        for option, kind in _DECLARING.items()
        if (wanted := getattr(options, option))
        for at in positions(option, wanted)
    ]
    used = [*special.values(), *(at for at, _ in told)]
    if len(set(used)) < len(used):
        twice = [names[at] for at, uses in Counter(used).items() if uses > 1]
        problems.append(f"The options give column {quoted(*twice)} two roles. Keep one.")
    if problems:
        raise UnreadableFile(" ".join(problems))
    return special, dict(told)


def _names_by_position(width: int, options: ReadOptions) -> list[str]:
    """Name the columns after the file that a model was fitted on: all of them, or only those that it uses."""
    every, used = options.headerless_columns, options.types or {}
    layouts = (
        every,
        [name for name in every if name != options.label],
        [name for name in every if name in used or name == options.task],
        [name for name in every if name in used],
    )
    return next((list(names) for names in layouts if len(names) == width), [""] * width)
