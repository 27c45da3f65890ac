"""Differences, growth and multiples."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile

from dbt_grounded.answers.binding.columns import factors, own_columns
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.calculations import pairs, periods
from dbt_grounded.answers.calculations.evidence import Reading, values
from dbt_grounded.answers.calculations.pairs import Pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import Figure, show
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import ARROWS, COMPARATIVES, MOVES, SUPERLATIVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_CHANGES = (*MOVES, "change", "gap")
_DURATIONS = listed("durations")
_VERB = re.compile(r"(?:ed|ing|[^s]s|beat|mee?t|hit)$")
_LEVEL = ("to", "from", "at", *ARROWS, "reaching", "hitting", "reach")


def change_word(statement: Statement, term: Term) -> Term | None:
    """The word that makes a figure a change rather than a level: `up 5%`, `$5 more`, `twice`."""
    figure, lead = term.figure, list(statement.before(term))
    if (
        lead
        and lead[0].text == ":"
        and has_cue(lead[1:2], *MOVES)
        and has_cue(statement.terms[term.at :], "versus")
    ):
        return None  # `It is falling: 5 in May against 3 in June`
    if figure and figure.unit == "times":
        return term
    if (
        statement.lead(term) in ("in", "over", "for", "within", "the", "all")
        and statement.neighbour(term, 1).text.rstrip("s") in _DURATIONS
    ):
        return None  # `Doubled in four years`
    if (first := statement.restated(term)) and (word := change_word(statement, first)):
        return word
    if statement.neighbour(term, 1).text in ("of", "out") and lead[:1] and lead[0].text == "in":
        return None  # `Rose in 3 of the 5 months`
    for other in list(statement.after(term))[:2]:
        if other.cue in MOVES and other.is_plural:
            return None  # `Two dips`
        # The verb of `$5 exceeded the budget` compares the figure, where `$5 above budget` is the gap.
        is_gap = other.cue in COMPARATIVES[:4] and not _VERB.search(other.text)
        if (other.cue in _CHANGES or is_gap or other.text == "lead") and statement.lead(term) not in _LEVEL:
            return other
        if not (other.columns or other.unknown or other.text == "points"):
            break
    since_figure = takewhile(lambda t: not t.figure, reversed(statement.terms[: term.at]))
    gap = next((t for t in since_figure if t.cue in ("gap", "change") and t.clause == term.clause), None)
    follows_gap = gap and gap.cue == "gap"
    if (
        lead
        and lead[0].text in _LEVEL
        and not (follows_gap or (lead[0].text == "at" and has_cue(lead, "change")))
    ):
        return None
    if lead and lead[0].text == "by":
        earlier = [t for t in reversed(statement.clause(term)) if t.at < term.at]
        return next((t for t in earlier if t.cue in (*_CHANGES, *COMPARATIVES, "best", "worst")), term)
    found = next((other for other in lead if other.cue in _CHANGES), None)
    if (
        found
        and found.cue in MOVES
        and any(other.text in ("with", "after", "it") for other in lead[: lead.index(found)])
    ):
        return None
    if not found and statement.lead(term) != "(":
        found = gap
    is_level = statement.lead(term) in ("is", "was") and any(
        c.percent_factors for t in lead for c in t.columns
    )
    return found or (
        term
        if figure
        and (
            figure.unit == "points"
            or term.text.startswith("+")
            or (figure.signed and figure.unit == "percent" and not is_level)
        )
        else None
    )


def candidates(statement: Statement, word: Term, column: Column, columns: list[Column]) -> list[Pair]:
    """The pairs that a word of change or comparison most likely means."""
    after = [other for other in statement.clause(word) if other.at > word.at]
    if (
        has_cue(after[:5], "mean")
        and word.cue not in MOVES
        and not (any(t.columns for t in cued(after[:5], "mean")) and pairs.sides(statement, word))
        and (found := list(pairs.against_mean(statement, word, column)))
    ):
        return found
    by_rows = list(pairs.between_rows(statement, word, column))
    by_time = list(periods.over_time(statement, word, column))
    by_columns = list(pairs.between_columns(statement, word, columns))
    if word.cue in (*MOVES, "change", "flat"):
        return (
            by_time or by_columns or (by_rows if statement.figures and not statement.table.timeline else [])
        )
    if word.figure:
        return by_rows + by_time or by_columns
    timed = has_cue(after, "previous", "before") or not by_columns
    return by_rows or (by_time if timed else []) or by_columns


def readings(
    statement: Statement, term: Term, figure: Figure, bound: Binding, word: Term
) -> Iterator[Reading]:
    is_relative = figure.unit in ("percent", "times")
    columns, named = own_columns(statement, term, None if is_relative else figure)
    earlier = [t for t in statement.clause(term) if t.figure and t.at < term.at]
    if is_relative and earlier and not any(t.measures for t in statement.segment(term)):
        # `18%, more than double South's` is about the column of the 18%.
        columns = own_columns(statement, earlier[-1], earlier[-1].figure)[0] or columns
    timed = [label for label in statement.clause(term) if label.stands_in(statement.table.timeline)]
    timed = timed if any(word.text in ("from", "between") for word in statement.clause(term)) else []
    for column in statement.table.measures:
        if (
            column.named_like("change")
            and len(bound.rows) == 1
            and (figure.unit == "percent") == bool(column.percent_factors)
        ):
            for value in values(column, bound.rows):
                for factor in factors(figure, column):
                    size = value if figure.signed else abs(value)
                    yield Reading("cell", size * factor, column.name, [(column, bound.rows)], len(timed) < 2)
    # Only points are a difference between two rates of change.
    is_of_rates = figure.unit == "points" or statement.neighbour(term, 1).text == "points"
    if not (is_of_rates and columns and len(statement.labels) == 2):
        levels = [c for c in columns if not c.named_like("change")]
        columns = levels or [
            c for c in statement.implied(statement.table.measures) if not c.named_like("change")
        ]
    columns = [c for c in columns if c.is_measure or c.is_placing]
    spoken_of = has_cue(statement.clause(term), *SUPERLATIVES, "steady", "mean", "per", "all")
    clause = statement.clause(term)
    has_ends = has_cue(clause, "max", "best") and has_cue(clause, "min", "worst")
    is_spread = word.cue == "gap" and len(statement.labels) < 2 and (has_ends or word.text == "range")
    for column in columns:
        likely = [] if is_spread else candidates(statement, word, column, columns)
        for found in likely:
            yield from _measures(
                found,
                figure,
                word,
                firm=(named or len(columns) < 4)
                and (statement.table.is_regular or (len(statement.labels) > 1 and word is not term))
                and (not spoken_of or len(statement.labels) > 0),
            )
        # Between two rows, `5% higher` has one base.
        is_settled = (
            likely and len(statement.labels) == 2 and (figure.signed or word.cue in (*MOVES, *COMPARATIVES))
        )
        for found in (
            *(() if is_settled else pairs.any_named(statement, column)),
            *islice(_extremes(statement, column, spoken_of or not likely), 1 if is_spread else None),
        ):
            is_only_pair = (
                not likely
                and not is_relative
                and len(statement.labels) == 2
                and found.sources[1:]
                and not figure.signed
            )
            yield from _measures(found, figure, word, firm=is_spread or bool(is_only_pair))
        if spoken_of and not bound.labels:
            steps, _ = periods.series(statement, word)
            for old, new in pairwise(steps[:60]):
                for found in pairs.pair(column, new, old):
                    yield from _measures(found, figure, word, firm=False)


def _extremes(statement: Statement, column: Column, wanted: bool) -> Iterator[Pair]:
    """The highest against the lowest, and the subject against the rows next to it."""
    found = (
        sorted(values(column, statement.table.body), reverse=True)
        if wanted or has_cue(statement.terms, "next")
        else []
    )
    if len(found) > 1:
        for subject, base in (
            (found[0], found[-1]),
            (found[0], found[1]),
            (found[-1], found[-2]),
            (found[0], sum(found[1:])),
        ):
            yield Pair(
                subject,
                base,
                f"{column.name} {show(subject)} against {show(base)}",
                [(column, statement.table.body)],
                column,
            )


def _measures(found: Pair, figure: Figure, word: Term, firm: bool) -> Iterator[Reading]:
    gap = found.subject - found.base
    # Direction is a claim of its own, unless the figure carries it as a sign.
    size = (
        gap
        if figure.signed and word.cue not in ("fall", "gap")
        else -abs(gap)
        if figure.value < 0
        else abs(gap)
    )
    is_rate = bool(found.column.percent_factors)
    if figure.unit == "times" and found.base:
        yield Reading("ratio", found.subject / found.base, found.calculation, found.sources, firm)
    elif figure.unit == "percent" and found.base:
        yield Reading("growth", size / abs(found.base) * 100, found.calculation, found.sources, firm)
        if word.cue == "gap" and found.subject:
            yield Reading("growth", size / abs(found.subject) * 100, found.calculation, found.sources)
    if figure.unit in ("", "money") or (figure.unit in ("percent", "points") and is_rate):
        for factor in found.column.percent_factors or factors(figure, found.column):
            yield Reading("difference", size * factor, found.calculation, found.sources, firm)
