"""The type and spelling of labels, ids and categories."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from mtbayes.errors import UnreadableFile
from mtbayes.tables.table import Coded, Label, folded

# Leading zeros or a plus sign are the caller's spelling, and keep a value text.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0+)?|-?[0-9]\.[0-9]{6,18}e[-+][0-9]{2}")
_LARGEST_EXACT = 2**53


def typed_from_text(column: Coded, decimal_comma: bool) -> Coded:
    """Integers or booleans, if every cell spells one."""
    if not all(isinstance(value, str) for value in column.values):
        return column
    texts = [
        str(value).lower().replace(",", ".") if decimal_comma else str(value).lower()
        for value in column.values
    ]
    if all(text in ("true", "false") for text in texts):
        return Coded.merging([text == "true" for text in texts], column.codes)
    if all(_INTEGER.fullmatch(text) and float(text).is_integer() for text in texts):
        return Coded.merging([int(float(text)) for text in texts], column.codes)
    return column


def typed_labels(column: Coded) -> Coded:
    """Whole floats become integers, as one empty cell turns a pandas column to floats. Others become text."""
    values: Sequence[Any] = column.values
    if all(type(value) in (str, bool) for value in values):
        return column
    whole = all(abs(value) < _LARGEST_EXACT and value == int(value) for value in values)
    typed: list[Label] = [int(value) if whole else str(value) for value in values]
    return Coded(typed, column.codes)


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
