"""Edits that mask a leaking column, or drop it if the project has no way to mask it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dbt_grounded.fixes.editable import EditableModel, NoFixError, Replacement
from dbt_grounded.fixes.value_use import require_unused_later
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.sql.select_items import ItemParts, SelectItem, item_at, parts_of

_GENERAL_WORD = re.compile(
    "mask|masked|redact|hash|hashed|sha|md|salted|tokeni[sz]e|anonymi[sz]e|pseudonymi[sz]e|obfuscate|encrypt"
    "|pii|phi|data|value|text|string|column|fn|udf"
)
"""A function that is named only with these words is taken to suit any column."""


class Leak(NamedTuple):
    """A model's column that holds sensitive data."""

    model: str
    column: str
    classification: str


def remove_value(
    verifier: Verifier, model: EditableModel, trace: Trace, leak: Leak, names: Sequence[str]
) -> tuple[str, list[Replacement]]:
    """A description and the edits. `names` are what the column is called on its way from its origin."""
    dialect = verifier.graph.context.dialect
    description, edits = "", []
    for script in trace.scripts:
        for output in script.result.columns if script.result else ():
            if output.name.lower() != leak.column:
                continue
            item = item_at(script.sql, dialect, output.offset)
            parts = item and parts_of(script.sql, dialect, item)
            if not item or not parts or parts.name != leak.column:
                raise NoFixError("the column has no select item of its own, as under `*`")
            require_unused_later(script, item, parts, dialect)
            if masked := _masked(verifier, model, parts, leak, names):
                how, source, compiled = masked
                alias = f" as {parts.alias or _last_part(parts.expression)}"
                description = f"mask `{output.name}` with {how}"
                edits.append(
                    model.replacement(script, item.start, item.end, source + alias, compiled + alias)
                )
            else:
                _require_droppable(verifier, trace, item, leak)
                description = f"drop `{output.name}`"
                edits += _dropped(model, script, item)
    if not edits:
        raise NoFixError("the column has no select item of its own, as under `*`")
    return description, edits


def _masked(
    verifier: Verifier, model: EditableModel, parts: ItemParts, leak: Leak, names: Sequence[str]
) -> tuple[str, str, str] | None:
    """The name of the mask, and the masked expression as source and as compiled SQL.

    `mask_email` is used for an email address, but not for a name or for something computed from an address.
    """
    settings, expression = verifier.settings, parts.expression
    own = settings.all_classifications()[leak.classification].masking_functions
    words = set(_words(" ".join(names))) if parts.column else set()
    subjects = {
        function: {word for word in _words(function.rpartition(".")[2]) if not _GENERAL_WORD.fullmatch(word)}
        for function in (*own, *settings.masking_functions)
    }
    suitable = [each for each in subjects if subjects[each] and subjects[each] <= words]
    if function := next(iter(suitable + [each for each in subjects if not subjects[each]]), ""):
        return f"{function}()", f"{function}({expression})", f"{function}({expression})"
    quote = '"' if "'" in expression else "'"
    if verifier.project.has_our_package and model.is_jinja and not re.search(rf"[\\{quote}]", expression):
        compiled = f"case when ({expression}) is null then null else '***' end"
        return "grounded.mask()", f"{{{{ grounded.mask({quote}{expression}{quote}) }}}}", compiled
    return None


def _require_droppable(verifier: Verifier, trace: Trace, item: SelectItem, leak: Leak) -> None:
    tested = verifier.project.column_tests.get(trace.node.id, {})
    if item.comma is None:
        reason = "it is the only column"
    elif item.is_positional:
        reason = "the query counts columns by position"
    elif leak.column in tested or any(each.name.lower() == leak.column for each in trace.node.columns):
        reason = "the model's YAML lists it"
    else:
        return
    raise NoFixError(f"no masking function suits the column, and it cannot be dropped because {reason}")


def _dropped(model: EditableModel, script: AnalysedScript, item: SelectItem) -> list[Replacement]:
    """Removes the item and one comma, and its line if nothing else is on it. Comments stay."""
    sql, comma = script.sql, item.comma
    assert comma is not None
    between = sql[item.end : comma] if comma >= item.end else sql[comma + 1 : item.start]
    start, end = item.start, item.end
    if between.strip() or "\n" in between:
        edits = [model.replacement(script, comma, comma + 1, "")]
    else:
        start, end, edits = min(start, comma), max(end, comma + 1), []
    edit = model.replacement(script, start, end, "")
    before, after = model.text[: edit.start], model.text[edit.end :]
    indent, spaces = len(before) - len(before.rstrip(" \t")), len(after) - len(after.lstrip(" \t"))
    if before[: len(before) - indent].endswith("\n") and after[spaces:].startswith("\n"):
        edit = edit._replace(start=edit.start - indent, end=edit.end + spaces + 1)
    elif comma >= item.end:
        edit = edit._replace(end=edit.end + spaces)
    return [*edits, edit]


def _last_part(column: str) -> str:
    found = re.search(r'"[^"]*"$|`[^`]*`$|\[[^\]]*\]$|[\w$]+$', column)
    return found[0] if found else column


def _words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())
