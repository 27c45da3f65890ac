"""How values flow through function calls. A function not listed here passes on all its arguments."""

import re
from collections.abc import Callable

from sqlglot import exp

from dbt_grounded.sql.dialects import DATE_PARTS, words
from dbt_grounded.sql.expressions import lambdas
from dbt_grounded.sql.expressions import objects as documents
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather, use
from dbt_grounded.sql.expressions.structs import element, keyed_struct, struct, tuple_element, updated_struct
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import parts_of_string
from dbt_grounded.sql.parsing.calls import arguments, function_name
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import NOTHING, Rows, Value, computed, either, masked, side_by_side

_COUNTING = words(
    "count count_big count_if countif count_star countdistinct approx_count_distinct"
    " approximate_count_distinct approx_distinct hll regr_count grouping grouping_id"
    " uniq uniqexact uniqcombined uniqcombined64 uniqhll12 uniqtheta uniqupto"
    " hll_estimate hll_cardinality hll_sketch_estimate"
    " cardinality size array_size array_length list_count json_array_length jsonb_array_length"
    " get_array_length json_size json_length generate_subscripts arrayenumerate"
    " typeof pg_typeof system$typeof totypename json_type json_typeof jsonb_typeof"
    " isnotnull is_null_value num_nulls num_nonnulls"
)
"""These only count their arguments or an array's elements, test them for NULL, or name their type."""

PICKING = words(
    "coalesce ifnull nvl isnull greatest least min max any_value arbitrary any anylast first last"
    " first_value last_value nth_value lag lead laginframe leadinframe mode assumenotnull tonullable"
    " unnest explode explode_outer arrayjoin array_first array_last list_first list_last"
    " array_max array_min list_max list_min list_any_value try"
)
"""The result is one of the arguments, or an element of one, so a struct keeps its fields."""

LISTING = words(
    "array list list_value list_pack array_value array_agg arrayagg collect_list collect_set grouparray"
    " array_construct array_construct_compact array_concat array_concat_agg array_cat list_concat list_cat"
    " array_append list_append array_prepend list_prepend array_distinct list_distinct array_compact"
    " array_reverse list_reverse list_sort sort_array array_slice list_slice slice array_union"
    " flatten array_flatten arrayflatten arrayconcat arraydistinct arrayslice list_resize groupuniqarray"
    " reverse shuffle array_except array_intersect array_remove array_repeat array_insert trim_array"
    " list_reverse_sort list_select list_where array_pop_back array_pop_front array_unique_agg"
)
"""The result is an array of the arguments, or of their elements."""

BY_ANOTHER = words(
    "arg_max arg_min argmax argmin max_by min_by arg_max_null arg_min_null arg_max_nulls_last"
    " arg_min_nulls_last"
)
"""These return the first argument, from the row that the second one selects."""

_COMBINATOR = re.compile(r"(if|ornull|ordefault|distinct|merge)$")

BRANCHING = words("if iff iif")

_ZERO_OR_ONE = re.compile(r"[01](\.0*)?")
_KEEP_NUMBERS = words("coalesce ifnull nvl zeroifnull int toint8 toint32 toint64 touint8 touint32 touint64")
_TESTS = words(
    "contains contains_substr starts_with startswith ends_with endswith regexp_like regexp_contains rlike"
)
"""These return a boolean in every dialect that has them."""

_QUERY_RUNNERS = words(
    "query_to_xml query_to_xml_and_xmlschema table_to_xml table_to_xml_and_xmlschema cursor_to_xml"
    " schema_to_xml database_to_xml dblink dblink_exec joinget joingetornull"
)
"""These read a table or run a query that is given as a string."""

_STRUCTS = words("struct struct_pack row tuple")
_KEYED_STRUCTS = words("named_struct object_construct object_construct_keep_null")
_ZIPS = words("zip arrays_zip arrayzip")
_STRUCT_UPDATES = words("struct_insert struct_update")

