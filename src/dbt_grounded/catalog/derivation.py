"""What DataHub records about how a dataset is made from others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity, FineGrainedLineage
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.model import Dataset
from dbt_grounded.catalog.urns import field_path, parse_dataset, parse_field, type_of
from dbt_grounded.common.names import FieldPath
from dbt_grounded.errors import CatalogError


class ColumnEdge(Struct, frozen=True):
    """One entry of column lineage, for one downstream column."""

    column: FieldPath
    sources: tuple[tuple[str, FieldPath], ...]
    """Each is a key of `Derivation.upstreams` and a column of that dataset."""
    expression: str = ""
    """DataHub's `transformOperation`, which is SQL or free text."""
    query: str = ""
    """The SQL statement that wrote the column."""


class Derivation(Struct, frozen=True):
    upstreams: dict[str, Dataset]
    """By URN. Those that are absent or deleted are left out."""
    edges: tuple[ColumnEdge, ...]
    definitions: tuple[str, ...]
    """The SQL of a view or a dbt model, the warehouse's own text first."""
    platform: str
    """Where that SQL runs. Empty if only dbt knows the dataset."""


def derivation_of(
    cache: EntityCache, group: Sequence[Entity], dataset_at: Callable[[str], Dataset | None]
) -> Derivation:
    """`group` is a dataset with its siblings. They name each other as upstream, which says nothing."""
    edges = [edge for member in group for edge in (*own_edges(member), *job_edges(cache, member.urn))]
    own = {member.urn for member in group}
    urns = [*upstream_urns(edges), *(urn for member in group for urn in viewed_tables(member))]
    found = {urn: dataset_at(urn) for urn in dict.fromkeys(urns) if urn not in own}
    upstreams = {urn: dataset for urn, dataset in found.items() if dataset and dataset.urn not in own}
    platforms = (parse_dataset(member.urn).platform for member in group)
    return Derivation(
        upstreams,
        tuple(_column_edges(cache, edges, upstreams)),
        tuple(dict.fromkeys(filter(None, map(_definition, group)))),
        next((each for each in platforms if each != "dbt"), ""),
    )


def own_edges(dataset: Entity) -> list[FineGrainedLineage]:
    return list(dataset[aspects.UpstreamLineage].fine_grained_lineages or ())


def job_edges(cache: EntityCache, dataset: str) -> list[FineGrainedLineage]:
    """Connectors such as Fivetran's record column lineage on the job that writes the dataset."""
    edges = (
        edge
        for job in cache.jobs(dataset)
        for edge in job[aspects.DataJobInputOutput].fine_grained_lineages or ()
    )
    return [
        replace(edge, downstreams=columns)
        for edge in edges
        if (
            columns := tuple(
                urn for urn in edge.downstreams or () if parse_field(urn)[0].lower() == dataset.lower()
            )
        )
    ]


def upstream_urns(edges: Iterable[FineGrainedLineage]) -> list[str]:
    parents = dict.fromkeys(parse_field(urn)[0] for edge in edges for urn in edge.upstreams or ())
    return [urn for urn in parents if type_of(urn) == "dataset"]


def viewed_tables(dataset: Entity) -> list[str]:
    """Table lineage tells something about columns only together with the SQL."""
    return (
        [each.dataset for each in dataset[aspects.UpstreamLineage].upstreams] if _definition(dataset) else []
    )


def _definition(dataset: Entity) -> str:
    view = dataset[aspects.ViewProperties]
    # dbt's `viewLogic` is Jinja, and its `formattedViewLogic` is the compiled SQL.
    return view.formatted_view_logic or view.view_logic if view.view_language.upper() == "SQL" else ""


def _column_edges(
    cache: EntityCache, edges: Iterable[FineGrainedLineage], upstreams: dict[str, Dataset]
) -> Iterator[ColumnEdge]:
    for edge in edges:
        fields = map(parse_field, edge.upstreams or ())
        sources = tuple((urn, field_path(path)) for urn, path in fields if path and urn in upstreams)
        query = ""
        with suppress(CatalogError):  # Without its query, the edge passes labels on.
            query = cache[edge.query][aspects.QueryProperties].statement.value if edge.query else ""
        for _, path in map(parse_field, edge.downstreams or ()):
            if path and sources:
                yield ColumnEdge(field_path(path), sources, edge.transform_operation or "", query)
