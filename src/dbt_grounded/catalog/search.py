"""Finding tables and columns by a word, or by a name that is nearly right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from dbt_grounded.catalog.aspects import Entity, SchemaMetadata
from dbt_grounded.catalog.assemble import description_of
from dbt_grounded.catalog.associations import field_rows
from dbt_grounded.catalog.model import DatasetName
from dbt_grounded.catalog.urns import field_path, parse_dataset
from dbt_grounded.common.names import Relation, nearest, split_words

_CLOSEST = 8


class Match(Struct, frozen=True):
    dataset: DatasetName
    column: str
    """Empty when the table itself matches."""
    where: Literal["name", "description"]
    description: str


class SearchResult(Struct, frozen=True):
    matches: tuple[Match, ...]
    """Matches in names come before those in descriptions, and tables before columns."""
    datasets: int
    columns: int
    """How many were searched."""
    closest: tuple[str, ...] = ()
    """Table and column names, when nothing matches."""
    skipped: int = 0
    """Datasets that the token may not read, or that a large server's own search did not pick."""


def search(text: str, datasets: Sequence[Entity], instance: str, skipped: int) -> SearchResult:
    """Every word of the text must occur, in any case."""
    words = text.lower().split()

    def occurs(candidate: str) -> bool:
        candidate = candidate.lower()
        return words[0] in candidate and all(word in candidate for word in words)

    matches = []
    names: set[str] = set()
    columns = 0
    for dataset in datasets if words else ():
        name = parse_dataset(dataset.urn, instance)
        columns += len(dataset[SchemaMetadata].fields)
        described = {".".join(field_path(row.field_path)): "" for row in dataset[SchemaMetadata].fields}
        for row, _ in field_rows(dataset):
            if row.description and (column := ".".join(field_path(row.field_path))) in described:
                described[column] = row.description
        names.update(described, [name.relation.name.lower()])
        for column, description in (described | {"": description_of(dataset)}).items():
            if occurs(column or str(name.relation)):
                matches.append(Match(name, column, "name", description))
            elif description and occurs(description):
                matches.append(Match(name, column, "description", description))
    matches.sort(key=lambda match: (match.where != "name", bool(match.column), match.dataset.urn))
    return SearchResult(
        tuple(matches), len(datasets), columns, () if matches else _closest(text, names), skipped
    )


def similar(relation: Relation, real: Iterable[Relation]) -> list[Relation]:
    """The most similar tables, ranked by table name and then by the whole name."""
    from rapidfuzz import fuzz

    by_name = defaultdict(set)
    for each in real:
        by_name[each.name.lower()].add(each)
    wanted = str(relation).lower()
    ranked = [
        each
        for name in nearest(relation.name, by_name)
        for each in sorted(by_name[name], key=lambda each: (-fuzz.ratio(wanted, str(each).lower()), each))
    ]
    return ranked[:3]


def _closest(text: str, names: Iterable[str]) -> tuple[str, ...]:
    """A name is as close as its closest word, so `refund` finds `return_date`."""
    from rapidfuzz import fuzz

    text = text.lower()
    scored = (
        (-max(fuzz.ratio(text, part) for part in (name, *split_words(name))), len(name), name)
        for name in names
    )
    return tuple(name for score, _, name in sorted(scored)[:_CLOSEST] if score <= -50)
