"""Everything that says which cells a figure is about."""

from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import conditions, is_relative, passing
from dbt_grounded.answers.binding.rows import is_list, kinds, own_labels, ranked, select
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.words import listed_stems
from dbt_grounded.answers.statement import ARROWS, COMPARATIVES, HIGH, LOW, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_PORTION = listed_stems("portion") | listed_stems("unspoken")
_SHARE = listed_stems("portion") - listed_stems("percent") | {"total"}


class Binding(Struct, frozen=True):
    """What a term is about."""

    labels: list[Term]
    rows: Rows
    columns: list[Column]
    """More than one where the wording leaves the choice open."""
    names_column: bool
    is_loose: bool
    """Its rows were named some way off, so other rows of the sentence could be meant."""
    is_narrowed: bool = False


def bind(statement: Statement, term: Term) -> Binding:
    labels, is_loose = own_labels(statement, term)
    columns, is_named = own_columns(statement, term, term.figure)
    bound = Binding(labels, select(statement, labels), columns, is_named, is_loose, bool(labels))
    for step in (_of_a_whole, _except, _others, _top, _starting_point, _latest, _meeting_conditions):
        bound = step(statement, term, bound) or bound
    return bound


def _of_a_whole(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    """`40% of the total` is not read from a column of rates that nothing names."""
    is_part = statement.neighbour(term, 1).text == "of" or has_cue(statement.around(term), "share")
    is_percent = term.figure is not None and term.figure.unit == "percent"
    is_of_all = statement.neighbour(term, 2).cue in ("all", "sum") and any(
        c.is_additive for c in statement.neighbour(term, 3).columns
    )
    # Beside `conversions`, `share of conversions` does not name `conversion_rate`.
    words = [t for t in statement.terms if not t.cue and not set(t.columns).isdisjoint(bound.columns)]
    is_of_all |= all(
        statement.lead(t) == "of" and not all(c.percent_factors for c in t.columns) for t in words
    )
    if (
        not (is_part and is_percent)
        or (bound.names_column and not is_of_all)
        or statement.table.row_count == 1
    ):
        return None
    # `revenue_pct` may be such a share, and `margin_pct` is none.
    known = _PORTION.union(*(c.words for c in statement.table.measures if not c.percent_factors))
    portions = [
        c for c in bound.columns if c.named_like("portion") and (c.words <= known or c.words & _SHARE)
    ]
    return replace(bound, columns=portions)


def _except(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    own = [label for label in bound.labels if label in statement.terms]
    excepted = [label for label in own if has_cue(list(statement.before(label))[:3], "except")]
    if not excepted:
        return None
    kept = [label for label in bound.labels if label not in excepted]
    return replace(bound, rows=select(statement, kept) - select(statement, excepted))


def _others(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    """`North made $9, and the others $5 combined`."""
    return (
        replace(
            bound, labels=[], rows=statement.table.body - select(statement, statement.labels), is_loose=False
        )
        if is_of_the_others(statement, term)
        else None
    )


def is_of_the_others(statement: Statement, term: Term) -> bool:
    """Whether a figure is the sum of the rows that the answer has not named."""
    segment = statement.segment(term)
    return (
        has_cue(statement.before(term), "rest")
        and has_cue(segment, "sum")
        and not has_cue(statement.terms, *COMPARATIVES, "versus")
        and not any(t.label or t.unknown for t in segment)
        and len(kinds(statement.labels)) == 1
        and not statement.setting.recent
    )


def _top(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    """`The top 3 made $9`."""
    said = [other for other in statement.clause(term) if other.at < term.at or other.segment == term.segment]
    tops = [other for other in cued(said, *HIGH, *LOW) if other.top > 0]
    if not tops or (bound.labels and not bound.is_loose) or has_cue(statement.around(term), "rest"):
        return None
    ranked_by = own_columns(statement, tops[-1])[0] or statement.table.measures
    if not ranked_by:
        return None
    column = next((column for column in bound.columns if column in ranked_by), ranked_by[0])
    order = ranked(column, statement.table.body, descending=tops[-1].cue in HIGH)
    return replace(bound, rows=frozenset(order[: tops[-1].top]), is_narrowed=True)


def _starting_point(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    """`Rose from 120 to 150 in March`: 120 belongs to some earlier period."""
    line = statement.table.timeline
    labels = [label for label in bound.labels if not label.stands_in(line)]
    if not (line and bound.rows and labels != bound.labels and is_base(statement, term)):
        return None
    time = min(line.order[row] for row in bound.rows)
    rows = frozenset(row for row in select(statement, labels) if line.order[row] < time)
    return replace(bound, labels=labels, rows=rows)


def _latest(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    # `In the latest week, it was 5`
    opening = (
        statement.segment(statement.terms[0]) if term.segment == 1 and statement.terms[0].text == "in" else []
    )
    ends, line = cued([*statement.segment(term), *opening], "latest", "earliest"), statement.table.timeline
    if not (ends and line and bound.rows):
        return None
    time = (max if ends[0].cue == "latest" else min)(line.order[row] for row in bound.rows)
    return replace(
        bound, rows=frozenset(row for row in bound.rows if line.order[row] == time), is_narrowed=True
    )


def _meeting_conditions(statement: Statement, term: Term, bound: Binding) -> Binding | None:
    met = [
        passing(statement, limit) for limit in conditions(statement, term) if is_relative(statement, limit)
    ]
    return replace(bound, rows=bound.rows.intersection(*met), is_narrowed=True) if met else None


def is_base(statement: Statement, term: Term) -> bool:
    """Whether a figure is the starting point of a change, and is given no row or period of its own."""
    lead = statement.neighbour(term, -1)
    has_arrow = statement.neighbour(term, 1).text in ARROWS
    if len(statement.figures) < 2 or not (lead.text == "from" or lead.cue == "versus" or has_arrow):
        return False
    if lead.text == "from" and statement.noun(term).measures and not has_cue(statement.clause(term), *MOVES):
        return False  # `$9 from 3 orders`
    if lead.cue == "versus" and len(statement.labels) == 2 and statement.labels[1].at < term.at:
        return False  # `May beat June (9 vs. 5)`
    owns_label = any(t.label or any(c.heading_period for c in t.columns) for t in statement.after(term))
    owns_label |= statement.neighbour(term, 1).text == "(" and bool(statement.neighbour(term, 2).label)
    return not owns_label and not any(is_list(statement, *two) for two in pairwise(statement.labels))
