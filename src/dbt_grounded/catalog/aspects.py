"""The parts of DataHub's aspects that we read. An aspect stays raw JSON until it is asked for."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.errors import CatalogError

_LABELS = ("globalTags", "glossaryTerms", "structuredProperties")
_ASSET = ("status", "ownership", *_LABELS)
# The key aspects are asked for because a server leaves out an entity that has none of the others.
READ = {
    "dataset": (
        "datasetKey",
        *_ASSET,
        "datasetProperties",
        "editableDatasetProperties",
        "schemaMetadata",
        "editableSchemaMetadata",
        "siblings",
        "logicalParent",
        "deprecation",
        "upstreamLineage",
        "viewProperties",
    ),
    "query": ("queryProperties",),
    "dataJob": ("status", "dataJobInputOutput"),
    "schemaField": ("status", *_LABELS, "businessAttributes", "logicalParent", "deprecation"),
    "businessAttribute": ("businessAttributeInfo",),
    "glossaryTerm": ("glossaryTermKey", "status", "glossaryTermInfo", "glossaryRelatedTerms"),
    "glossaryNode": ("glossaryNodeInfo",),
    "tag": ("tagKey", "status", "tagProperties"),
    "structuredProperty": ("status", "propertyDefinition"),
    "chart": ("chartKey", *_ASSET, "chartInfo"),
    "dashboard": ("dashboardKey", *_ASSET, "dashboardInfo"),
}
"""The aspects that are read, by entity type."""


class Record(Struct, rename="camel", gc=False):
    """An aspect's class is named for it: `GlobalTags` is `globalTags`."""


class Status(Record):
    removed: bool = False


class AuditTime(Record):
    time: int = 0
    """Milliseconds since 1970."""


class TagAssociation(Record):
    tag: str
    attribution: AuditTime | None = None
    context: str | None = None


class GlobalTags(Record):
    tags: tuple[TagAssociation, ...] = ()


class GlossaryTermAssociation(Record):
    urn: str
    attribution: AuditTime | None = None
    context: str | None = None


class GlossaryTerms(Record):
    terms: tuple[GlossaryTermAssociation, ...] = ()


class PropertyAssignment(Record):
    property_urn: str
    values: tuple[dict[str, str | float] | str | float, ...] = ()


class StructuredProperties(Record):
    properties: tuple[PropertyAssignment, ...] = ()


class FieldInfo(Record):
    field_path: str = ""
    native_data_type: str | None = None
    description: str | None = None
    global_tags: GlobalTags | None = None
    glossary_terms: GlossaryTerms | None = None


class ForeignKeyConstraint(Record):
    foreign_dataset: str
    source_fields: tuple[str, ...]
    foreign_fields: tuple[str, ...]


class SchemaMetadata(Record):
    fields: tuple[FieldInfo, ...] = ()
    foreign_keys: tuple[ForeignKeyConstraint, ...] | None = None


class EditableSchemaMetadata(Record):
    editable_schema_field_info: tuple[FieldInfo, ...] = ()


class DatasetProperties(Record):
    name: str | None = None
    description: str | None = None
    custom_properties: dict[str, Any] | None = None


class EditableDatasetProperties(Record):
    description: str | None = None


class Siblings(Record):
    siblings: tuple[str, ...] = ()


class Edge(Record):
    destination_urn: str


class LogicalParent(Record):
    parent: Edge | None = None


class Deprecation(Record):
    deprecated: bool = False
    note: str | None = None
    replacement: str | None = None


class BusinessAttributeAssociation(Record):
    business_attribute_urn: str


class BusinessAttributes(Record):
    business_attribute: BusinessAttributeAssociation | None = None


class BusinessAttributeInfo(FieldInfo):
    pass


class TagProperties(Record):
    name: str | None = None


class GlossaryNodeInfo(Record):
    name: str | None = None
    parent_node: str | None = None


class GlossaryTermInfo(GlossaryNodeInfo):
    pass


class GlossaryRelatedTerms(Record):
    is_related_terms: tuple[str, ...] | None = None
    has_related_terms: tuple[str, ...] | None = None


