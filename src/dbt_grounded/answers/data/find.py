"""Find the tables in the data that a caller or a tool gives."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.printed import decoded, value_in
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.answers.data.text import aligned_table, delimited_table, drawn_tables
from dbt_grounded.errors import GroundedError

_HEADER_KEYS = ("columns", "column_names", "headers", "fields", "schema", "meta", "rowType")
_AROUND_A_HEADER = ("schema", "manifest", "resultSetMetaData")
_ROW_KEYS = ("rows", "data", "records", "results", "result", "values", "items", "data_array")
_SQL_KEYS = ("sql", "query", "statement")
_ABOUT_THE_CALL = {"error", "errors", "status", "success", "ok", "message", "type", *_SQL_KEYS}
_FENCED = re.compile(r"^```(\w*)[ \t\r]*\n(.*?)(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
_WIDE_DIGIT = re.compile("[\uff10-\uff19]")
_NARROW_DIGITS = {code: code - 0xFEE0 for code in (0xFF05, 0xFF0D, 0xFF0E, *range(0xFF10, 0xFF1A))}
_PLAIN_NAME = re.compile(r"[\w%$€£#/.() -]{0,60}")
_SELECT = re.compile(r"\s*\(?(?:select|with|from)\b", re.IGNORECASE)
_NOTHING_FOUND = re.compile(
    r"\b(?:(?:no|zero|0|any) (?:rows|results|records|data|match\w+)|empty result|(?:back|is) empty"
    r"|returned nothing|nothing (?:matched|(?:was )?found))\b",
    re.IGNORECASE,
)


def find_tables(data: object, depth: int = 0) -> list[ResultTable]:
    limits.require(depth, limits.NESTING, "levels of nesting")
    if isinstance(data, str):
        return _in_text(data, depth)
    if isinstance(data, Mapping):
        return _in_mapping(data, depth)
    if isinstance(data, list | tuple):
        return _in_list(data, depth)
    return [ResultTable(["value"], [[data]])] if isinstance(data, int | float) else []


def embedded_tables(text: str, depth: int = 0) -> list[ResultTable]:
    """The JSON, code blocks and drawn tables in a text that may also hold prose."""
    limits.require(len(text), limits.DATA_CHARACTERS, "characters of data")
    blocks = [body for language, body in _FENCED.findall(text) if language.lower() in ("json", "csv", "tsv")]
    if blocks:
        return [table for block in blocks for table in find_tables(block, depth + 1)]
    if (value := value_in(text)) is not None:
        return find_tables(value, depth + 1)
    return drawn_tables(text)


def sql_in(value: object) -> str | None:
    """The query among a tool call's arguments, or in a code block."""
    if isinstance(value, str):
        fenced = [body.strip() for language, body in _FENCED.findall(value) if language.lower() == "sql"]
        if fenced:
            return str(fenced[-1])
        value = decoded(value) if value.startswith("{") else {"sql": value}
    values = value.values() if isinstance(value, Mapping) else ()
    return next((text for text in values if isinstance(text, str) and _SELECT.match(text)), None)


def _in_text(text: str, depth: int) -> list[ResultTable]:
    text = _COLOUR_CODE.sub("", text).lstrip("\ufeff").strip("\r\n")
    if _WIDE_DIGIT.search(text):
        text = text.translate(_NARROW_DIGITS)
    if text.startswith(('"[', '"{')) and isinstance(inner := decoded(text), str):  # Encoded twice
        return find_tables(inner, depth + 1)
    if found := embedded_tables(text, depth):
        return found
    if text.lstrip().startswith(("{", "[")):
        return []
    if "\n" not in text and len(text) < 200:
        if _NOTHING_FOUND.search(text):
            return [ResultTable([], [])]
        if re.fullmatch(r"-?[\d.]+", text):
            return [ResultTable(["value"], [[text]])]
        if " " in text:
            return []
    table = (
        aligned_table(text) if not re.search("[,;\t]", text.partition("\n")[0]) and "\t" not in text else None
    )
    table = table or delimited_table(text)
    return [table] if table and _has_header(table) else []


def _has_header(table: ResultTable) -> bool:
    """Whether it starts with column names. Prose mistaken for an empty CSV would refute every figure."""
    names = [column.name for column in table.columns]
    if not table.row_count:
        return len(names) > 1 and all(_PLAIN_NAME.fullmatch(name) and name.count(" ") < 3 for name in names)
    return not any(len(name.split()) > 8 or name.endswith(":") for name in names)


