"""Tells the names that the language model was shown from the names that it guessed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from dbt_grounded.agents.generate.results import Call, Provenance
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.trace import Trace

_CONFIRMING_TOOLS = ("search", "describe_table", "get_entities", "list_schema_fields")
"""These fail for a table that does not exist. Another tool may simply repeat the name that it was given."""


def provenance(trace: Trace, calls: Iterable[Call], also_shown: Iterable[str] = ()) -> Provenance:
    """A table is seen if a reply has its schema and name, and a column if that table's entry has it too."""
    entries = [(entry.lower(), "") for entry in also_shown]
    for call in (call for call in calls if not call.failed):
        asked = "" if call.tool in _CONFIRMING_TOOLS else str(call.arguments).lower()
        entries += ((entry.lower(), asked) for entry in _entries(call.reply))
    seen: dict[str, bool] = {}
    guessed_tables: set[str] = set()
    for script in trace.scripts:
        about = [
            [text for text, asked in entries if _has_table(text, names) and not _has_table(asked, names)]
            for names in (table.names for table in script.inputs)
        ]
        for mention in (each for each in script.analysis.references if each.bucket != "local"):
            if mention.table < 0:
                seen[mention.name.lower()] = any(_has(text, mention.name) for text, _ in entries)
                continue
            table, texts = _short_name(script.analysis.tables[mention.table]), about[mention.table]
            if mention.kind == "column":
                seen[f"{table}.{mention.name.lower()}"] = any(_has(text, mention.name) for text in texts)
            else:
                seen[table] = bool(texts)
                guessed_tables.update(() if texts else [table])
    return Provenance(
        seen=tuple(sorted(name for name in seen if seen[name])),
        unseen=tuple(sorted(name for name in seen if not seen[name])),
        unseen_tables=tuple(sorted(guessed_tables)),
    )


def _entries(reply: str) -> Iterator[str]:
    """A reply can describe several tables. DataHub's entry for an unknown one has an `error`."""
    with suppress(DecodeError):
        entities = json.decode(reply, type=list[dict[str, Any]])
        return (json.encode(entity).decode() for entity in entities if "error" not in entity)
    return iter(re.split(r"\n(?=\S)", reply) if reply.startswith("Table ") else [reply])


def _short_name(relation: Relation) -> str:
    return ".".join(filter(None, relation[1:])).lower()


def _has_table(text: str, names: Iterable[Relation]) -> bool:
    return any(_has(text, _short_name(name)) for name in names)


def _has(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w$]){re.escape(name.lower())}(?![\w$])", text))
