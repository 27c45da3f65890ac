"""Whether SQL is read-only."""

from sqlglot import exp

from dbt_grounded.sql.dialects import DIALECTS
from dbt_grounded.sql.parsing.parse import quietly
from dbt_grounded.sql.parsing.tokens import grammar_named

# A function that sqlglot does not know may be user-defined and have side effects.
_MAY_WRITE = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command, exp.Anonymous, exp.NextValueFor)


def only_reads(sql: str, dialect: str) -> bool:
    """True only for plain queries. SQL that cannot be parsed is assumed to write."""
    try:
        with quietly():
            statements = grammar_named(DIALECTS[dialect].grammar).parse(sql)
    except Exception:  # sqlglot's parser fails in many ways on text that is not SQL.
        return False
    return "nextval" not in sql.lower() and all(
        isinstance(statement, exp.Query | exp.Describe | exp.Show) and not statement.find(*_MAY_WRITE)
        for statement in statements
        if statement and not isinstance(statement, exp.Semicolon)
    )
