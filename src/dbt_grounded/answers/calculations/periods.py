"""The two periods that a change is between."""

from collections.abc import Iterator

from dbt_grounded.answers.binding.rows import own_labels, select
from dbt_grounded.answers.calculations.pairs import Pair, pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term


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
            later, earlier = (frozenset().union(*(steps[i] for i in span)) for span in (new, old))
            yield from pair(column, later, earlier)

    named = [t for t in spans if len(spans[t]) < len(steps)]
    if not named:
        if not has_cue(statement.segment(term), "previous"):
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
        is_base = statement.lead(own[0]) in ("from", "over", "since", "vs")
        joined = [
            t
            for t in inside[position + 1 : position + 2]
            if statement.lead(own[0]) == "between"
            or any(other.text == ":" for other in statement.terms[term.at : own[0].at])
            or has_cue(statement.terms[own[0].at : t.at], "versus")
            or "from" in [o.text for o in statement.terms[own[0].at : t.at]]
        ]
        return own + (
            joined
            or [t for t in named if t is not own[0] and (t not in inside or t.at < own[0].at)][-1:]
            or ([t for t in named if t is not own[0]] if is_base else [])
        )
    return sorted(named, key=lambda t: (t not in inside, t.at > term.at, abs(t.at - term.at)))[:2]
