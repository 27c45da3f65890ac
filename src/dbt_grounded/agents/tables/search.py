"""Ranks tables by the words of a query. A table need not match every word."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from dbt_grounded.agents.tables.directory import TableDirectory
from dbt_grounded.agents.tables.info import ColumnInfo, TableInfo
from dbt_grounded.common.names import nearest, split_words
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import count, listed

# What a word is worth, by where it occurs.
_TABLE_NAME, _COLUMN_NAME, _LABEL, _DESCRIPTION = 3.0, 2.0, 2.0, 1.0
_MOST_WORDS = 32
_MOST_COLUMNS_SHOWN = 8
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_STOP_WORD = re.compile("a|all|an|and|are|by|each|for|from|has|have|how|in|is|its|of|or|per|that|the|to|with")


class Hit(Struct, frozen=True):
    table: TableInfo
    columns: list[ColumnInfo]
    """Those that match, best first."""


class Ranking(Struct, frozen=True):
    hits: list[Hit]
    """One page, best first."""
    total: int
    missing_words: list[str]
    closest: list[str]
    """Words that do occur, and that look like the missing ones."""
    tables: int
    columns: int
    skipped: int

    def describe(self, urns: bool = False) -> str:
        """It says how much was searched, so that finding nothing means something."""
        lines = [line for hit in self.hits for line in _hit_lines(hit, urns)]
        searched = f"{count(self.tables, 'table')} with {count(self.columns, 'column')}"
        if self.total:
            shown = f" {len(self.hits)} are shown, best first." if len(self.hits) < self.total else ""
            lines.append(f"Matches: {self.total:,} of {searched}.{shown}")
        else:
            lines.append(f"Nothing matches in {searched}.")
        if self.missing_words:
            close = f" Similar words: {', '.join(self.closest)}." if self.closest else ""
            lines.append(plain(f"No table mentions: {listed(self.missing_words, 10)}.{close}"))
        if self.skipped:
            lines.append(
                f"Not searched: {count(self.skipped, 'dataset')}, denied or not among DataHub's hits."
            )
        return "\n".join(lines)


class _Document:
    """The weight of each word stem in a table and in each of its columns."""

    def __init__(self, table: TableInfo) -> None:
        self.table = table
        self.name = _stems(table.name.rpartition(".")[2])
        self.columns = [_weights(column) for column in table.columns]
        self.weights = dict.fromkeys(_stems(f"{table.description} {table.relation}"), _DESCRIPTION)
        self.weights.update(dict.fromkeys(_stems(" ".join(table.labels)), _LABEL))
        self.holders: dict[str, list[int]] = {}
        for index, column in enumerate(self.columns):
            for stem, weight in column.items():
                self.holders.setdefault(stem, []).append(index)
                self.weights[stem] = max(weight, self.weights.get(stem, 0))
        self.weights.update(dict.fromkeys(self.name, _TABLE_NAME))

    def column_scores(self, rarity: dict[str, float]) -> dict[int, float]:
        scores: dict[int, float] = {}
        for stem in rarity.keys() & self.holders.keys():
            for index in self.holders[stem]:
                scores[index] = scores.get(index, 0) + rarity[stem] * self.columns[index][stem]
        return scores

    def score(self, rarity: dict[str, float]) -> float:
        """Words count twice if one column has them together, and more if they make up the table's name."""
        score = sum(rarity[stem] * self.weights[stem] for stem in rarity.keys() & self.weights.keys())
        if not score:
            return 0
        named = [rarity[stem] for stem in self.name if stem in rarity]
        name_score = _TABLE_NAME * sum(named) * len(named) / max(len(self.name), 1)
        return score + max(name_score, *self.column_scores(rarity).values(), 0)


