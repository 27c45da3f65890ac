"""Merges the entities that describe one table into a `Dataset`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity, FieldInfo
from dbt_grounded.catalog.associations import Association, entity_associations, field_associations, field_rows
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.labels import LabelResolver
from dbt_grounded.catalog.model import Dataset, DeprecationNotice, Field, ForeignKey
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.urns import (
    field_path,
    id_of,
    parse_dataset,
    parse_field,
    path_parts,
    type_of,
)
from dbt_grounded.common.names import FieldPath

_WITHOUT_STRUCTS = {
    "fabric",
    "mariadb",
    "mssql",
    "mysql",
    "oracle",
    "postgres",
    "redshift",
    "snowflake",
    "sqlite",
}
"""These connectors list no nested fields, so `user.email` without a row for `user` is one column."""


class Assembler:
    def __init__(self, cache: EntityCache, labels: LabelResolver, source: CatalogSource) -> None:
        self._cache = cache
        self._labels = labels
        self._instance = source.platform_instance
        self._platform = source.platform

    def dataset(self, group: Sequence[Entity], column_entities: bool = True) -> Dataset:
        """The columns come from the first entity that has a schema, and the labels from all of them."""
        family = self._with_logical_parents(group)
        associations: dict[FieldPath, list[Association]] = defaultdict(list)
        descriptions: dict[FieldPath, str] = {}
        deprecations: dict[FieldPath, DeprecationNotice] = {}
        for member in family:
            rows = list(field_rows(member))
            for row, place in rows:
                if row.global_tags or row.glossary_terms:
                    associations[field_path(row.field_path)] += field_associations(row, place)
            # A description edited in the UI is a later row, and wins over the ingested one.
            for row, _ in reversed(rows):
                if row.description:
                    descriptions.setdefault(field_path(row.field_path), row.description)
            urns = self._cache.field_urns(member) if column_entities else []
            self._cache.read(urns)
            for urn in urns:
                if (column := self._cache[urn]).live:
                    path = field_path(parse_field(urn)[1])
                    associations[path] += self._column_associations(column, {urn})
                    if deprecation := self._deprecation([column]):
                        deprecations.setdefault(path, deprecation)

        def field(path: FieldPath, name: str, native_type: str = "") -> Field:
            labels = self._labels.of(associations[path]) if path in associations else ()
            own = (name.lower(),) if "." in name else path
            return Field(own, name, native_type, descriptions.get(path, ""), labels, deprecations.get(path))

        listed = next(filter(None, (each[aspects.SchemaMetadata].fields for each in group)), ())
        name = parse_dataset(group[0].urn, self._instance)
        platform = self._platform if name.platform == "dbt" else name.platform
        schema = _outline(listed, platform in _WITHOUT_STRUCTS)
        return Dataset(
            urn=group[0].urn,
            relation=name.relation,
            fields=tuple(field(path, *named) for path, named in schema.items()),
            stray_labels=tuple(
                field(path, path[-1])
                for path, found in associations.items()
                if path and found and path not in schema
            ),
            description=next(filter(None, map(description_of, group)), ""),
            labels=self._labels.of(
                association for member in family for association in entity_associations(member)
            ),
            deprecation=self._deprecation(group),
            foreign_keys=tuple(dict.fromkeys(key for member in group for key in self._foreign_keys(member))),
            owners=owners_of(group),
            siblings=tuple(member.urn for member in group[1:]),
        )

    def _with_logical_parents(self, group: Sequence[Entity]) -> list[Entity]:
        family = list(group)
        for member in family:
            if edge := member[aspects.LogicalParent].parent:
                parent = self._cache[edge.destination_urn]
                if parent.live and parent not in family:
                    family.append(parent)
        return family

    def _column_associations(self, column: Entity, seen: set[str]) -> Iterator[Association]:
        """The labels on a schemaField entity, its business attribute and its logical parents."""
        yield from entity_associations(column)
        if attribute := column[aspects.BusinessAttributes].business_attribute:
            yield from entity_associations(self._cache[attribute.business_attribute_urn])
        edge = column[aspects.LogicalParent].parent
        if edge and edge.destination_urn not in seen:
            dataset, stored_path = parse_field(edge.destination_urn)
            for row, place in field_rows(self._cache[dataset]):
                if field_path(row.field_path) == field_path(stored_path):
                    yield from field_associations(row, place)
            yield from self._column_associations(
                self._cache[edge.destination_urn], seen | {edge.destination_urn}
            )

    def _deprecation(self, entities: Iterable[Entity]) -> DeprecationNotice | None:
        for entity in entities:
            aspect = entity[aspects.Deprecation]
            if aspect.deprecated:
                return DeprecationNotice(aspect.note or "", self._readable(aspect.replacement or ""))
        return None

    def _readable(self, urn: str) -> str:
        dataset, stored_path = parse_field(urn)
        if type_of(dataset) != "dataset":
            return urn
        return ".".join([str(parse_dataset(dataset, self._instance).relation), *path_parts(stored_path)])

    def _foreign_keys(self, dataset: Entity) -> Iterator[ForeignKey]:
        for key in dataset[aspects.SchemaMetadata].foreign_keys or ():
            yield ForeignKey(
                tuple(field_path(parse_field(urn)[1]) for urn in key.source_fields),
                parse_dataset(key.foreign_dataset, self._instance).relation,
                tuple(field_path(parse_field(urn)[1]) for urn in key.foreign_fields),
            )


def owners_of(entities: Iterable[Entity]) -> tuple[str, ...]:
    return tuple(
        {id_of(each.owner): None for entity in entities for each in entity[aspects.Ownership].owners}
    )


def description_of(dataset: Entity) -> str:
    edited = dataset[aspects.EditableDatasetProperties].description
    return edited or dataset[aspects.DatasetProperties].description or ""


def _outline(rows: Sequence[FieldInfo], is_flat: bool) -> dict[FieldPath, tuple[str, str]]:
    """Each path's name and type. A parent that has no row of its own is added."""
    outline: dict[FieldPath, tuple[str, str]] = {}
    listed = {field_path(row.field_path) for row in rows} if is_flat else None
    for row in rows:
        path, names = field_path(row.field_path), path_parts(row.field_path)
        if listed and path[:1] not in listed and not row.field_path.startswith("[version="):
            names = (row.field_path,)
        for depth in range(1, len(names)):
            outline.setdefault(path[:depth], (names[depth - 1], ""))
        if path and not outline.get(path, ("", ""))[1]:
            outline[path] = (names[-1], row.native_data_type or "")
    return outline
