"""Conditions on a column's name, as in `* ILIKE '%id'` and `COLUMNS(c -> c <> 'email')`."""

import fnmatch
import re
from collections.abc import Callable

from sqlglot import exp

from dbt_grounded.sql.parsing.calls import arguments, function_name

Test = Callable[[str], object]

_COMPARISONS: dict[type[exp.Expr] | str, Callable[[str, str], object]] = {
    exp.EQ: lambda name, text: name == text,
    exp.NEQ: lambda name, text: name != text,
    exp.Like: lambda name, text: re.fullmatch(_like(text), name),
    exp.ILike: lambda name, text: re.fullmatch(_like(text), name, re.IGNORECASE),
    exp.Glob: fnmatch.fnmatchcase,
    exp.SimilarTo: lambda name, text: re.fullmatch(text, name),
    exp.RegexpFullMatch: lambda name, text: re.fullmatch(text, name),
    "regexp_full_match": lambda name, text: re.fullmatch(text, name),
    "regexp_matches": lambda name, text: re.search(text, name),
    "contains": lambda name, text: text in name,
    "starts_with": str.startswith,
    "prefix": str.startswith,
    "ends_with": str.endswith,
    "suffix": str.endswith,
}


def name_test(node: exp.Expr) -> Test | None:
    """Turns the condition into a test of a name. Returns None if it is too complex."""
    if node.is_string:
        return _checked(lambda name: re.search(node.name, name))
    if isinstance(node, exp.Lambda | exp.Paren):
        return name_test(node.this)
    if isinstance(node, exp.Not):
        return _negated(name_test(node.this))
    if isinstance(node, exp.And | exp.Or):
        tests = [test for side in (node.this, node.expression) if (test := name_test(side))]
        combine = all if isinstance(node, exp.And) else any
        return (lambda name: combine(test(name) for test in tests)) if len(tests) == 2 else None
    operands = arguments(node)
    if len(operands) < 2 or not (subject := _subject(operands[0])):
        return None
    if not all(operand.is_string for operand in operands[1:]):
        return None
    texts = [operand.name for operand in operands[1:]]
    if isinstance(node, exp.In):
        return lambda name: subject(name) in texts
    compare = _COMPARISONS.get(type(node)) or _COMPARISONS.get(function_name(node))
    if not compare or len(texts) > 1:
        return None
    test = _checked(lambda name: compare(subject(name), texts[0]))
    return _negated(test) if node.args.get("negate") else test


def _subject(node: exp.Expr) -> Callable[[str], str] | None:
    if isinstance(node, exp.Identifier | exp.Star | exp.Column):
        return str
    change = {"lower": str.lower, "upper": str.upper}.get(function_name(node))
    return change if change and [_subject(inner) for inner in arguments(node)] == [str] else None


def _negated(test: Test | None) -> Test | None:
    return (lambda name: not test(name)) if test else None


def _checked(test: Test) -> Test | None:
    try:
        test("")
    except re.error:
        return None
    return test


def _like(pattern: str) -> str:
    return "".join({"%": ".*", "_": "."}.get(letter) or re.escape(letter) for letter in pattern)
