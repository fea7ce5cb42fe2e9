"""Finding in one table the columns of another, by name and as the same types.

A few rows can look like another type than many did: short texts like categories, categories like numbers.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mtbayes.errors import InvalidInput, quoted
from mtbayes.tables.labels import canonical
from mtbayes.tables.numbers import is_currency
from mtbayes.tables.records import read_columns
from mtbayes.tables.roles import NameIndex
from mtbayes.tables.table import ColumnKind, ReadOptions, Table
from mtbayes.tables.units import unit_key


def matches(table: Table, wanted: Mapping[str, Any]) -> dict[str, str | None]:
    """Return the table's own name for each of the wanted columns, or None."""
    own = list(table.types)
    index = NameIndex(own)
    positions = {name: index.find(name) for name in wanted}
    # A column stands in for another spelling only where that leaves no doubt: 't' is not also 'T'.
    uses = Counter(positions.values())
    return {
        name: None if at is None or (uses[at] > 1 and own[at] != name) else own[at]
        for name, at in positions.items()
    }


def aligned(table: Table, types: Mapping[str, ColumnKind], options: ReadOptions) -> Table:
    """Return the table with just these columns. Numbers that have no names stay as they are."""
    found, own_types = matches(table, types), table.types
    if absent := [name for name, own in found.items() if own is None]:
        raise InvalidInput(
            f"columns: the model needs {quoted(*absent)}, which the rows do not have. Send them by name: "
            "in a file with a header, or in `records`, with null for a missing cell."
        )
    own_name = {name: own for name, own in found.items() if own is not None}
    converted = table
    if differing := [name for name, own in own_name.items() if own_types[own] != types[name]]:
        cells = [cells_of(table, own_name[name], own_types[own_name[name]]) for name in differing]
        converted = read_columns(
            differing, cells, replace(options, types={name: types[name] for name in differing})
        )
    is_converted = set(differing)
    for name, own in own_name.items() if table.units or converted.units else ():
        unit, needed = (
            converted.units.get(name) if name in is_converted else table.units.get(own),
            options.units.get(name, ""),
        )
        if unit and unit_key(unit) != unit_key(needed) and (needed or not is_currency(unit)):
            wanted = quoted(needed.strip()) if needed else "plain numbers"
            raise InvalidInput(
                f"Column {quoted(name)} is in {quoted(unit.strip())}, and must be in {wanted}."
            )

    def gathered(kind: ColumnKind, own: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
        names = (name for name, wanted in types.items() if wanted == kind)
        return {name: new[name] if name in is_converted else own[own_name[name]] for name in names}

    features, columns = table.features, table.columns
    if columns is not None:
        own_at = {name: at for at, name in enumerate(columns)}
        new_at = {name: at for at, name in enumerate(converted.columns or (), features.shape[1])}
        places = gathered("number", own_at, new_at)
        features = np.hstack([features, converted.features]) if differing else features
        features, columns = features.take(np.array(list(places.values()), np.intp), axis=1), list(places)
    return replace(
        table,
        features=features,
        columns=columns,
        categories=gathered("category", table.categories, converted.categories),
        dates=gathered("date", table.dates, converted.dates),
        vectors=gathered("vector", table.vectors, converted.vectors),
        texts=gathered("text", table.texts, converted.texts),
    )


def cells_of(table: Table, name: str, kind: ColumnKind) -> list[Any]:
    """Return a column as JSON would hold it."""
    if kind == "category":
        return table.categories[name].cells()
    if kind == "date":
        moments = np.datetime_as_string(table.dates[name].astype("datetime64[s]"), "auto")
        return [None if moment == "NaT" else moment for moment in moments.tolist()]
    if kind == "number":
        numbers, unit = table.features[:, (table.columns or []).index(name)].tolist(), table.units.get(name)
        is_spelt = unit and not is_currency(unit)
        return [f"{canonical(one)}{unit}" if is_spelt and one == one else one for one in numbers]
    return list((table.vectors | table.texts | table.identifiers)[name].tolist())
