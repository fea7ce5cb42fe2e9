"""Numbers as people write them: either decimal mark, thousands separators, currency and percent signs."""

import re
import string
from collections.abc import Sequence
from typing import Literal

import numpy as np

from mtbayes.arrays import Floats

Mark = Literal["point", "comma"]  # the decimal mark
MARKS: tuple[Mark, Mark] = ("point", "comma")
# What marks a missing cell among numbers or dates. Among words, "none" or "NA" may be a category.
MISSING_MARKS = {
    *("", "?", ".", "..", "-", "--", "\u2013", "\u2014"),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "0000-00-00", "0000-00-00 00:00:00"),
    *("#n/a", "#nv", "#n/d", "#n/b", "#div/0!", "#value!", "#name?", "#ref!", "#num!", "#null!"),
    *("#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#¡valor!", "#¡div/0!", "#valore!"),
    *(f".{letter}" for letter in string.ascii_lowercase),  # Stata's and SAS's
}

_GAPS = " \u00a0\u202f"
_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[£¥฿\u20a0-\u20bf\uffe1\uffe5\uffe6円元원]|zł|Kč|Ft|lei|(?:kr|Rs|\u0440\u0443\u0431)\.?"
    "|EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB|BRL|MXN|ZAR|KRW|SGD|HKD|AED)"
)
_SIGN = "[-+\u2212]"
_NIL = rf"{_CURRENCY}[{_GAPS}]*-|-[{_GAPS}]*{_CURRENCY}"  # zero, in a spreadsheet's format for accounts
_PADDED_DASH = re.compile(" ?- {2,3}")  # the same, with no currency