class TableSearch:
    def __init__(self, directory: TableDirectory) -> None:
        self._directory = directory
        self._documents: dict[int, _Document] = {}

    def warm_up(self) -> Iterator[None]:
        """Indexes the tables one at a time."""
        yield from self._directory.warm_up()
        for table in self._directory.tables("")[0]:
            if id(table) not in self._documents:
                self._documents[id(table)] = _Document(table)
                yield

    def search(self, query: str, limit: int = 10, offset: int = 0, readable_only: bool = False) -> Ranking:
        """A query with no words, such as `*`, lists every table.

        `readable_only` leaves out what plain SQL in this warehouse cannot read.
        """
        tables, skipped = self._directory.tables(query)
        self._documents = {id(each): self._documents.get(id(each)) or _Document(each) for each in tables}
        documents = [
            document
            for document in self._documents.values()
            if not readable_only or (document.table.queryable and document.table.kind != "ephemeral model")
        ]
        words = list(dict.fromkeys(split_words(query)))
        words = ([word for word in words if not _STOP_WORD.fullmatch(word)] or words)[:_MOST_WORDS]
        rarities = {word: _rarity(word, documents) for word in words}
        rarity = {stem: worth for found in rarities.values() for stem, worth in found.items()}
        missing = [word for word in words if not rarities[word]]

        exact = query.strip().lower()
        scored = [(document.score(rarity) if words else 1, document) for document in documents]
        ranked = sorted(
            (each for each in scored if each[0]),
            key=lambda each: (
                exact not in (each[1].table.name.lower(), each[1].table.relation.lower()),
                not each[1].table.queryable,
                -each[0],
                not each[1].table.call,
                each[1].table.name,
            ),
        )
        return Ranking(
            hits=[_hit(document, rarity) for _, document in ranked[offset : offset + limit]],
            total=len(ranked),
            missing_words=missing,
            closest=_closest(missing, documents),
            tables=len(documents),
            columns=sum(len(document.columns) for document in documents),
            skipped=skipped,
        )


def _rarity(word: str, documents: Sequence[_Document]) -> dict[str, float]:
    """The stems that a word stands for, each with its inverse document frequency.

    A word that no table has may be part of a longer one, as `cust` is of `customer`.
    """
    stem = _stem(word)
    stems = {stem}
    holders = sum(stem in document.weights for document in documents)
    if not holders and len(stem) > 2:
        vocabulary = set[str]().union(*(document.weights for document in documents))
        stems = {each for each in vocabulary if stem in each}
        holders = sum(not document.weights.keys().isdisjoint(stems) for document in documents)
    return dict.fromkeys(stems, math.log(1 + len(documents) / holders)) if holders else {}


def _closest(words: Sequence[str], documents: Sequence[_Document]) -> list[str]:
    if not words:
        return []
    names = {document.table.name for document in documents}
    names.update(column.name for document in documents for column in document.table.columns)
    vocabulary = set(split_words(" ".join(names).lower()))
    return list(dict.fromkeys(close for word in words[:5] for close in nearest(word, vocabulary)))


def _hit(document: _Document, rarity: dict[str, float]) -> Hit:
    scores = document.column_scores(rarity)
    best_first = sorted(scores, key=lambda index: (-scores[index], index))
    return Hit(document.table, [document.table.columns[index] for index in best_first])


def _hit_lines(hit: Hit, urns: bool) -> Iterator[str]:
    yield hit.table.heading(120)
    yield from (f"  {column.line(80)}" for column in hit.columns[:_MOST_COLUMNS_SHOWN])
    if len(hit.columns) > _MOST_COLUMNS_SHOWN:
        yield f"  and {count(len(hit.columns) - _MOST_COLUMNS_SHOWN, 'more matching column')}"
    yield from (plain(f"  URN: {urn}") for urn in hit.table.urns[:1] if urns)


def _weights(column: ColumnInfo) -> dict[str, float]:
    weights = dict.fromkeys(_stems(column.description), _DESCRIPTION)
    weights.update(dict.fromkeys(_stems(" ".join(column.labels)), _LABEL))
    weights.update(dict.fromkeys(_stems(column.name), _COLUMN_NAME))
    return weights


@lru_cache(maxsize=65536)
def _stems(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_stem, split_words(text))))


@lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    """Enough of English to match `returns` with `returned`, and `country` with `countries`."""
    return _ENDING.sub("", _ENDING.sub("", word))
