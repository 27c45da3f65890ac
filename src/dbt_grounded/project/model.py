"""A project's nodes and their SQL, as the pipeline sees them."""

from typing import Literal, get_args

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation

SemanticKind = Literal["semantic_model", "metric", "saved_query"]
Kind = Literal["model", "snapshot", "seed", "source", "test", "operation", "function", "file", SemanticKind]
"""A `test` is one that stores its failures, an `operation` a run hook, a `file` SQL from outside dbt."""

SEMANTIC_KINDS = get_args(SemanticKind)
EPHEMERAL_PREFIX = "__dbt__cte__"
OUR_PACKAGE = "grounded"
"""The name of our dbt package."""
LOCK_FILE = "grounded_lock.sql"
LOCK_MACRO = "default__grounded_lock_file"
PLUGIN_TEST_CODE = "-- dbt-grounded answers this test in process, without a query."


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
    moved_to: tuple[str, ...] = ()
    """The names of its schema, when the model's own config chose that."""


class Export(Struct, frozen=True, gc=False):
    """A table or a view that a saved query's result is written to."""

    name: str
    relation: Relation
    declared: str
    """The parts of the relation that the YAML gives, which are the same in every target."""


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
    materialized: str = ""
    access: str = ""
    grantees: tuple[str, ...] = ()
    """Those whom its `grants` config lets read it."""
    masked_columns: tuple[str, ...] = ()
    """Those that its config has the warehouse mask, in lower case."""
    is_view: bool = False
    """The warehouse keeps it up to date with its inputs."""
    accumulates: bool = False
    """A build may keep the rows, the columns or the definition that an earlier one wrote."""
    exports: tuple[Export, ...] = ()

    @property
    def is_semantic(self) -> bool:
        """It is defined in YAML, and its `code` is a query that we wrote for it."""
        return self.kind in SEMANTIC_KINDS

    @property
    def title(self) -> str:
        """The name that tells one version of a model from another."""
        return f"{self.name}_v{self.version}" if self.version else self.name

    @property
    def runs_sql(self) -> bool:
        return self.kind not in ("source", "function") and (self.kind != "seed" or self.has_hooks)


class Exposure(Struct, frozen=True, gc=False):
    """A dbt exposure: a dashboard or an application that reads these nodes."""

    name: str
    owner: str
    parents: tuple[str, ...]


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
    unknown_materialization: str = ""
    """Why the model may hold any column of its parents, whatever its query selects."""
    unread_materialization: str = ""
    """Why the statements that build the model from its query are not here."""
    feeds: Relation | None = None
    """Another table that the warehouse keeps inserting the query's rows into."""