def _pattern(decimal: str, other: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{sign}\d{{3}})+" for sign in (other, f"[{_GAPS}]", "['\u2019]"))
    indian = rf"[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    digits = rf"(?:(?:\d+|{grouped}|{indian})(?:{decimal}\d*)?|{decimal}\d+)(?:(?:[eE][-+]?|D[-+])\d+)?"
    amount = rf"{_SIGN}?(?:{_CURRENCY}[{_GAPS}]*{_SIGN}?)?{digits}(?:[{_GAPS}]?(?:%|{_CURRENCY}))?"
    in_accounts = rf"(?:{_CURRENCY}[{_GAPS}]*)?\({amount}\)|{digits}(?<={decimal}\d\d)(?:-| ?[CD][Rr])"
    scaled = rf"{_SIGN}?{_CURRENCY}\d+(?:{decimal}\d+)?[KkMB]"
    return rf"{amount}|{in_accounts}|{scaled}|{_NIL}|(?i:[-+]?inf(?:inity)?|true|false)"


_PATTERNS = {"point": _pattern(r"\.", ","), "comma": _pattern(",", r"\.")}
_NUMBER = re.compile("|".join([r"-?\d++\.?\d*+", *_PATTERNS.values()]), re.ASCII)  # the first is the quickest
_OTHER_LINE = {
    mark: re.compile(rf"^(?!(?:{pattern})$)", re.ASCII | re.M) for mark, pattern in _PATTERNS.items()
}
_DECORATION = re.compile(rf"{_CURRENCY}|[{_GAPS}'\u2019%)]")
_CURRENCY_OR_PERCENT = re.compile(rf"(?=[^-\d.,\n])(?:{_CURRENCY}|%)")
# Credit and debit, as in $1.5K, and the exponent of Fortran.
_SUFFIXES = {"cr": "", "dr": "-", "k": "e3", "m": "e6", "b": "e9", "d": "e"}
_COUNT, _MOST_COUNTS = re.compile(r"[0-9]{1,9}"), 1000
_FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789.,+-%"}
_LAST_MINUS = re.compile(r"^(.*)-$", re.M)
_TWO_SIGNS = re.compile(r"[-+]([-+])")
_MARK = re.compile(r"\d[.,]|(?<![^\W\d])[.,]\d")  # but not the point of Rs.
_ANY_MISSING = "|".join(map(re.escape, sorted(MISSING_MARKS)))
_PLAIN = {
    mark: re.compile(
        rf"(?:(?:-?(?:0|[1-9]\d*+)?(?:{sign}\d*+)?(?:[eE][-+]?\d++)?|(?i:{_ANY_MISSING}))\n)*+",
        re.ASCII,
    )
    for mark, sign in (("point", r"\."), ("comma", ","))
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_MARKS


def present(cells: list[str]) -> tuple[list[int], list[str]]:
    """Return where the cells are not missing, and those cells, each stripped and on one line."""
    cells = [
        "0" if cell.endswith("  ") and _PADDED_DASH.fullmatch(cell) else _narrow(cell).replace("\n", " ")
        for cell in cells
    ]
    places = [at for at, cell in enumerate(cells) if cell.lower() not in MISSING_MARKS]
    return places, cells if len(places) == len(cells) else [cells[at] for at in places]


def _narrow(cell: str) -> str:
    """Strip the cell, and replace the full-width digits and signs of East Asian keyboards."""
    return (cell if cell.isascii() else cell.translate(_FULL_WIDTH)).strip()


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_narrow(cell)) is not None


def without_top_code(cells: list[str]) -> list[str]:
    """Read 3+ as 3 among counts, if it is the one such cell and no count is greater."""
    tops = [cell for cell in cells if cell.endswith("+")] if len(cells) <= _MOST_COUNTS else []
    counts = [cell.removesuffix("+") for cell in cells] if len(tops) == 1 else []
    if counts and all(map(_COUNT.fullmatch, counts)) and int(tops[0][:-1]) == max(map(int, counts)):
        return counts
    return cells


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def signs_of(cells: Sequence[str]) -> dict[str, int]:
    """Return the currencies and the percent sign that the numbers have, each with its first cell."""
    text, firsts = "\n".join(cells), dict[str, int]()
    for found in _CURRENCY_OR_PERCENT.finditer(text):
        if found[0] not in firsts:
            firsts[found[0]] = text.count("\n", 0, found.start())
    return firsts


def has_thousands(cells: Sequence[str], mark: Mark) -> bool:
    """Tell whether the other mark groups the digits of any of the numbers."""
    return re.search(r"\d,\d" if mark == "point" else r"\d\.\d", "\n".join(cells)) is not None


def are_plain(cells: Sequence[str], mark: Mark) -> bool:
    """Tell whether a program could have written them, so that any parser reads them right."""
    return _PLAIN[mark].fullmatch("\n".join(cells) + "\n") is not None


def first_misfit(cells: Sequence[str], mark: Mark) -> int | None:
    """Return the position of the first cell that is no number with this decimal mark. No cell spans lines."""
    text = "\n".join(cells)  # one search is many times faster than a call for each cell
    found = _OTHER_LINE[mark].search(text) if cells else None
    return None if found is None else text.count("\n", 0, found.start())


def possible_marks(cells: Sequence[str]) -> list[Mark]:
    """Return the decimal marks with which every cell is a number. Dollars and pounds settle a tie."""
    marks = [mark for mark in MARKS if first_misfit(cells, mark) is None]
    return (
        ["point"] if len(marks) == 2 and any(cell.lstrip("-(")[0] in "$£" for cell in cells[:100]) else marks
    )


def first_ambiguous(cells: Sequence[str]) -> str | None:
    """Return a cell whose value depends on the mark, such as 1.250, given that both marks fit them all."""
    return next(filter(_MARK.search, cells), None)


def may_group(cells: Sequence[str]) -> bool:
    """Tell whether cells such as 1.250 look like thousands: they are money, or stand beside whole numbers.

    A program that keeps a decimal's last zero would write 95.000, and one that drops it seldom gives 950.
    """
    whole = [cell for cell in cells if cell.lstrip("-").isdigit() and cell != "0"]
    keeps_zeros = any(cell.endswith("0") and ("." in cell or "," in cell) for cell in cells)
    is_money = re.search(_CURRENCY, cells[0]) is not None
    return is_money or any(keeps_zeros or len(cell) == 3 for cell in whole)


def parse_numbers(cells: Sequence[str], mark: Mark) -> Floats:
    """Read cells that fit the mark. As in a sheet, 5% is 0.05 and parentheses mean minus."""
    text = "\n".join(cells)
    signs = {"\u2212": "-", "(": "-"} | ({",": ""} if mark == "point" else {".": "", ",": "."})
    plain = _DECORATION.sub("", text).translate(str.maketrans(signs)).lower()
    plain = _TWO_SIGNS.sub(r"\1", plain).replace("true", "1").replace("false", "0")
    for word, meaning in _SUFFIXES.items():
        plain = plain.replace(word, meaning)
    if "-\n" in plain + "\n":
        plain = _LAST_MINUS.sub(r"-0\1", plain)
    values = np.array(plain.split("\n") if cells else [], float)
    if "%" in text:
        values[["%" in cell for cell in cells]] /= 100
    return values
