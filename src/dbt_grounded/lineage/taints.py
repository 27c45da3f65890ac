"""The graph of sensitive data: one node for each column and classification, with edges to its inputs.

A column can have thousands of origins, so the paths from them are derived only when a report asks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import chain, count, islice
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.common.names import FieldPath, overlap
from dbt_grounded.findings import MOST_COUNTED, ColumnPath, Paths
from dbt_grounded.project.model import Node

_MOST_SORTED = 12
_BY_KEY, _BY_DEPTH = attrgetter("key"), attrgetter("depth")

Edges = dict[str, dict[str, tuple[str, ...]]]
"""By classification: each column's direct inputs. A name that has no entry is an origin."""


class Taint(Struct, frozen=True, eq=False, gc=False):
    """The data of one classification in one column."""

    classification: str
    nearest: ColumnPath
    """The origin that is the fewest hops away."""
    few: tuple[ColumnPath, ...] | None
    """Its origins, unless there are more than `MOST_COUNTED`."""
    origin: ColumnPath | None = None
    """Set where the label is. Such a taint has no inputs."""
    hop: str = ""
    """`model.column`. It is empty for an origin, and for a taint that only joins two others."""
    inputs: tuple["Taint", ...] = ()
    depth: int = 0
    """The number of hops from the nearest origin."""
    copied: bool = True
    """Some origin's value arrives unchanged."""
    left_in: Node | None = None
    """Set when it is here only because an earlier build left it in this node's table."""
    assumed_in: Node | None = None
    """Set when it is here only because this node could not be analysed."""

    @classmethod
    def of(cls, classification: str, origin: ColumnPath) -> "Taint":
        return cls(classification, origin, (origin,), origin)

    @classmethod
    def joining(cls, inputs: Sequence["Taint"], hop: str = "", copied: bool | None = None) -> "Taint":
        """All of `inputs` have one classification."""
        if len(inputs) == 1:
            first = inputs[0]
            left_in, assumed_in, few = first.left_in, first.assumed_in, first.few
        else:
            first = min(inputs, key=_BY_DEPTH)
            left_in = first.left_in if all(each.left_in for each in inputs) else None
            assumed_in = first.assumed_in if all(each.assumed_in for each in inputs) else None
            few = _few_origins(inputs)
        if copied is None:
            copied = any(each.copied for each in inputs)
        depth = first.depth + bool(hop)
        return cls(
            first.classification,
            first.nearest,
            few,
            None,
            hop,
            tuple(inputs),
            depth,
            copied,
            left_in,
            assumed_in,
        )

    def origins(self) -> Sequence[ColumnPath]:
        return self.few or list(self.nearest_paths())

    def origin_keys(self) -> set[str]:
        return {origin.key for origin in self.origins()}

    def named(self) -> Sequence["Taint"]:
        """Itself, or the taints that it only joins."""
        if self.hop or self.origin:
            return (self,)
        found, pending = [], [self]
        for taint in pending:
            found += [each for each in taint.inputs if each.hop or each.origin]
            pending += [each for each in taint.inputs if not (each.hop or each.origin)]
        return found

    def shortest_path(self) -> ColumnPath:
        taint, hops = self, []
        while not taint.origin:
            hops.append(taint.hop)
            taint = min(taint.inputs, key=_BY_DEPTH)
        return replace(taint.origin, hops=(*taint.origin.hops, *filter(None, reversed(hops))))

    def nearest_paths(self) -> Iterator[ColumnPath]:
        """The shortest path from each origin, the nearest origin first."""
        order = count()
        # `depth` is the exact distance that is left, so the search goes straight to the next origin.
        heap: list[tuple[int, int, int, Taint, tuple[str, ...]]] = [(self.depth, 0, next(order), self, ())]
        seen: set[Taint] = set()
        keys: set[str] = set()
        while heap:
            *_, taint, hops = heappop(heap)
            if taint in seen:
                continue
            seen.add(taint)
            if taint.hop:
                hops = (taint.hop, *hops)
            if (origin := taint.origin) and origin.key not in keys:
                keys.add(origin.key)
                yield replace(origin, hops=origin.hops + hops)
            for each in taint.inputs:
                heappush(heap, (len(hops) + each.depth, each.depth, next(order), each, hops))


