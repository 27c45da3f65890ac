"""SQL that belongs to no dbt project."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.model import Compiled, Node


def sql_node(name: str, sql: str, file: str = "") -> Node:
    return Node(id=file or name, name=name, kind="file", path=file, file=file, code=sql)


def compile_file(node: Node) -> Compiled:
    return Compiled((node.code,))


def read_files(paths: Iterable[Path], directory: Path) -> dict[str, Node]:
    """A node for each file, and for each .sql file below a folder, named from `directory`."""
    nodes = (
        sql_node(file.stem, _read(file), _shown(file, directory)) for path in paths for file in _files(path)
    )
    return {node.id: node for node in nodes}


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from sorted(file for file in path.rglob("*.[sS][qQ][lL]") if file.is_file())
    elif path.exists():
        yield path
    else:
        raise GroundedError(f"There is no file or folder {path}.")


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise GroundedError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _shown(file: Path, directory: Path) -> str:
    absolute, base = Path(os.path.normpath(file.absolute())), directory.absolute()
    return (absolute.relative_to(base) if absolute.is_relative_to(base) else file).as_posix()
