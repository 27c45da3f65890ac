"""Procedures, functions, triggers and tasks. A body is analysed where it is defined, as if it ran there."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import reduce

from sqlglot import exp

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.names.aliases import renamed
from dbt_grounded.sql.names.tables import created_key, is_temporary, relation_of, table_source
from dbt_grounded.sql.parsing.routines import RoutineHeader
from dbt_grounded.sql.parsing.steps import Routine, Steps
from dbt_grounded.sql.parsing.tokens import Tokens, identifiers, name_end, word
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.script import DefinedFunction, ScriptState
from dbt_grounded.sql.state.values import NamedValue, Rows, Value
from dbt_grounded.sql.statements.targets import overlaid

RunSteps = Callable[[Steps, Scope], None]

_QUERY_IN_TEXT = re.compile(r"\A(?=.*\bselect\b).*\bfrom\b", re.IGNORECASE | re.DOTALL)
_WRITES = words("insert update merge copy create execute call")
_PLPGSQL_VARIABLES = words(
    "found sqlstate sqlerrm tg_op tg_name tg_when tg_level tg_relid tg_table_name tg_table_schema tg_argv"
)
_ANY_VALUE = Value({}, Rows([], {}))
"""A parameter may be a struct with any fields."""

_PRIVATE_STATE = ("created", "temporary", "added", "variables", "locals", "returned", "database", "schema")


def define_routine(routine: Routine, scope: Scope, run_steps: RunSteps) -> None:
    header, script = routine.header, scope.script
    parts = identifiers(header.name)
    name = parts[-1].name.lower()
    script.span(parts[0], parts[-1])
    if header.kind == "trigger":
        _trigger(routine, scope, run_steps)
    elif header.returns == "trigger":
        # The table that NEW and OLD belong to is only known once a trigger uses the function.
        writes = routine.body is None or routine.words & _WRITES
        gap = script.gap(f"The trigger function `{name}` writes rows of an unknown table") if writes else None
        script.trigger_functions[name] = routine, gap
    elif header.kind == "function" and not _may_use_tables(routine, script):
        script.functions[name] = DefinedFunction(runs_a_query=bool(_QUERY_IN_TEXT.search(header.source)))
    elif routine.body is None:
        script.gap(f"The body of the {header.kind} `{name}` is not SQL, and cannot be analysed")
    else:
        if header.kind == "procedure":
            script.procedures[name] = {}
        elif header.kind == "function":
            script.functions[name] = DefinedFunction()  # It may call itself.
        with _in_routine(header, script) as returned:
            run_steps(routine.body, scope)
            if header.kind == "procedure":
                script.procedures[name] = {k: t for k, t in script.created.items() if is_temporary(k, script)}
        results = [_named(rows, header, script) for rows in returned] if header.kind != "task" else []
        if header.kind == "function" and results:
            script.functions[name] = DefinedFunction(reduce(overlaid, results))
        for rows in results:
            if rows.mixed() and not (header.is_temporary and header.kind == "function"):
                script.result(rows, relation_of(parts, script))


def _may_use_tables(routine: Routine, script: ScriptState) -> bool:
    """Most functions only compute from their arguments. Their bodies need no analysis."""
    readers = {name for name, function in script.functions.items() if function != DefinedFunction()}
    readers |= {relation.name for relation in script.context.reading_functions}
    said = {word.rpartition(".")[2] for word in routine.words}
    has_query = "from" in said and (bool(said & {"select", "perform"}) or script.dialect.grammar == "duckdb")
    return has_query or not said.isdisjoint({*_WRITES, *readers, "table", "pivot", "unpivot"})


def _named(rows: Rows, header: RoutineHeader, script: ScriptState) -> Rows:
    """Names the returned columns as the routine's callers see them."""
    if header.columns:
        return renamed(rows, [name for column in header.columns for name in identifiers([column])], script)
    is_scalar = header.kind == "function" and header.returns != "table"
    if len(rows.columns) == 1 and (is_scalar or not rows.columns[0].name):
        return rows.with_columns([NamedValue(identifiers(header.name)[-1].name, rows.columns[0].value)])
    return rows


def _trigger(trigger: Routine, scope: Scope, run_steps: RunSteps) -> None:
    header, script, body = trigger.header, scope.script, trigger.body
    if header.function:
        function, gap = script.trigger_functions.get(header.function[-1].text.lower(), (trigger, None))
        body = function.body
        if gap:
            script.gaps.pop(gap, None)
    if body is None:
        script.gap("This trigger runs code that is not in the script, and that may copy the table's rows")
        return
    rows = scope.expand(table_source(identifiers(header.table), scope)) if header.table else Rows([], {})
    inner = scope.child()
    names = [exp.Identifier(this=name) for name in ("inserted", "deleted", "new", "old", *header.row_names)]
    inner.ctes = scope.ctes | {script.key(name): rows for name in names}
    with _in_routine(header, script):
        script.variables |= dict.fromkeys(("new", "old"), rows.as_struct())
        run_steps(body, inner)


@contextmanager
def _in_routine(header: RoutineHeader, script: ScriptState) -> Iterator[list[Rows]]:
    """Collects what a body returns. It has not run, so later statements must not see what it creates."""
    outer = {name: getattr(script, name) for name in _PRIVATE_STATE}
    for name, value in outer.items():
        setattr(script, name, copy(value))
    script.returned = []
    outputs = [*header.outputs, *(column.text.lower() for column in header.columns)]
    built_in = _PLPGSQL_VARIABLES if script.dialect.grammar in ("postgres", "redshift") else ()
    for name in (*header.parameters, *outputs, *built_in):
        script.variables[name] = _ANY_VALUE
        if name not in outputs:
            script.declare(name)
    for name in header.tables:
        script.created[created_key([exp.Identifier(this=name)], script, True)] = Rows([], {})
    yield script.returned
    created = script.created
    for name, value in outer.items():
        setattr(script, name, value)
    for key, rows in script.created.items():  # It may write to these whenever it runs.
        if created.get(key, rows) is not rows:
            script.created[key] = overlaid(rows, created[key])


def call_procedure(tokens: Tokens, script: ScriptState) -> bool:
    """Returns False unless this calls a procedure whose body was analysed, and passes it no query."""
    if word(tokens[0]) not in ("call", "exec", "execute") or "select" in map(word, tokens):
        return False
    name = identifiers(tokens[1 : name_end(tokens, 1)])
    tables = script.procedures.get(name[-1].name.lower()) if name else None
    for key, rows in (tables or {}).items():
        script.created[key] = overlaid(script.created[key], rows) if key in script.created else rows
        script.temporary.add(key)
    return tables is not None
