"""JSON and JSON Lines, in the shapes in which pandas, Polars and R write a table."""

from collections.abc import Collection
from itertools import chain
from typing import Any

from pydantic_core import from_json  # it takes the NaN that Python writes

from mtbayes import limits
from mtbayes.errors import TooLarge, UnreadableFile
from mtbayes.tables.records import read_columns, read_records
from mtbayes.tables.roles import known_names
from mtbayes.tables.table import ReadOptions, Table, folded


def read_json(data: bytes, options: ReadOptions) -> Table:
    n_values = sum(map(data.count, (b",", b"{", b"[")))
    for count, limit, unit in (
        (len(data), limits.JSON_BYTES, "bytes"),
        (n_values, limits.JSON_VALUES, "values"),
    ):
        if count > limit:
            raise TooLarge(
                f"The JSON file has {count:,} {unit}; the limit is {limit:,}. Send Parquet or CSV."
            )
    document, header = _parsed(data.removeprefix(b"\xef\xbb\xbf")), None
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            header, document = [str(name) for name in document["columns"]], document["data"]
        elif len(lists) == len(document) > 1 and len(set(map(len, lists))) == 1:
            return read_columns(list(document), lists, options)
        elif not _has_the_models_columns(document, options) and (rows := _wrapped_rows(document)):
            document = rows
        elif _all(document.values(), dict):
            document = _records_of_nested(document, options)
        elif len(lists) == len(document) == 1:
            return read_columns(list(document), lists, options)
        else:
            document = [document]
    if _all(document, dict):
        return read_records(document, options)
    if _all(document, list) and set(map(len, document)) == {len(header or document[0])}:
        if header is None and options.header is not False and _all(document[0], str):
            header, *document = document
        return read_columns(header, list(zip(*document, strict=True)), options)
    raise UnreadableFile("The JSON holds no table. Send a list of objects, one a row, or one object a line.")


def _has_the_models_columns(document: dict[str, Any], options: ReadOptions) -> bool:
    """Tell one record, which may hold a list of objects too, from an object that wraps the rows."""
    keys = {folded(key) for key, value in document.items() if not _is_list_of(value, dict)}
    names = [folded(name) for name in options.types or ()]
    return bool(names) and all(name in keys or name.partition(".")[0] in keys for name in names)


def _wrapped_rows(document: dict[str, Any]) -> list[Any] | None:
    """Find the one list of rows that is nearest the top, as in {"data": {"rows": [...]}, "errors": []}."""
    level = list(document.values())
    if len(document) > 1 and len(arrays := [one for one in level if _is_list_of(one, list)]) == 1:
        return list(arrays[0])
    while level:
        if found := [one for one in level if _is_list_of(one, dict)]:
            return found[0] if len(found) == 1 else None
        level = [inner for one in level if isinstance(one, dict) for inner in one.values()]
    return None


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and _all(value, kind)


def _records_of_nested(document: dict[str, dict[str, Any]], options: ReadOptions) -> list[dict[str, Any]]:
    """Objects in an object are columns of rows, or rows of columns. Rows are keyed by numbers, as a rule."""
    inner = list(dict.fromkeys(chain.from_iterable(document.values())))
    limits.check_shape(max(len(inner), len(document)), min(len(inner), len(document)))

    def like_names(keys: Collection[str]) -> tuple[bool, bool]:
        return not known_names(options).isdisjoint(map(folded, keys)), not all(map(str.isdigit, keys))

    if like_names(inner) > like_names(document):
        return list(document.values())
    if like_names(inner) == like_names(document):
        raise UnreadableFile(
            "The keys of the JSON could be its rows or its columns. Name the column of labels with the "
            "option label, or save it with orient='records'."
        )
    return [{name: cells.get(key) for name, cells in document.items()} for key in inner]


def _all(items: Collection[Any], kind: type) -> bool:
    return bool(items) and all(isinstance(item, kind) for item in items)


def _parsed(data: bytes) -> Any:
    """Parse one document, or else one a line."""
    try:
        return from_json(data)
    except ValueError as error:
        problem = str(error)
    records: list[Any] = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            records += [from_json(line)] if line.strip() else []
        except ValueError as error:
            problem = str(error).replace("line 1", f"line {number}") if records else problem
            raise UnreadableFile(f"The file is not valid JSON: {problem}.") from None
    return records
