"""Keeps analyses between runs.

An analysis knows nothing of labels or policy, so no entry can hide a new label. An entry is used only while
the SQL, the context, the analysing code and every input's shape are the same.
"""

from collections.abc import Callable, Collection, Iterable
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from dbt_grounded.common.cache_file import CacheFile, digest
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.table import Table
from dbt_grounded.sql import facts
from dbt_grounded.sql.facts import Analysis, Context


class CachedAnalysis(Struct, array_like=True, gc=False):
    key: bytes
    shapes: list[bytes]
    analysis: Analysis


class AnalysisCache:
    def __init__(self, file: Path | None) -> None:
        self._entries = CacheFile(file, CachedAnalysis, _analysing_code)
        self._in_use: dict[str, CachedAnalysis] = {}
        self.incoming: Callable[[], Iterable[tuple[str, CachedAnalysis]]] = tuple
        """Gives the entries that other processes have made since it was last called."""

    def borrow_from(self, other: "AnalysisCache") -> None:
        """Start with the analyses of another version of the project, which has mostly the same SQL."""
        self._in_use |= other._in_use

    def analyse(
        self, place: tuple[object, ...], sql: str, context: Context, table_of: Callable[[Relation], Table]
    ) -> tuple[Analysis, tuple[Table, ...]]:
        """The analysis, and the table for each of its `tables`. `place` starts with the node's id."""
        slot, key = "\n".join(map(str, place)), digest((sql.encode("utf-8", "replace"), context))
        for made, received in self.incoming():
            if self._in_use.setdefault(made, received) is received:
                self._entries.put(made, received)
        for find in (self._in_use.get, self._entries.get):
            if (entry := find(slot)) and entry.key == key:
                inputs = tuple(map(table_of, entry.analysis.tables))
                if entry.shapes == [table.shape_digest for table in inputs]:
                    self._in_use[slot] = entry
                    return entry.analysis, inputs

        from dbt_grounded.sql.analyse import analyse

        analysis = analyse(sql, context, lambda relation: table_of(relation).shape)
        inputs = tuple(map(table_of, analysis.tables))
        if not analysis.failure:
            self._in_use[slot] = entry = CachedAnalysis(
                key, [table.shape_digest for table in inputs], analysis
            )
            self._entries.put(slot, entry)
        return analysis, inputs

    def take(self) -> list[tuple[str, CachedAnalysis]]:
        """Remove the entries that have been used, and return them."""
        taken, self._in_use = self._in_use, {}
        return list(taken.items())

    def save(self, ids: Collection[str]) -> None:
        """Keep the entries of these nodes."""
        self._entries.save(lambda slot: slot.partition("\n")[0] in ids)


def _analysing_code() -> list[bytes]:
    """The code that analyses depend on. A version number would not change between commits."""
    sqlglot = find_spec("sqlglot")
    assert sqlglot and sqlglot.origin
    ours = [Path(__file__), *sorted(Path(facts.__file__).parent.rglob("*.py"))]
    return [file.read_bytes() for file in (*ours, Path(sqlglot.origin).with_name("_version.py"))]
