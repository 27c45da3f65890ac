"""Decides whether a build leaked, and whether a refusal had a reason. It shares no code with the gate."""

from contextlib import suppress

from tests.histories.queries import CONSTANT, MASKED, InvalidQuery, markers_in
from tests.histories.state import SNAPSHOT_COLUMNS, is_open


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


def after_a_build(state, *, from_scratch):
    """A function from a table's name to its contents if every model were built with no gate."""

    def contents_of(name):
        if name not in state.models:
            return as_it_stands(state)(name)
        model = state.models[name]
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


def unreviewed(state):
    """Markers of the columns that DataHub lacks, in a source that has lost a labelled column."""
    return {
        marker
        for table, columns in state.sources.items()
        if any(owner == table and column not in columns for owner, column in state.labels)
        for column, marker in columns.items()
        if column not in state.ingested[table]
    }


def reason_to_refuse(state, name, full_refresh):
    """Why a model could not be built, or None for a false alarm.

    It is judged on the warehouse as it stands, after a whole build, and after a build from scratch.
    """
    sensitive = state.personal | state.doubtful | unreviewed(state) | labelled_on_the_way(state)
    model = state.models[name]
    for contents_of in outcomes(state):
        try:
            result = model.query.evaluate(contents_of)
        except InvalidQuery:
            return "invalid SQL"
        table = written(state, name, result, full_refresh)
        if is_open(name) and (markers_in(result) | markers_in(table)) & sensitive:
            return "its own table"
        if model.kind != "ephemeral" and _served_by_views(state, name, table) & sensitive:
            return "a view below it"
    return None


def _served_by_views(state, name, table):
    """The markers that existing open views would serve from this one table."""

    def contents_of(other):
        if other == name:
            return table
        if other in state.views:
            return state.views[other].evaluate(contents_of)
        if other not in state.sources and other not in state.tables:
            raise InvalidQuery
        return {column: set() for column in state.sources.get(other) or state.tables[other]}

    served = set()
    for view in filter(is_open, state.views):
        with suppress(InvalidQuery):
            served |= markers_in(contents_of(view))
    return served
