"""Refuse a query that runs, but is about the wrong column, forgets a unit or misspells a value."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from glob import escape

from dbt_grounded.answers.checks.database import CheckError
from dbt_grounded.answers.checks.query import ParsedQuery
from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.reading.figures import Figure
from dbt_grounded.answers.reading.words import name_words

NamedColumns = Sequence[tuple[str, ResultColumn]]
"""The columns of the tables that a query reads, each with its name in SQL, in lower case."""

_WILDCARDS = str.maketrans("%_", "*?")
_UNITS = "millisecond|second|minute|hour|day|week|month|year|cent"
_UNIT_OF_FIGURE = re.compile(rf"[ -]({_UNITS})s?\b", re.IGNORECASE)
# `orders_per_day` and `uptime_last_30_days` name a period, not a unit.
_UNIT_OF_COLUMN = re.compile(rf"(?<![a-z\d])(?<!\d[_ -])({_UNITS})s(?![a-z])", re.IGNORECASE)


def require_named_column(query: ParsedQuery, columns: NamedColumns, claim: str, around: str) -> None:
    """If a claim names a column of numbers in full, the query must read one that it or `around` mentions."""
    words = name_words(claim)
    measures = [(name, column) for name, column in columns if column.numbers and column.words]
    named = [name for name, column in measures if f" {' '.join(column.words)} " in f" {' '.join(words)} "]
    read = query.column_names()
    said = {*words, *name_words(around)}
    mentioned = (name for name, column in measures if not said.isdisjoint(column.words))
    if named and read.isdisjoint(mentioned):
        raise CheckError(f"The claim names `{named[0]}`, but the query does not read that column.")


def require_conversion(
    query: ParsedQuery, sources: Sequence[ResultColumn], figure: Figure, answer: str
) -> None:
    """It takes arithmetic to compare `2 weeks` with `delivery_days`, or `$5` with `price_cents`."""
    written = _UNIT_OF_FIGURE.match(answer, figure.end)
    stated = written[1].lower() if written else figure.currency
    stored = {unit.lower() for column in sources for unit in _UNIT_OF_COLUMN.findall(column.name)}
    is_same_measure = bool(written) or (bool(stated) and "cent" in stored)
    if is_same_measure and stored and stated not in stored and query.functions.isdisjoint({"*", "/", "//"}):
        raise CheckError(f"The data is in {min(stored)}s, so the query must convert it to the figure's unit.")


def require_exact_case(query: ParsedQuery, columns: NamedColumns) -> None:
    """`store = 'leeds'` selects nothing where the data has `Leeds`, and its count of 0 refutes nothing."""
    for name, text, is_like in query.texts_matched():
        values = {
            t for key, column in columns if key == name and column.type == "VARCHAR" for t in column.texts
        }
        if not _matches(text, values, is_like) and _matches(
            text.casefold(), {value.casefold() for value in values}, is_like
        ):
            raise CheckError(f"'{text}' matches no value of `{name}`, because its letter case differs.")


def _matches(text: str, values: set[str], is_like: bool) -> bool:
    if not is_like:
        return text in values
    pattern = escape(text).translate(_WILDCARDS)
    return any(fnmatchcase(value, pattern) for value in values)
