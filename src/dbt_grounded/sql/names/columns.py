"""Resolves a column's name to its value, and records the reference or the mistake."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from sqlglot import exp

from dbt_grounded.sql.dialects import NILADIC
from dbt_grounded.sql.facts import Bucket, Flow, Mistake, Reference
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed, either, mix

Parts = Sequence[exp.Expr]
"""The identifiers of a dotted name."""

Match = tuple[TableSource, NamedValue]

_ROW_FUNCTIONS = ("row_to_json", "to_json", "to_jsonb")
"""Postgres reads `t.f` as `f(t)`."""
_NO_ORIGIN = Flow(-1, ())
_HIERARCHY_COLUMNS = ("level", "connect_by_isleaf", "connect_by_iscycle")


def plain_column(node: exp.Column, scope: Scope) -> NamedValue | None:
    """A fast path for most names: `a` or `t.a`, with one match in the innermost scope."""
    args = node.args
    name, table = args["this"], args.get("table")
    if type(name) is not exp.Identifier or scope.bound or scope.outputs or scope.definitions:
        return None
    if table is None:
        sources, first = scope.sources, name
    elif args.get("db") is None:
        sources, first = scope.named.get(table.args["this"].lower()) or [], table
    else:
        return None
    text, found = name.args["this"], None
    lower = text.lower()
    if table is None and lower in scope.named:
        return None
    for candidate in sources:
        rows = candidate.rows
        if columns := (rows.index or rows.indexed()).get(lower):
            if found or len(columns) > 1:
                return None
            found, source = columns[0], candidate
    script = scope.script
    if found is None or (found.spelling and found.spelling != script.spelling(name)):
        return None
    if source.spelling and table and source.spelling != script.spelling(table):
        return None
    try:
        start, end = first._meta["start"], name._meta["end"] + 1  # type: ignore[index]
    except (KeyError, TypeError):
        return None
    script.offset = start
    origin = found.value.source or _NO_ORIGIN
    bucket: Bucket = "local" if source.table < 0 else "verified"
    script.references[start] = Reference("column", bucket, text, start, end, origin.table, origin.path)
    return found


def resolve(parts: Parts, scope: Scope) -> Value:
    value = find(parts, scope)
    return _unknown(parts, scope) if value is None else value


def find(parts: Parts, scope: Scope) -> Value | None:
    """Looks from the innermost scope outwards. Records nothing when there is no such column."""
    script = scope.script
    lower = parts[0].name.lower()
    if scope.bound and lower in scope.bound:
        return _fields(scope.bound[lower], parts, 1, "local", script)
    dotted = len(parts) > 1
    may_be_column = not dotted or script.dialect.dotted_fields or _is_property(parts[1], script)
    unsure: list[TableSource] = []
    level: Scope | None = scope
    while level:
        if dotted and (value := _qualified(parts, level)) is not None:
            return value
        if may_be_column and (value := _unqualified(parts, lower, scope, level, unsure)) is not None:
            return value
        level = level.parent
    if _is_keyword(parts, scope):
        return NOTHING
    if len(parts) > 1 and (value := _reserved_qualifier(parts, scope)):
        return value
    if (value := script.variable(lower)) and not (dotted and sources_named(parts[:1], scope)):
        return _fields(value, parts, 1, "local", script) if dotted else value
    if unsure and not (dotted and sources_named(parts[:1], scope)):
        return _unchecked(unsure, parts, 0, script)
    return None


def _is_property(name: exp.Expr, script: ScriptState) -> bool:
    return name.name.lower() in script.dialect.type_properties


def sources_named(qualifier: Parts, scope: Scope) -> list[TableSource]:
    for level in _outwards(scope):
        if sources := _sources_here(qualifier, level):
            return sources
    return []


def matching(rows: Rows, name: exp.Expr, script: ScriptState) -> list[NamedValue]:
    found = rows.named(name.name.lower())
    if not found:
        return []
    if script.dialect.folds is None:
        return found
    spelling = script.spelling(name)
    return [column for column in found if column.spelling in (None, spelling)]


def field(value: Value, name: exp.Expr, script: ScriptState) -> Value:
    """A struct's field, after an expression that is not just a name."""
    return _fields(value, [name], 0, "verified" if value.source else "local", script)


