"""SQL that belongs to no dbt project: in files of its own, or inside Python and LookML."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.files.embedded import Embedded, EmbeddedScript, Source, node_of
from dbt_grounded.project.model import Compiled, Node

_SUFFIXES = (".sql", ".py", ".lkml")
_DAG_OR_JOB = re.compile(rb"airflow|spark|\.sql\s*\(", re.IGNORECASE)


def sql_node(name: str, sql: str, file: str = "") -> Node:
    return Node(id=file or name, name=name, kind="file", path=file, file=file, code=sql)


def compile_file(node: Node) -> Compiled:
    return node.compiled() if isinstance(node, Embedded) else Compiled((node.code,))


def read_files(paths: Iterable[Path], directory: Path) -> dict[str, Node]:
    """The nodes in these files and below these folders, named from `directory`."""
    files = {_shown(file, directory): file for path in paths for file in _files(path)}
    sources = {shown: Source(file, as_text(file.read_bytes(), file)) for shown, file in files.items()}
    embedded: dict[str, Node] = {}
    for script in _scripts(sources.values()):
        file = _shown(script.source.path, directory)
        id_, number = f"{file}::{script.name}", 1
        while id_ in embedded:
            id_ = f"{file}::{script.name}#{(number := number + 1)}"
        embedded[id_] = node_of(script, id_, file)
    # A file that a DAG names is a template, and is checked as the DAG renders it.
    templates = {node.file for node in embedded.values()}
    return embedded | {
        shown: sql_node(source.path.stem, source.code, shown)
        for shown, source in sources.items()
        if source.path.suffix.lower() not in (".py", ".lkml") and shown not in templates
    }


def _scripts(sources: Iterable[Source]) -> Iterator[EmbeddedScript]:
    by_suffix: dict[str, list[Source]] = {}
    for source in sources:
        by_suffix.setdefault(source.path.suffix.lower(), []).append(source)
    if ".py" in by_suffix:
        from dbt_grounded.project.files import python

        yield from python.scripts(by_suffix[".py"])
    if ".lkml" in by_suffix:
        from dbt_grounded.project.files import lookml

        yield from lookml.scripts(by_suffix[".lkml"])


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from sorted(file for file in path.rglob("*") if _may_hold_sql(file, path))
    elif path.exists():
        yield path
    else:
        raise GroundedError(f"There is no file or folder {path}.")


def _may_hold_sql(file: Path, folder: Path) -> bool:
    if file.suffix.lower() not in _SUFFIXES or not file.is_file():
        return False
    installed = any(part in ("site-packages", "node_modules") for part in file.relative_to(folder).parts)
    return not installed and (file.suffix.lower() != ".py" or bool(_DAG_OR_JOB.search(file.read_bytes())))


def _shown(file: Path, directory: Path) -> str:
    absolute, base = Path(os.path.normpath(file.absolute())), directory.absolute()
    return (absolute.relative_to(base) if absolute.is_relative_to(base) else file).as_posix()
