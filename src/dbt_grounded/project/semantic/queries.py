"""Writes a query for each definition that reads and returns what MetricFlow's would.

Only the flow of columns matters, so the queries have no join conditions or grouping.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import SandboxedEnvironment

from dbt_grounded.project.model import EPHEMERAL_PREFIX
from dbt_grounded.project.semantic.definitions import Definition, Filters, Metric, SavedQuery, SemanticModel
from dbt_grounded.project.semantic.names import Member, Names

_AGGREGATES = {
    "count": "count({})",
    "count_distinct": "count(distinct {})",
    "sum_boolean": "sum(case when {} then 1 else 0 end)",
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
}
_LINKED_NAME = re.compile(r"""\{\{.*?\}\}|\{%.*?%\}|'[^']*'|(?<![\w."`])(\w+?__\w+)""", re.DOTALL)


def table_name(definition: Definition) -> str:
    """Like an ephemeral model, it has a name that other nodes read and no table in the warehouse."""
    return EPHEMERAL_PREFIX + _alias(definition)


class Query:
    """`sql` reads the definitions in `parents`. `model_of` gives the table under a semantic model."""

    def __init__(self, names: Names, model_of: Callable[[SemanticModel], str]) -> None:
        self._names, self._model_of = names, model_of
        self._metrics: list[Metric] = []
        self._tables: dict[str, None] = {}
        self.parents: dict[str, None] = {}

    def of_semantic_model(self, model: SemanticModel) -> str:
        items = [
            _item(_aggregate(each.agg, _of_model(each.expr, each.name)), each.name)
            for each in (*(model.entities or ()), *(model.dimensions or ()), *self._names.own_measures(model))
        ]
        return _select(items, [self._source(model)])

    def of_metric(self, metric: Metric) -> str:
        names, parameters = self._names, metric.type_params
        self._metrics = [metric]
        inputs: list[tuple[str, str]] = []
        measures, metrics = parameters.input_measures(), parameters.input_metrics()
        for each in measures:
            model, _ = names.measures.get(each.name.lower(), (None, None))
            inputs.append((self._column(Member(model, each.name)) if model else each.name, each.name))
        inputs += ((self._metric(each.name), each.alias or each.name) for each in metrics)
        own = parameters.metric_aggregation_params
        if own and not measures and (model := names.models.get(own.semantic_model.lower())):
            value = _item(_aggregate(own.agg, _of_model(parameters.expr, metric.name)), metric.name)
            self._tables[f"({_select([value], [self._source(model)])}) as aggregated"] = None
            inputs.append((f"aggregated.{metric.name}", metric.name))
        where = self._conditions(metric.filter, *(each.filter for each in (*measures, *metrics)))
        if metric.type.lower() != "derived":
            value = " / ".join(column for column, _ in inputs) or "null"
            return _select([_item(value, metric.name)], self._tables, where)
        inner = _select([_item(*each) for each in inputs], self._tables, where)
        return _select([_item(_ended(str(parameters.expr)), metric.name)], [f"({inner}) as inputs"])

    def of_saved_query(self, saved: SavedQuery) -> str:
        asked = saved.query_params
        known = (self._names.metrics.get(name.lower()) for name in asked.metrics or ())
        self._metrics = list(filter(None, known))
        items = [self._grouping(text) for text in asked.group_by or ()]
        items += (_item(self._metric(name), name) for name in asked.metrics or ())
        where = self._conditions(asked.where)
        return _select(items, self._tables, where)

    def _source(self, model: SemanticModel) -> str:
        self.parents |= dict.fromkeys(model.depends_on.nodes)
        return f"{self._model_of(model)} as src"

    def _grouping(self, text: str) -> str:
        """The column has the name that MetricFlow gives it in an export."""
        if "(" not in text:
            return _item(self._element(text.strip()).sql, text.strip())
        try:
            found: Any = _jinja().compile_expression(text.strip().strip("{}"))(**self._functions())
            return _item(found.sql, found.name)
        except Exception:  # It is left as it is, and then reported as SQL that cannot be parsed.
            return f"{{{{ {text} }}}} }}"

    def _conditions(self, *filters: Filters | None) -> list[str]:
        templates = (each.where_sql_template for some in filters if some for each in some.where_filters or ())
        return [f"({_ended(self._rendered(template))})" for template in templates]

    def _rendered(self, template: str) -> str:
        def linked(found: re.Match[str]) -> str:
            """A filter may name a column of the result, such as `metric_time__day`, without Jinja."""
            return self._element(found[1]).sql if found[1] and self._names.defines(found[1]) else found[0]

        try:
            return _template(_LINKED_NAME.sub(linked, template)).render(self._functions())
        except Exception:  # As for a grouping.
            return f"{template} }}"

    def _functions(self) -> dict[str, Any]:
        def time_dimension(
            time_dimension_name: str,
            time_granularity_name: str | None = None,
            entity_path: Sequence[str] = (),
            **_: object,
        ) -> _Named:
            found = self._element(time_dimension_name, entity_path)
            return found.grain(time_granularity_name) if time_granularity_name else found

        return {
            "Dimension": lambda name, entity_path=(): self._element(name, entity_path),
            "Entity": lambda entity_name, entity_path=(): self._element(entity_name, entity_path),
            "TimeDimension": time_dimension,
            "Metric": lambda metric_name, group_by=(): _Named(
                self._metric(metric_name), "__".join((*group_by, metric_name))
            ),
        }

    def _element(self, name: str, entity_path: Sequence[str] = ()) -> "_Named":
        name = "__".join((*entity_path, name))
        columns = list(dict.fromkeys(map(self._column, self._names.members(name, self._metrics))))
        return _Named(f"coalesce({', '.join(columns)})" if columns[1:] else "".join(columns) or "null", name)

    def _metric(self, name: str) -> str:
        metric = self._names.metrics.get(name.lower())
        return self._column(Member(metric, metric.name)) if metric else name

    def _column(self, member: Member) -> str:
        alias = _alias(member.owner)
        self.parents[member.owner.unique_id] = None
        self._tables[f"{table_name(member.owner)} as {alias}"] = None
        return f"{alias}.{member.name}"