def unknown_qualifier(qualifier: Parts, last: exp.Expr, scope: Scope) -> None:
    script = scope.script
    reference = Reference("table", "hallucinated", qualifier[-1].name, *script.span(qualifier[0], last))
    script.references[reference.offset] = reference
    names = tuple(dict.fromkeys(s.name for level in _outwards(scope) for s in _all_named(level)))
    # One forgotten join is one mistake, however many of its columns are named.
    script.mistakes.setdefault(
        (reference.name.lower(), names), Mistake("unknown-table", reference, names, names)
    )


def _unqualified(
    parts: Parts, lower: str, start: Scope, level: Scope, unsure: list[TableSource]
) -> Value | None:
    script, name = level.script, parts[0]
    if level.outputs and (outputs := matching(level.outputs, name, script)):
        if script.dialect.bare_aliases_only and len({output.value.source for output in outputs}) > 1:
            return _matched([(TableSource("", level.outputs), output) for output in outputs], parts, 0, level)
        return _fields(either([output.value for output in outputs]), parts, 1, "local", script)
    if level.definitions and (value := level.definitions(name.name, start)) is not None:
        return _fields(value, parts, 1, "local", script)
    matches = [(s, c) for s in level.sources if s.rows.named(lower) for c in matching(s.rows, name, script)]
    if matches and not _means_the_table(parts, lower, matches[0][1], level):
        value = _matched(matches, parts, 0, level, maybe_nearer=bool(unsure))
    else:
        unsure += [source for source in level.sources if source.rows.rest is not None]
        value = _not_a_column(
            parts, lower, level.aliases or (level.subquery_aliases if level is not start else None), level
        )
        if value is None:
            return None
    # An open table in a nearer scope would win if it had such a column.
    return either([value, *(source.rows.unnamed(lower) for source in unsure)]) if unsure else value


def _means_the_table(parts: Parts, lower: str, column: NamedValue, level: Scope) -> bool:
    """Whether a name that matches both a column and a table means the table."""
    if lower not in level.named:
        return False
    if len(parts) > 1:
        return column.value.is_scalar
    return level.script.dialect.has("rows before columns") and not any(lower in s.keys for s in level.sources)


def _not_a_column(
    parts: Parts, lower: str, aliases: dict[str, NamedValue] | None, level: Scope
) -> Value | None:
    script = level.script
    has_fields = len(parts) == 1 or not script.dialect.has("alias qualifier")
    alias = aliases.get(lower) if aliases and has_fields else None
    if len(parts) == 1 and lower in level.named:
        source = level.named[lower][-1]
        if source.value or script.dialect.whole_rows:
            row = source.value or level.expand(source).as_struct()
            return _fields(either([row, alias.value]) if alias else row, parts, 1, "local", script)
    if alias and alias.spelling in (None, script.spelling(parts[0])):
        return _fields(alias.value, parts, 1, "local", script)
    if level.later_aliases and (value := level.later_aliases(script.key(parts[0]), level)):
        return _fields(value, parts, 1, "local", script)
    if not lower.isidentifier():
        guessed = [c.value for source in level.sources for c in source.rows.columns if c.guessed]
        if guessed:
            return _fields(computed(mix(guessed)), parts, 1, "local", script)
    if len(parts) > 1 and script.dialect.has("nested columns"):
        nested = f"{lower}.{parts[1].name.lower()}"
        if matches := [(s, c) for s in level.sources for c in s.rows.named(nested) or ()]:
            return _matched(matches, parts, 1, level)
    return None


