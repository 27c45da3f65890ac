"""The two amounts that a difference, a growth, a comparison or a trend is about."""

from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from dbt_grounded.answers.binding import kinds, own_labels, select, with_list
from dbt_grounded.answers.calculations.evidence import Source, amount, described, values
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import show
from dbt_grounded.answers.statement import COMPARATIVES, Statement, has_cue
from dbt_grounded.answers.terms import Term


class Pair(Struct, frozen=True):
    """`subject` is what is spoken of, and `base` what it is measured against."""

    subject: float
    base: float
    calculation: str
    sources: list[Source]
    column: Column


def pair(
    column: Column, subject: Rows, base: Rows, base_column: Column | None = None, averaged: bool = False
) -> Iterator[Pair]:
    other = base_column or column
    left, right = amount(column, subject, averaged), amount(other, base, averaged)
    if left is not None and right is not None and (subject != base or other is not column):
        how = f"{column.name} {show(left)} against {f'{other.name} ' if base_column else ''}{show(right)}"
        yield Pair(left, right, how, [(column, subject), (other, base)], column)


def sides(statement: Statement, term: Term) -> tuple[list[Term], list[Term], list[Term]] | None:
    """The labels left and right of a comparing word, and those that both sides share."""
    for scope in (statement.clause(term), statement.terms):
        labels = [other for other in scope if other.label]
        groups = kinds([*statement.setting.subjects, *labels])
        for group in sorted(
            groups, key=lambda g: min((t.at for t in g if t in labels and t.at > term.at), default=999)
        ):
            right = [other for other in group if other in labels and other.at > term.at]
            left = [other for other in group if other not in right]
            if not left and len(right) > 1:
                left, right = right[:1], right[1:]  # `more in May than in June`
            elif not right and len(left) == 2 and term.cue in ("same", "gap", ""):
                left, right = left[:1], left[1:]
            if left and right and left[-1].rows != right[0].rows:
                shared = [g[0] for g in groups if len(g) == 1]
                earlier = [other for other in left if other in labels]
                subject = with_list(statement, earlier[-1], earlier) if earlier else left
                return subject, with_list(statement, right[0], right), shared
    return _implied_sides(statement, term)


def _implied_sides(statement: Statement, term: Term) -> tuple[list[Term], list[Term], list[Term]] | None:
    """`So South is ahead`, where only one other was spoken of."""
    own = [label for label in statement.labels if label.segment == term.segment]
    if (
        len(own) != 1
        or term.cue not in COMPARATIVES
        or own[0].at > term.at
        or has_cue(statement.terms[term.at :], "mean", "rest", "versus")
        or any(
            t.columns
            and not t.cue
            and t.at == term.at + 1 + (statement.neighbour(term, 1).cue == "pronoun")
            and t.columns[0].named_like("planned")
            for t in statement.terms
        )
    ):
        return None
    for pool in (statement.labels, statement.setting.recent):
        others = {t.rows: t for t in pool if t.rows != own[0].rows and len(kinds([t, own[0]])) == 1}
        if others:
            return (own, list(others.values()), []) if len(others) == 1 else None
    return None


def between_rows(statement: Statement, term: Term, column: Column) -> Iterator[Pair]:
    if found := sides(statement, term):
        left, right, shared = found
        within = select(statement, shared)
        averaged = has_cue(statement.segment(term), "mean")
        subject, base = (select(statement, side) for side in (left, right))
        if not (subject & within and base & within):
            within = statement.table.body
        yield from pair(column, subject & within, base & within, averaged=averaged)


def against_mean(statement: Statement, term: Term, column: Column) -> Iterator[Pair]:
    labels = own_labels(statement, term)[0]
    rows, everything = select(statement, labels), values(column, statement.table.body)
    subject = amount(column, rows, averaged=True)
    if labels and subject is not None and everything:
        mean = sum(everything) / len(everything)
        how = f"{column.name}{described(labels)} {show(subject)} against the mean {show(mean)}"
        yield Pair(subject, mean, how, [(column, rows), (column, statement.table.body)], column)


def between_columns(statement: Statement, term: Term, columns: list[Column]) -> Iterator[Pair]:
    """`revenue beat target`, or this year's column against last year's."""
    rows = select(statement, own_labels(statement, term)[0])
    later = [
        c
        for other in statement.clause(term)
        if other.at > term.at and not other.cue
        for c in other.columns
        if c.is_measure
    ]
    earlier = [
        c
        for other in statement.clause(term)
        if other.at < term.at and not other.cue
        for c in other.columns
        if c.is_measure
    ]
    dated = sorted(
        (c for c in statement.table.measures if c.heading_period), key=lambda c: c.heading_period or ()
    )
    if len(dated) > 1 and term.cue not in ("more", "less", "better", "worse"):
        family = [c for c in dated if columns and _topic(c) == _topic(columns[0])] or dated
        said = [
            c
            for c in family
            if any(c in t.columns and any(map(str.isdigit, t.text)) for t in statement.clause(term))
        ]
        if len(said) == 1 and family.index(said[0]):
            said = [family[family.index(said[0]) - 1], *said]
        ends = said if len(said) > 1 else family
        yield from pair(ends[-1], rows, rows, ends[0])
        return
    bases = [
        c
        for c in statement.table.measures
        if c.named_like("earlier") or (c.named_like("planned") and c in later)
    ]
    for base in dict.fromkeys([*(c for c in bases if c in later), *later[-1:], *bases]):
        subjects = [
            c
            for c in (*reversed(earlier), *later, *statement.table.measures)
            if c is not base and _is_like(c, base)
        ]
        if subjects and (
            base in bases or (subjects[0] in earlier + later and subjects[0].is_metric == base.is_metric)
        ):
            yield from pair(subjects[0], rows, rows, base)


