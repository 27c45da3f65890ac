"""dbt's `api.Relation` and `api.Column`, for templates that are rendered without dbt."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from dbt_grounded.project.artifact import ManifestNode
from dbt_grounded.project.model import EPHEMERAL_PREFIX
from dbt_grounded.project.nodes import relation_of

_PARTS = ("database", "schema", "identifier")
_ALIASES = {"project": "database", "dataset": "schema"}
_RENDERED_PART = re.compile(r'"[^"]*"|`[^`]*`|[^.]+')
_BACKTICK_ADAPTERS = ("bigquery", "clickhouse", "databricks", "spark")
_TYPE_NAMES = {
    "bigquery": {"TEXT": "STRING", "FLOAT": "FLOAT64", "INTEGER": "INT64"},
    "clickhouse": {"STRING": "String", "TIMESTAMP": "DateTime", "FLOAT": "Float32", "INTEGER": "Int32"},
    "databricks": {"LONG": "bigint"},
    "spark": {},
    "trino": {"STRING": "VARCHAR", "FLOAT": "DOUBLE"},
}


def quoted(adapter: str, name: str) -> str:
    mark = "`" if adapter in _BACKTICK_ADAPTERS else '"'
    return f"{mark}{name}{mark}"


@dataclass(frozen=True, eq=False)
class JinjaRelation(Mapping[str, Any]):
    """A mapping like dbt's, because packages recognise a relation by its `metadata` key."""

    adapter: str
    database: str | None
    schema: str | None
    identifier: str | None
    included: frozenset[str]
    quoted_parts: frozenset[str]
    type: str | None = None
    location: str = ""
    """What dbt rendered, where that is not a table's name."""

    @classmethod
    def of(cls, node: ManifestNode, adapter: str) -> Self:
        """The manifest has no quoting policy, so it is read off the node's rendered name."""
        database, schema, name = relation_of(node)
        if node.config.materialized == "ephemeral":
            only = frozenset({"identifier"})
            return cls(adapter, database, schema, EPHEMERAL_PREFIX + name, only, frozenset(), "cte")
        rendered = node.relation_name or ".".join(filter(None, (database, schema, name)))
        parts = dict(zip(reversed(_PARTS), reversed(_RENDERED_PART.findall(rendered)), strict=False))
        in_quotes = frozenset(part for part, text in parts.items() if text[0] in '"`')
        relation = cls(adapter, database or None, schema, name, frozenset(parts), in_quotes)
        return relation if relation.render() == rendered else replace(relation, location=rendered)

    def create(
        self,
        database: str | None = None,
        schema: str | None = None,
        identifier: str | None = None,
        type: str | None = None,
    ) -> Self:
        return self.incorporate({"database": database, "schema": schema, "identifier": identifier}, type)

    def incorporate(self, path: Mapping[str, Any] | None = None, type: str | None = None) -> Self:
        return replace(self, **(path or {}), type=type or self.type, location="" if path else self.location)

    def replace_path(self, **path: Any) -> Self:
        return self.incorporate(path)

    def include(self, **parts: bool | None) -> Self:
        return replace(self, included=_switched(self.included, parts), location="")

    def quote(self, **parts: bool | None) -> Self:
        return replace(self, quoted_parts=_switched(self.quoted_parts, parts), location="")

    def without_identifier(self) -> Self:
        return self.include(identifier=False)

    def quoted(self, name: str) -> str:
        return quoted(self.adapter, name)

    @staticmethod
    def add_ephemeral_prefix(name: str) -> str:
        return EPHEMERAL_PREFIX + name

    def render(self) -> str:
        names = ((part, getattr(self, part)) for part in _PARTS if part in self.included)
        texts = (self.quoted(name) if part in self.quoted_parts else name for part, name in names if name)
        return self.location or ".".join(texts)

    __str__ = render

    def __getitem__(self, key: str) -> Any:
        if key in ("name", "table"):
            return self.identifier
        if key.startswith("is_"):
            return self.type == key.removeprefix("is_")
        if key == "metadata":
            return {"type": "BaseRelation"}
        if _ALIASES.get(key, key) in _PARTS:
            return getattr(self, _ALIASES.get(key, key))
        raise NotImplementedError(f"a relation's `{key}` is not available")

    def __iter__(self) -> Iterator[str]:
        return iter(_PARTS)

    def __len__(self) -> int:
        return len(_PARTS)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, JinjaRelation) and self.render() == other.render()

    def __hash__(self) -> int:
        return hash(self.render())


def _switched(on: frozenset[str], parts: Mapping[str, bool | None]) -> frozenset[str]:
    return frozenset(part for part in _PARTS if (part in on if parts.get(part) is None else parts[part]))


def column_type_functions(adapter: str) -> dict[str, Any]:
    """The class methods of the adapter's `api.Column`."""

    def translate_type(name: str) -> str:
        translated = _TYPE_NAMES.get(adapter, {"STRING": "TEXT"}).get(name.upper(), name)
        return translated.lower() if adapter == "databricks" else translated

    def string_type(size: int) -> str:
        return {"clickhouse": "String", "trino": f"varchar({size})"}.get(
            adapter, f"character varying({size})"
        )

    def numeric_type(name: str, precision: object, scale: object) -> str:
        name = {"clickhouse": "Decimal", "databricks": "decimal", "spark": "decimal"}.get(adapter, name)
        if adapter == "bigquery" or precision is None or scale is None:
            return name
        return f"{name}({precision},{' ' if adapter == 'clickhouse' else ''}{scale})"

    return {"translate_type": translate_type, "string_type": string_type, "numeric_type": numeric_type}
