"""Resolves a label's URN to its names and to the names that it inherits in the glossary."""

import time
from collections.abc import Iterable
from datetime import date

from msgspec.structs import replace

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.associations import Association, property_value
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.glossary import Glossary
from dbt_grounded.catalog.model import Label
from dbt_grounded.catalog.urns import id_of, type_of


class LabelResolver:
    def __init__(self, cache: EntityCache, glossary: Glossary) -> None:
        self._cache, self._glossary = cache, glossary
        self._known: dict[str, Label] = {}

    def __getitem__(self, urn: str) -> Label:
        if urn not in self._known:
            self._known[urn] = self._define(urn)
        return self._known[urn]

    def of(self, associations: Iterable[Association]) -> tuple[Label, ...]:
        """A label that is set in several places is given once, with the first."""
        first: dict[tuple[str, frozenset[str]], Association] = {}
        for association in associations:
            first.setdefault((association.urn, association.values), association)
        return tuple(
            replace(
                self[association.urn],
                place=association.place,
                values=association.values,
                set_on=_day(association.attribution),
            )
            for association in first.values()
        )

    def _define(self, urn: str) -> Label:
        entity = self._cache[urn]
        if type_of(urn) == "glossaryTerm":
            return self._term(urn)
        if type_of(urn) == "structuredProperty":
            definition = entity[aspects.PropertyDefinition]
            name = definition.qualified_name or id_of(urn)
            allowed = frozenset(property_value(each.value) for each in definition.allowed_values or ())
            return Label("property", name, urn, _names(urn, name, definition.display_name), values=allowed)
        name = entity[aspects.TagProperties].name or id_of(urn)
        return Label("tag", name, urn, _names(urn, name))

    def _term(self, urn: str) -> Label:
        aliases: set[str] = set()
        nodes: set[str] = set()
        family = [urn]
        for member in family:
            term = self._cache[member]
            info = term[aspects.GlossaryTermInfo]
            aliases |= _names(member, info.name)
            node = info.parent_node
            while node and node.lower() not in nodes:
                folder = self._cache[node][aspects.GlossaryNodeInfo]
                nodes |= _names(node, folder.name)
                node = folder.parent_node
            for parent in (
                *(term[aspects.GlossaryRelatedTerms].is_related_terms or ()),
                *self._glossary.containers(member),
            ):
                if parent not in family:
                    family.append(parent)
        name = self._cache[urn][aspects.GlossaryTermInfo].name or id_of(urn)
        return Label("term", name, urn, frozenset(aliases), frozenset(nodes))


def _day(stamp: aspects.AuditTime | None) -> date | None:
    """An aspect's own time would not do, since any edit or ingestion renews it."""
    return date.fromtimestamp(stamp.time / 1000) if stamp and 0 < stamp.time < time.time() * 1000 else None


def _names(urn: str, *names: str | None) -> frozenset[str]:
    return frozenset(name.lower() for name in (urn, id_of(urn), *names) if name)
