"""Follows any column, labelled or not, back to the columns outside the project's models that fill it."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.common.names import FieldPath, overlap
from dbt_grounded.lineage.classify import YAML
from dbt_grounded.lineage.table import Place, Read, Table
from dbt_grounded.project.warehouse import RecordedOrigin

_DECLASSIFIED = "declassify:"


def declassified_at(root: RecordedOrigin, classification: str) -> Iterator[tuple[str, FieldPath]]:
    """The model's id and the column, for each place where `declassify` cleared the root."""
    start = f"{_DECLASSIFIED}{classification}@"
    for mask in root.masks:
        if mask.startswith(start):
            model, _, column = mask.removeprefix(start).partition("/")
            yield model, tuple(column.split("."))


def roots(table: Table, path: FieldPath) -> frozenset[RecordedOrigin]:
    # A chain of models can be longer than Python's stack.
    stack: list[tuple[Place, list[Read] | None]] = [(Place(table, path), None)]
    while stack:
        place, reads = stack.pop()
        if place.path in place.table.roots:
            continue
        if reads is None:
            reads = list(place.table.reads(place.path)) if place.table.reads else []
            stack += [(place, reads), *((read.place, None) for read in reads)]
        else:
            place.table.roots[place.path] = _gathered(place, reads)
    return table.roots[path]


def _gathered(place: Place, reads: list[Read]) -> frozenset[RecordedOrigin]:
    table, path = place
    parts = [through(read) for read in reads]
    parts += [each for column, each in table.recorded.items() if not path or column in (path[0], "*")]
    if not table.reads or table.unread or table.own_labels.around(path):
        parts.append(frozenset(_at(place)))
    found = parts[0] if len(parts) == 1 else frozenset().union(*parts)
    cleared = {
        f"{_DECLASSIFIED}{taint.classification}@{table.node.id}/{'.'.join(at)}"
        for at, taint, _ in table.declassified
        if table.node and path[: len(at)] == at
    }
    if cleared:
        return frozenset(root if root.copied else _changed(root, cleared) for root in found)
    return found


def through(read: Read) -> frozenset[RecordedOrigin]:
    """The roots of what is read, which `roots` must have found already."""
    found = read.place.table.roots[read.place.path]
    if read.copied and not read.masks:
        return found
    return frozenset(_changed(root, read.masks) if root.copied or read.masks else root for root in found)


def _changed(root: RecordedOrigin, masks: set[str] | frozenset[str]) -> RecordedOrigin:
    return replace(root, copied=False, masks=tuple(sorted({*root.masks, *masks})))


def _at(place: Place) -> Iterator[RecordedOrigin]:
    """The column itself, and each labelled field in it."""
    table, path = place
    held = (table.own_labels if table.reads and not table.unread else table.taints).around(path)
    for at in dict.fromkeys((path, *(at for at, _ in held if len(at) > len(path)))):
        taints = [taint for on, taint in held if len(on) <= len(at) and overlap(on, at)]
        labels = (label for taint in taints for origin in taint.origins() for label in origin.labels)
        yield RecordedOrigin(
            table.relation.folded(),
            at,
            classifications=tuple(sorted({taint.classification for taint in taints})),
            key=min((key for taint in taints for key in taint.origin_keys()), default=""),
            in_yaml=any(label.place.endswith(YAML) for label in labels),
        )
