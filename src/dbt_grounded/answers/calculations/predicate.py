"""Rows that each pass a comparison of their own: `missed their target`, `grew`."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.calculations import pairs
from dbt_grounded.answers.calculations.evidence import amount
from dbt_grounded.answers.calculations.groups import rows_by
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows, Table
from dbt_grounded.answers.statement import OPERATORS, Statement, cued
from dbt_grounded.answers.terms import Term

_DIRECTIONS = {"rise": 1, "more": 1, "better": 1, "fall": -1, "less": -1, "worse": -1}
_Step = tuple[int, float | None, float | None]
"""A row, its value, and what that is measured against."""


class Predicate(Struct, frozen=True):
    words: list[Term]
    column: Column
    passing: Rows
    comparable: Rows
    """The first month has none before it, so it neither rose nor fell."""


def find(statement: Statement, term: Term) -> Predicate | None:
    """The one comparison in a term's segment, unless it has a figure or a row to measure against."""
    segment, table = statement.segment(term), statement.table
    operators = cued(segment, *OPERATORS)
    words = cued(operators, *_DIRECTIONS)
    if len(words) != 1 or len(cued(operators, "change")) + 1 != len(operators) or not table.is_regular:
        return None
    word, joint = words[0], statement.neighbour(segment[-1], 1)
    if (
        joint.cue == "versus"
        and statement.neighbour(joint, 1).label
        and not statement.neighbour(joint, 1).stands_in(table.timeline)
    ):
        return None
    if any(t.figure and (t.is_limit or t.figure.unit) for t in segment):
        return None
    columns = [c for c in own_columns(statement, word)[0] if not c.named_like("change")]
    steps: list[_Step]
    if means := cued(segment, "mean"):
        if len(columns) != 1 or not 0 < means[0].at - word.at < 3 or word.cue not in ("more", "less"):
            return None
        column, mean = columns[0], amount(columns[0], table.body, averaged=True)
        steps, operators = [(row, column.numbers[row], mean) for row in table.body], operators + means
    elif across := next(pairs.between_columns(statement, word, columns), None):
        (column, _), (base, _) = across.sources
        steps = [(row, column.numbers[row], base.numbers[row]) for row in table.body]
    elif word.cue in ("rise", "fall") and len(columns) == 1:
        column, steps = columns[0], list(_over_time(table, columns[0]))
    else:
        return None
    gaps = {row: new - old for row, new, old in steps if new is not None and old is not None}
    # On a tie, and where less is better, the wording decides more than is read here.
    if not gaps or 0 in gaps.values() or (word.cue in ("better", "worse") and column.is_unwelcome):
        return None
    passing = frozenset(row for row, gap in gaps.items() if gap * _DIRECTIONS[word.cue] > 0)
    return Predicate([*operators, *(t for t in segment if t.measures)], column, passing, frozenset(gaps))


def _over_time(table: Table, column: Column) -> Iterator[_Step]:
    """Each period against the one before, or each name's second period against its first."""
    line, numbers = table.timeline, column.numbers
    keys = [key for key in table.groupings if key is not line]
    if line and (line.is_unique or (len(keys) == 1 and len(line.rows_by_period) == 2)):
        for rows in [table.body] if line.is_unique else rows_by(keys[0], table.body).values():
            for old, new in pairwise(sorted(rows, key=line.order.__getitem__)):
                yield new, numbers[new], numbers[old]
