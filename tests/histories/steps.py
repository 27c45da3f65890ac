"""What can happen between two builds. Each step changes the state and returns a line that says how."""

from contextlib import suppress

from tests.histories.oracle import after_a_build, lost_labels, unreviewed
from tests.histories.queries import InvalidQuery, Item, Query, copies
from tests.histories.state import INCREMENTAL, PERSONAL_NAMES, SNAPSHOT_COLUMNS, Model, is_open

KINDS = ("table",) * 4 + ("view",) * 5 + INCREMENTAL + INCREMENTAL[1:3] + ("snapshot", "ephemeral") * 2
SOURCE_COLUMNS = ("phone", "tier", "plan", "channel", "segment", "detail", "memo", "extra", "misc", "info")
OUTPUT_COLUMNS = ("email", "country", "code", "kind", "status")


def start(state, dice):
    """A clean project, whose first model reads personal data."""
    for table, columns in {"customers": ("email", "country"), "leads": ("status", "region")}.items():
        state.sources[table] = {column: f"<{table}.{column}>" for column in ("id", *columns)}
        state.ingested[table] = list(state.sources[table])
    state.labels["customers", "email"] = "schema"
    state.personal.add("<customers.email>")
    count = dice.randint(3, 5)
    for rank in range(count):
        layer = "stg" if rank == 0 or (rank < count - 1 and dice.random() < 0.6 / rank) else "mart"
        name = f"{layer}_{rank}a"
        for _ in range(40):
            state.models[name] = Model(_new_query(state, dice, name), dice.choice(KINDS))
            for _ in range(dice.randint(0, 2)):
                _edit(state, dice, name)
            repair(state)
            if not _leaks_by_its_sql(state) and (rank or state.carries_personal_data(_output(state, name))):
                break
    if dice.random() < 0.4:
        clean_and_widen(state, dice)


def edit_model(state, dice):
    """Most edits leave the project's SQL clean, since only then does the verdict depend on the warehouse."""
    models = dict(state.models)
    for _ in range(dice.choice([1, 6, 6])):
        state.models = dict(models)
        name = dice.choice(sorted(models))
        _edit(state, dice, name)
        repair(state)
        if state.models != models and not _leaks_by_its_sql(state):
            break
    return f"edit {name}"


def clean_and_widen(state, dice):
    """A model stops carrying personal data, and one of its readers starts to select everything."""
    carriers = [name for name in state.models if state.carries_personal_data(_output(state, name))]
    if not carriers:
        return edit_model(state, dice)
    name = dice.choice(carriers)
    output, how, items = _output(state, name), dice.choice(["mask", "drop", "constant"]), []
    for item in _items(state, name):
        if not output.get(item.name, set()) & state.personal:
            items.append(item)
        elif how != "drop":
            items.append(item._replace(masked=True) if how == "mask" else Item(item.name))
    _set_query(state, name, items=tuple(items))
    if later := [other for other in state.models if is_open(other) and _rank(other) > _rank(name)]:
        _set_query(state, dice.choice(later), parents=(name,), items=())
    return f"{how} the personal columns of {name}"


def expose(state, dice):
    """A staging model goes back to selecting everything, whatever its readers then carry."""
    name = dice.choice([name for name in sorted(state.models) if not is_open(name)] or sorted(state.models))
    _set_query(state, name, items=())
    return f"select everything in {name}"


def change_materialization(state, dice):
    name = dice.choice(sorted(state.models))
    # dbt cannot turn a table or view of another kind into a snapshot.
    kind = dice.choice([kind for kind in KINDS if kind != "snapshot" or name not in state.tables])
    state.models[name] = state.models[name]._replace(kind=kind)
    return f"make {name} {kind}"


def rename_model(state, dice):
    """Its readers follow it or stay with the old table. A second rename goes back to the first table."""
    old = dice.choice(sorted(state.models))
    new = old[:-1] + ("b" if old.endswith("a") else "a")
    state.models[new] = state.models.pop(old)
    if old in state.tables and dice.random() < 0.4:
        _ingest_table(state, old)
        return f"rename {old} to {new}, and go on reading its table"
    for name, model in state.models.items():
        _set_query(state, name, parents=tuple(new if each == old else each for each in model.query.parents))
    return f"rename {old} to {new}"


