"""The type and spelling of labels, ids and categories."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mtbayes.errors import UnreadableFile
from mtbayes.tables.table import Coded, Label, folded, spelling

_NO_LABEL_WORDS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "unlabeled", "unlabelled"}
# Leading zeros or a plus sign are the caller's spelling, and keep a value text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+(e[-+][0-9]{2})?)?")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_LARGEST_EXACT = 2**53


def _typed(value: Any) -> Any:
    """The boolean or the number that a cell spells, or else the cell."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, str) and _NUMBER.fullmatch(value.lower()):
        value = float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def canonical(value: Any) -> str:
    """One spelling for 1, 1.0 and "1", whatever else is in the column."""
    return spelling(_typed(value))


class LevelIndex:
    """Finds a value among the levels of a category, also once a spreadsheet has changed its case or zeros."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: position for position, level in enumerate(levels)}

    def find(self, value: Label) -> int | None:
        if value in self._exact:
            return self._exact[value]
        level = canonical(value)
        return self._exact.get(level, self._loose.get(_loosely(level)))

    def extend(self, levels: Mapping[str, int]) -> None:
        """Add levels, with their positions."""
        for level, position in levels.items():
            self._loose.setdefault(_loosely(level), position)
            self._exact.setdefault(level, position)

    @cached_property
    def _loose(self) -> dict[str, int]:
        return {_loosely(level): position for level, position in reversed(self._exact.items())}


def _loosely(level: str) -> str:
    return level.lstrip("0") if level.isdigit() else folded(level)


def without(column: Coded, marker: Label) -> Coded:
    """The cells that spell `marker` become empty."""
    unwanted = canonical(marker)
    return Coded.merging(
        [None if canonical(value) == unwanted else value for value in column.values], column.codes
    )


def with_decimal_points(column: Coded) -> Coded:
    pointed = [str(value).replace(",", ".") for value in column.values]
    pairs = zip(pointed, column.values, strict=True)
    return Coded.merging(
        [number if _NUMBER.fullmatch(number) else value for number, value in pairs], column.codes
    )


def typed_from_text(column: Coded, apart: Sequence[Label] = ()) -> Coded:
    """Integers or booleans, if every cell spells one, but for those set `apart`."""
    values: list[Any] = column.values
    # Ids are as many as the rows, so the two usual kinds are told at once: whole numbers, and words.
    if set(map(type, values)) == {str} and all(map(_WHOLE.fullmatch, values)):
        return Coded(list(map(int, values)), column.codes)
    if any(isinstance(_typed(value), str) and value not in apart for value in values):
        return column
    typed = [_typed(value) for value in values]
    types = {type(value) for value in typed if not isinstance(value, str)}
    return Coded.merging(typed, column.codes) if types in ({int}, {bool}) else column


def without_floats(column: Coded) -> Coded:
    """Whole floats become integers, as one empty cell turns a pandas column to floats. Others become text."""
    values: list[Any] = column.values
    kinds = set(map(type, values))
    if kinds <= {str, bool} or (kinds == {int} and max(map(abs, values)) < _LARGEST_EXACT):
        return column
    typed = [_typed(value) if isinstance(value, float) else value for value in values]
    if any(
        isinstance(value, int | float) and (value % 1 or not abs(value) < _LARGEST_EXACT) for value in typed
    ):
        typed = [str(value) for value in typed]
    return Coded(typed, column.codes)


def like_no_label(values: Sequence[Label]) -> list[Label]:
    """Those that more likely mean "no label" than a class."""
    n_typed = sum(not isinstance(_typed(value), str) for value in values)
    marks = _NO_LABEL_WORDS | ({"none"} if n_typed >= 2 else set()) | ({"-1"} if n_typed >= 3 else set())
    return [value for value in values if canonical(value).lower() in marks]


def in_one_case(column: Coded) -> Coded:
    """Merge words that differ only in letter case, under the commonest spelling.

    Where only codes as short as Aa and aa do, the case is taken to mean something.
    """
    spellings: dict[str, list[Label]] = {}
    for code in np.argsort(-column.counts(), kind="stable").tolist():
        spellings.setdefault(folded(str(column.values[code])), []).append(column.values[code])
    if not any(len(word) > 2 and len(found) > 1 for word, found in spellings.items()):
        return column
    return Coded.merging([spellings[folded(str(value))][0] for value in column.values], column.codes)


def check_spellings(column: Coded, locate_row: Callable[[int], str]) -> None:
    """'Yes' beside 'yes' is usually one value typed twice, but not always."""
    seen: dict[str, int] = {}
    for code, value in enumerate(column.values):
        earlier = seen.setdefault(folded(str(value)).rstrip("."), code)
        if earlier != code:
            first, second = (locate_row(int((column.codes == at).argmax())) for at in (earlier, code))
            raise UnreadableFile(
                f"{first} and {second[0].lower()}{second[1:]} differ only in letter case or punctuation. "
                "Spell them alike, or pass keep_case=true to keep them apart."
            )
