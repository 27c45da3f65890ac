"""Finds the tags, terms and properties that are set on an entity, as URNs."""

from collections.abc import Iterator
from typing import NamedTuple

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity, FieldInfo


class Association(NamedTuple):
    urn: str
    place: str
    values: frozenset[str] = frozenset()
    attribution: aspects.AuditTime | None = None


def entity_associations(entity: Entity) -> Iterator[Association]:
    """The labels on the entity as a whole."""
    for tag in entity[aspects.GlobalTags].tags:
        yield Association(tag.tag, f"globalTags of {entity.urn}", attribution=tag.attribution)
    for term in entity[aspects.GlossaryTerms].terms:
        yield Association(term.urn, f"glossaryTerms of {entity.urn}", attribution=term.attribution)
    for use in entity[aspects.StructuredProperties].properties:
        values = frozenset(property_value(value) for value in use.values)
        yield Association(use.property_urn, f"structuredProperties of {entity.urn}", values)
    yield from field_associations(
        entity[aspects.BusinessAttributeInfo], f"businessAttributeInfo of {entity.urn}"
    )


def field_associations(field: FieldInfo, place: str) -> list[Association]:
    associations = (
        [Association(tag.tag, place, attribution=tag.attribution) for tag in field.global_tags.tags]
        if field.global_tags
        else []
    )
    if field.glossary_terms:
        associations += [
            Association(term.urn, place, attribution=term.attribution) for term in field.glossary_terms.terms
        ]
    return associations


def field_rows(dataset: Entity) -> Iterator[tuple[FieldInfo, str]]:
    """The ingested row of each column and then the edited ones, each with the aspect that it is in."""
    ingested = dataset[aspects.SchemaMetadata].fields
    edited = dataset[aspects.EditableSchemaMetadata].editable_schema_field_info
    for aspect, rows in (("schemaMetadata", ingested), ("editableSchemaMetadata", edited)):
        place = f"{aspect} of {dataset.urn}"
        yield from ((row, place) for row in rows if row.field_path)


def label_urns(entity: Entity) -> set[str]:
    """Every label that is set on the entity or its columns."""
    urns = {association.urn for association in entity_associations(entity)}
    for field, place in field_rows(entity):
        if field.global_tags or field.glossary_terms:
            urns.update(association.urn for association in field_associations(field, place))
    return urns


def property_value(union: dict[str, str | float] | str | float) -> str:
    value = aspects.unwrap(union)
    return value.lower() if isinstance(value, str) else str(value).removesuffix(".0")
