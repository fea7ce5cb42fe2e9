"""Numbers that are followed by a unit, such as 12 kg."""

import re

from mtbayes.tables.numbers import is_number

_MEASURE = re.compile(
    r"([-+\u2212]?[\d.,][\d.,' \u00a0\u202f]{0,30}?(?<=\d))"
    r"(\s?(?:[^\W\d]|[°‰\"\u2032\u2033/])[\w°/^·.]{0,11}(?: (?:ft|m|old))?)"
)
_NO_UNIT = re.compile(r"\s?(?:st|nd|rd|th|[ap]\.?m\.?)", re.I)  # 12 pm comes before 1 pm
_SIGN_OF_UNIT = re.compile(r"[\"\u2032\u2033]|/(?:5|10|100)|[^\x00-\x7f]+")  # inches, a score, or such as 歳
_SIMPLE_UNIT = (
    r"(?:[kMGcdmµμun]?(?:m|g|s|[lL]|mol|Pa|Hz|[AVWJNB]|Wh|bar|cal)|hPa|mmHg|[°º] ?[CF]?|K|[%‰$€£¥]|[A-Z]U"
    r"|(?i:(?:year|yr|month|week|day|hour|hr|minute|min|second|sec|degree|deg|gram|met(?:er|re)|lit(?:er|re)"
    r"|mile|lb|dollar|euro|point|unit|count|cell|person|thousand|million)s?|h|ha|in|inch(?:es)?|ft|feet|oz|mph|rpm"
    r"|bpm|psi|pp[mbt]|db|percent|usd|eur|gbp|chf|deg ?[cf]|yyyy-mm-dd|hh:mm(?::ss)?))(?:\^?-?[1-3]|[²³])?"
)
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_KNOWN_UNIT = re.compile(rf"{_SIMPLE_UNIT}(?:(?:[/·* ]| per ){_SIMPLE_UNIT}){{0,3}}")


def is_known_unit(cell: str) -> bool:
    """Tell a common unit, such as kg or m/s^2, from any other word."""
    return _KNOWN_UNIT.fullmatch(cell) is not None


def split_unit(cell: str) -> tuple[str, str]:
    """Return the number and its unit, with any space between them. Any other cell has the unit ''."""
    found = _MEASURE.fullmatch(cell)
    return (found[1], found[2]) if found and is_number(found[1]) and not is_number(cell) else (cell, "")


def is_measure(number: str, unit: str) -> bool:
    """Tell 12kg, 1.5x and 3 rooms from codes such as 12a, 4x4 and 12_left, and from 2nd and 10 am."""
    if not unit or _NO_UNIT.fullmatch(unit):
        return False
    is_common = is_known_unit(unit) or is_known_unit(unit.lower()) or _SIGN_OF_UNIT.fullmatch(unit)
    return bool(is_common or unit[0].isspace() or not number.isdigit())


def unit_key(unit: str) -> str:
    """Return one spelling for kg and KG, year and years, or EUR and €. Milli and mega stay apart."""
    unit = _CURRENCY_SIGNS.get(unit, unit).strip().rstrip(".")
    key = unit if len(unit) == 2 and unit[0] in "mM" and unit[1].isupper() else unit.lower()
    return key.removesuffix("s") if len(key) > 2 and "/" not in key else key
