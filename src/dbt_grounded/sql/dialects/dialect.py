"""The ways in which engines differ when they resolve names."""

from typing import Literal

from msgspec import Struct

from dbt_grounded.sql.dialects.keywords import words

Quirk = Literal[
    "alias qualifier",  # `alias.total` names a select alias, and `total.field` does not
    "aliases hide tables",  # in `FROM a AS b, b AS c`, both are the table `a`
    "aliases in from",  # a lateral function's arguments see select aliases
    "array spreads by alias",  # UNNEST with one name for an array of rows keeps each row whole
    "casts by name",  # a cast of a struct pairs fields by their names
    "dual",  # `dual` is a table with no columns
    "generators in select",  # `explode` and similar functions may return several columns in a select list
    "in a table",  # `a IN name` may name a table
    "keys win",  # a USING column is never ambiguous with a later table's
    "names survive aliases",  # a table keeps its own name beside its alias
    "nested columns",  # `tags.label` may be one column
    "numbered columns",  # `$1` is the first column
    "pivots take the join",  # after `a CROSS JOIN b`, PIVOT and UNPIVOT apply to both
    "quoted paths",  # a table named by a path in one pair of quotes goes by the whole path
    "right joins swap",  # RIGHT JOIN ... USING lists the right table first
    "row values",  # `VALUES ROW(1, 2)` is two columns
    "rows before columns",  # a table's name wins over a column of that name
    "scalars in from",  # any function may appear in FROM, where a single column is that function's value
    "schema grants reach tables",  # a privilege on a schema or a catalog applies to its tables
    "select assigns",  # `SELECT @a = b` sets a variable
    "semi joins keep both",  # the right table of a SEMI or ANTI join stays in scope
    "sorts by one output",  # ORDER BY prefers an output only for a bare alias or a unique output name
    "temporary in schema",  # a temporary table has a schema, and hides a table of its name there
    "time windows",  # `GROUP BY window(...)` makes a column `window`
    "twins agree",  # a subquery may give one value twice under one name
    "typed values",  # `VALUES('a Int8', (1))` names its columns
    "unnamed subqueries",  # a subquery with no alias is `unnamed_subquery`
    "unnest in select",  # `unnest` of a struct gives a column for each field
    "use names a database",  # `USE a` does not mean a schema
    "using settles names",  # no name is ambiguous among the tables up to the last USING
]
"""A behaviour that only one or two engines have."""


class Dialect(Struct, frozen=True, kw_only=True):
    """The defaults are standard SQL, without regard to letter case."""

    grammar: str
    """The name of the sqlglot dialect that parses it."""

    has_databases: bool = True
    catalog_dot_table: bool = False
    """`a.b` may be a catalog's table as well as a schema's."""
    reads_files: bool = False
    """A file path may be used in place of a table."""
    metadata_separator: Literal["$", ".", None] = None
    """What joins a table's name to that of its metadata, as in `orders$files`."""
    folds: Literal["upper", "lower", "never", None] = None
    """How the case of an unquoted name is folded. None if names are always case-insensitive."""

    aliases_in: frozenset[str] = words("order")
    """The clauses that can use select aliases (`subquery`: subqueries in the select list). Columns win."""
    outputs_first_in: frozenset[str] = words("order")
    """The clauses where a result column wins over an input column."""
    bare_aliases_only: bool = False
    """An alias must be the whole GROUP BY or ORDER BY term, not part of an expression."""
    aliases_anywhere: bool = False
    """Any expression can be named, and the name wins everywhere in the query."""

    whole_rows: bool = False
    """A table's name can be used as a value, which is its whole row."""
    dotted_fields: bool = False
    """`column.field` needs no parentheses."""
    type_properties: frozenset[str] = frozenset()
    """The names that may follow a column's, where it has no fields: those of spatial types."""
    methods: bool = False
    """`column.f()` passes the column to `f`."""
    json_arrows: bool = False
    """`a -> b` among a function's arguments may be a JSON path rather than a lambda."""
    paths_in_from: bool = False
    """`FROM t, t.items` unnests."""
    unnest: Literal["columns", "fields", "value"] = "columns"
    """An array of structs gives one column, a column for each field, or a row that is the struct."""
    implicit_lateral: bool = False
    skips_unused_ctes: bool = False
    """The engine does not check a CTE that nothing reads."""
    forward_ctes: bool = False
    """A CTE may read a later one: under RECURSIVE, or always with `aliases_anywhere`."""
    first_column_wins: bool = False
    """Between two tables, or within one, a name is never ambiguous."""
    loose_stars: tuple[str, ...] = ()
    """The modifiers of a star that may name a column that is not there."""
    orders_by_any_branch: bool = True
    """ORDER BY after a set operation may repeat a branch's select item."""
    implicit_recursion: bool = False
    commas_bind_loosely: bool = False
    """In `a, b JOIN c ON ...` the condition cannot see `a`."""
    using_columns_first: bool = True
    using_hides_keys: bool = False
    """A USING column is left out of `t.*`."""
    renames_duplicates: bool = False
    """A subquery's second `id` is `id_1`."""
    needs_semicolons: bool = True

    unnamed: Literal["text", "duckdb", "function", "position"] = "text"
    """How a result column without an alias gets its name."""
    numbered: str = "_col{0}"
    """The pattern for a name given by position: {0} counts from zero and {1} from one."""
    values_column: str = "column{1}"
    unpivot_values_first: bool = False

    date_part_at: dict[str, int] = {}
    """The functions that take a bare `day` or `month`, with the position of that argument."""
    pseudo_columns: frozenset[str] = frozenset()
    """Hidden columns that every stored table has."""
    pseudo_prefixes: tuple[str, ...] = ()
    niladic: frozenset[str] = frozenset()
    """Functions that need no parentheses, besides the standard ones."""
    sequences: bool = False
    """`name.nextval` is a sequence."""
    system_schemas: frozenset[str] = frozenset()
    system_databases: frozenset[str] = frozenset()
    system_prefixes: tuple[str, ...] = ()
    """How the names start of system tables that need no schema."""

    quirks: tuple[Quirk, ...] = ()

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks
