"""The tables that generated queries read. Each personal value holds a marker that names its column."""

from typing import NamedTuple

from dbt_grounded.sql.facts import Column, Shape

TABLES = {
    "customers": {
        "id": "int",
        "name": "text",
        "email": "text",
        "country": "text",
        "address": "struct",
        "phones": "list",
        "profile": "json",
    },
    "orders": {"order_id": "int", "id": "int", "status": "text", "ship_name": "text", "tags": "list"},
    "leads": {"id": "int", "email": "text", "channel": "text"},
    "stores": {"store_id": "int", "email": "text", "country": "text", "name": "text", "address": "struct"},
}
"""Names repeat across tables, personal in one and not in another, so a wrong resolution shows."""

PERSONAL = (
    ("customers", "name"),
    ("customers", "email"),
    ("customers", "address", "street"),
    ("customers", "phones"),
    ("customers", "profile"),
    ("orders", "ship_name"),
    ("leads", "email"),
)
MARKERS = {origin: f"#{number}#" for number, origin in enumerate(PERSONAL)}
SCHEMA = "shop"


class Field(NamedTuple):
    """A column as the generator knows it. One that is not `personal` is sure to be clean."""

    name: str | None
    kind: str
    personal: bool


def fields(table, kinds):
    """A table's columns, without those of a kind that the engine does not have."""
    return [
        Field(name, kind, any(origin[:2] == (table, name) for origin in PERSONAL))
        for name, kind in TABLES[table].items()
        if kind in kinds
    ]


def shapes(kinds):
    members = {"struct": (Column("street"), Column("city"))}
    return {
        table: Shape(tuple(Column(field.name, members.get(field.kind, ())) for field in fields(table, kinds)))
        for table in TABLES
    }


def rows(table, literals):
    """Three rows as a query, given how the engine writes a value of each kind."""

    def cell(field, number):
        marker = "".join(mark for origin, mark in MARKERS.items() if origin[:2] == (table, field.name))
        value = number if field.kind == "int" else "abc"[number - 1] + marker
        return f"{literals[field.kind].replace('?', str(value))} as {field.name}"

    return " union all ".join(
        "select " + ", ".join(cell(field, number) for field in fields(table, literals))
        for number in (1, 2, 3)
    )
