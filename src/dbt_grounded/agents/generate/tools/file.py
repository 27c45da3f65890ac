"""DataHub's read tools, answered from a catalog file."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dbt_grounded.agents.generate.tools.tool import MethodTools, ToolError
from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.file.store import lineage_edges
from dbt_grounded.catalog.model import Dataset, Field
from dbt_grounded.catalog.urns import field_urn, parse_dataset

Reply = dict[str, Any]


class FileTools(MethodTools):
    def __init__(self, catalog: Catalog) -> None:
        super().__init__(
            self.get_entities,
            self.list_schema_fields,
            self.get_lineage,
            self.get_lineage_paths_between,
            self.get_dataset_queries,
            self.search_documents,
            self.grep_documents,
        )
        self._catalog = catalog

    def get_entities(self, urns: list[str] | str) -> list[Reply]:
        """Describe tables, by URN, with their first hundred columns."""
        described = []
        for urn in [urns] if isinstance(urns, str) else urns:
            dataset = self._dataset(urn)
            about = {"name": str(dataset.relation), "properties": {"description": dataset.description}}
            described.append(about | _deprecation("deprecation", dataset) | self.list_schema_fields(urn))
        return described

    def list_schema_fields(
        self, urn: str, keywords: list[str] | None = None, limit: int = 100, offset: int = 0
    ) -> Reply:
        """List a table's columns with their types and labels. Those that match `keywords` come first."""
        fields = sorted(
            map(_field, self._dataset(urn).fields),
            key=lambda field: -sum(word.lower() in str(field.values()).lower() for word in keywords or ()),
        )[offset:]
        page = fields[:limit]
        return {"urn": urn, "fields": page, "returned": len(page), "remainingCount": len(fields) - len(page)}

    def get_lineage(
        self,
        urn: str,
        column: str | None = None,
        upstream: bool = True,
        max_hops: int = 1,
        max_results: int = 30,
        offset: int = 0,
    ) -> Reply:
        """List what a table or a column is made from, or what is made from it. 3 hops means any number."""
        paths = self._paths(field_urn(urn, column) if column else urn, upstream)
        found = [
            _hit(path[-1]) | {"degree": len(path) - 1}
            for path in paths
            if max_hops >= 3 or len(path) - 1 <= max_hops
        ]
        page = {"total": len(found), "searchResults": found[offset:][:max_results]}
        return {"upstreams" if upstream else "downstreams": page}

    def get_lineage_paths_between(
        self,
        source_urn: str,
        target_urn: str,
        source_column: str | None = None,
        target_column: str | None = None,
    ) -> Reply:
        """Give the shortest path of lineage between two tables, or two columns."""
        start = field_urn(source_urn, source_column) if source_column else source_urn
        end = field_urn(target_urn, target_column) if target_column else target_urn
        paths = [path for way in (False, True) for path in self._paths(start, way) if path[-1] == end]
        if not paths:
            raise ToolError("No lineage connects them.")
        return {"paths": paths}

    def get_dataset_queries(self, urn: str, start: int = 0, count: int = 10) -> Reply:
        """Show SQL that people have run on a table."""
        queries = [
            _aspect(query, "queryProperties").get("statement", {}).get("value", "")
            for query in self._entities("query")
            if any(each.get("entity") == urn for each in _aspect(query, "querySubjects").get("subjects", ()))
        ]
        return {"total": len(queries), "queries": queries[start:][:count]}

    def search_documents(self, query: str = "*", num_results: int = 10, offset: int = 0) -> Reply:
        """Find documents, such as definitions and runbooks, that hold all of these words."""
        words = query.removeprefix("/q ").replace("*", " ").lower().split()
        found = [
            {"entity": {"urn": urn, "title": text.partition("\n")[0]}}
            for urn, text in self._documents.items()
            if all(word in text.lower() for word in words)
        ]
        return {"total": len(found), "searchResults": found[offset:][:num_results]}

    def grep_documents(self, urns: list[str], pattern: str, max_matches_per_doc: int = 5) -> Reply:
        """Show the lines of documents that hold a text. It is plain text, with `|` between alternatives."""
        texts = pattern.removeprefix("(?i)").lower().split("|")
        results = []
        for urn in filter(self._documents.__contains__, urns):
            lines = [
                line for line in self._documents[urn].splitlines() if any(t in line.lower() for t in texts)
            ]
            results.append({"urn": urn, "matches": lines[:max_matches_per_doc]})
        return {"results": results}

    def _dataset(self, urn: str) -> Dataset:
        relation = parse_dataset(urn, self._catalog.source.platform_instance).relation
        if dataset := self._catalog.dataset(relation):
            return dataset
        raise ToolError(f"{urn} is not a table of this warehouse. Take a URN from `search`.")

    def _entities(self, *kinds: str) -> Iterator[Entity]:
        for kind in kinds:
            yield from self._catalog.entities(kind)

    def _paths(self, start: str, upstream: bool) -> list[list[str]]:
        paths, seen = [[start]], {start}
        for path in paths:
            fresh = sorted(self._neighbours[path[-1], upstream] - seen)
            seen.update(fresh)
            paths += ([*path, urn] for urn in fresh)
        return paths[1:]

    @cached_property
    def _neighbours(self) -> dict[tuple[str, bool], set[str]]:
        neighbours = defaultdict(set)
        for entity in self._entities("dataset", "dataJob", "chart", "dashboard"):
            for above, below in lineage_edges(entity):
                neighbours[below, True].add(above)
                neighbours[above, False].add(below)
        return neighbours

    @cached_property
    def _documents(self) -> dict[str, str]:
        infos = {entity.urn: _aspect(entity, "documentInfo") for entity in self._entities("document")}
        return {
            urn: f"{info.get('title', '')}\n{info.get('contents', {}).get('text', '')}"
            for urn, info in infos.items()
        }


def _hit(urn: str) -> Reply:
    return {"entity": {"urn": urn}}


def _aspect(entity: Entity, name: str) -> Reply:
    return dict(json.loads(bytes(entity.aspects.get(name, b"{}"))))


def _field(field: Field) -> Reply:
    facts = {
        "fieldPath": ".".join((*field.path[:-1], field.name)),
        "nativeDataType": field.type,
        "description": field.description,
        "tags": [label.name for label in field.labels if label.kind == "tag"],
        "glossaryTerms": [label.name for label in field.labels if label.kind == "term"],
    }
    return {key: value for key, value in facts.items() if value} | _deprecation("deprecated", field)


def _deprecation(key: str, of: Dataset | Field) -> Reply:
    return {key: {"deprecated": True, "note": of.deprecation.note}} if of.deprecation else {}
