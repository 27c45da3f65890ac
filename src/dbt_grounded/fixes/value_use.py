"""Decides whether anything needs a column's real value, in which case the column must not be masked.

A reader does not need the value if all that it does is pass it on to an output that may not hold it either.
"""

from collections.abc import Iterator

from dbt_grounded.fixes.editable import NoFixError
from dbt_grounded.fixes.trials import Trials
from dbt_grounded.lineage.columns import reads
from dbt_grounded.lineage.table import Place
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.sql.select_items import ItemParts, SelectItem, item_at, parts_of, select_items


def require_unused_later(script: AnalysedScript, item: SelectItem, parts: ItemParts, dialect: str) -> None:
    """The rest of the model's own query must not depend on this select item's value."""
    if item.shapes_rows or _has_shaping_star(script, dialect):
        raise NoFixError("the query groups, orders or deduplicates by its value")
    # FROM and WHERE read the input column, unless the item has given the value a new name.
    after = item.filters_end if parts.name == parts.column else item.end
    for reference in script.analysis.references:
        is_later = reference.kind == "column" and reference.offset >= after
        is_ours = is_later and reference.name.lower() == parts.name
        if is_ours and _passed_on_as(script, reference.offset, dialect) != parts.name:
            raise NoFixError("the rest of the query uses its value")


def require_unused_by_readers(verifier: Verifier, trials: Trials, model: str, column: str) -> None:
    """No test, model or dashboard that reads `model.column` may depend on its value."""
    queue = [(model, column)]
    for id_, name in queue:
        trace = trials.current(id_)[0]
        if tests := set(verifier.project.column_tests.get(id_, {}).get(name, ())) - {"not_null"}:
            raise NoFixError(f"the `{min(tests)}` test on `{trace.node.title}.{name}` needs the value")
        if asset := next(_outside_readers(verifier, trials, trace, name), ""):
            raise NoFixError(f"DataHub's lineage shows that {asset} reads `{trace.node.title}.{name}`")
        for reader in filter(verifier.project.nodes.__contains__, trials.readers.get(id_, ())):
            outputs = _outputs_holding(verifier, trials.current(reader)[0], id_, name)
            waived = {each.name.lower() for each in trials.current(reader)[1].waived if each.classification}
            if outputs is None or not waived.isdisjoint(outputs):
                raise NoFixError(f"`{trials.current(reader)[1].name}` needs the value")
            queue += ((reader, each) for each in outputs if (reader, each) not in queue)


def _outputs_holding(verifier: Verifier, reader: Trace, model: str, column: str) -> list[str] | None:
    """The reader's columns that are copies of `model.column`. None if it does anything else with it."""
    dialect, builder = verifier.graph.context.dialect, verifier.graph.builder
    if reader.opaque:
        return None
    names = {column}
    for script in reader.scripts:
        ours = {
            index
            for index, table in enumerate(script.inputs)
            if (node := builder(table)) and node.id == model
        }
        written = (each for result in script.analysis.results if result.target for each in result.columns)
        used = [
            *(use.flow for use in script.analysis.uses),
            *(flow for each in written for flow in each.flows),
        ]
        if any(flow.table in ours and flow.path[:1] in ((), (column,)) for flow in used):
            return None
        if ours and _has_shaping_star(script, dialect):
            return None
        # Counts leave no flow behind, so every mention of the column under any of its names is looked at.
        for reference in sorted(script.analysis.references, key=lambda each: each.offset) if ours else ():
            name = reference.path[0] if reference.path else reference.name.lower()
            if reference.kind == "column" and name in names and reference.table in (*ours, -1):
                if not (new_name := _passed_on_as(script, reference.offset, dialect)):
                    return None
                names.add(new_name)

    def is_source(place: Place) -> bool:
        node = builder(place.table)
        if node and node.id == reader.node.id:  # A snapshot's key, or an incremental model's own rows.
            return not names.isdisjoint(place.path[:1])
        return bool(node and node.id == model and place.path[:1] in ((), (column,)))

    columns = map(str.lower, (*reader.columns, *(name for name, _ in reader.node.added_columns)))
    outputs = [name for name in columns if any(is_source(read.place) for read in reads(reader, (name,)))]
    return outputs if names.issuperset(outputs) else None


def _passed_on_as(script: AnalysedScript, offset: int, dialect: str) -> str:
    """The name of the select item at this offset, if it does nothing but pass a column on."""
    item = item_at(script.sql, dialect, offset)
    parts = item and not item.shapes_rows and parts_of(script.sql, dialect, item)
    return parts.name if parts and parts.column else ""


def _has_shaping_star(script: AnalysedScript, dialect: str) -> bool:
    return any(item.is_star and item.shapes_rows for item in select_items(script.sql, dialect))


def _outside_readers(verifier: Verifier, trials: Trials, trace: Trace, column: str) -> Iterator[str]:
    """The datasets and dashboards that read the column directly, and that the project does not build."""
    readers = verifier.project.nodes.keys() & trials.readers.get(trace.node.id, ())
    tables = [trace.table, *(trials.current(id_)[0].table for id_ in readers)]
    ours = {urn for table in tables for each in table.datasets for urn in (each.urn, *each.siblings)}
    for dataset in trace.table.datasets:
        for asset in verifier.catalog.downstream(dataset, [(column,)]).assets:
            if asset.columns and asset.hops <= 1 and asset.urn not in ours:
                yield f"the {asset.kind} {asset.name}"
