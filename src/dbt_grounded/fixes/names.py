"""Edits that replace a wrong column or table name with the right one."""

import re
from collections.abc import Collection, Iterator

from dbt_grounded.findings import Finding
from dbt_grounded.fixes.editable import EditableModel, NoFixError, Replacement
from dbt_grounded.fixes.spelling import is_misspelling, only_candidate, spelled_like
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.sql.facts import Mistake
from dbt_grounded.sql.select_items import item_at, parts_of


def correction(trace: Trace, finding: Finding, unresolved: Collection[str]) -> tuple[str, str]:
    """The misspelt word and the right one. A name that is itself `unresolved` somewhere is no candidate."""
    found = {
        _table_correction(script, mistake, finding)
        if finding.rule == "unknown-table"
        else (finding.name, only_candidate(finding.name, _others(mistake.candidates, unresolved)))
        for script, mistake in _mistakes(trace, finding)
    }
    if len({(old.lower(), new.lower()) for old, new in found}) != 1:
        raise NoFixError("it is not clearly a misspelling of one name")
    return min(found)


def respelled(
    model: EditableModel, trace: Trace, finding: Finding, words: tuple[str, str], keep_name_in: str = ""
) -> Iterator[Replacement]:
    """Replaces one word in each reference that the finding is about.

    With a dialect as `keep_name_in`, a select item that would change its name gets the old one as an alias.
    """
    old, new = words
    for script, mistake in _mistakes(trace, finding):
        reference = mistake.reference
        word = re.compile(rf"(?<![\w$]){re.escape(old)}(?![\w$])", re.IGNORECASE)
        matches = list(word.finditer(script.sql, reference.offset, reference.end))
        if not matches:
            raise NoFixError("the wrong part of its name is not written in the query")
        is_qualifier = finding.rule == "unknown-table" and reference.table < 0
        start, end = (found := matches[0 if is_qualifier else -1]).span()
        quoted = script.sql[start - 1 : start] in ('"', "`", "[")
        text = spelled_like(found[0], new, quoted)
        item = item_at(script.sql, keep_name_in, start) if keep_name_in else None
        if item and (parts := parts_of(script.sql, keep_name_in, item)) and parts.is_bare:
            text += f"{script.sql[end : item.end]} as {script.sql[start - quoted : item.end]}"
            end = item.end
        yield model.replacement(script, start, end, text)


def _mistakes(trace: Trace, finding: Finding) -> Iterator[tuple[AnalysedScript, Mistake]]:
    for script, mistake, _ in trace.mistakes(finding.rule):
        if mistake.reference.name.lower() == finding.name.lower():
            yield script, mistake


def _table_correction(script: AnalysedScript, mistake: Mistake, finding: Finding) -> tuple[str, str]:
    """Exactly one of the database, the schema and the name may be misspelt."""
    reference = mistake.reference
    if reference.table < 0:
        return finding.name, only_candidate(finding.name, mistake.candidates)
    written = [part for part in script.analysis.tables[reference.table] if part]
    is_qualified = "." in script.sql[reference.offset : reference.end]
    options = {finding.name: [] if is_qualified else list(mistake.candidates)}
    for real in (suggestion.split(".") for suggestion in finding.suggestions):
        pairs = zip(written, real, strict=True) if len(real) == len(written) else ()
        differing = [(ours, theirs) for ours, theirs in pairs if ours.lower() != theirs.lower()]
        if len(differing) == 1:
            options.setdefault(differing[0][0], []).append(differing[0][1])
    close = [(old, each) for old, real in options.items() for each in real if is_misspelling(old, each)]
    old = close[0][0] if close else finding.name
    if len({old for old, _ in close}) > 1:
        raise NoFixError("it could be several tables")
    return old, only_candidate(old, options[old])


def _others(candidates: Collection[str], unresolved: Collection[str]) -> list[str]:
    return [each for each in candidates if each.lower() not in unresolved]
