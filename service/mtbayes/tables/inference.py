"""The one place that decides what type a column is."""

import re
from collections.abc import Sequence

import numpy as np

from mtbayes import limits
from mtbayes.arrays import Floats
from mtbayes.errors import quoted
from mtbayes.tables.dates import is_date
from mtbayes.tables.numbers import is_missing, is_number
from mtbayes.tables.sheet import Column, RawColumn
from mtbayes.tables.table import EMPTY, Table, TypeChoice, numbered_columns
from mtbayes.tables.units import is_measure, split_unit, unit_key

NUMBERS = TypeChoice("number", "Its cells are numbers.")
ROW_NUMBERS = TypeChoice("ignored", "It numbers the rows.")
INDEX = TypeChoice("ignored", "It is named as an index, and its whole numbers do not repeat.")

_PROBED_ROWS = 500
_FEW_WORDS, _FEW_WORDS_SHARE = 5, 0.2
_ROWS_TO_IDENTIFY = 20  # in fewer, distinct values may be chance
_ROWS_TO_COUNT, _ROWS_TO_COUNT_FROM_ANYWHERE = 50, 300  # fewer may be ages, or years
_NEARLY_ALL = 0.9
_SENTENCE_WORDS, _PHRASE_WORDS = 6, 1.9
_ID_NAME = re.compile(r"(?i:(.*[_ .-])?(id|uuid|guid)|id[_ .-].*)|.*[a-z](Id|ID)")
_INDEX_NAME = re.compile(
    r"index|level_0|#|(s[lr]?[ ._]*)?(no|nr)\.?|row[_ .]?(id|no|num|number|names?)?", re.I
)
_COUNTER_NAME = re.compile(r"(^|[_ .])(n|i|idx|no|nr|num|number|serial|case|obs|record|line)$|id$", re.I)
_LABEL_NAME = re.compile(r"label|class|target|outcome|response|result|status|diagnos|^y$|^is_|ed$", re.I)
_PADDED = re.compile(r"0\d+")
_LETTERED_CODE = re.compile(r"[A-Z](?![a-z]).{0,20}\d{3}")  # such as PC 17599
_LETTERED_NUMBER = re.compile(r"\d+[A-Z]")  # 4G is a code, and 12V a measure
_WORD_OR_MONTH = "(?:gen|set|out|ago|mag|mars)"  # Set 1 and 3rd gen, which could be days in other languages
_NUMBERED_WORD = re.compile(rf"{_WORD_OR_MONTH}[- ]\d\d?|\d\d?[a-z]*[- ]{_WORD_OR_MONTH}", re.I)
_VECTOR = re.compile(r"\[\s*[-+.\d][-+.,\deE\s]*\]|[{(][-+.\deE]+(?:, ?[-+.\deE]+)+[})]")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}")  # counts as a word


def names_an_identifier(name: str) -> bool:
    """Tell a name such as `customerID` from that of an index, which starts again in each file."""
    return _ID_NAME.fullmatch(name) is not None and not _INDEX_NAME.fullmatch(name)


def types_of_numbers(names: Sequence[str], numbers: Floats) -> dict[int, TypeChoice]:
    """Find, among (N, D) numbers, the columns that are no measurement: they count rows or identify things."""
    head = numbers[:_ROWS_TO_IDENTIFY]
    whole = np.flatnonzero(~(head != np.floor(head)).any(axis=0) | np.isnan(head).any(axis=0))
    counting = (head[1:] == head[:-1] + 1).all(axis=0)
    choices = {at: _whole_numbers(names[at], numbers[:, at], counting[at]) for at in whole.tolist()}
    return {at: choice for at, choice in choices.items() if choice is not NUMBERS}


def _whole_numbers(name: str, values: Floats, starts_counting: bool) -> TypeChoice:
    is_index = _INDEX_NAME.fullmatch(name)
    if is_index or _ID_NAME.fullmatch(name):
        present = values[~np.isnan(values)]
        if not len(present) or (present != np.floor(present)).any():
            return NUMBERS
        n_distinct = len(np.unique(present))
        if is_index:
            return INDEX if n_distinct == len(values) else NUMBERS
        if np.abs(present).max() >= 2**53:
            return TypeChoice("ignored", "It is named as an identifier, and is too long for a number.")
        if n_distinct >= _NEARLY_ALL * len(present) or n_distinct > limits.CATEGORIES:
            return TypeChoice("ignored", "It is named as an identifier, and its whole numbers seldom repeat.")
        return TypeChoice("category", "It is named as an identifier, and its whole numbers repeat.")
    if not starts_counting:
        return NUMBERS
    enough = _ROWS_TO_COUNT if values[0] in (0, 1) else _ROWS_TO_COUNT_FROM_ANYWHERE
    enough = 3 if _COUNTER_NAME.search(name) else enough
    return ROW_NUMBERS if len(values) >= enough and (values[1:] == values[:-1] + 1).all() else NUMBERS


