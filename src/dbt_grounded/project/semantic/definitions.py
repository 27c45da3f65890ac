"""The parts of dbt's semantic definitions that we read. Every YAML spec is parsed into these."""

from typing import Any

from msgspec import Struct, field


class Element(Struct):
    """An entity, a dimension or a measure."""

    name: str
    type: str | None = None
    expr: str | int | float | bool | None = None
    agg: str | None = None
    agg_time_dimension: str | None = None


class _Filter(Struct):
    where_sql_template: str


class Filters(Struct):
    where_filters: list[_Filter] | None = None


class _Parents(Struct):
    nodes: list[str] = []


class Definition(Struct, kw_only=True):
    unique_id: str
    name: str
    package_name: str = ""
    original_file_path: str = ""
    fqn: list[str] = []
    depends_on: _Parents = field(default_factory=_Parents)


class _ModelRelation(Struct):
    relation_name: str | None = None


class _Defaults(Struct):
    agg_time_dimension: str | None = None


class SemanticModel(Definition, kw_only=True):
    node_relation: _ModelRelation | None = None
    defaults: _Defaults | None = None
    primary_entity: str | None = None
    entities: list[Element] | None = None
    dimensions: list[Element] | None = None
    measures: list[Element] | None = None


class MetricInput(Struct):
    """A measure or a metric that a metric is computed from."""

    name: str
    alias: str | None = None
    filter: Filters | None = None


class _Conversion(Struct):
    base_measure: MetricInput | None = None
    conversion_measure: MetricInput | None = None
    base_metric: MetricInput | None = None
    conversion_metric: MetricInput | None = None


class _Cumulative(Struct):
    metric: MetricInput | None = None


class _Aggregation(Struct):
    """In the YAML spec of dbt 1.12, a simple metric aggregates a model's columns without a measure."""

    semantic_model: str
    agg: str
    agg_time_dimension: str | None = None


class MetricParameters(Struct):
    expr: str | int | float | bool | None = None
    measure: MetricInput | None = None
    numerator: MetricInput | None = None
    denominator: MetricInput | None = None
    metrics: list[MetricInput] | None = None
    conversion_type_params: _Conversion | None = None
    cumulative_type_params: _Cumulative | None = None
    metric_aggregation_params: _Aggregation | None = None

    def input_measures(self) -> list[MetricInput]:
        conversion = self.conversion_type_params or _Conversion()
        return list(filter(None, (self.measure, conversion.base_measure, conversion.conversion_measure)))

    def input_metrics(self) -> list[MetricInput]:
        conversion = self.conversion_type_params or _Conversion()
        cumulative = self.cumulative_type_params or _Cumulative()
        named = (self.numerator, self.denominator, conversion.base_metric, conversion.conversion_metric)
        return list(filter(None, (*named, cumulative.metric, *(self.metrics or ()))))


class Metric(Definition, kw_only=True):
    type: str = ""
    type_params: MetricParameters = field(default_factory=MetricParameters)
    filter: Filters | None = None


class _Query(Struct):
    metrics: list[str] | None = None
    group_by: list[str] | None = None
    where: Filters | None = None


class _Destination(Struct):
    database: str | None = None
    schema_name: str | None = None
    alias: str | None = None


class _Export(Struct):
    name: str
    config: _Destination = field(default_factory=_Destination)
    unrendered_config: dict[str, Any] | None = None


class SavedQuery(Definition, kw_only=True):
    query_params: _Query = field(default_factory=_Query)
    exports: list[_Export] | None = None
    unrendered_config: dict[str, Any] | None = None


class SemanticLayer(Struct, kw_only=True):
    """These sections of manifest.json."""

    semantic_models: dict[str, SemanticModel] = {}
    metrics: dict[str, Metric] = {}
    saved_queries: dict[str, SavedQuery] = {}