def _qualified(parts: Parts, level: Scope) -> Value | None:
    script = level.script
    for at in range(min(len(parts) - 1, 3), 0, -1):
        sources = _sources_here(parts[:at], level)
        if not sources:
            continue
        name = parts[at]
        if matches := [(s, c) for s in sources for c in matching(s.rows, name, script)]:
            return _matched(matches, parts, at, level)
        if _is_pseudo_column(name.name.lower(), sources, script):
            return NOTHING
        if name.name.lower() in _ROW_FUNCTIONS and script.dialect.whole_rows:
            return computed(level.expand(sources[0]).mixed())
        if (value := sources[0].value) and (value.fields or value.flows or script.dialect.dotted_fields):
            return _fields(value, parts, at, "local", script)
        if unsure := [source for source in sources if source.rows.rest is not None]:
            return _unchecked(unsure, parts, at, script)
        if not name.name.isidentifier() and (guessed := [c for c in sources[0].rows.columns if c.guessed]):
            return _fields(computed(mix(c.value for c in guessed)), parts, at + 1, "local", script)
    return None


def _sources_here(qualifier: Parts, level: Scope) -> list[TableSource]:
    sources = level.named.get(qualifier[-1].name.lower())
    if not sources:  # In BigQuery, a table's name may be a whole path.
        return level.named.get(".".join(part.name.lower() for part in qualifier), [])
    if len(sources) > 1:
        sources = [source for source in sources if not source.behind_alias] or sources
    if level.script.dialect.folds:
        spelling = level.script.spelling(qualifier[-1])
        sources = [source for source in sources if source.spelling in (None, spelling)]
    if len(qualifier) > 1:
        written = {part.name.lower() for part in qualifier[:-1]}
        sources = [
            s
            for s in sources
            if s.relation and (written <= {*s.relation.folded()[:2]} or not s.relation.schema)
        ]
    return sources


def _matched(matches: list[Match], parts: Parts, at: int, level: Scope, maybe_nearer: bool = False) -> Value:
    script = level.script
    if len(matches) > 1 and script.dialect.has("keys win"):
        matches = [(s, c) for s, c in matches if c.name.lower() in s.keys] or matches
    source, column = matches[0]
    bucket: Bucket = "verified" if source.table >= 0 else "local"
    if len(matches) == 1 or _first_wins(matches, level):
        return _fields(column.value, parts, at + 1, bucket, script)
    value = either([column.value for _, column in matches])
    if maybe_nearer or _settled_by_using(matches[-1][0], level):
        return _fields(value, parts, at + 1, bucket, script)
    reference = _refer(parts, at, "hallucinated", script)
    owners = tuple(source.name for source, _ in matches)
    candidates = tuple(f"{source.name}.{column.name}" for source, column in matches if source.name)
    script.mistakes[reference.offset, reference.name] = Mistake(
        "ambiguous-column", reference, owners, candidates
    )
    return value


def _first_wins(matches: list[Match], level: Scope) -> bool:
    dialect, (source, column) = level.script.dialect, matches[0]
    if any(other is not source for other, _ in matches):
        if dialect.has("aliases hide tables") and all(other.value is column.value for _, other in matches):
            return True
        has_using = any(each.keys for each in level.sources)  # Its merged columns are not a table.
        return dialect.first_column_wins and sum(bool(s.name) or not has_using for s in level.sources) < 3
    are_twins = dialect.has("twins agree") and all(c.value.flows == column.value.flows for _, c in matches)
    return dialect.first_column_wins or source.table >= 0 or are_twins


def _settled_by_using(last: TableSource, level: Scope) -> bool:
    """Snowflake silently takes one of the columns, and does not document which."""
    later = dropwhile(lambda source: source is not last, level.sources)
    return level.script.dialect.has("using settles names") and any(source.keys for source in later)


def _unchecked(sources: list[TableSource], parts: Parts, at: int, script: ScriptState) -> Value:
    lower = parts[at].name.lower()
    bucket: Bucket = "orphaned" if any(source.rows.orphaned for source in sources) else "unchecked"
    _refer(parts, at, bucket, script, sources[0].table if len(sources) == 1 else -1)
    value = either([source.rows.unnamed(lower) for source in sources])
    return value if at == len(parts) - 1 else computed(value.mixed())


