"""The project that a model is written for. It turns plain SQL into a dbt model and checks it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from dbt_grounded import loading
from dbt_grounded.agents.generate.dbt_text import literal
from dbt_grounded.agents.tables.directory import TableDirectory, jinja_call
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Verdict
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.artifact import Manifest, ManifestNode, read_manifest
from dbt_grounded.project.manifest.drafts import Drafts
from dbt_grounded.project.manifest.reader import target_folder
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings

_PLAIN_NAME = re.compile(r"[\w$-]*")
_CALL = re.compile(r"""\{\{\s*(?:ref\(|source\(\s*['"](\w+)['"]\s*,)\s*['"](\w+)['"]\s*\)\s*\}\}""")


class Draft(NamedTuple):
    code: str
    sources: dict[str, Relation]
    verdict: Verdict
    trace: Trace
    as_written: Trace
    """The trace of the language model's own SQL, before its tables became `ref()` and `source()`."""
    problems: tuple[str, ...] = ()
    """What is wrong with the text itself."""


class DraftProject:
    def __init__(self, project: Project, manifest: Manifest, config: Mapping[str, Any], settings: Settings):
        self.project, self.settings, self.config = project, settings, config
        self.artifacts = target_folder(project.directory, config) / loading.ARTIFACTS
        self.evidence = (
            project.directory / settings.evidence if settings.evidence else self.artifacts / "evidence"
        )
        self.catalog = loading.catalog_for(settings, project.directory, project.dialect)
        self.catalog.require_file()
        prefetch(self.catalog, project.nodes.values())
        # With nothing selected, errors in ancestors are reported on the candidate.
        self.verifier = Verifier(project, self.catalog, settings, selected=())
        self.tables = TableDirectory(self.verifier, manifest)
        self._manifest = manifest
        self._drafts = Drafts(manifest, config, project)
        readable = [
            node
            for node in project.nodes.values()
            if node.kind in ("source", "model", "seed", "snapshot") and not node.ephemeral
        ]
        # Where a source and a model are one table, the model wins.
        readable.sort(key=lambda node: node.kind != "source")
        self._nodes = {node.relation.folded(): node for node in readable}

    @classmethod
    def open(cls, options: loading.ProjectOptions) -> "DraftProject":
        settings, config = loading.load_settings(options)
        manifest = read_manifest(
            options.manifest or target_folder(options.project_dir, config) / "manifest.json"
        )
        project = loading.load_project(options, config, manifest)
        # A model without SQL passes every label to every column, and a candidate would get the blame.
        for node in project.nodes.values():
            if node.kind == "model" and not node.ephemeral and (cause := project.compile(node).missing):
                raise GroundedError(f"`{node.title}` cannot be read: {cause}.")
        return cls(project, manifest, config, settings)

    @property
    def nests_arguments(self) -> bool:
        """From 1.10.8 on, dbt wants a test's arguments under `arguments`."""
        release = tuple(map(int, re.findall(r"\d+", self._manifest.metadata.dbt_version)))
        flags = self.config.get("flags") or {}
        return bool(flags.get("require_generic_test_arguments_property", release >= (1, 10, 8)))

    def render(self, path: str, code: str) -> tuple[Node, Compiled]:
        return self._drafts.render(path, code)

    def draft(self, path: str, sql: str) -> Draft:
        """The verdict is on the dbt code as it will be saved, not on the SQL that it was made from."""
        sql = _CALL.sub(self._table_meant, sql)
        _, plain = self.verifier.try_out(self.render(path, "")[0], Compiled((sql,)))
        parts: list[str] = []
        sources: dict[str, Relation] = {}
        done = 0
        for script in plain.scripts:
            for offset, written, table in table_mentions(script):
                if offset >= done:
                    parts += literal(sql[done:offset]), self._call(table, written, path, sources)
                    done = offset + len(written)
        code = "".join(parts) + literal(sql[done:])
        return Draft(code, sources, *self.verifier.try_out(*self.render(path, code)), plain)

    def node_of(self, table: Table) -> Node | None:
        """The model or source that a table is, under this target's name or production's."""
        relation = table.relation.folded()
        namesakes = (node for known, node in self._nodes.items() if known.name == relation.name)
        table_of = self.verifier.graph.table
        in_production = (node for node in namesakes if relation in table_of(node).names)
        return self._nodes.get(relation) or next(in_production, None)

    def _table_meant(self, call: re.Match[str]) -> str:
        """Language models write `ref()` and `source()` even when asked not to."""
        source, name = call.groups()
        for node in self._nodes.values():
            if _source_of(node) == (source, name) if source else node.kind != "source" and node.name == name:
                return self._manifest_entry(node).relation_name or str(node.relation)
        return f"{source}.{name}" if source else name

    def _manifest_entry(self, node: Node) -> ManifestNode:
        return (self._manifest.sources if node.kind == "source" else self._manifest.nodes)[node.id]

    def _call(self, table: Table, written: str, path: str, sources: dict[str, Relation]) -> str:
        relation = table.relation
        if node := self.node_of(table):
            return jinja_call(node)
        if not table.datasets or not relation.schema or not all(map(_PLAIN_NAME.fullmatch, relation)):
            return literal(written)
        # A source is declared in one file only, so this one is named for the model.
        home = relation[:2] if relation.database.lower() != self.project.database.lower() else relation[1:2]
        name = re.sub(r"\W", "_", "_".join(filter(None, (PurePosixPath(path).stem, *home)))).lower()
        key = f"{name}.{relation.name.lower()}"
        sources[key], id_ = relation, f"source.{self.project.name}.{key}"
        self._manifest.sources[id_] = ManifestNode(
            unique_id=id_,
            resource_type="source",
            name=relation.name,
            database=relation.database,
            schema=relation.schema,
            relation_name=written,
        )
        return jinja_call(Node(id=id_, name=relation.name, kind="source"))


def table_mentions(script: AnalysedScript) -> Iterator[tuple[int, str, Table]]:
    """The offset and text of each table name that a `ref()` or `source()` can replace, in order."""
    for mention in sorted(script.analysis.references, key=lambda each: each.offset):
        if mention.bucket == "verified" and mention.table >= 0:
            table = script.inputs[mention.table]
            if written := _table_in(script.sql[mention.offset : mention.end], mention.kind, table.relation):
                yield mention.offset, written, table


def _table_in(mention: str, kind: str, relation: Relation) -> str:
    """The part of a reference that names a schema: all of a table, or `schema.table` before a column."""
    if kind == "table":
        return mention
    database, schema, name = (f'["`]?{re.escape(part)}["`]?' for part in relation)
    qualifier = re.match(rf"({database}\.)?{schema}\.{name}(?=\.)", mention, re.IGNORECASE)
    return qualifier[0] if qualifier else ""


def _source_of(node: Node) -> tuple[str, ...]:
    return tuple(node.id.split(".", 3)[2:]) if node.kind == "source" else ()
