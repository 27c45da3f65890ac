"""The materializations that we understand. Any other is unverifiable when it has a sensitive input."""

import re
from collections.abc import Callable

import yaml
from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.project.materializations import clickhouse
from dbt_grounded.project.materializations.metric_view import metric_view
from dbt_grounded.project.materializations.model import MaterializedModel
from dbt_grounded.project.model import Compiled

_READS_PARENTS = re.compile(r"\b(ref|source)\s*\(|\b(refs|sources|depends_on|graph|copy_table)\b")


class Materialization(Struct, frozen=True):
    effect: Callable[[Compiled, MaterializedModel], Compiled] | None = None
    """States what it reads and writes as SQL. None when the body is a query that only fills the model."""
    keeps_rows: bool = False
    """A build may keep the rows, the columns or the definition that an earlier one wrote."""
    follows_inputs: bool = False
    """The warehouse keeps it up to date with its inputs, without a build."""
    may_feed: bool = False
    """Its effect may set `Compiled.feeds`."""


def _copy(compiled: Compiled, model: MaterializedModel) -> Compiled:
    """BigQuery copies each parent whole, whatever the body says."""
    return replace(compiled, queries=tuple(f"select * from {parent}" for parent in model.parents))


def _table_function(compiled: Compiled, model: MaterializedModel) -> Compiled:
    """Its parameters are in scope like columns."""
    given = model.option("parameters") or []
    names = re.findall(r"(?:^|,)\s*(\w+)", given if isinstance(given, str) else ",".join(given))
    if not names:
        return compiled
    parameters = ", ".join(f"null as {name}" for name in names)
    query = (
        f"select body.* from (select {parameters}) as parameters, lateral (\n{compiled.queries[0]}\n) as body"
    )
    return replace(compiled, queries=(query,))


_TABLE = Materialization()
_VIEW = Materialization(follows_inputs=True)
_MAINTAINED = Materialization(keeps_rows=True, follows_inputs=True)
_INCREMENTAL = Materialization(keeps_rows=True)
_ANY_ADAPTER = {
    "table": _TABLE,
    "ephemeral": _TABLE,
    "view": _VIEW,
    "materialized_view": _MAINTAINED,
    "incremental": _INCREMENTAL,
    "snapshot": _INCREMENTAL,
}
_BY_ADAPTER = {
    "bigquery": {"copy": Materialization(_copy)},
    "clickhouse": {
        "table": Materialization(clickhouse.table),
        "incremental": Materialization(clickhouse.table, keeps_rows=True),
        "materialized_view": Materialization(
            clickhouse.materialized_view, keeps_rows=True, follows_inputs=True, may_feed=True
        ),
        "dictionary": Materialization(clickhouse.dictionary, follows_inputs=True),
        "distributed_table": _TABLE,
        "distributed_incremental": _INCREMENTAL,
    },
    "databricks": {
        "metric_view": Materialization(metric_view, follows_inputs=True),
        "streaming_table": _MAINTAINED,
    },
    "duckdb": {"external": _TABLE, "table_function": Materialization(_table_function, follows_inputs=True)},
    "snowflake": {"dynamic_table": _MAINTAINED, "interactive_table": _MAINTAINED},
}


def materialization_named(adapter: str, name: str) -> Materialization | None:
    return _BY_ADAPTER.get(adapter, {}).get(name) or _ANY_ADAPTER.get(name)


def as_materialized(compiled: Compiled, model: MaterializedModel, *, intercepted: bool) -> Compiled:
    """The SQL that has the same effect. `intercepted` says that each statement is checked as it is sent."""
    known, title = materialization_named(model.adapter, model.materialization), f"`{model.materialization}`"
    if known and known.effect and compiled.queries:
        try:
            compiled = known.effect(compiled, model)
        except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            return replace(compiled, queries=(), missing=f"it is not a valid {title} ({cause})")
    if not model.custom_macro:
        unknown = f"what the materialization {title} reads and writes is not known"
        return compiled if known else replace(compiled, unknown_materialization=unknown)
    if intercepted:
        return compiled
    reason = f"the custom materialization {title} is checked only while dbt runs it"
    if _READS_PARENTS.search(model.custom_macro):
        return replace(compiled, unknown_materialization=f"{reason}, and it can read more than the body does")
    return replace(compiled, unread_materialization=reason)