def edges_of(taints: Iterable[Taint], name_of: Callable[[ColumnPath], str]) -> Edges:
    """The graph above these taints. `name_of` names an origin."""
    edges: Edges = {}
    seen: set[Taint] = set()
    stack = [named for taint in taints for named in taint.named()]
    while stack:
        taint = stack.pop()
        if taint.hop and taint not in seen:
            seen.add(taint)
            stack += (inputs := [named for each in taint.inputs for named in each.named()])
            known = edges.setdefault(taint.classification, {})
            names = {name_of(each.origin) if each.origin else each.hop for each in inputs}
            known[taint.hop] = tuple(sorted(names.union(known.get(taint.hop, ()))))
    return edges


def _few_origins(taints: Sequence[Taint]) -> tuple[ColumnPath, ...] | None:
    origins: dict[str, ColumnPath] = {}
    for taint in taints:
        if taint.few is None:
            return None
        origins.update(zip(map(_BY_KEY, taint.few), taint.few, strict=True))
    return tuple(origins.values()) if len(origins) <= MOST_COUNTED else None


class TaintPaths(Paths):
    """The paths to a taint, which are worked out each time that they are read."""

    __slots__ = ("taint",)

    def __init__(self, taint: Taint) -> None:
        self.taint = taint

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[ColumnPath]:
        return iter(sorted(self.taint.nearest_paths(), key=_BY_KEY))

    def origins(self) -> Sequence[ColumnPath]:
        return self.taint.origins()

    def counted(self) -> int | None:
        return len(self.taint.few) if self.taint.few else None

    def first(self, number: int) -> list[ColumnPath]:
        if self.taint.few and len(self.taint.few) <= _MOST_SORTED:
            return super().first(number)
        return list(islice(self.taint.nearest_paths(), number))


class ShortestPath(TaintPaths):
    """Only the shortest of the paths to a taint. It still counts them all."""

    __slots__ = ()

    def __iter__(self) -> Iterator[ColumnPath]:
        yield self.taint.shortest_path()

    def origins(self) -> Sequence[ColumnPath]:
        return (self.taint.nearest,)

    def first(self, number: int) -> list[ColumnPath]:
        return list(self)[:number]


class Taints:
    """The taints of one table, by field and classification."""

    def __init__(self, taints: Iterable[tuple[FieldPath, Taint]] = ()) -> None:
        self._by_column: dict[str, tuple[tuple[FieldPath, Taint], ...]] = {}
        """The empty name has those that may be in any column."""
        for path, taint in taints:
            self.add(path, taint)

    def __bool__(self) -> bool:
        return bool(self._by_column)

    def __iter__(self) -> Iterator[tuple[FieldPath, Taint]]:
        return chain.from_iterable(self._by_column.values())

    def add(self, path: FieldPath, taint: Taint) -> None:
        name = path[0] if path else ""
        column = self._by_column.get(name, ())
        for index, (held, known) in enumerate(column):
            if held == path and known.classification == taint.classification:
                joined = known if known is taint else Taint.joining((known, taint))
                self._by_column[name] = (*column[:index], (path, joined), *column[index + 1 :])
                return
        self._by_column[name] = (*column, (path, taint))

    def around(self, path: FieldPath) -> list[tuple[FieldPath, Taint]]:
        """What reading this path reads: the taints on it, inside it, and on all that holds it."""
        if not path:
            return list(self)
        in_column = self._by_column.get(path[0], ()) if path[0] else ()
        if len(path) > 1:
            in_column = tuple(each for each in in_column if overlap(path, each[0]))
        return [*in_column, *self._by_column.get("", ())]

    def covers(self, path: FieldPath, classification: str) -> bool:
        """Whether the whole of this field has the classification."""
        return any(
            taint.classification == classification and len(held) <= len(path)
            for held, taint in self.around(path)
        )

    def origin_keys(self, path: FieldPath = ()) -> set[str]:
        return {key for _, taint in self.around(path) for key in taint.origin_keys()}

    def pairs(self) -> list[tuple[FieldPath, str, str]]:
        """Each field with a classification and the key of an origin."""
        return [(path, taint.classification, each.key) for path, taint in self for each in taint.origins()]
