"""Finds the columns that an edit renamed, and can give one its old name as well."""

from collections.abc import Iterator

from dbt_grounded.fixes.editable import EditableModel, NoFixError, Replacement
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.sql.select_items import item_at, parts_of, select_items

_MOST_CHANGED = 20


def renamed_columns(before: Trace, after: Trace, dialect: str) -> dict[str, str]:
    """Each old name in lower case, with its new name. The column's expression must be unchanged."""
    old, new = ({name.lower(): name for name in trace.columns} for trace in (before, after))
    gone, added = old.keys() - new.keys(), new.keys() - old.keys()
    if not gone or not added or len(gone | added) > _MOST_CHANGED:
        return {}
    expressions = {name: _expression(after, name, dialect) for name in added}
    renames = {}
    for name in gone:
        expression = _expression(before, name, dialect)
        same = [each for each in added if expression and expressions[each] == expression]
        if len(same) == 1:
            renames[name] = new[same[0]]
    return renames


def with_both_names(
    model: EditableModel, trace: Trace, old: str, new: str, dialect: str
) -> Iterator[Replacement]:
    """Selects a renamed column once more, under its old name."""
    for script in trace.scripts:
        for output in script.result.columns if script.result else ():
            if output.name.lower() != new.lower():
                continue
            item = item_at(script.sql, dialect, output.offset)
            parts = item and parts_of(script.sql, dialect, item)
            if not item or not parts or item.is_positional or not old.isidentifier():
                raise NoFixError("a column cannot be added there")
            text = script.sql[item.start : item.end]
            indent = script.sql[: item.start].rpartition("\n")[2]
            separator = f",\n{indent}" if indent.isspace() else ", "
            again = old if parts.expression.lower() == old else f"{parts.expression} as {old}"
            yield model.replacement(script, item.start, item.end, text + separator + again)


def _expression(trace: Trace, column: str, dialect: str) -> str:
    """The text that defines an output column, followed back through the CTEs that only pass it on."""
    script = next((script for script in trace.scripts if script.result), None)
    outputs = script.result.columns if script and script.result else ()
    output = next((each for each in outputs if each.name.lower() == column), None)
    item = item_at(script.sql, dialect, output.offset) if script and output else None
    if not script or not item:
        return ""
    if item.is_star:
        return column
    parts = parts_of(script.sql, dialect, item)
    earlier = (each for each in reversed(select_items(script.sql, dialect)) if each.end < item.start)
    for each in earlier:
        if not parts or not parts.is_bare:
            break
        if column in script.sql[each.start : each.end].lower():
            found = parts_of(script.sql, dialect, each)
            parts = found if found and found.name == column else parts
    return "".join(parts.expression.lower().split()) if parts else ""
