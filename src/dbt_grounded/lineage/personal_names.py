"""Tells from a column's name whether it is likely to hold personal data. The names are in a TOML file."""

import tomllib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, split_words
from dbt_grounded.project.settings import Settings


class _Words(Struct, frozen=True):
    always: frozenset[str]
    contact: frozenset[str]
    of_a_person: frozenset[str]
    people: frozenset[str]
    not_people: frozenset[str]
    suffixes: frozenset[str]
    not_the_value: frozenset[str]
    table_suffixes: frozenset[str]
    labels: frozenset[str]
    countries: frozenset[str]
    databricks_classes: frozenset[str]


@cache
def _built_in() -> _Words:
    lists = tomllib.loads((files(__package__) / "personal_names.toml").read_text(encoding="utf-8"))
    return _Words(**{name: frozenset(words.split()) for name, words in lists.items()})


class PersonalNames:
    """It would rather miss a column than raise a false alarm."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.personal_names
        self._words = _built_in()
        self._people = _with_plurals([*self._words.people, *map(str.lower, self._settings.people)])
        self._not_people = _with_plurals(self._words.not_people) - self._people
        self._names = self._words.always | self._words.contact | self._words.of_a_person
        self._known: dict[tuple[str, str], bool] = {}

    def suggests(self, column: str, table: str = "") -> bool:
        """`column` may be a dotted path into a struct, and `table` may have its database and schema."""
        if (column, table) not in self._known:
            self._known[column, table] = self._decide(column, table)
        return self._known[column, table]

    def suggests_field(self, path: FieldPath, table: str) -> bool:
        """A struct is to its fields what a table is to its columns, so `customer.name` counts."""
        return self.suggests(path[-1], path[-2] if len(path) > 1 else table)

    def _decide(self, column: str, table: str) -> bool:
        if _listed(self._settings.exclude, column, table):
            return False
        if _listed(self._settings.include, column, table):
            return True
        words = _trimmed(split_words(column), self._words.suffixes)
        for start in range(len(words)):
            if (name := "".join(words[start:])) in self._names:
                return self._is_personal(name, words[:start], table)
        # A catalog may have lower-cased `customerEmail` into one word.
        last = "".join(words[-1:])
        return any(
            self._is_personal(last[cut:], [*words[:-1], last[:cut]], table)
            for cut in range(len(last))
            if last[:cut] in self._people and last[cut:] in self._names
        )

    def _is_personal(self, name: str, before: Sequence[str], table: str) -> bool:
        if not self._words.not_the_value.isdisjoint(before):
            return False
        if name in self._words.always:
            return True
        rows = _trimmed(split_words(table.rpartition(".")[2]), self._words.table_suffixes)[-1:]
        if name in self._words.of_a_person:
            return not self._people.isdisjoint([word for word in before if not word.isdigit()][-1:] or rows)
        owners = [word for word in (*rows, *before) if word in self._people or word in self._not_people]
        return not owners or owners[-1] in self._people


def names_personal_data(label: str) -> bool:
    """Whether a label's whole name is a kind of personal data, as `Email` is and `Email Campaign` is not."""
    known, words = _built_in(), split_words(label)
    names = [known.always, known.contact, known.labels]
    if label.lower().startswith("class."):
        words, names = words[1:], [*names, known.databricks_classes]
    if words[1:] and words[0] in known.people:
        words, names = words[1:], [*names, known.of_a_person]
    elif words[1:] and words[0] in known.countries:
        words = words[1:]
    return any("".join(words) in each for each in names)


def _listed(globs: Iterable[str], column: str, table: str) -> bool:
    """A glob matches the column's name, with as much of the table's name before it as the glob has."""
    parts = f"{table}.{column}".lower().split(".")
    return any(fnmatchcase(".".join(parts[-1 - glob.count(".") :]), glob.lower()) for glob in globs)


def _trimmed(words: Sequence[str], suffixes: frozenset[str]) -> list[str]:
    kept = list(words)
    while len(kept) > 1 and (kept[-1] in suffixes or kept[-1].isdigit()):
        kept.pop()
    return kept


def _with_plurals(words: Iterable[str]) -> frozenset[str]:
    return frozenset(form for word in words for form in (word, f"{word}s", f"{word}es", f"{word[:-1]}ies"))
