"""Finds the datasets, charts and dashboards that read a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.assemble import owners_of
from dbt_grounded.catalog.associations import entity_associations
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.labels import LabelResolver
from dbt_grounded.catalog.model import ColumnRef, Label
from dbt_grounded.catalog.preload import Preloader
from dbt_grounded.catalog.store import IncompleteLineageError
from dbt_grounded.catalog.urns import field_path, field_urn, id_of, parse_dataset, parse_field, type_of
from dbt_grounded.common.names import FieldPath
from dbt_grounded.errors import CatalogError

_ASSETS = ("dataset", "chart", "dashboard")


class Asset(Struct, frozen=True):
    urn: str
    kind: str
    """`dataset`, `chart` or `dashboard`."""
    name: str
    platform: str
    hops: int
    owners: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()
    columns: tuple[FieldPath, ...] = ()
    """The requested columns that column lineage traces to this asset. It may filter or join on others."""


class Downstream(Struct, frozen=True):
    assets: tuple[Asset, ...]
    """Nearest first."""
    gaps: tuple[str, ...] = ()
    """Why the answer may be incomplete. Empty when it is complete."""


class DownstreamFinder:
    """Follows lineage downstream. Many tables reach the same assets, so each is described once."""

    def __init__(
        self, cache: EntityCache, preloader: Preloader, labels: LabelResolver, instance: str
    ) -> None:
        self._preloader = preloader
        self._cache, self._labels, self._instance = cache, labels, instance
        self._assets: dict[str, Asset | None] = {}
        """None for an entity that is deleted, or that is no asset, such as a job."""
        self._unreadable: dict[str, str] = {}

    def of(self, group: Sequence[Entity], columns: Iterable[FieldPath]) -> Downstream:
        gaps = []
        if self._cache.store.snapshot_time() is not None:
            gaps.append("A snapshot holds only the datasets that the project reads and writes.")
        hops: dict[str, int] = {}
        traced: dict[str, set[FieldPath]] = defaultdict(set)
        for start, column in _starts(group, set(columns)):
            try:
                reached = self._cache.store.downstream(start)
            except CatalogError as error:
                gaps.append(str(error))
                reached = error.hops if isinstance(error, IncompleteLineageError) else {}
            for urn, distance in reached.items():
                asset = parse_field(urn)[0]
                if column:
                    hops.setdefault(asset, distance)
                    traced[asset].add(column)
                else:
                    hops[asset] = min(distance, hops.get(asset, distance))

        own = {member.urn.lower() for member in group}
        urns = sorted((urn for urn in hops if urn.lower() not in own), key=lambda urn: (hops[urn], urn))
        self._learn([urn for urn in urns if urn not in self._assets])
        assets = tuple(
            replace(known, hops=hops[urn], columns=tuple(sorted(traced.get(urn, ()))))
            for urn in urns
            if (known := self._assets[urn])
        )
        gaps += (self._unreadable[urn] for urn in urns if urn in self._unreadable)
        return Downstream(assets, tuple(dict.fromkeys(gaps)))

    def _learn(self, urns: list[str]) -> None:
        assets = [urn for urn in urns if type_of(urn) in _ASSETS]
        self._cache.read(assets)
        self._preloader.load(_label_urns(self._cache, assets))
        self._assets |= dict.fromkeys(urns) | {urn: self._described(urn) for urn in assets}

    def _described(self, urn: str) -> Asset | None:
        name, platform = _name_and_platform(urn, self._instance)
        owners: tuple[str, ...] = ()
        labels: tuple[Label, ...] = ()
        try:
            entity = self._cache[urn]
            if entity[aspects.Status].removed:
                return None
            if "." not in name:  # An id and not a table's name, as in Tableau.
                name = entity[aspects.DatasetProperties].name or name
            name = entity[aspects.ChartInfo].title or entity[aspects.DashboardInfo].title or name
            owners = owners_of([entity])
            labels = self._labels.of(entity_associations(entity))
        except CatalogError as error:
            self._unreadable[urn] = str(error)
        return Asset(urn, type_of(urn), name, platform, 0, owners, labels)


def upstream_columns(group: Sequence[Entity], instance: str) -> dict[FieldPath, tuple[ColumnRef, ...]]:
    """What each column is made from. Siblings name each other as upstream, which is left out."""
    own = {member.urn.lower() for member in group}
    found: dict[FieldPath, dict[ColumnRef, None]] = defaultdict(dict)
    for member in group:
        for edge in member[aspects.UpstreamLineage].fine_grained_lineages or ():
            sources = {
                ColumnRef(parse_dataset(dataset, instance).relation, field_path(path)): None
                for dataset, path in map(parse_field, edge.upstreams or ())
                if path and dataset.lower() not in own
            }
            for _, path in map(parse_field, edge.downstreams or ()):
                found[field_path(path)] |= sources
    return {path: tuple(sources) for path, sources in found.items() if sources}


def _starts(group: Sequence[Entity], columns: set[FieldPath]) -> list[tuple[str, FieldPath]]:
    """The datasets, then the columns asked about and the fields inside them."""
    return [(member.urn, ()) for member in group] + [
        (field_urn(member.urn, row.field_path), column)
        for member in group
        for row in member[aspects.SchemaMetadata].fields
        for column in columns
        if field_path(row.field_path)[: len(column)] == column
    ]


def _label_urns(cache: EntityCache, urns: Iterable[str]) -> list[str]:
    found: list[str] = []
    for urn in urns:
        try:
            found += [association.urn for association in entity_associations(cache[urn])]
        except CatalogError:
            continue
    return found


def _name_and_platform(urn: str, instance: str) -> tuple[str, str]:
    if type_of(urn) == "dataset":
        name = parse_dataset(urn, instance)
        return str(name.relation), name.platform
    tool, _, identifier = id_of(urn).strip("()").partition(",")
    return identifier, tool
