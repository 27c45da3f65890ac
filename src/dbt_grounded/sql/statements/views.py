"""Notes the query of each view that a script creates, since the view outlives the script."""

from sqlglot import exp

from dbt_grounded.sql.dialects.keywords import words
from dbt_grounded.sql.facts import CreatedView
from dbt_grounded.sql.names.tables import created_key, is_temporary, name_parts, relation_of
from dbt_grounded.sql.parsing.tokens import Tokens, position, top_level, words_at
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.statements.targets import without_column_list

_AFTER_THE_QUERY = words("no data check local cascaded")
_REFRESHED = words("materialized dynamic streaming")


def note_view(statement: exp.Expr, tokens: Tokens, script: ScriptState) -> None:
    is_defined = type(statement) is exp.Create and isinstance(statement.expression, exp.Expr)
    is_altered = type(statement) is exp.Alter and any(isinstance(a, exp.Query) for a in statement.actions)
    if not (is_defined or is_altered) or script.returned is not None:
        return
    # The words are read from the text, since a repaired statement loses its modifiers.
    kind = words_at(tokens, 0, (position(tokens, "table", "view") or 0) + 1)
    is_materialized = not _REFRESHED.isdisjoint(kind)
    parts, as_ = name_parts(without_column_list(statement.this), script), position(tokens, "as")
    if not (parts and as_ and (kind[-1] == "view" or is_materialized)):
        return
    if not is_temporary(created_key(parts, script), script):
        query = _query(tokens[as_ + 1 :], script)
        if names := [each.sql(script.dialect.grammar) for each in _column_list(statement)]:
            query = f"select * from (\n{query}\n) as defined ({', '.join(names)})"
        replaces = is_altered or not statement.args.get("exists")
        script.views.append(CreatedView(relation_of(parts, script), query, is_materialized, replaces))


def _query(tokens: Tokens, script: ScriptState) -> str:
    """Without an ending such as WITH NO SCHEMA BINDING."""
    pairs = ((at, words_at(tokens, at, 2)) for at in top_level(tokens, 1))
    end = next((at for at, (one, other) in pairs if one == "with" and other in _AFTER_THE_QUERY), len(tokens))
    return script.sql[tokens[0].start : tokens[end - 1].end + 1]


def _column_list(statement: exp.Expr) -> list[exp.Expr]:
    listed = statement.this.expressions if type(statement.this) is exp.Schema else []
    return [each.this if type(each) is exp.ColumnDef else each for each in listed]