_ELEMENTS = words(
    "struct_extract get get_ignore_case element_at try_element_at array_extract list_extract"
    " list_element arrayelement map_extract map_extract_value"
)
"""Another way to write `a[b]`."""


ORDERED_LISTS = words(
    "listagg string_agg group_concat array_agg arrayagg array_unique_agg collect_list json_arrayagg"
    " json_array_agg rank dense_rank percent_rank cume_dist"
)
"""WITHIN GROUP only orders the input of these. For others, such as percentiles, it is the input."""


def apply(name: str, args: Arguments, scope: Scope) -> Value:
    script = scope.script
    if name in script.functions:
        return own_function(name, args, scope)
    if not args:
        return NOTHING
    if name in script.context.masking_functions:
        return computed(masked(gather(args, scope), name))
    at = script.dialect.date_part_at.get(name)
    if at is not None and at < len(args) and _is_date_part(args[at], name, len(args), scope):
        args = args[:at] + args[at + 1 :]
    handler = _FUNCTIONS.get(name)
    return handler(args, scope) if handler else computed(gather(args, scope))


def own_function(name: str, args: Arguments, scope: Scope) -> Value:
    """A function that the script defines hides any built-in or masking function of the same name."""
    function = scope.script.functions[name]
    if function.runs_a_query:
        scope.script.gap(f"The function `{name}` runs a query that is given as a string")
    return user_function(args, scope).plus(function.rows.mixed() if function.rows else {})


def user_function(args: Arguments, scope: Scope) -> Value:
    """A user-defined function may return structs, which matters where UNNEST spreads their fields."""
    flows = gather(args, scope)
    return Value({}, Rows([], flows)) if scope.script.dialect.unnest == "value" else computed(flows)


def combined(node: exp.Expr, scope: Scope) -> Value:
    """ClickHouse's aggregates take suffixes. `If` is its form of FILTER: the last argument picks the rows."""
    name, args = function_name(node), arguments(node)
    while (
        name not in scope.script.context.masking_functions and args and (suffix := _COMBINATOR.search(name))
    ):
        name = name[: suffix.start()]
        if suffix[0] == "if":
            use("filter", args.pop(), scope)
    return apply(name, args, scope)


def _without_word(at: int) -> Callable[[Arguments, Scope], Value]:
    """Makes a handler for a function whose argument at this position is a keyword."""
    return lambda args, scope: computed(gather(args[:at] + args[at + 1 :] if args[1:] else args, scope))


def _is_date_part(node: exp.Expr, function: str, count: int, scope: Scope) -> bool:
    if function_name(node) == "week":
        return scope.script.dialect.grammar == "bigquery"
    if count < 3 and ("add" in function or "diff" in function):
        return False
    return type(node) is exp.Column and not node.table and node.name.lower() in DATE_PARTS


def counted(args: Arguments, scope: Scope) -> Value:
    flows = gather([arg for arg in args if type(arg) is not exp.Star], scope)
    return computed(flows) if scope.deciding else NOTHING


def _summed(args: Arguments, scope: Scope) -> Value:
    """A sum of zeros and ones is a count, and their average is a ratio of counts."""
    return counted(args, scope) if all(map(_is_zero_or_one, args)) else computed(gather(args, scope))


def _is_zero_or_one(node: exp.Expr) -> bool:
    """Whether the expression can only be 0, 1, a boolean or NULL."""
    if type(node) is exp.Literal:
        return _ZERO_OR_ONE.fullmatch(node.name) is not None
    if isinstance(node, exp.Null | exp.Boolean | exp.Predicate | exp.Not | exp.And | exp.Or):
        return True
    if isinstance(node, exp.Paren | exp.Cast | exp.Escape):
        return _is_zero_or_one(node.this)
    name, args = function_name(node), arguments(node)
    if type(node) is exp.Case:
        results = [*(when.args["true"] for when in node.args["ifs"]), node.args.get("default") or exp.Null()]
    elif name in BRANCHING:
        results = args[1:]
    elif name in ("decode", "decode_case") and len(args) > 2:
        results = args[2::2] + args[-1:]
    elif name == "multiif":
        results = args[1::2] + args[-1:]
    elif name in _KEEP_NUMBERS or type(node) is exp.Mul:
        results = args
    else:
        return name in _TESTS
    return all(map(_is_zero_or_one, results))