class AllowedValue(Record):
    value: dict[str, str | float] | str | float


class PropertyDefinition(Record):
    allowed_values: tuple[AllowedValue, ...] | None = None
    qualified_name: str | None = None
    display_name: str | None = None


class Owner(Record):
    owner: str


class Ownership(Record):
    owners: tuple[Owner, ...] = ()


class UpstreamTable(Record):
    dataset: str


class FineGrainedLineage(Record):
    upstreams: tuple[str, ...] | None = None
    downstreams: tuple[str, ...] | None = None
    transform_operation: str | None = None
    query: str | None = None


class ViewProperties(Record):
    view_logic: str = ""
    formatted_view_logic: str | None = None
    view_language: str = ""


class QueryStatement(Struct, frozen=True):
    value: str = ""


class QueryProperties(Record):
    statement: QueryStatement = QueryStatement()


class UpstreamLineage(Record):
    upstreams: tuple[UpstreamTable, ...] = ()
    fine_grained_lineages: tuple[FineGrainedLineage, ...] | None = None


class DataJobInputOutput(Record):
    input_datasets: tuple[str, ...] | None = None
    input_dataset_edges: tuple[Edge, ...] | None = None
    output_datasets: tuple[str, ...] | None = None
    output_dataset_edges: tuple[Edge, ...] | None = None
    fine_grained_lineages: tuple[FineGrainedLineage, ...] | None = None

    @property
    def inputs(self) -> list[str]:
        return destinations(self.input_datasets, self.input_dataset_edges)

    @property
    def outputs(self) -> list[str]:
        return destinations(self.output_datasets, self.output_dataset_edges)


class ChartInfo(Record):
    title: str = ""
    inputs: tuple[dict[str, str] | str, ...] | None = None
    input_edges: tuple[Edge, ...] | None = None


class DashboardInfo(Record):
    title: str = ""
    charts: tuple[str, ...] | None = None
    chart_edges: tuple[Edge, ...] | None = None
    datasets: tuple[str, ...] | None = None
    dataset_edges: tuple[Edge, ...] | None = None
    dashboards: tuple[Edge, ...] | None = None


class InputField(Record):
    schema_field_urn: str


class InputFields(Record):
    fields: tuple[InputField, ...] = ()


class InstitutionalMemory(Record):
    elements: tuple[dict[str, Any], ...] = ()


Aspect = TypeVar("Aspect", bound=Record)


class Entity:
    """An entity's aspects. A missing aspect reads as empty. An entity with no aspects does not exist."""

    __slots__ = ("_decoded", "aspects", "urn")

    def __init__(self, urn: str, aspects: dict[str, Raw]) -> None:
        self.urn = urn
        self.aspects = aspects
        self._decoded: dict[str, Any] = {}

    @property
    def live(self) -> bool:
        return bool(self.aspects) and not self[Status].removed

    def custom_property(self, name: str) -> str:
        return str((self[DatasetProperties].custom_properties or {}).get(name, ""))

    def __getitem__(self, kind: type[Aspect]) -> Aspect:
        name = _aspect_name(kind)
        if name not in self.aspects:
            return kind()
        if name not in self._decoded:
            try:
                self._decoded[name] = msgspec.json.decode(self.aspects[name], type=kind)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise CatalogError(f"The {name} of {self.urn} is malformed: {error}.") from None
        aspect: Aspect = self._decoded[name]
        return aspect


def unwrap(union: dict[str, Any] | str | float) -> Any:
    """A union's value, which DataHub writes bare or as `{"string": value}`."""
    return next(iter(union.values()), "") if isinstance(union, dict) else union


def destinations(urns: Sequence[str] | None, edges: Sequence[Edge] | None) -> list[str]:
    """DataHub has an older and a newer form of each list of inputs."""
    return [*(urns or ()), *(edge.destination_urn for edge in edges or ())]


def lower_first(name: str) -> str:
    return name[:1].lower() + name[1:]


@cache
def _aspect_name(kind: type) -> str:
    return lower_first(kind.__name__)
