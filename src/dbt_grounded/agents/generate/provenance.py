"""Did the language model read a name in a tool's reply, or guess it? A lucky guess is still correct."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from dbt_grounded.agents.generate.results import Call, Provenance
from dbt_grounded.lineage.trace import Trace


def provenance(trace: Trace, calls: Iterable[Call]) -> Provenance:
    """A name is seen in a reply that also names its schema and table. An error may only echo the question."""
    replies = [_words(part) for call in calls if not call.failed for part in _parts(call.reply)]
    names: set[str] = set()
    for script in trace.scripts:
        for mention in script.analysis.references:
            if mention.bucket != "local":
                table = script.analysis.tables[mention.table][1:] if mention.table >= 0 else ()
                column = (mention.name,) if mention.kind == "column" or not table else ()
                names.add(".".join(filter(None, (*table, *column))).lower())
    seen = {name for name in names if any(_words(name) <= reply for reply in replies)}
    return Provenance(tuple(sorted(seen)), tuple(sorted(names - seen)))


def _parts(reply: str) -> list[str]:
    """A list has an entry for each table that was asked for, and an unknown one's repeats its name."""
    with suppress(DecodeError):
        entries = json.decode(reply, type=list[dict[str, Any]])
        return [json.encode(entry).decode() for entry in entries if "error" not in entry]
    return [reply]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text.lower()))
