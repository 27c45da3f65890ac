"""Applies edits to dbt's YAML files without dbt: columns, labels, descriptions, tests and sources."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from dbt_grounded.agents.mcp import property_file
from dbt_grounded.agents.mcp.property_file import Properties
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Manifest, ManifestNode
from dbt_grounded.project.config import render
from dbt_grounded.project.model import Node, Relationship
from dbt_grounded.project.nodes import node_from, relation_of
from dbt_grounded.project.project import Project
from dbt_grounded.project.relationships import tested_column

_Key = tuple[str, str]
"""A kind of node and a name."""


class PropertyFiles:
    """It changes the project and the manifest in place. Call `read` for each file, then `apply`."""

    def __init__(self, project: Project, manifest: Manifest, config: Mapping[str, Any]) -> None:
        self.edited: set[str] = set()
        self.moved: set[str] = set()
        """The sources that were removed, or that name another table than they did."""
        self.uncompiled: dict[str, set[str] | None] = {}
        """What could not be applied, with the nodes that it concerns. None stands for all."""
        self._project, self._manifest, self._config = project, manifest, config
        self._compiled_entries = manifest.nodes | manifest.sources
        self._compiled_files: dict[str, bytes] = {}
        self._before: dict[str, dict[_Key, Properties]] = {}
        self._now: dict[str, dict[_Key, Properties]] = {}
        self._invalid: dict[str, str] = {}
        self._applied: dict[str, Properties] = {}

    def read(self, file: str, is_newer: bool) -> None:
        """A file that dbt has compiled is only remembered, to compare later versions with."""
        content = b""
        with suppress(FileNotFoundError):
            content = (self._project.directory / file).read_bytes()
        if not is_newer:
            self._compiled_files[file] = content
            return
        self._invalid.pop(file, None)
        try:
            if file not in self._before:
                self._before[file] = property_file.parse(self._compiled_files.pop(file, b""), file)
            self._now[file] = property_file.parse(content, file)
        except GroundedError as error:
            self._invalid[file] = f"{file} is not valid, so dbt will refuse the project: {error}."

    def apply(self) -> set[str]:
        """Returns the ids of the nodes that changed."""
        self.uncompiled = dict.fromkeys(self._invalid.values())
        if not self._now:
            return set()
        ids, homes = self._index()
        before = {key: entry for entries in self._before.values() for key, entry in entries.items()}
        wanted: dict[_Key, tuple[str, Properties]] = {
            key: (homes[key], {}) for key in homes if homes[key] in self._now
        }
        for file, entries in self._now.items():
            for key, entry in entries.items():
                other, has_it = wanted.get(key, (homes.get(key), key in homes))
                if has_it:
                    self.uncompiled[f"{file} and {other} both describe `{key[1]}`, which dbt refuses."] = None
                wanted[key] = file, entry
        changed = set()
        for key in wanted.keys() | {key for key in ids if ids[key][0] in self._applied}:
            file, entry = wanted.get(key, ("", {}))
            own = ids.get(key) or ([f"source.{self._project.name}.{key[1]}"] if key[0] == "source" else [])
            try:
                if entry != before.get(key) or any(id_ in self._applied for id_ in own):
                    changed |= {id_ for id_ in own if self._update(id_, file, entry)}
                    self._require_applied(key, own, before.get(key, {}), entry)
            except GroundedError as error:
                self.uncompiled[f"In {file}, {error}: run `dbt compile`."] = set(own)
        self.edited |= changed
        return changed

    def node(self, id_: str) -> Node:
        entry = self._manifest.sources.get(id_) or self._manifest.nodes[id_]
        return node_from(entry, self._project.name, self._config, self._project.dialect)

    def _index(self) -> tuple[dict[_Key, list[str]], dict[_Key, str]]:
        """The project's own nodes, and the file that described each one when dbt compiled it."""
        ids: dict[_Key, list[str]] = {}
        homes: dict[_Key, str] = {}
        for id_, entry in (self._compiled_entries | self._manifest.nodes | self._manifest.sources).items():
            kind = entry.resource_type
            exists = kind == "source" or id_ in self._manifest.nodes
            if kind != "test" and exists and entry.package_name == self._project.name:
                key = (kind, id_.split(".", 2)[2] if kind == "source" else entry.name)
                ids.setdefault(key, []).append(id_)
                if compiled := self._compiled_entries.get(id_):
                    home = compiled.original_file_path if kind == "source" else compiled.patch_path
                    homes.update({key: home.rpartition("://")[2].replace("\\", "/")} if home else {})
        return ids, homes

    def _require_applied(self, key: _Key, ids: list[str], old: Properties, new: Properties) -> None:
        if ids and (name := property_file.needs_dbt(key[0], old, new)):
            raise GroundedError(f"`{name}` of `{key[1]}` changed, which only dbt can apply")

    def _update(self, id_: str, file: str, properties: Properties) -> bool:
        if self._applied.get(id_) == properties or "versions" in properties:
            return False
        project, manifest = self._project, self._manifest
        is_source = id_.startswith("source.")
        if is_source and not properties:
            manifest.sources.pop(id_, None)
            project.nodes.pop(id_, None)
            self.moved.add(id_)
        else:
            entry = self._source(id_, file, properties) if is_source else manifest.nodes[id_]
            columns = property_file.columns_of(properties)
            tags = [*entry.tags, *property_file.tags_of(properties)]
            description = str(properties.get("description") or "")
            entry = replace(
                entry,
                columns=columns,
                tags=tags,
                description=entry.description if "{{" in description else description,
            )
            (manifest.sources if is_source else manifest.nodes)[id_] = entry
            known, node = project.nodes.get(id_), self.node(id_)
            project.nodes[id_] = (
                replace(known, columns=node.columns, tags=node.tags) if known and not is_source else node
            )
            self._update_tests(id_, properties)
        self._applied[id_] = properties
        return True

    def _source(self, id_: str, file: str, properties: Properties) -> ManifestNode:
        project, known = self._project, self._manifest.sources.get(id_)
        database, schema = properties.get("database"), str(properties["schema"])
        identifier = str(properties.get("identifier") or properties["name"])
        if known and _as_written(known) == (database, schema, identifier):
            return known
        target = {"database": project.database, "schema": project.schema}
        entry = ManifestNode(
            unique_id=id_,
            resource_type="source",
            name=str(properties["name"]),
            package_name=project.name,
            original_file_path=file,
            database=render(str(database or project.database), "`database`", target),
            schema=render(schema, "`schema`", target),
            identifier=render(identifier, "`identifier`", target),
            unrendered_database=database,
            unrendered_schema=schema,
        )
        if known and relation_of(known) == relation_of(entry):
            return known
        self.moved.update([id_] if known else ())
        return entry

    def _update_tests(self, id_: str, properties: Properties) -> None:
        tests: dict[str, list[str]] = {}
        relationships = []
        for column, name, arguments in property_file.tests_of(properties):
            tests.setdefault(column, []).append(name)
            field = tested_column(arguments.get("field"))
            called = ".".join(re.findall(r"""['"]([^'"]+)['"]""", str(arguments.get("to"))))
            if name == "relationships" and field:
                targets = (each for each in self._project.nodes if each.split(".", 2)[-1] == called)
                relationships += [Relationship((column,), target, (field,)) for target in targets]
        self._project.column_tests[id_], self._project.relationships[id_] = tests, relationships


def _as_written(source: ManifestNode) -> tuple[str | None, str, str]:
    """The database, schema and identifier that a source's YAML gave it, before Jinja was rendered."""
    schema = source.unrendered_schema or source.unique_id.split(".")[2]
    return source.unrendered_database, schema, source.identifier or source.name
