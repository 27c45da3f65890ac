"""A project's files as they are now, laid over what dbt last compiled."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from jinja2 import TemplateSyntaxError
from msgspec.structs import replace

from dbt_grounded.agents.mcp.properties import PropertyFiles
from dbt_grounded.fixes.template import Template, with_line_feeds
from dbt_grounded.project.artifact import Manifest
from dbt_grounded.project.manifest.drafts import Drafts
from dbt_grounded.project.model import LOCK_FILE, Compiled, Node
from dbt_grounded.project.project import Project

_PLAIN_REF = re.compile(r"\{\{-?\s*ref\([^()]*\)\s*-?\}\}")
_YAML = (".yml", ".yaml")
_READ_BY_DBT = (".sql", ".py", ".csv", *_YAML)


class WorkingCopy:
    """`project` and `manifest` are copies that `refresh` keeps up to date."""

    def __init__(self, compiled: Project, manifest: Manifest, config: Mapping[str, Any], compiled_at: float):
        self.manifest = replace(manifest, nodes=dict(manifest.nodes), sources=dict(manifest.sources))
        self.project = project = replace(
            compiled,
            nodes=dict(compiled.nodes),
            relationships=dict(compiled.relationships),
            column_tests=dict(compiled.column_tests),
        )
        self._new_drafts = partial(Drafts, self.manifest, config, replace(project))
        self.drafts = self._new_drafts()
        self.properties = PropertyFiles(project, self.manifest, config)
        self._compiled, self._compiled_at = compiled, compiled_at
        folders = {
            kind: tuple(f"{Path(name).as_posix()}/" for name in config.get(f"{kind}-paths", [f"{kind}s"]))
            for kind in ("model", "macro", "seed", "snapshot")
        }
        self._model_folders, self._macro_folders = folders["model"], folders["macro"]
        self._folders = {folder for each in folders.values() for folder in each} if config else set()
        self._seen: dict[str, tuple[float, int]] = {}
        self._code: dict[str, str] = {}
        """By file: the code of each model that differs from what dbt compiled."""
        self._drafted: dict[str, Compiled] = {}
        self._inspecting: dict[tuple[str, str], bool] = {}
        self._edited_seeds: set[str] = set()
        self._uncompiled: dict[str, set[str] | None] = {}
        own = [node for node in project.nodes.values() if not node.package and node.kind != "source"]
        gone = [n for n in own if config and n.kind == "model" and not (project.directory / n.file).is_file()]
        for node in gone:
            del project.nodes[node.id], self.manifest.nodes[node.id]
        self._gone_ids, self._gone_names = {node.id for node in gone}, {node.title for node in gone}
        self._known = {node.file: node for node in own if node.id in project.nodes}
        project.compile = self._compile

    @property
    def edited(self) -> list[str]:
        """The ids of the nodes that differ from what dbt compiled."""
        return sorted({*self._drafted, *self._edited_seeds, *self._gone_ids, *self.properties.edited})

    @property
    def uncompiled(self) -> dict[str, set[str] | None]:
        """Changes that only dbt can apply, each with the nodes that it concerns. None stands for all."""
        return self._uncompiled | self.properties.uncompiled

    def refresh(self) -> set[str] | None:
        """Reads the files that changed, and returns the ids of the nodes that did.

        None means that a file other than YAML is gone, and the project must be loaded again.
        """
        now = {file: stamp for folder in self._folders for file, stamp in self._files(folder)}
        if self._macro_folders:  # The lock is a macro, but no model's SQL depends on it.
            now.pop(self._macro_folders[0] + LOCK_FILE, None)
        if now == self._seen:
            return set()
        gone = self._seen.keys() - now.keys()
        if any(not file.endswith(_YAML) for file in gone):
            return None
        touched = [file for file, stamp in now.items() if self._seen.get(file) != stamp]
        changed: set[str] = set()
        for file in (*gone, *touched):
            is_newer = file in self._seen or now[file][0] > self._compiled_at
            if file.endswith(_YAML):
                self.properties.read(file, is_newer)
            else:
                changed.update(self._read(file, is_newer))
        changed |= self.properties.apply()
        # A ref() or source() that failed may now resolve, and one that resolved may now fail.
        stale = {id_ for id_, draft in self._drafted.items() if draft.missing} | changed
        sources = {id_ for id_ in changed if id_.startswith("source.")}
        if sources:
            self.drafts = self._new_drafts()  # It remembers where each source is.
        for node in self.project.nodes.values() if sources else ():
            if node.kind == "model" and not node.package and not sources.isdisjoint(node.parents):
                stale.add(node.id)
                if self.properties.moved.intersection(node.parents):
                    self._code.setdefault(node.file, node.code)
        files = {*touched, *(self.project.nodes[id_].file for id_ in stale & self.project.nodes.keys())}
        for file in sorted(files & self._code.keys()):
            node, self._drafted[node.id] = self.render(file, self._code[file])
            self.project.nodes[node.id] = node
            changed.add(node.id)
        self._seen = now
        return changed

    def render(self, file: str, code: str) -> tuple[Node, Compiled]:
        """The model that this code would be in this file.

        An edit that leaves the Jinja alone is made in dbt's own compiled SQL. That also works for Jinja
        that only dbt can render, such as a query to the warehouse.
        """
        known = self._known.get(file)
        if (
            known
            and known.kind == "model"
            and (self._gone_ids | self.properties.moved).isdisjoint(known.parents)
        ):
            compiled = self._compiled.compile(known)
            with suppress(TemplateSyntaxError):
                old, new = (
                    Template(with_line_feeds(each).removeprefix("\ufeff").strip())
                    for each in (known.code, code)
                )
                queries = [old.recompiled(with_line_feeds(sql), new) for sql in compiled.queries]
                if queries and all(queries) and not compiled.unread_branch:
                    node = replace(self.properties.node(known.id), code=code)
                    return node, replace(compiled, queries=tuple(filter(None, queries)))
        return self.drafts.render(file, code)

    def inspects_parents(self, node: Node) -> bool:
        """Whether a model's Jinja gives a `ref()` to a macro that needs the warehouse, such as `star`."""
        if (key := (node.id, node.code)) not in self._inspecting:
            passes_a_ref = (
                node.kind == "model" and not node.python and "ref(" in _PLAIN_REF.sub("", node.code)
            )
            self._inspecting[key] = passes_a_ref and bool(self.drafts.render(node.file, node.code)[1].missing)
        return self._inspecting[key]

    def _read(self, file: str, is_newer: bool) -> Iterator[str]:
        """A known model is compared by its text, because a moved or restored file keeps an old time."""
        known, name = self._known.get(file), PurePosixPath(file).stem
        namesakes = {node.id for node in self._known.values() if node.title == name} if not known else set()
        if known and known.kind == "seed":
            self._edited_seeds.update([known.id] if is_newer else ())
            yield known.id
        elif not (file.startswith(self._model_folders) and file.endswith(".sql")) or namesakes:
            if is_newer:
                defined = {node.id for node in self.project.nodes.values() if node.file == file}
                self._uncompiled[_changed(file)] = (
                    None if file.startswith(self._macro_folders) else defined | namesakes
                )
        elif known or is_newer or name in self._gone_names:  # Any other model is disabled.
            code = (self.project.directory / file).read_text("utf-8-sig", "replace")
            if not known or _lines(code) != _lines(known.code) or self._gone_ids.intersection(known.parents):
                self._code[file] = code
                self.drafts.announce(file)
            elif self._code.pop(file, None) is not None:
                self.project.nodes[known.id] = self.properties.node(known.id)
                self._drafted.pop(known.id, None)
                yield known.id

    def _compile(self, node: Node) -> Compiled:
        return self._drafted.get(node.id) or self._compiled.compile(node)

    def _files(self, folder: str) -> Iterator[tuple[str, tuple[float, int]]]:
        """Every call walks the project, so this avoids pathlib."""
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(f"{self.project.directory}/{folder}") as entries,
        ):
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from self._files(f"{folder}{entry.name}/")
                elif entry.name.endswith(_READ_BY_DBT):
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        yield folder + entry.name, (status.st_mtime, status.st_size)


def _changed(file: str) -> str:
    return f"{file} changed since dbt compiled the project: run `dbt compile`."


def _lines(code: str) -> list[str]:
    return code.removeprefix("\ufeff").strip().splitlines()