def _topic(column: Column) -> set[str]:
    return {word for word in column.words if not any(map(str.isdigit, word))}


def _is_like(column: Column, other: Column) -> bool:
    return bool(column.percent_factors) == bool(other.percent_factors) and (
        column.is_money == other.is_money or other.named_like("earlier") or other.named_like("planned")
    )


def series(statement: Statement, term: Term) -> tuple[list[Rows], list[Term]]:
    """The subject's rows at each step of time, and the periods that the clause names."""
    timeline = statement.table.timeline
    if not timeline:
        return [], []
    timed = [
        t for t in (*statement.setting.subjects, *statement.labels) if t.label and timeline in t.label.columns
    ]
    own = own_labels(statement, term)[0]
    steps: dict[int, set[int]] = {}
    for row in select(statement, [label for label in own if label not in timed]):
        steps.setdefault(timeline.order[row], set()).add(row)
    return [frozenset(steps[time]) for time in sorted(steps) if time >= 0], timed


def over_time(statement: Statement, term: Term, column: Column) -> Iterator[Pair]:
    """The likeliest pair comes first: two periods named, else one against the step before, else the ends."""
    steps, timed = series(statement, term)
    spans = {t: found for t in timed if (found := [i for i, rows in enumerate(steps) if rows & t.rows])}
    if len(steps) < 2 or len(spans) < len(timed):
        return

    def change(new: list[int], old: list[int]) -> Iterator[Pair]:
        if min(old) >= 0:
            yield from pair(column, *(frozenset().union(*(steps[i] for i in span)) for span in (new, old)))

    named = [t for t in spans if len(spans[t]) < len(steps)]
    if not named:
        yield from change([len(steps) - 1], [0])
        yield from change([len(steps) - 1], [len(steps) - 2])
        return
    if len(named) > 1:
        named = _nearest_periods(statement, term, named)
    if len(named) > 1:
        old, new = sorted(spans[t] for t in named[:2])
        yield from change(new, old)
    if len(named) == 1 or (
        not has_cue(statement.terms, "versus")
        and all(t.text not in ("from", "between") for t in statement.clause(term))
    ):
        span = spans[named[0]]
        lead = statement.neighbour(named[0], -1) if named[0] in statement.terms else term
        if lead.cue in ("since", "after", "versus") or lead.text in ("from", "over") or not span[0]:
            yield from change([len(steps) - 1], span)
            if span[-1] + 1 < len(steps):
                yield from change([span[-1] + 1], span)
        else:
            if lead.text in ("by", "through", "to") or lead.cue == "before":
                yield from change(span, [0])
            yield from change(span, [index - len(span) for index in span])
            if "year" in " ".join(t.text for t in statement.clause(term)) or any(
                t.text == "yoy" for t in statement.terms
            ):
                for back in (12, 4):
                    yield from change(span, [index - back for index in span])


def _nearest_periods(statement: Statement, term: Term, named: list[Term]) -> list[Term]:
    """The periods of the term's own phrase, else the nearest ones outside it."""
    inside = [t for t in named if t in statement.terms]
    own = [t for t in inside if t.segment == term.segment]
    if len(own) > 1:
        return sorted(own, key=lambda t: (t.at < term.at, abs(t.at - term.at)))[:2]
    if own:
        position = inside.index(own[0])
        is_base = statement.neighbour(own[0], -1).text in ("from", "over", "since", "vs")
        joined = [
            t
            for t in inside[position + 1 : position + 2]
            if statement.neighbour(own[0], -1).text == "between"
            or has_cue(statement.terms[own[0].at : t.at], "versus")
            or "from" in [o.text for o in statement.terms[own[0].at : t.at]]
        ]
        return own + (
            joined
            or [t for t in named if t is not own[0] and (t not in inside or t.at < own[0].at)][-1:]
            or ([t for t in named if t is not own[0]] if is_base else [])
        )
    return sorted(named, key=lambda t: (t not in inside, t.at > term.at, abs(t.at - term.at)))[:2]


def any_named(statement: Statement, column: Column) -> Iterator[Pair]:
    """Every two of a kind that the sentence, or the one before it, names."""
    for group in kinds([*statement.setting.subjects, *statement.labels]):
        for left, right in combinations(group[:5], 2):
            yield from pair(column, left.rows, right.rows)
            yield from pair(column, right.rows, left.rows)
