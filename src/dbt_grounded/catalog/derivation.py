"""What DataHub records about how a dataset is made from others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity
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


def upstream_urns(group: Sequence[Entity]) -> list[str]:
    """The datasets whose columns may reach this one. Table lineage says so only together with SQL."""
    urns = [parse_field(urn)[0] for edge in _lineage(group) for urn in edge.upstreams or ()]
    if definitions(group):
        urns += [each.dataset for member in group for each in member[aspects.UpstreamLineage].upstreams]
    own = {member.urn for member in group}  # Siblings name each other as upstream.
    return [urn for urn in dict.fromkeys(urns) if type_of(urn) == "dataset" and urn not in own]


def query_urns(group: Sequence[Entity]) -> list[str]:
    return [edge.query for edge in _lineage(group) if edge.query]


def definitions(group: Sequence[Entity]) -> tuple[str, ...]:
    views = (member[aspects.ViewProperties] for member in group)
    # dbt's `viewLogic` is Jinja, and its `formattedViewLogic` is the compiled SQL.
    texts = (
        view.formatted_view_logic or view.view_logic for view in views if view.view_language.upper() == "SQL"
    )
    return tuple(dict.fromkeys(filter(None, texts)))


def describe(cache: EntityCache, group: Sequence[Entity], upstreams: dict[str, Dataset]) -> Derivation:
    platforms = (parse_dataset(member.urn).platform for member in group)
    platform = next((each for each in platforms if each != "dbt"), "")
    return Derivation(upstreams, tuple(_edges(cache, group, upstreams)), definitions(group), platform)


def _edges(
    cache: EntityCache, group: Sequence[Entity], upstreams: dict[str, Dataset]
) -> Iterator[ColumnEdge]:
    for edge in _lineage(group):
        fields = map(parse_field, edge.upstreams or ())
        sources = tuple((urn, field_path(path)) for urn, path in fields if path and urn in upstreams)
        query = ""
        with suppress(CatalogError):  # Without its query, the edge passes labels on.
            query = cache[edge.query][aspects.QueryProperties].statement.value if edge.query else ""
        for _, path in map(parse_field, edge.downstreams or ()):
            if path and sources:
                yield ColumnEdge(field_path(path), sources, edge.transform_operation or "", query)


def _lineage(group: Iterable[Entity]) -> Iterator[aspects.FineGrainedLineage]:
    for member in group:
        yield from member[aspects.UpstreamLineage].fine_grained_lineages or ()
