"""Reads a function call the same way whichever node sqlglot gave it."""

from sqlglot import exp

NAMED_CALLS = (
    exp.Anonymous,
    exp.AnonymousAggFunc,
    exp.CombinedAggFunc,
    exp.ParameterizedAgg,
    exp.CombinedParameterizedAgg,
)


def function_name(node: exp.Expr) -> str:
    """In lower case and without its schema. Empty for what is not a call."""
    if isinstance(node, NAMED_CALLS):
        return node.name.lower()
    if isinstance(node, exp.Dot):
        return function_name(node.expression)
    if isinstance(node, exp.OpenJSON):
        return "openjson"
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def arguments(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, NAMED_CALLS):
        return [*node.expressions, *(node.args.get("params") or ())]
    return arguments(node.expression) if isinstance(node, exp.Dot) else list(node.iter_expressions())


def dotted_name(node: exp.Expr) -> list[exp.Expr] | None:
    """The parts of `a.b.c`, which sqlglot keeps as a column up to four and as dots beyond."""
    parts: list[exp.Expr] = []
    while type(node) is exp.Dot and type(node.expression) is exp.Identifier:
        parts.append(node.expression)
        node = node.this
    if type(node) is exp.Identifier:
        return [node, *reversed(parts)]
    if type(node) is exp.Column and type(node.this) is exp.Identifier:
        return [*node.parts, *reversed(parts)]
    return None


def qualifier(column: exp.Expr) -> list[exp.Expr]:
    return [part for key in ("catalog", "db", "table") if (part := column.args.get(key))]
