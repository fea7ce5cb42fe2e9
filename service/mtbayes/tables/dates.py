"""Dates and times as people write them, as seconds since 1970.

A time zone is dropped, since the local hour and weekday tell more.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Literal, cast

import numpy as np

from mtbayes.arrays import Floats

Order = Literal["dmy", "mdy"]
ORDERS: tuple[Order, Order] = ("dmy", "mdy")
DATE_PARTS = ("days", "month", "weekday", "hour")

_DAY_SECONDS = 86_400
_MONTH_NAMES = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"  # juin or juillet
}
_NAME = r"(?P<name>[a-zäéûç]{3,10})\.?"
_CLOCK = (
    r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]\.?m\.?)?"
    r" ?(?-i:[Zz]|UTC|[A-Z]{2,3}T)?(?:[-+]\d\d?(?::?\d\d)?)?(?: \([a-z ]+\))?"
)
_TIME = rf"(?:(?:[T:]|,? +(?:at )?){_CLOCK})?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<y>(?:19|20)\d\d)"
_DAY_OF_BARE_TIMES = {"y": "1899", "m": "12", "d": "31"}  # as a workbook gives them
_YEAR_OF_BARE_DAYS = "1904"  # a leap year
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}", re.I | re.ASCII)
    for form in (
        rf"(?P<y>\d{{4}})(?P<by>[-/.]|\. )(?P<m>\d\d?)(?P=by)(?P<d>\d\d?)\.?{_TIME}",
        rf"(?P<first>\d\d?)(?P<by>[-/.]|\. )(?P<second>\d\d?)(?P=by){_YEAR}{_TIME}",
        rf"{_DAY}(?:[- /]| de )?{_NAME}(?:[-/]|,? | de )?{_YEAR}{_TIME}",
        rf"{_NAME}[- ]{_DAY}(?:-|,? ){_YEAR}{_TIME}",
        rf"{_NAME} +{_DAY} {_CLOCK} {_FULL_YEAR}",
        rf"{_FULL_YEAR}[年년] ?(?P<m>\d\d?)[月월] ?(?:(?P<d>\d\d?)[日일])?{_TIME}",
        rf"{_FULL_YEAR}(?P<m>\d\d)(?P<d>\d\d)(?:T(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)?Z?)?",
        # Months, quarters and weeks, which stand for their first day.
        rf"{_FULL_YEAR}(?:[-/](?=\d\d)|[- ]?m)(?P<m>\d\d?)",
        rf"(?P<m>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_NAME}(?:[-/]| '| (?=\d{{4}})){_YEAR}",
        rf"{_FULL_YEAR}[- ]{_NAME}(?:[- ]{_DAY})?",
        rf"{_FULL_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"(?:q(?=\d\W)|(?=\dq))(?P<quarter>[1-4])q?[-/ ]?'?{_YEAR}",
        rf"{_FULL_YEAR}[- ]?w(?P<week>[0-4]?\d|5[0-3])",
        # Days with no year, times of day, and lengths of time.
        rf"{_DAY}[- ]{_NAME}",
        rf"{_NAME} (?P<day_or_year>\d\d?)",
        rf"(?=\d\d?:[^-+]*$){_CLOCK}",  # but not a span, such as 8:00-10:00
        r"(?:(?P<days>\d{1,5}) days?,? )?(?P<H>\d{1,3}):(?P<M>\d\d):(?P<S>\d\d)(?:\.\d+)?",
    )
]
_ISO_LINES = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?)?\n)*+", re.ASCII
)
_DAY_OR_MONTH_FIRST = re.compile(r"\n(?:[A-Za-z]+,? )?(?:\d\d?[-/]\d\d?[-/]|[^\W\d]+\.? \d\d?$)", re.M)
_DIGIT = re.compile(r"\d")
_EPOCH, _LAST_SHORT_YEAR = datetime(1970, 1, 1), 49


def parse_date(cell: str, order: Order) -> float | None:
    """Return None if the cell is no date in that order. Points between the parts always put the day first."""
    matches = filter(None, (form.fullmatch(cell) for form in _FORMS))
    found = next((one for one in matches if one.groupdict().get("name", "may").lower() in _MONTHS), None)
    if found is None:
        return None
    parts = {name: part for name, part in found.groupdict().items() if part}
    if number := parts.get("day_or_year"):  # as in Jan 24; who puts the day first means the year
        if order == "dmy" and len(number) == 1:
            return None
        parts["y" if order == "dmy" else "d"] = number
    if "y" not in parts:
        parts |= {"y": _YEAR_OF_BARE_DAYS} if "name" in parts else _DAY_OF_BARE_TIMES
    if "first" in parts:
        if parts["by"] == "." and len(parts["y"] + parts["first"] + parts["second"]) < 6:
            return None  # a version, such as 1.2.10
        day_first = order == "dmy" or "." in parts["by"]
        parts["d"], parts["m"] = (parts["first"], parts["second"])[:: 1 if day_first else -1]
    year, hour = int(parts["y"]), int(parts.get("H", 0))
    if len(parts["y"]) == 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"][0] in "pP")
    month = _MONTHS[parts["name"].lower()] if "name" in parts else int(parts.get("m", 1))
    if "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    elif parts.keys() == {"y", "m"} and month == (year + 1) % 100 and not 1 <= month <= 12:
        month = 12  # a season, such as 1998/99, which is in order with those that read as months
    try:
        moment = datetime(
            year, month, int(parts.get("d", 1)), 0, int(parts.get("M", 0)), int(parts.get("S", 0))
        )
    except ValueError:
        return None
    if "week" in parts:  # the first is that of the 4th of January
        moment += timedelta(days=3 - (moment.weekday() + 3) % 7, weeks=int(parts["week"]) - 1)
    if hour > 24 and "y" in found.groupdict():
        return None
    return (moment - _EPOCH).total_seconds() + 3600 * hour + _DAY_SECONDS * int(parts.get("days", 0))


def parse_dates(cells: Sequence[str], order: Order) -> list[float]:
    """Return the moments of the cells, as far as the first that is no date in that order."""
    if _ISO_LINES.fullmatch("\n".join(cells) + "\n"):
        with suppress(ValueError):  # NumPy reads this form fifty times faster
            return list(np.array([cell[:19] for cell in cells], "datetime64[s]").astype(float).tolist())
    moments = (parse_date(cell, order) for cell in cells)
    return cast(list[float], list(takewhile(lambda moment: moment is not None, moments)))


def is_date(cell: str) -> bool:
    return bool(_DIGIT.search(cell)) and any(parse_date(cell.strip(), order) is not None for order in ORDERS)


def depends_on_order(cells: Sequence[str]) -> bool:
    return _DAY_OR_MONTH_FIRST.search("\n" + "\n".join(cells)) is not None


def date_part(seconds: Floats, part: str) -> Floats:
    """Return one of `DATE_PARTS` of each moment, with NaN where it is missing."""
    days = seconds / _DAY_SECONDS
    if part == "days":  # since 1970
        return days
    if part == "weekday":  # from 0 on Monday
        return np.asarray((np.floor(days) + 3) % 7)
    if part == "hour":
        return np.asarray(seconds % _DAY_SECONDS / 3600)
    months = np.nan_to_num(seconds).astype(np.int64).astype("datetime64[s]").astype("datetime64[M]")
    return np.where(np.isnan(seconds), np.nan, months.astype(int) % 12 + 1)