def type_of(name: str, column: Column) -> TypeChoice:
    """Judge a column that the file has not typed as numbers, by a sample of its rows."""
    if not isinstance(column, RawColumn):
        return (
            TypeChoice("vector", "Its cells are lists of numbers.")
            if column.ndim == 2
            else TypeChoice("date", "The file says so.")
        )
    codes = column.codes[column.codes != EMPTY]
    sample = [str(column.values[code]).strip() for code in codes[:: 1 + len(codes) // _PROBED_ROWS].tolist()]
    cells = [cell for cell in sample if not is_missing(cell)]
    if not cells:  # in the sample; what the other rows hold is rare
        cells = [cell for value in column.values[:_PROBED_ROWS] if not is_missing(cell := str(value).strip())]
    if not cells:
        return TypeChoice("number", "It is empty.")
    n_filled = len(codes) * len(cells) // max(len(sample), len(cells))  # NA counts as little as an empty cell
    if _mostly(cells, numbers := set(filter(is_number, set(cells)))):
        if any(map(_PADDED.fullmatch, cells)):
            return _words(name, column, cells, n_filled, "Its numbers have leading zeros, as codes do.")
        if all(map(str.isdigit, numbers)) and sum(map(bool, map(_LETTERED_CODE.fullmatch, set(cells)))) > 1:
            return _words(name, column, cells, n_filled, "Some of its numbers follow letters, as codes do.")
        return NUMBERS
    if _mostly(cells, set(filter(is_date, set(cells)))) and not all(map(_NUMBERED_WORD.fullmatch, cells)):
        return TypeChoice("date", "Its cells are dates.")
    if not _ID_NAME.fullmatch(name) and (unit := _unit(cells)):
        return TypeChoice("number", f"Its cells are numbers in {quoted(unit)}.")
    if all(map(_VECTOR.fullmatch, cells[:10])):
        return TypeChoice("vector", "Its cells are lists of numbers.")
    why_category = f"It has {len(column.values):,} distinct values that are not numbers."
    return _words(name, column, cells, n_filled, why_category)


def _mostly(cells: list[str], fitting: set[str]) -> bool:
    """Allow for a few other words, which are then slips to name. Many different ones make it codes."""
    others = [cell for cell in cells if cell not in fitting]
    n_words = len(set(others))
    if n_words <= 2 and len(fitting) >= _ROWS_TO_IDENTIFY // 2:  # such as "unknown", however often
        return True
    return 2 * len(others) < len(cells) and (
        n_words <= _FEW_WORDS or len(others) <= _FEW_WORDS_SHARE * len(cells)
    )


def _unit(cells: list[str]) -> str | None:
    """Return the unit if all the cells have one, or if they are plainly measures and the rest must be named.

    A few numbers beside words are levels, as in `2 years` and `10+ years`, and 12A beside 12B are codes.
    """
    pairs = {cell: split_unit(cell) for cell in cells if cell != "0"}
    measures = {
        cell: pair for cell, pair in pairs.items() if is_measure(*pair) and not _PADDED.fullmatch(pair[0])
    }
    units = [unit for _, unit in measures.values()]
    n_units = len(set(map(unit_key, units)))
    plain = {number for number, unit in measures.values() if not _LETTERED_NUMBER.fullmatch(number + unit)}
    if n_units == 1 and len(measures) == len(pairs):
        return units[0].strip() if plain or len(measures) >= _ROWS_TO_IDENTIFY // 2 else None
    are_many = len(plain) >= _ROWS_TO_IDENTIFY and n_units <= _FEW_WORDS
    return units[0].strip() if are_many and _mostly(cells, {"0", *measures}) else None


def _words(name: str, column: RawColumn, cells: list[str], n_filled: int, why_category: str) -> TypeChoice:
    n_distinct = len(column.values) - sum(is_missing(str(value)) for value in column.values[:_PROBED_ROWS])
    n_words = np.mean([len(cell.split()) + len(_UNSPACED_SCRIPT.findall(cell)) for cell in cells])
    varied = 2 * n_distinct > n_filled
    if (n_words >= _SENTENCE_WORDS and (varied or n_distinct > _ROWS_TO_IDENTIFY)) or (
        varied and n_words >= 3
    ):
        return TypeChoice("text", "Its cells are sentences or phrases that seldom repeat.")
    unique = n_distinct >= _NEARLY_ALL * n_filled
    if unique and (_ID_NAME.fullmatch(name) or (n_filled >= _ROWS_TO_IDENTIFY and n_words < _PHRASE_WORDS)):
        return TypeChoice("ignored", "Its values hardly ever repeat, as those of an identifier.")
    if n_distinct > limits.CATEGORIES or (unique and n_filled >= _ROWS_TO_IDENTIFY):
        return TypeChoice("text", "It has too many distinct values for categories.")
    if max(len(str(value)) for value in column.values) > limits.TEXT_LENGTH:
        return TypeChoice("text", "It has cells that are too long for categories.")
    return TypeChoice("category", why_category)


def likely_labels(table: Table) -> list[str]:
    """Return the columns that could hold classes: first those named so, then categories of few values."""
    n_values = {name: len(column.values) for name, column in table.categories.items()}
    for name, column in zip(
        table.columns or numbered_columns(table.features.shape[1]), table.features.T, strict=True
    ):
        head = column[:_PROBED_ROWS]
        if (np.nan_to_num(head) % 1 == 0).all():
            n_values[name] = len(np.unique(head[~np.isnan(head)]))
    few = [
        name
        for name in reversed(n_values)
        if 2 <= n_values[name] <= min(limits.CLASSES, max(len(table) // 2, 2))
    ]
    return sorted(
        few, key=lambda name: (not _LABEL_NAME.search(name), name not in table.categories, n_values[name])
    )