class _Named:
    """What `Dimension(...)` and the like give in Jinja."""

    def __init__(self, sql: str, name: str) -> None:
        self.sql, self.name = sql, name

    def __str__(self) -> str:
        return self.sql

    def grain(self, time_granularity: str) -> "_Named":
        return _Named(self.sql, f"{self.name}__{time_granularity.lower()}")

    def date_part(self, date_part_name: str) -> "_Named":
        return _Named(self.sql, f"{self.name}__extract_{date_part_name.lower()}")

    def descending(self, _: bool) -> "_Named":
        return self


@cache
def _jinja() -> SandboxedEnvironment:
    return SandboxedEnvironment(undefined=StrictUndefined)


def _template(text: str) -> Template:
    return _jinja().from_string(text)


def _alias(definition: Definition) -> str:
    return re.sub(r"\W", "_", f"{definition.unique_id.partition('.')[0]}__{definition.name}".lower())


def _of_model(expr: object, name: str) -> str:
    """MetricFlow qualifies an element's own name, so that `user` is a column and not a function."""
    return f"src.{name}" if expr in (None, name) else _ended(str(expr).strip())


def _ended(sql: str) -> str:
    """A line break ends a trailing comment."""
    return f"{sql}\n" if re.search("--|#|//", sql) else sql


def _aggregate(agg: str | None, expression: str) -> str:
    """Every other aggregation, such as a median, passes a label on as an average does."""
    return _AGGREGATES.get(agg.lower(), "avg({})").format(expression) if agg else expression


def _item(expression: str, name: str) -> str:
    return f"{expression} as {name}"


def _select(items: Iterable[str], tables: Iterable[str], conditions: Sequence[str] = ()) -> str:
    clauses = {
        "select\n    ": ",\n    ".join(dict.fromkeys(items)) or "null as nothing",
        "from ": "\ncross join ".join(tables),
        "where ": "\n    and ".join(conditions),
    }
    return "\n".join(keyword + text for keyword, text in clauses.items() if text)