def _fields(value: Value, parts: Parts, start: int, bucket: Bucket, script: ScriptState) -> Value:
    """Follows `parts[start:]` into the value, and records the whole name as one reference."""
    origin = value.source
    for at in range(start, len(parts)):
        member = value.member(parts[at].name)
        if member is None:
            reference = _refer(parts, at, "hallucinated", script, origin.table if origin else -1)
            owner = ".".join(part.name for part in parts[:at])
            names = tuple(column.name for column in value.members().columns)
            script.mistakes[reference.offset] = Mistake(
                "unknown-column", reference, (owner,) if owner else (), names
            )
            return NOTHING
        value, origin = member, member.source or origin
    offset, end = script.span(parts[0], parts[-1])
    table, path = (origin.table, origin.path) if origin else (-1, ())
    script.references[offset] = Reference("column", bucket, parts[-1].name, offset, end, table, path)
    return value


def _refer(parts: Parts, at: int, bucket: Bucket, script: ScriptState, table: int = -1) -> Reference:
    name = parts[at].name
    offset, end = script.span(parts[0], parts[-1])
    path = (name.lower(),) if table >= 0 and bucket != "hallucinated" else ()
    reference = script.references[offset] = Reference("column", bucket, name, offset, end, table, path)
    return reference


def _unknown(parts: Parts, scope: Scope) -> Value:
    at, sources = 0, [source for level in _outwards(scope) for source in level.sources]
    if len(parts) > 1:
        at = next((n for n in range(len(parts) - 1, 0, -1) if sources_named(parts[:n], scope)), 0)
        if not at:
            unknown_qualifier(parts[:-1][:3], parts[-1], scope)
            return NOTHING
        sources = sources_named(parts[:at], scope)
    table = sources[0].table if len(sources) == 1 else -1
    reference = _refer(parts, at, "hallucinated", scope.script, table)
    names = [column.name for source in sources for column in source.rows.columns]
    names += [alias.name for alias in (scope.aliases or {}).values() if not at]
    searched = tuple(dict.fromkeys(source.name for source in sources if source.name))
    scope.script.mistakes[reference.offset] = Mistake(
        "unknown-column", reference, searched, tuple(dict.fromkeys(names))
    )
    return NOTHING


def _is_keyword(parts: Parts, scope: Scope) -> bool:
    """A word that only looks like a column."""
    dialect, lower = scope.script.dialect, parts[0].name.lower()
    if _is_pseudo_column(lower, [s for level in _outwards(scope) for s in level.sources], scope.script):
        return True
    if not parts[0].args.get("quoted") and (
        lower in NILADIC or lower in dialect.niladic or lower == "default"
    ):
        return len(parts) == 1
    if len(parts) > 1:
        return dialect.sequences and parts[-1].name.lower() == "nextval"
    if lower in _HIERARCHY_COLUMNS:
        select = parts[0].find_ancestor(exp.Select)
        return bool(select and select.args.get("connect"))
    return False


def _is_pseudo_column(lower: str, sources: list[TableSource], script: ScriptState) -> bool:
    if lower in script.dialect.pseudo_columns:
        return any(source.stored for source in sources)
    return lower.startswith(script.dialect.pseudo_prefixes)


def _reserved_qualifier(parts: Parts, scope: Scope) -> Value | None:
    """DuckDB's `alias.name`, and Databricks' `session.variable`."""
    if parts[-2].name.lower() == "session" and scope.script.dialect.grammar == "databricks":
        return scope.script.variable(parts[-1].name) or NOTHING
    alias = (scope.aliases or {}).get(parts[1].name.lower())
    if alias and parts[0].name.lower() == "alias" and scope.script.dialect.has("alias qualifier"):
        return _fields(alias.value, parts, 2, "local", scope.script)
    return None


def _outwards(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.parent


def _all_named(level: Scope) -> Iterator[TableSource]:
    for sources in level.named.values():
        yield from sources
