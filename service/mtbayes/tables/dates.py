"""Dates and times as people write them, as seconds since 1970.

A time zone is dropped, since the local hour and weekday tell more.
"""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import Literal, cast

import numpy as np

from mtbayes.arrays import Floats

Order = Literal["dmy", "mdy"]
ORDERS: tuple[Order, Order] = ("dmy", "mdy")
DATE_PARTS = ("days", "month", "weekday", "hour")

_DAY_SECONDS = 86_400
_MONTHS = {name.lower()[:3]: number for number, name in enumerate(calendar.month_name) if name}
_NAME = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name if name) + r"|sept)\.?"
_CLOCK = (
    r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]\.?m\.?)?"
    r" ?(?-i:[Zz]|UTC|[A-Z]{2,3}T)?(?:[-+]\d\d?(?::?\d\d)?)?"
)
_TIME = rf"(?:(?:[T:]|,? +(?:at )?){_CLOCK})?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<y>(?:19|20)\d\d)"
_DAY_OF_BARE_TIMES = {"y": "1899", "m": "12", "d": "31"}  # as a workbook gives them
_FORMS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{form}", re.I | re.ASCII)
    for form in (
        rf"(?P<y>\d{{4}})(?P<by>[-/.]|\. )(?P<m>\d\d?)(?P=by)(?P<d>\d\d?)\.?{_TIME}",
        rf"(?P<first>\d\d?)(?P<by>[-/.]|\. )(?P<second>\d\d?)(?P=by){_YEAR}{_TIME}",
        rf"{_DAY}[- /]?(?P<name>{_NAME})(?:[-/]|,? )?{_YEAR}{_TIME}",
        rf"(?P<name>{_NAME})[- ]{_DAY}(?:-|,? ){_YEAR}{_TIME}",
        rf"(?P<name>{_NAME}) +{_DAY} {_CLOCK} {_FULL_YEAR}",
        rf"{_FULL_YEAR}[年년] ?(?P<m>\d\d?)[月월] ?(?:(?P<d>\d\d?)[日일])?{_TIME}",
        rf"{_FULL_YEAR}-(?P<m>\d\d)",
        rf"(?P<m>\d\d)/{_FULL_YEAR}",
        rf"(?P<name>{_NAME})[- ]{_FULL_YEAR}",
        rf"(?=\d\d?:[^-+]*$){_CLOCK}",  # but not a span, such as 8:00-10:00
    )
]
_ISO_LINES = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?)?\n)*+", re.ASCII
)
_DAY_OR_MONTH_FIRST = re.compile(r"\n(?:[A-Za-z]+,? )?\d\d?[-/]\d\d?[-/]")
_EPOCH, _LAST_SHORT_YEAR = datetime(1970, 1, 1), 49


def parse_date(cell: str, order: Order) -> float | None:
    """Return None if the cell is no date in that order. Points between the parts always put the day first."""
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    if found is None:
        return None
    parts = {name: part for name, part in found.groupdict().items() if part}
    if "y" not in parts:
        parts |= _DAY_OF_BARE_TIMES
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
    month = _MONTHS[parts["name"].lower()[:3]] if "name" in parts else int(parts["m"])
    try:
        moment = datetime(
            year,
            month,
            int(parts.get("d", 1)),
            hour - 24 * (hour == 24),
            int(parts.get("M", 0)),
            int(parts.get("S", 0)),
        )
    except ValueError:
        return None
    return (moment - _EPOCH).total_seconds() + _DAY_SECONDS * (hour == 24)


def parse_dates(cells: Sequence[str], order: Order) -> list[float]:
    """Return the moments of the cells, as far as the first that is no date in that order."""
    if _ISO_LINES.fullmatch("\n".join(cells) + "\n"):
        with suppress(ValueError):  # NumPy reads this form fifty times faster
            return list(np.array([cell[:19] for cell in cells], "datetime64[s]").astype(float).tolist())
    moments = (parse_date(cell, order) for cell in cells)
    return cast(list[float], list(takewhile(lambda moment: moment is not None, moments)))


def is_date(cell: str) -> bool:
    return any(parse_date(cell.strip(), order) is not None for order in ORDERS)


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
