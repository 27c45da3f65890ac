"""Did the language model read a name in a tool's reply, or guess it? A lucky guess is still correct."""

import re
from collections.abc import Iterable

from dbt_grounded.flow.trace import Trace
from dbt_grounded.generate.results import Call, Provenance


def provenance(trace: Trace, calls: Iterable[Call]) -> Provenance:
    """A column counts as seen in a reply that also names its table. An error may only echo the question."""
    replies = [_words(call.reply) for call in calls if not call.failed]
    names: set[str] = set()
    for script in trace.scripts:
        for mention in script.analysis.references:
            if mention.bucket != "local":
                of_table = mention.kind == "column" and mention.table >= 0
                table = f"{script.analysis.tables[mention.table].name}." if of_table else ""
                names.add((table + mention.name).lower())
    seen = {name for name in names if any(_words(name) <= reply for reply in replies)}
    return Provenance(tuple(sorted(seen)), tuple(sorted(names - seen)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text.lower()))
