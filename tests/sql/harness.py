"""A small warehouse, and an analysis put into words that a fixture can state."""

import re

from dbt_grounded.sql.analyse import analyse
from dbt_grounded.sql.facts import Column, Context, Shape, is_scalar


def columns(text):
    """`id address(street city)` as columns with fields."""
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", text):
        if token == "(":
            stack.append([])
        elif token == ")":
            fields = stack.pop()
            stack[-1][-1] = Column(stack[-1][-1].name, tuple(fields))
        else:
            stack[-1].append(Column(token, is_scalar=token == "channel"))
    return tuple(stack[0])


TABLES = {
    "customers": Shape(
        columns("id first_name last_name email country tier address(street city) phones profile")
    ),
    "orders": Shape(columns("order_id customer_id status amount ship_name")),
    "leads": Shape(columns("id email channel")),
    "stores": Shape(columns("store_id email country name")),
    "visits": Shape(columns("id day guests(name age) tags.label tags.owner")),
    "archive": Shape(columns("key contact note")),
    "events": Shape(columns("id"), open=True),
}

PERSONAL = [
    *("customers.first_name", "customers.last_name", "customers.email", "customers.address.street"),
    *("customers.phones", "customers.profile", "orders.ship_name", "leads.email"),
    *("visits.guests.name", "visits.tags.owner", "events.email"),
]


def shape_of(relation):
    return TABLES.get(relation.name.lower())


def analysed(sql, dialect="duckdb", **settings):
    settings.setdefault("masking_functions", frozenset({"mask", "sha1"}))
    return analyse(sql, Context(dialect, "shop", "main", **settings), shape_of)


def all_flows(output):
    return [*output.flows, *(flow for field in output.fields for flow in all_flows(field))]


def personal(analysis, flows):
    """The personal columns that these flows carry unmasked."""
    paths = {".".join((analysis.tables[f.table].name.lower(), *f.path)) + "." for f in flows if not f.masks}
    return sorted(
        p for p in PERSONAL if any(f"{p}.".startswith(path) or path.startswith(f"{p}.") for path in paths)
    )


def described(analysis):
    """One line for each result, then the mistakes and gaps."""
    if analysis.failure:
        return ["failure"]
    lines = []
    for result in analysis.results:
        outputs = [(column.name, all_flows(column)) for column in result.columns]
        outputs += [("...", result.rest)] if result.open else []
        texts = [
            name + "".join(f" <{origin.replace('customers.', '')}" for origin in personal(analysis, flows))
            for name, flows in outputs
        ]
        lines.append(
            (f"into {getattr(result.target, 'name', result.target)}: " if result.target else "")
            + ", ".join(texts)
        )
    lines += [f"{mistake.kind} {mistake.reference.name}" for mistake in analysis.mistakes]
    return lines + ["gap"] * len(analysis.gaps) or ["nothing"]


def nested_columns(paths, prefix=""):
    children = [path for path in paths if path.startswith(prefix) and "." not in path.removeprefix(prefix)]
    return tuple(
        Column(path.removeprefix(prefix), nested_columns(paths, f"{path}."), is_scalar(paths[path]))
        for path in children
    )


def assert_analysed_as_labelled(case):
    """Checks a case that brings its own tables."""
    shapes = {("main", name): Shape(nested_columns(paths)) for name, paths in case["tables"].items()}
    analysis = analyse(
        case["sql"], Context(case["dialect"], "shop", "main"), lambda r: shapes.get(r.folded()[1:])
    )

    def is_personal(flow):
        path = ".".join((analysis.tables[flow.table].name.lower(), *flow.path, ""))
        return any(path.startswith(f"{p}.") or f"{p}.".startswith(path) for p in case["pii"])

    outputs = [column for result in analysis.results for column in result.columns]
    assert (analysis.failure, analysis.gaps) == (None, ())
    assert {c.name.lower() for c in outputs if any(map(is_personal, all_flows(c)))} == set(case["leaks"])
    assert {mistake.reference.name.lower() for mistake in analysis.mistakes} == set(case["bad_names"])