def delete_model(state, dice):
    built = sorted(state.models.keys() & state.tables.keys())
    if len(state.models) <= 3 or not built:
        return rename_model(state, dice)
    name = dice.choice(built)
    del state.models[name]
    _ingest_table(state, name)
    return f"delete {name}"


def add_source_column(state, dice):
    tables = dice.choice([["customers"], ["leads"], ["customers", "leads"], ["customers", "leads"]])
    added = []
    for table in tables:
        column = _unused_name(state, dice, table, SOURCE_COLUMNS + ("phone",) * 3)
        marker = state.sources[table][column] = f"<{table}.{column}>"
        if column in PERSONAL_NAMES:
            state.personal.add(marker)
        elif dice.random() < 0.3:
            state.labels[table, column] = dice.choice(["edited", "yaml"])
            state.personal.add(marker)
        added.append(f"{table}.{column} (label: {state.labels.get((table, column))})")
    return f"add {' and '.join(added)}"


def rename_source_column(state, dice):
    """The models that name the column follow it. DataHub and the YAML do not, until the next ingestion."""
    table = dice.choice(sorted(state.sources))
    columns = state.sources[table]
    old, new = dice.choice(list(columns)[1:]), _unused_name(state, dice, table, SOURCE_COLUMNS[1:])
    marker = f"<{table}.{new}>"
    if columns[old] in unreviewed(state):
        state.doubtful.add(columns[old])
    state.sources[table] = dict((new, marker) if each[0] == old else each for each in columns.items())
    # The new name can only be suspected if DataHub's schema or the YAML has lost a labelled column.
    if columns[old] in state.personal and lost_labels(state, table):
        state.personal.add(marker)
    for name, model in state.models.items():
        if model.query.parents[0] == table:
            items = [
                item._replace(inputs=tuple(new if each == old else each for each in item.inputs))
                for item in model.query.items
            ]
            _set_query(state, name, items=tuple(items))
    return f"rename {table}.{old} to {new}"


def reorder_source_columns(state, dice):
    table = dice.choice(sorted(state.sources))
    key, first, *rest = state.sources[table].items()
    rest.insert(dice.randint(1, len(rest)), first)
    state.sources[table] = dict([key, *rest])
    return f"reorder {table} to {', '.join(state.sources[table])}"


def label_source_column(state, dice):
    table = dice.choice(sorted(state.sources))
    column = dice.choice(list(state.sources[table])[1:])
    places = ["edited", "yaml"] + ["schema"] * (column in state.ingested[table])
    state.labels.setdefault((table, column), dice.choice(places))
    marker = state.sources[table][column]
    if marker not in state.personal:
        state.personal.add(marker)
        state.labelled_late.add(marker)
    return f"label {table}.{column} in {state.labels[table, column]}"


def ingest(state, dice):
    """DataHub catches up with the sources, and perhaps with the models. Personal columns get their label."""
    for table, columns in state.sources.items():
        state.ingested[table] = list(columns)
        for owner, column in list(state.labels):
            if owner == table and column not in columns:
                del state.labels[owner, column]
                # Copies from before the label now have nothing to show that they are personal.
                if (marker := f"<{table}.{column}>") in state.labelled_late:
                    state.personal.remove(marker)
                    state.doubtful.add(marker)
        for column, marker in columns.items():
            if marker in state.personal:
                state.labels.setdefault((table, column), "schema")
    if dice.random() < 0.3:
        return "ingest the sources"
    for table, contents in state.tables.items():
        _ingest_table(state, table)
        for column, markers in contents.items():
            if markers & state.personal:
                state.labels[table, column] = "schema"
    return f"ingest everything, with labels on {', '.join(map('.'.join, state.labels))}"