def compared(args: Arguments, scope: Scope) -> Value:
    """`IS` and null-safe comparisons. With NULL on one side they are only a NULL test."""
    return counted(args, scope) if exp.Null in map(type, args) else computed(gather(args, scope))


def picked(args: Arguments, scope: Scope) -> Value:
    return either([evaluate(arg, scope) for arg in args]).picked()


def listed(args: Arguments, scope: Scope) -> Value:
    return either([evaluate(arg, scope) for arg in args]).picked(is_list=True)


def branches(conditions: Arguments, results: Arguments, scope: Scope) -> Value:
    flows = gather(conditions, scope)
    value = picked(results, scope)
    return value.plus(flows) if value.fields else computed(flows | value.flows)


def conditional(args: Arguments, scope: Scope) -> Value:
    return branches(args[:1], args[1:], scope)


def _nvl2(args: Arguments, scope: Scope) -> Value:
    return either([counted(args[:1], scope), picked(args[1:], scope)])


def _by_another(args: Arguments, scope: Scope) -> Value:
    for key in args[1:]:
        use("order", key, scope)
    return picked(args[:1], scope)


def named_by_text(args: Arguments, scope: Scope) -> Value:
    """`IDENTIFIER('email')`."""
    if args[0].is_string:
        return resolve(parts_of_string(args[0], scope.script), scope)
    scope.script.gap("IDENTIFIER(...) names a column that is only known when the query runs")
    return computed(scope.star().mixed())


def _runs_a_query(args: Arguments, scope: Scope) -> Value:
    scope.script.span(args[0], args[0])
    scope.script.gap("A function reads a table or runs a query that is given as a string")
    return computed(gather(args, scope))


def _variable(args: Arguments, scope: Scope) -> Value:
    return (scope.script.variable(args[0].name) or NOTHING).plus(gather(args, scope))


_FUNCTIONS: dict[str, Callable[[Arguments, Scope], Value]] = {
    **dict.fromkeys(_COUNTING, counted),
    **dict.fromkeys(PICKING, picked),
    **dict.fromkeys(LISTING, listed),
    **dict.fromkeys(BY_ANOTHER, _by_another),
    **dict.fromkeys(BRANCHING, conditional),
    **dict.fromkeys(_STRUCTS, struct),
    **dict.fromkeys(_ZIPS, lambda args, scope: struct(args, scope).picked(is_list=True)),
    **dict.fromkeys(_KEYED_STRUCTS, keyed_struct),
    **dict.fromkeys(_STRUCT_UPDATES, updated_struct),
    **dict.fromkeys(_ELEMENTS, element),
    "isnull": lambda args, scope: (picked if args[1:] else counted)(args, scope),
    **dict.fromkeys(_QUERY_RUNNERS, _runs_a_query),
    **documents.FUNCTIONS,
    **lambdas.FUNCTIONS,
    "struct_concat": lambda args, scope: side_by_side(
        [evaluate(a, scope).members() for a in args]
    ).as_struct(),
    "tupleelement": tuple_element,
    "nullif": lambda args, scope: picked(args[:1], scope).plus(gather(args[1:], scope)),
    "normalize_and_casefold": _without_word(1),
    "isjson": _without_word(1),
    "identity": _without_word(0),
    **dict.fromkeys(("sum", "avg"), _summed),
    "nvl2": _nvl2,
    "equal_null": compared,
    "identifier": named_by_text,
    "getvariable": _variable,
}
