"""Selects models with dbt's `--select` syntax, without importing dbt."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import translate
from functools import partial
from pathlib import PurePosixPath

from dbt_grounded.common.names import nearest
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.model import SEMANTIC_KINDS, Node
from dbt_grounded.project.project import Project

_SELECTOR = re.compile(
    r"(?P<at>@)?((?P<up>\d*)\+)?((?P<method>[\w.]+):(?![\\/]))?(?P<value>.*?)(\+(?P<down>\d*))?", re.DOTALL
)


def select(project: Project, selectors: Iterable[str]) -> set[str]:
    """The ids of the selected nodes that run SQL.

    A space is a union and a comma an intersection. A selector that matches nothing is an error, so that a
    typo cannot turn a check off.
    """
    selected: set[str] = set()
    for text in selectors:
        # A file's name may contain a space, a comma or a plus sign.
        named = {node.id for node in project.nodes.values() if text == node.file and node.runs_sql}
        selected |= named
        for selector in () if named else text.split() or [text]:
            found = set.intersection(*(_matching(project, part) for part in selector.split(",")))
            found = {id_ for id_ in found if project.nodes[id_].runs_sql}
            if not found:
                raise GroundedError(f"No model matches `{selector}`.")
            selected |= found
    return selected


def _matching(project: Project, selector: str) -> set[str]:
    parts = _SELECTOR.fullmatch(selector)
    assert parts
    method, value = parts["method"], parts["value"]
    names_of = _METHODS.get(method)
    if not names_of:
        supported = ", ".join(f"{name}:" for name in _METHODS if name)
        raise GroundedError(
            f"The selector method `{method}:` is not supported. Use a name, a path or one of {supported} "
            "Or pass the names that `dbt ls --output name` prints."
        )
    pattern = value.replace("\\", "/").removeprefix("./").rstrip("/")
    is_match = re.compile(translate(pattern)).match
    found = {node.id for node in project.nodes.values() if any(map(is_match, names_of(node, project)))}
    if not found:
        known = (
            name
            for node in project.nodes.values()
            for name in (names_of(node, project) if method else [node.title] * node.runs_sql)
        )
        hint = "".join(f" Did you mean `{name}`?" for name in nearest(value, known, limit=1))
        raise GroundedError(f"No model matches `{selector}`.{hint}")
    up, down = parts["up"], parts["down"]
    if up is None and down is None and not parts["at"]:
        return found
    parents = {id_: node.parents for id_, node in project.nodes.items()}
    if parts["at"]:
        reached = _walk(_walk(found, project.children(), ""), parents, "")
    else:
        reached = _walk(found, parents, up) | _walk(found, project.children(), down)
    return reached & project.nodes.keys()


def _walk(start: set[str], edges: Mapping[str, Sequence[str]], depth: str | None) -> set[str]:
    """`depth` is the number beside the plus sign: empty for no limit, and None if there is no sign."""
    reached, frontier = set(start), start
    for _ in range(0 if depth is None else int(depth) if depth else len(edges)):
        frontier = {other for id_ in frontier for other in edges.get(id_, ())} - reached
        if not frontier:
            break
        reached |= frontier
    return reached


def _by_fqn(node: Node, project: Project) -> list[str]:
    """`shop.staging.orders` is matched by each of its prefixes, with or without the package."""
    if node.kind == "source":
        return []
    prefixes = (node.fqn[start:end] for start in (0, 1) for end in range(start + 1, len(node.fqn) + 1))
    versioned = [f"{node.name}.v{node.version}"] if node.version else []
    return [node.title, node.name, node.id, *versioned, *map(".".join, prefixes)]


def _by_path(node: Node, project: Project) -> list[str]:
    parts = node.file.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _by_file(node: Node, project: Project) -> list[str]:
    file = PurePosixPath(node.file)
    return [file.name, file.stem]


def _by_source(node: Node, project: Project) -> list[str]:
    if node.kind != "source":
        return []
    _, package, source, table = node.id.split(".", 3)
    return [source, f"{source}.{table}", f"{package}.{source}.{table}"]


def _by_semantic_name(kind: str, node: Node, project: Project) -> list[str]:
    return [node.name.partition(":")[2], node.id.partition(".")[2]] if node.kind == kind else []


def _by_anything(node: Node, project: Project) -> list[str]:
    file_name = [node.file.rpartition("/")[2]]
    return [*_by_fqn(node, project), *_by_path(node, project), *file_name]


_METHODS: dict[str | None, Callable[[Node, Project], Iterable[str]]] = {
    None: _by_anything,
    "tag": lambda node, _: node.tags,
    "path": _by_path,
    "file": _by_file,
    "fqn": _by_fqn,
    "source": _by_source,
    **{kind: partial(_by_semantic_name, kind) for kind in SEMANTIC_KINDS},
    "package": lambda node, project: [node.package] if node.package else [project.name, "this"],
}