STEPS = {
    edit_model: 7,
    clean_and_widen: 5,
    expose: 2,
    change_materialization: 3,
    rename_model: 2,
    delete_model: 1,
    add_source_column: 3,
    rename_source_column: 2,
    reorder_source_columns: 2,
    label_source_column: 2,
    ingest: 3,
}


def repair(state):
    """Keep every model valid for a build from scratch, as its author would."""
    contents_of = after_a_build(state, from_scratch=True)
    for name in sorted(state.models, key=_rank):
        model = state.models[name]
        parents, items = model.query
        try:
            first, *others = map(contents_of, parents)
        except InvalidQuery:
            parents, first, others = ("customers",), contents_of("customers"), []
        if any(len(other) != len(first) for other in others):
            parents = parents[:1]
        if not items and model.kind == "snapshot" and first.keys() & set(SNAPSHOT_COLUMNS):
            items = copies(column for column in first if column not in SNAPSHOT_COLUMNS)
        _set_query(state, name, parents=parents, items=tuple(i for i in items if set(i.inputs) <= set(first)))


def _edit(state, dice, name):
    how = dice.choice(
        ["star", "list", "parents", "copy", "copy", "rename", "mask", "unmask", "drop", "constant"]
    )
    if how == "parents":
        return _set_query(state, name, **_new_query(state, dice, name)._asdict())
    if how == "star":
        return _set_query(state, name, items=())
    key, *items = _items(state, name)
    inputs = _input_columns(state, name)[1:]
    taken = [item.name for item in items]
    free = [column for column in OUTPUT_COLUMNS if column not in taken] or [f"column_{len(items)}"]
    if how == "copy" and inputs:
        read = tuple(dice.sample(inputs, min(len(inputs), dice.choice([1, 1, 1, 2]))))
        new = Item(dice.choice([read[0], read[0], *taken, free[0]]), read)
        items = [new if item.name == new.name else item for item in items] + [new] * (new.name not in taken)
    elif how == "unmask":
        items = [item._replace(masked=False) for item in items]
    elif items and how != "list":
        at = dice.randrange(len(items))
        items[at : at + 1] = {
            "rename": [items[at]._replace(name=dice.choice(free))],
            "mask": [items[at]._replace(masked=True)],
            "constant": [Item(items[at].name)],
        }.get(how, [])
    return _set_query(state, name, items=(key, *items))


def _new_query(state, dice, name):
    earlier = [other for other in state.models if _rank(other) < _rank(name)]
    tables = ["customers", "customers", "leads", *earlier * 4]
    first = dice.choice(tables)
    width = len(_output(state, first))
    alike = [table for table in tables if table != first and len(_output(state, table)) == width]
    return Query((first, dice.choice(alike)) if alike and dice.random() < 0.3 else (first,))


def _output(state, name):
    with suppress(InvalidQuery):
        return after_a_build(state, from_scratch=True)(name)
    return {"id": set()}


def _input_columns(state, name):
    parent = state.models[name].query.parents[0]
    return [column for column in _output(state, parent) if column not in SNAPSHOT_COLUMNS]


def _items(state, name):
    return state.models[name].query.items or copies(_input_columns(state, name))


def _set_query(state, name, **changes):
    model = state.models[name]
    state.models[name] = model._replace(query=model.query._replace(**changes))


def _leaks_by_its_sql(state):
    return any(is_open(name) and state.carries_personal_data(_output(state, name)) for name in state.models)


def _rank(name):
    """A model reads only tables of a lower rank, so that neither models nor leftover views form a cycle."""
    return int(name[-2])


def _ingest_table(state, name):
    state.ingested[name] = list(state.tables[name])
    for table, column in list(state.labels):
        if table == name and column not in state.tables[name]:
            del state.labels[table, column]


def _unused_name(state, dice, table, names):
    """A name is not used twice in a source: nothing could tell the second column from the first."""
    unused = [name for name in names if (table, name) not in state.used_names]
    name = dice.choice(unused or [f"column_{len(state.used_names)}"])
    state.used_names.add((table, name))
    return name
