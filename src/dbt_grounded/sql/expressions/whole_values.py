"""Handlers under which a flow stays `copied` through the expressions that can pass a value on whole.

They drop the other flows, such as those of a CASE's conditions, so they serve only to find copies.
"""

from functools import partial

from sqlglot import exp

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather
from dbt_grounded.sql.expressions.functions import BRANCHING, BY_ANOTHER, LISTING, ORDERED_LISTS, PICKING
from dbt_grounded.sql.parsing.calls import NAMED_CALLS, arguments, function_name
from dbt_grounded.sql.state.scope import Handlers, Scope
from dbt_grounded.sql.state.values import Flows, Value, computed

_PASS_ON_ALL = (PICKING | LISTING | ORDERED_LISTS) | words(
    "concat concat_ws format printf array_to_string array_join to_json json_format"
    " json_object json_build_object jsonb_build_object json_array json_build_array object_construct map"
)
_PASS_ON_FIRST = BY_ANOTHER | words(
    "lower upper lcase ucase initcap trim ltrim rtrim btrim lpad rpad nullif to_varchar tostring"
    " strip_accents unaccent normalize nfc_normalize abs element_at list_extract array_extract"
)
_JOINING = (exp.DPipe, exp.Distinct, exp.JSONObject, exp.JSONKeyValue)


def keeping_whole_values(usual: Handlers) -> Handlers:
    named = (exp.FUNCTION_BY_NAME.get(name.upper()) for name in _PASS_ON_ALL | _PASS_ON_FIRST | BRANCHING)
    kinds: list[type[exp.Expr]] = [*NAMED_CALLS, *filter(None, named), exp.Case, exp.Bracket, *_JOINING]
    return usual | dict.fromkeys(kinds, partial(_whole_value, usual))


def _whole_value(usual: Handlers, node: exp.Expr, scope: Scope) -> Value:
    passed = _passed_on(node)
    if passed is None or function_name(node) in scope.script.context.masking_functions:
        handler = usual.get(type(node))
        return handler(node, scope) if handler else computed(gather(node.iter_expressions(), scope))
    flows: Flows = {}
    for value in (evaluate(each, scope) for each in passed):
        flows |= {value.source: ()} if value.source else value.flows
    return Value(flows)


def _passed_on(node: exp.Expr) -> Arguments | None:
    """The parts whose value can come out whole. None for an expression that computes something new."""
    if type(node) is exp.Case:
        return [*filter(None, (*(when.args["true"] for when in node.args["ifs"]), node.args.get("default")))]
    name, args = function_name(node), arguments(node)
    if name in BRANCHING:
        return args[1:]
    if name in _PASS_ON_FIRST or _picks_from_a_list(node):
        return args[:1]
    return args if name in _PASS_ON_ALL or isinstance(node, _JOINING) else None


def _picks_from_a_list(node: exp.Expr) -> bool:
    """`list(email)[1]` is a whole value, but `email[1]` is one letter."""
    return type(node) is exp.Bracket and function_name(node.this) in LISTING
