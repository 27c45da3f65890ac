"""A project that stays loaded while an agent edits it."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded import loading
from dbt_grounded.agents.mcp.working_copy import WorkingCopy
from dbt_grounded.agents.tables.directory import TableDirectory
from dbt_grounded.agents.tables.search import TableSearch
from dbt_grounded.findings import Verdict
from dbt_grounded.impact.spread import Readers, affected_by, readers_of
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.files.files import compile_file, sql_node
from dbt_grounded.project.manifest.drafts import Drafts
from dbt_grounded.project.manifest.reader import target_folder
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project

_SERVER_FACTS_LAST = 60
"""Seconds. A label that is newly set in DataHub is seen after this long at most."""


class Workspace:
    """`baseline` judges the project as dbt last compiled it, and `verifier` as its files are now."""

    def __init__(self, options: loading.ProjectOptions) -> None:
        settings, config = loading.load_settings(options)
        self._directory = directory = options.project_dir
        manifest_file = options.manifest or target_folder(directory, config) / "manifest.json"
        names = ("dbt_project.yml", "vars.yml", settings.baseline, settings.catalog_file)
        self._watched = [
            manifest_file,
            manifest_file.with_name("catalog.json"),
            *(directory / name for name in names if name),
        ]
        self._stamps, self._loaded_at = self._stamp(), time.monotonic()
        self.files: WorkingCopy | None = None
        if config or options.manifest:
            manifest = read_manifest(manifest_file)
            compiled = loading.load_project(replace(options, manifest=manifest_file), config, manifest)
            compiled.compile = partial(_or_rendered, replace(compiled), Drafts(manifest, config, compiled))
            self.files = WorkingCopy(compiled, manifest, config, manifest_file.stat().st_mtime)
            self.files.refresh()
        else:
            compiled = loading.load_files([], options, settings)
        catalog = loading.catalog_for(settings, directory, compiled.dialect)
        catalog.require_file()
        prefetch(catalog, compiled.nodes.values())
        # With nothing selected, errors in a model's ancestors are reported on the model.
        self.baseline = Verifier(compiled, catalog, settings, selected=())
        self._compiled_readers: Readers | None = None
        self._readers: Readers | None = None
        self._affected: list[str] | None = None
        self._start_verifier()

    @property
    def edited(self) -> list[str]:
        return self.files.edited if self.files else []

    def catch_up(self) -> bool:
        """Takes in the edits since the last call. False if the project has to be loaded again."""
        aged = time.monotonic() - self._loaded_at > _SERVER_FACTS_LAST
        if self._stamp() != self._stamps or (aged and self.verifier.catalog.remote):
            return False
        changed = self.files.refresh() if self.files else set()
        if changed is None:
            return False
        if any(id_.startswith("source.") for id_ in changed):
            self._start_verifier()
        elif changed:
            self._readers = self._affected = None
            for id_ in changed:
                self.verifier.forget(id_)
        return True

    def readers(self) -> Readers:
        if self._compiled_readers is None:
            self._compiled_readers = readers_of(self.baseline, self.baseline.project.nodes)
        if self._readers is None:
            present = (id_ for id_ in self.edited if id_ in self.verifier.project.nodes)
            self._readers = readers_of(self.verifier, present, self._compiled_readers)
        return self._readers

    def affected(self, edited: Collection[str] | None = None) -> list[str]:
        """The nodes whose verdicts these edits may have changed. By default, all the edits."""
        if edited is not None and set(edited) != set(self.edited):
            return affected_by(edited, self.trace_before, self.verifier, self.readers())
        if self._affected is None:
            readers = self.readers() if self.edited else {}
            self._affected = affected_by(self.edited, self.trace_before, self.verifier, readers)
        return self._affected

    def trace_before(self, id_: str) -> Trace | None:
        return self.baseline.trace(id_) if id_ in self.baseline.project.nodes else None

    def current(self, id_: str) -> tuple[Trace, Verdict]:
        """A node as it is now. The baseline answers for one that no edit affects, which is quicker."""
        verifier = self.verifier if id_ in self.affected() else self.baseline
        return verifier.trace(id_), verifier.verdict(id_)

    def outdated_readers(self) -> dict[str, str]:
        """The models whose compiled SQL was generated from columns that have changed, each with the reason.

        dbt would write other SQL for them now, so what the old SQL shows is neither an error nor a pass.
        """
        outdated = {}
        for id_ in self.affected():
            before, after = self.trace_before(id_), self.verifier.trace(id_)
            if not before or not self.files or after.opaque:
                continue
            loses = not all(map(after.table.has, before.columns))
            if loses or any(path and not before.table.has(path[0]) for path, _ in after.table.taints):
                readers = filter(None, map(self.verifier.project.nodes.get, self.readers().get(id_, ())))
                for reader in filter(self.files.inspects_parents, readers):
                    outdated[reader.id] = (
                        f"`{reader.title}` generates its SQL from the warehouse's `{after.node.title}`, "
                        "whose columns have changed, so only `dbt build` can check it."
                    )
        return outdated

    def try_sql(self, sql: str, path: str) -> tuple[Verdict, Trace]:
        """Judges SQL as if it were the model in this file."""
        if self.files and (path or "{{" in sql or "{%" in sql):
            node, compiled = self.files.render(self.within(path or "query.sql"), sql)
            node = replace(node, kind="file")
        else:
            node = sql_node("query", sql)
            compiled = compile_file(node)
        return self.verifier.try_out(node, compiled)

    def uncompiled(self, ids: Iterable[str]) -> list[str]:
        """The changes to these nodes or their ancestors that only dbt can apply."""
        changes = self.files.uncompiled if self.files else {}
        ancestry = {node.id for node in self.verifier.project.ancestry(ids)} if changes else set()
        return [text for text, concerned in changes.items() if concerned is None or concerned & ancestry]

    def within(self, path: str) -> str:
        """A file as dbt names it, so that `staging/../marts` does not pass for staging in `allow`."""
        return Path(os.path.relpath((self._directory / path).resolve(), self._directory.resolve())).as_posix()

    def warm_up(self) -> Iterator[object]:
        """Does in small steps the work that later calls would wait for."""
        yield self.try_sql("select 1", "")
        for verifier in (self.baseline, self.verifier):
            for node in list(verifier.project.ancestry(list(verifier.project.nodes))):
                yield node.kind == "source" or verifier.verdict(node.id)
            if self._compiled_readers is None:
                self.baseline.graph.save_analyses()
                yield self.readers()
        yield from self.search.warm_up()
        if self.files:
            yield from map(self.files.inspects_parents, list(self.verifier.project.nodes.values()))

    def _start_verifier(self) -> None:
        project = self.files.project if self.files else self.baseline.project
        self.verifier = Verifier(project, self.baseline.catalog, self.baseline.settings, selected=())
        self.tables = TableDirectory(self.verifier, self.files.manifest if self.files else None)
        self.search = TableSearch(self.tables)
        self._readers = self._affected = None

    def _stamp(self) -> list[float]:
        files = (
            file for path in self._watched for file in (path, *(path.glob("*") if path.is_dir() else ()))
        )
        return [file.stat().st_mtime if file.exists() else 0 for file in files]


def _or_rendered(project: Project, drafts: Drafts, node: Node) -> Compiled:
    """After `dbt run --select`, the manifest has compiled SQL for only those models."""
    compiled = project.compile(node)
    is_own_model = node.kind == "model" and not node.package and not node.python
    return drafts.render(node.file, node.code)[1] if compiled.missing and is_own_model else compiled
