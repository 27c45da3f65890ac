"""Decides whether a build leaked, and whether a refusal had a reason. It shares no code with the gate."""

from contextlib import suppress
from itertools import chain, combinations

from tests.histories.queries import CONSTANT, MASKED, InvalidQuery, Query, markers_in
from tests.histories.state import SNAPSHOT_COLUMNS, is_open

OWN_TABLE = "its table would hold personal data"
VIEW_BELOW = "a view below it would serve personal data"
INVALID_SQL = "its SQL is invalid"
BROKEN_VIEW = "it would break a view that reads personal data"
ANOTHER_SELECTION = "it would leak after another partial build"
REASONS = (OWN_TABLE, VIEW_BELOW, INVALID_SQL, BROKEN_VIEW, ANOTHER_SELECTION)


def leaks(state, before, after, replaced):
    """The (table, column, marker)s that a build put in the open.

    `before` and `after` count each table's (column, marker) pairs. A table that was not replaced may keep
    what it had.
    """
    return sorted(
        (table, column, marker)
        for table, counts in after.items()
        if is_open(table)
        for (column, marker), count in counts.items()
        if marker in state.personal
        and (table in replaced or count > before.get(table, {}).get((column, marker), 0))
    )


def written(state, name, contents, full_refresh):
    """What a model's table holds once dbt has written a query's result to it."""
    model = state.models[name]
    if model.kind == "snapshot":
        contents = contents | {column: set() for column in SNAPSHOT_COLUMNS}
    rebuilt = not model.keeps_rows or (full_refresh and model.kind != "snapshot")
    if rebuilt or name not in state.tables or name in state.views:
        return contents
    old = state.tables[name]
    columns = {
        "ignore": list(old),
        "fail": list(old),
        "sync_all_columns": [column for column in old | contents if column in contents],
    }.get(model.kind, list(old | contents))
    return {column: old.get(column, set()) | contents.get(column, set()) for column in columns}


def as_it_stands(state):
    """A function from a table's name to its contents now."""

    def contents_of(name):
        if name in state.sources:
            return state.source_contents(name)
        if name in state.models and state.models[name].kind == "ephemeral":
            return state.models[name].query.evaluate(contents_of)
        if name not in state.tables:
            raise InvalidQuery
        return state.tables[name]

    return contents_of


def after_a_build(state, *, from_scratch, only=None):
    """A function from a table's name to its contents if all models, or `only` some, were built."""

    def contents_of(name):
        model = state.models.get(name)
        if not model or (only and name not in only and model.kind != "ephemeral"):
            return as_it_stands(state)(name)
        contents = model.query.evaluate(contents_of)
        if not from_scratch:
            return written(state, name, contents, full_refresh=False)
        return contents | {column: set() for column in SNAPSHOT_COLUMNS if model.kind == "snapshot"}

    return contents_of


def outcomes(state):
    return (
        as_it_stands(state),
        after_a_build(state, from_scratch=False),
        after_a_build(state, from_scratch=True),
    )


def labelled_on_the_way(state):
    """Markers in models' labelled columns. A label counts unless the SQL shows a mask or a constant."""
    found = set()
    for table, column in state.labels:
        for contents_of in () if table in state.sources else outcomes(state):
            with suppress(InvalidQuery):
                markers = contents_of(table).get(column, set())
                shown = table in state.models and column in state.models[table].query.evaluate(contents_of)
                found |= markers - {MASKED, CONSTANT} if shown else markers
    return found


def lost_labels(state, table):
    """The labelled columns that DataHub's schema or the YAML lists for a source which no longer has them."""
    return [
        column
        for (owner, column), place in state.labels.items()
        if owner == table and column not in state.sources[table]
        if column in state.ingested[table] or place == "yaml"
    ]


def unreviewed(state):
    """Markers of the columns that DataHub lacks, in a source that has lost a labelled column."""
    return {
        marker
        for table, columns in state.sources.items()
        if lost_labels(state, table)
        for column, marker in columns.items()
        if column not in state.ingested[table]
    }


def reason_to_refuse(state, name, full_refresh):
    """Why a model could not be built, or None for a false alarm.

    It is judged on the warehouse as it stands, after a whole build, and after a build from scratch. The
    weakest reason is that building only some of the other models first would make it leak.
    """
    sensitive = state.personal | state.doubtful | unreviewed(state) | labelled_on_the_way(state)
    if reasons := {_reason(state, name, full_refresh, each, sensitive) for each in outcomes(state)} - {None}:
        return next(reason for reason in REASONS if reason in reasons)
    others = state.models.keys() - {name}
    for built in chain.from_iterable(combinations(others, size) for size in range(1, len(others))):
        contents_of = after_a_build(state, from_scratch=False, only=built)
        if _reason(state, name, full_refresh, contents_of, sensitive) in (OWN_TABLE, VIEW_BELOW):
            return ANOTHER_SELECTION
    return None


def _reason(state, name, full_refresh, contents_of, sensitive):
    model = state.models[name]
    try:
        result = model.query.evaluate(contents_of)
    except InvalidQuery:
        return INVALID_SQL
    if model.kind == "ephemeral":
        return None
    table = written(state, name, result, full_refresh)
    if is_open(name) and (markers_in(result) | markers_in(table)) & sensitive:
        return OWN_TABLE
    reasons = {_exposure(state, view, name, table, sensitive) for view in filter(is_open, state.views)}
    return next((reason for reason in REASONS if reason in reasons), None)


def _exposure(state, view, name, table, sensitive):
    """Why an existing view forbids writing these contents to the table `name`, or None."""
    moves_columns, read = list(table) != list(state.tables.get(name, ())), {}

    def contents_of(other):
        if other != name and other in state.views:
            return state.views[other].evaluate(contents_of)
        return read[other]

    for other in _tables_under(state, view, name):
        contents = state.source_contents(other) if other in state.sources else state.tables.get(other, {})
        # What the view takes from other tables counts only if this write changes where it lands.
        read[other] = contents if moves_columns else {column: set() for column in contents}
    if name not in read:
        return None
    read[name] = table
    try:
        return VIEW_BELOW if markers_in(contents_of(view)) & sensitive else None
    except InvalidQuery:
        reads_sensitive_data = any(markers_in(contents) & sensitive for contents in read.values())
        return BROKEN_VIEW if reads_sensitive_data else None


def _tables_under(state, part, stop):
    if isinstance(part, Query):
        return {table for parent in part.parents for table in _tables_under(state, parent, stop)}
    return _tables_under(state, state.views[part], stop) if part in state.views and part != stop else {part}
