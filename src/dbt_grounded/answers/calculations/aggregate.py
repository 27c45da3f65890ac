"""Sums, means, medians, extremes and the ends of a range."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import fmean, median

from dbt_grounded.answers.binding.columns import factors
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.binding.rows import kinds, ranked, select
from dbt_grounded.answers.calculations.evidence import Reading, amount, described, values
from dbt_grounded.answers.calculations.groups import totals_by
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.statement import HIGH, LOW, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_FUNCTIONS: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "mean": fmean,
    "median": median,
    "max": max,
    "min": min,
}
_MOST_WEIGHTS = 4
_CUES = ("sum", "mean", "median", *HIGH, *LOW)


def readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    asked = _asked(statement, term)
    if not asked and has_cue(statement.terms[: term.at], "both", "all") and len(bound.labels) > 1:
        return
    is_of_each = len(bound.labels) > len(kinds(bound.labels)) or has_cue(statement.clause(term), "only")
    if figure.is_limit and is_of_each and all(word.columns for word in asked):
        return
    if figure.is_limit and not asked and not all(column.is_additive for column in bound.columns):
        return
    for column in bound.columns:
        for rows, where, firm in _scopes(statement, term, bound, bool(asked)):
            for name in _functions(asked, column):
                is_firm = (
                    firm
                    and (bool(asked) or column.is_additive or len(column.parts) == 2)
                    and name == _functions(asked, column)[0]
                )
                whole = not statement.table.is_partial or bound.is_narrowed or name in ("max", "min")
                for value in _results(statement, name, column, rows, asked):
                    for factor in factors(figure, column):
                        how = f"{name} of {column.name}{where}"
                        yield Reading(name, value * factor, how, [(column, rows)], is_firm and whole)
        if len(bound.rows) > 1 and (column.percent_factors or column.named_like("averaged")):
            yield from _weighted_means(statement, figure, column, bound.rows)
        is_over_time = all(other.heading_period for other in bound.columns)
        if (
            len(bound.rows) == 1
            and (is_over_time or has_cue(asked, "sum", "mean"))
            and len(bound.columns) > 1
        ):
            across = [value for other in bound.columns for value in values(other, bound.rows)]
            for name in ("sum", "mean") if across else ():
                sources = [(other, bound.rows) for other in bound.columns]
                yield Reading(name, _FUNCTIONS[name](across), f"{name} across the row", sources)


def _weighted_means(statement: Statement, figure: Figure, column: Column, rows: Rows) -> Iterator[Reading]:
    """Rates and averages are combined by the size of each row."""
    for weight in [other for other in statement.table.measures if other.is_additive][:_MOST_WEIGHTS]:
        both = [
            (a, b) for row in rows if (a := column.numbers[row]) is not None and (b := weight.numbers[row])
        ]
        if total := sum(b for _, b in both):
            value = sum(a * b for a, b in both) / total * factors(figure, column)[-1]
            yield Reading(
                "mean", value, f"{column.name} weighted by {weight.name}", [(column, rows), (weight, rows)]
            )


def _asked(statement: Statement, term: Term) -> list[Term]:
    """The words that say which aggregate a figure is, the nearest first."""
    own = [other for other in cued(statement.around(term), *_CUES) if other.top <= 0]
    if own or statement.is_row:
        return sorted(own, key=lambda other: other.cue not in ("mean", "median"))
    # `Total revenue, across all regions, was $5`: a cue with no figure of its own carries on.
    earlier = []
    for other in reversed(statement.clause(term)):
        if other.at < term.at:
            if other.figure:
                break
            earlier.append(other)
    return [other for other in cued(earlier, *_CUES) if other.top <= 0]


def _functions(asked: list[Term], column: Column) -> list[str]:
    if not asked:
        return ["sum", "mean"]
    names = []
    for word in asked:
        if word.cue in ("best", "worst") and (column.is_unwelcome or not column.is_additive):
            names += ["max", "min"]
        elif word.text == "typical":
            names += ["mean", "median"]
        elif word.cue == "sum" and (column.percent_factors or column.named_like("averaged")):
            names += ["mean", "sum"]
        else:
            names.append("max" if word.cue in HIGH else "min" if word.cue in LOW else word.cue)
    names.sort(key=lambda name: name == "sum")
    # A column named `avg_price` explains the word, which may then ask for nothing.
    return names + ["sum"] * all(column in word.columns for word in asked)


def _scopes(
    statement: Statement, term: Term, bound: Binding, asked: bool
) -> Iterator[tuple[Rows, str, bool]]:
    body, around = statement.table.body, statement.around(term)
    if has_cue(around, "rest") or has_cue(statement.segment(term), "rest"):
        named = [*statement.labels, *statement.setting.subjects]
        tops = [other.top for other in statement.terms if other.top > 0]
        yield body - frozenset().union(*(label.rows for label in named)), " for the other rows", False
        for column in bound.columns if tops else ():
            yield frozenset(ranked(column, body, True)[tops[0] :]), " for the other rows", False
    own = [label for label in bound.labels if label in statement.segment(term) or statement.is_row]
    if len(bound.rows) > 1 or (asked and not bound.is_narrowed):
        yield bound.rows, described(bound.labels), len(bound.rows) > 1
    # Neither `North had revenue of $9` nor `excluding North, $9` is about every row.
    is_own = own and statement.lead(term) == "of" and statement.neighbour(term, -2).measures
    if has_cue(statement.clause(term), "except") or (is_own and all(t.text != "the" for t in around)):
        return
    if asked and bound.is_narrowed:
        # `North is above the average of $5`, and `North made $2 of the $9 total`.
        lead = [other.text for other in statement.before(term)][:4]
        is_set = term.segment == 1 and statement.terms[0].text in (
            "in",
            "for",
            "over",
            "during",
        )  # `In May, ...`
        if not (own or is_set) or "the" in lead or "of" in lead or "a" in lead:
            # `Half of the $9 total`
            is_whole = statement.follows(term, "of", "the") and statement.neighbour(term, 1).cue == "sum"
            yield body, "", is_whole and len(kinds(bound.labels)) == 1 and not statement.table.groupings
            for label in bound.labels if len(bound.labels) > 1 and (own or len(bound.rows) > 1) else ():
                yield label.rows, described([label]), False
        if len(statement.labels) > 1:
            yield select(statement, statement.labels), described(statement.labels), False
    elif bound.is_narrowed and "of" in [other.text for other in statement.before(term)][:2]:
        yield body, "", False


def _results(
    statement: Statement, name: str, column: Column, rows: Rows, asked: list[Term]
) -> Iterator[float]:
    found = values(column, rows)
    if not found:
        return
    nth = next((-word.top for word in asked if word.top), 0)
    if nth and name in ("max", "min"):
        yield from sorted(found, reverse=name == "max")[nth - 1 : nth]
        return
    if name in ("sum", "mean") and len(column.parts) == 2:
        yield amount(column, rows) or 0
    yield _FUNCTIONS[name](found)
    if name != "sum" and column.is_additive:
        # Over rows of month and region, `the best month` is the best of the months' totals.
        for group in statement.table.groupings:
            if totals := list(totals_by(group, column, rows).values()):
                yield _FUNCTIONS[name](totals)


def range_readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    """An end of `ranged from 3 to 9`, or of `between 3 and 9`."""
    partner = range_partner(statement, term)
    if not partner or not partner.figure:
        return
    own, other_end = (max(end.value, end.other_value or end.value) for end in (figure, partner.figure))
    name = "min" if own < other_end else "max"
    for column in bound.columns:
        for rows in (bound.rows, statement.table.body):
            found = [value * factors(figure, column)[-1] for value in values(column, rows)]
            if len(found) < 2:
                continue
            end, room = _FUNCTIONS[name](found), max(found) - min(found)
            yield Reading(
                "range",
                end,
                f"{name} of {column.name}",
                [(column, rows)],
                bound.names_column or column.is_additive,
            )
            # A range in round numbers is a sketch of the data.
            is_round = figure.step >= 1 and any(value % figure.step for value in found)
            encloses = (figure.value < end) == (name == "min") and not has_cue(
                statement.clause(term), "range"
            )
            if encloses or (
                is_round and not column.is_additive and abs(end - figure.value) <= max(room / 4, 1)
            ):
                yield Reading(
                    "range",
                    figure.value,
                    f"{name} of {column.name}",
                    [(column, rows)],
                    proves=encloses and not statement.table.is_regular,
                )


def range_partner(statement: Statement, term: Term) -> Term | None:
    figures = [other for other in statement.clause(term) if other.figure]
    for low, high in pairwise(figures):
        if term in (low, high):
            lead = [other.text for other in statement.before(low)][:4]
            joint = [other.text for other in statement.terms[low.at + 1 : high.at]]
            ranging = has_cue([other for other in statement.clause(term) if other.at < low.at], "range")
            between = lead[:1] == ["between"] and "and" in joint
            if between or (ranging and len(joint) < 10 and ("to" in joint or not joint or joint == ["-"])):
                return high if term is low else low
    return None
