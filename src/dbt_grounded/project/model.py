"""A project as the pipeline sees it, whatever it was read from."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation

Kind = Literal["model", "snapshot", "seed", "source", "test", "operation", "file"]
"""A `test` is one that stores its failures, an `operation` a run hook, a `file` SQL from outside dbt."""

EPHEMERAL_PREFIX = "__dbt__cte__"
OUR_PACKAGE = "grounded"
"""The name of our dbt package."""
LOCK_MACRO = "default__grounded_lock_file"
PLUGIN_TEST_CODE = "-- dbt-grounded answers this test in process, without a query."
ANALYSES = "analyses.cache"


class DeclaredColumn(Struct, frozen=True, gc=False):
    """A column in dbt's YAML. A `meta` key that is true counts as a tag, one with text as a property."""

    name: str
    tags: tuple[str, ...] = ()
    properties: tuple[tuple[str, str], ...] = ()

    @property
    def path(self) -> FieldPath:
        return tuple(self.name.lower().split("."))


class Relationship(Struct, frozen=True, gc=False):
    """A `relationships` test: every value of `column` is one of the node `target`'s `field`."""

    column: FieldPath
    target: str
    field: FieldPath


class Placement(Struct, frozen=True, gc=False):
    """What `allow` may select on: only what the root dbt_project.yml gave, never a model's own config."""

    tags: tuple[str, ...] = ()
    schemas: tuple[str, ...] = ()
    group: str = ""
    access: str = ""


class Node(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    name: str
    kind: Kind
    relation: Relation = Relation("", "", "")
    production: Relation | None = None
    """Its relation in the `--state` manifest."""
    production_sql: str = ""
    """What that manifest says it was built from, if it is another table than this run's."""
    package: str = ""
    """Empty for the root project."""
    path: str = ""
    """Within its package, with forward slashes."""
    file: str = ""
    """From the project's folder, for people and editors."""
    code: str = ""
    parents: tuple[str, ...] = ()
    version: str = ""
    fqn: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """All of its dbt tags, for `--select`. Policy reads only those in `placement`."""
    ephemeral: bool = False
    python: bool = False
    columns: tuple[DeclaredColumn, ...] = ()
    placement: Placement = Placement()
    has_hooks: bool = False
    delimiter: str = ","
    added_columns: tuple[tuple[str, str], ...] = ()
    """Columns that dbt adds to a snapshot, each with the text of what it is computed from."""
    declared: Relation | None = None
    """A source's name in YAML. A part that follows the target is empty."""
    sender: str = ""
    """For one statement that was sent as a node ran: that node's id."""
    location: str = ""
    """The file reader that dbt-duckdb renders a source as."""

    @property
    def title(self) -> str:
        """The name that tells one version of a model from another."""
        return f"{self.name}_v{self.version}" if self.version else self.name

    @property
    def runs_sql(self) -> bool:
        return self.kind != "source" and (self.kind != "seed" or self.has_hooks)


class Compiled(Struct, frozen=True):
    """The SQL that building a node runs."""

    queries: tuple[str, ...] = ()
    """The one that runs now, then an incremental model's other branch. Ephemeral parents are not inlined."""
    before: tuple[str, ...] = ()
    """`sql_header` and pre-hooks."""
    after: tuple[str, ...] = ()
    """Post-hooks, and any other statements."""
    missing: str = ""
    """Why a node that should have a query has none."""
    unread: tuple[str, ...] = ()
    """Why each hook or branch that could not be rendered was not."""
    unread_branch: str = ""
    """Why only the branch of an incremental model that dbt compiled is here."""


class Project(Struct, kw_only=True):
    name: str
    directory: Path
    dialect: str
    """An adapter's or a dialect's name, as the user has it."""
    database: str = ""
    schema: str = ""
    """With `database`, where a name without qualifiers points."""
    nodes: dict[str, Node]
    compile: Callable[[Node], Compiled]
    cache_file: Path | None = None
    relationships: dict[str, list[Relationship]] = {}
    """By the id of the tested node."""
    column_tests: dict[str, dict[str, list[str]]] = {}
    """The names of the generic tests on each column, by node id and lower-case column name."""

    def children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for node in self.nodes.values():
            for parent in node.parents:
                children.setdefault(parent, []).append(node.id)
        return children

    def descendants(self, ids: Iterable[str], children: dict[str, list[str]] | None = None) -> list[str]:
        """These ids and those of all that depends on them, nearest first."""
        children = self.children() if children is None else children
        found = list(dict.fromkeys(ids))
        seen = set(found)
        for id_ in found:
            fresh = [child for child in dict.fromkeys(children.get(id_, ())) if child not in seen]
            seen.update(fresh)
            found += fresh
        return found

    def ancestry(self, ids: Iterable[str], done: Collection[str] = ()) -> Iterator[Node]:
        """These nodes and their ancestors, parents first, leaving out those that are `done`."""
        seen: set[str] = set()
        stack = [(id_, False) for id_ in reversed(list(ids))]
        while stack:
            id_, expanded = stack.pop()
            if expanded:
                yield self.nodes[id_]
            elif id_ not in seen and id_ not in done and id_ in self.nodes:
                seen.add(id_)
                stack.append((id_, True))
                stack.extend((parent, False) for parent in reversed(self.nodes[id_].parents))
