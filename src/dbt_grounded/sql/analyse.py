"""The one entry to the SQL analysis.

>>> shape = Shape((Column("id"), Column("email")))
>>> analysis = analyse("select lower(email) as contact from customers", Context("duckdb"), lambda _: shape)
>>> analysis.results[0].columns[0].flows[0].path
('email',)
"""

import re

from sqlglot import exp

from dbt_grounded.sql.errors import ShapeOfError, UnreadableError
from dbt_grounded.sql.expressions.handlers import handlers_for
from dbt_grounded.sql.expressions.whole_values import keeping_whole_values
from dbt_grounded.sql.facts import Analysis, Context, Gap, ShapeOf
from dbt_grounded.sql.names.tables import is_system, relation_of
from dbt_grounded.sql.parsing.parse import quietly
from dbt_grounded.sql.parsing.stack import recursion_limit
from dbt_grounded.sql.parsing.steps import script_steps
from dbt_grounded.sql.state.scope import Scope, Visitor
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.statements.run import rows_of
from dbt_grounded.sql.statements.steps import run_steps

_PART = r'"[^"\n]{1,255}"|`[^`\n]{1,1024}`|\[[^\[\]\n]{1,128}\]|[\w$]+'
_NAME = rf"(?:{_PART})(?:\.(?:{_PART})){{0,3}}"


def analyse(sql: str, context: Context, shape_of: ShapeOf) -> Analysis:
    """Analyses a script. Bad SQL gives a `failure`; only an exception from `shape_of` is raised."""
    try:
        with recursion_limit.restored(), quietly():
            return _analyse(sql, context, shape_of)
    except ShapeOfError as carried:
        error = carried.error
    raise error


def _analyse(sql: str, context: Context, shape_of: ShapeOf) -> Analysis:
    script = ScriptState(sql, context, shape_of)
    try:
        handlers = handlers_for(context.masking_functions)
        visitor = Visitor(rows_of, keeping_whole_values(handlers) if context.whole_values else handlers)
        run_steps(script_steps(script.scanner), Scope(script, visitor))
        return script.analysis()
    except ShapeOfError:
        raise
    except UnreadableError as error:
        failure = error.gap
    except RecursionError:
        failure = Gap("The SQL nests too deeply to analyse", script.offset)
    except Exception as error:
        failure = Gap(
            f"The SQL cannot be analysed here. If it is valid, please report this: {error!r}", script.offset
        )
    _ask_for_likely_tables(sql, script)
    return Analysis(tuple(script.tables), failure=failure)


def _ask_for_likely_tables(sql: str, script: ScriptState) -> None:
    """Guesses the tables of SQL that did not parse, from the names that follow FROM and JOIN."""
    ctes = {name.strip('"`[]').lower() for name in re.findall(rf"(?i)(?<![\w$])({_PART})\s+as\s*\(", sql)}
    listed = rf"(?i)\b(?:from|join|using)[\s(]+({_NAME}(?:(?:\s+as)?(?:\s+\w+)?\s*,\s*{_NAME})*)"
    for names in re.findall(listed, sql):
        for name in re.findall(rf"(?:^|,)\s*({_NAME})", names):
            texts = [text for part in re.findall(_PART, name) for text in part.strip('"`[]').split(".")]
            parts: list[exp.Expr] = [exp.Identifier(this=text) for text in texts]
            if (len(texts) > 1 or texts[0].lower() not in {*ctes, "select"}) and not is_system(parts, script):
                script.input(relation_of(parts, script))