def _in_mapping(data: Mapping[Any, Any], depth: int) -> list[ResultTable]:
    if data.get("type") == "text":
        return find_tables(data.get("text"), depth + 1)
    if data.get("error") or data.get("isError"):
        return []
    header = _list_under(data, _HEADER_KEYS, _AROUND_A_HEADER)
    rows = _list_under(data, _ROW_KEYS, ("result",) if header else ())
    if header is not None and rows is not None:
        tables = [_with_header(header, rows)]
    elif rows is not None:
        tables = find_tables(rows, depth + 1)
    else:
        tables = _without_rows(data, depth)
    for table in tables:
        table.comes_from(table.sql or sql_in({key: data.get(key) for key in _SQL_KEYS}))
        table.truncated |= data.get("truncated") is True or data.get("has_more") is True
    return tables


def _list_under(
    data: object, keys: Sequence[str], wrappers: Sequence[str], depth: int = 2
) -> Sequence[Any] | None:
    """Warehouses' APIs put the header, or the rows, a level or two down."""
    if not isinstance(data, Mapping) or depth < 0:
        return None
    found = chain(
        (data.get(key) for key in keys),
        (_list_under(data.get(key), keys, wrappers, depth - 1) for key in wrappers),
    )
    return next((value for value in found if isinstance(value, list | tuple)), None)


def _without_rows(data: Mapping[Any, Any], depth: int) -> list[ResultTable]:
    """Lists by column, records by name, a wrapper around results, or a single record."""
    values = list(data.values())
    if values and all(
        isinstance(v, list) and len(v) == len(values[0]) and not any(map(_is_nested, v)) for v in values
    ):
        return [ResultTable(list(map(str, data)), list(zip(*values, strict=True)))]
    if len(values) > 1 and all(
        isinstance(v, dict) and v and v.keys() == values[0].keys() and not any(map(_is_nested, v.values()))
        for v in values
    ):
        return [_keyed(data)]
    inner = [
        v
        for key, v in data.items()
        if _is_nested(v) or (key in (*_ROW_KEYS, "output") and isinstance(v, str))
    ]
    if tables := [table for value in inner if value for table in find_tables(value, depth + 1)]:
        return tables
    return [_records([data])] if set(data) - _ABOUT_THE_CALL else []


def _keyed(data: Mapping[Any, Mapping[Any, Any]]) -> ResultTable:
    """Read either `{name: record}` or pandas' `{column: {index: value}}`."""
    inner = list(next(iter(data.values())))
    if all(str(key).isidentifier() and str(key).islower() for key in inner) or not all(
        str(key).islower() or str(inner[0]) == "0" for key in data
    ):
        return _records([{"name": name, **record} for name, record in data.items()])
    named = [] if str(inner[0]) == "0" else [inner]
    columns = [*named, *([column[key] for key in inner] for column in data.values())]
    return ResultTable(["name"] * len(named) + list(map(str, data)), list(zip(*columns, strict=True)))


def _in_list(items: Sequence[Any], depth: int) -> list[ResultTable]:
    if not items:
        return [ResultTable([], [])]
    first = items[0]
    if isinstance(first, Mapping) and not _is_result(first):
        if not all(isinstance(item, dict | Mapping) for item in items):
            raise GroundedError("The rows mix records with other values.")
        return [_records(items)]
    if isinstance(first, list | tuple) and first and not any(map(_is_nested, first)):
        named = all(isinstance(cell, str) for cell in first) and isinstance(first, list) and len(items) > 1
        return [_with_header(first, items[1:]) if named else _with_header([""] * len(first), items)]
    if not any(_is_nested(item) or (isinstance(item, str) and "\n" in item) for item in items):
        return [ResultTable(["value"], [[item] for item in items])]
    limits.require(len(items), limits.RESULTS, "results")
    return [table for item in items for table in find_tables(item, depth + 1)]


def _is_nested(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple)


def _is_result(item: Mapping[Any, Any]) -> bool:
    return (item.get("type") == "text" and "text" in item) or any(
        _is_nested(item.get(key)) for key in _ROW_KEYS[:5]
    )


def _with_header(header: Sequence[Any], rows: Sequence[Any]) -> ResultTable:
    names = [str(name.get("name", "") if isinstance(name, Mapping) else name) for name in header]
    with suppress(KeyError, TypeError):
        rows = [[cell["v"] for cell in row["f"]] for row in rows]  # BigQuery
    if rows and all(isinstance(row, dict) for row in rows):
        return _records(rows)
    if not all(isinstance(row, list | tuple) for row in rows):
        raise GroundedError("Each of `rows` must be a list of values, or each a record.")
    return ResultTable(names, rows)


def _records(records: Sequence[Mapping[Any, Any]]) -> ResultTable:
    keys = list({key: None for record in records for key in record})
    limits.require(len(keys) * len(records), limits.CELLS, "cells")
    return ResultTable(list(map(str, keys)), [tuple(map(record.get, keys)) for record in records])
