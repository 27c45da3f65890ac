"""How many rows, or different values, meet a sentence's conditions."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import passing
from dbt_grounded.answers.binding.rows import select
from dbt_grounded.answers.calculations import predicate
from dbt_grounded.answers.calculations.evidence import Reading, described, label_sources
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed_stems, stem
from dbt_grounded.answers.statement import OPERATORS, Statement, has_cue
from dbt_grounded.answers.terms import Term

_OUTCOMES = listed_stems("outcome")
_UNAPPLIED = (*OPERATORS, "vague", "rest", "all", "per", "mean", "share", "supposed", "none")
_POINTING = ("the", "these", "those", "our", "your")


def could_count(statement: Statement, term: Term) -> bool:
    """A whole number before a noun that is not a measure, or one of `3 of the 5`."""
    figure, noun = term.figure, statement.noun(term)
    if not figure or not figure.is_whole or term.columns:
        return False
    if figure.unit == "times":
        compares = has_cue(statement.after(term), "more", "less", "same", "versus")
        return not compares and statement.lead(term) != "of" and noun.text not in ("as", "the", "that")
    if noun.text.endswith("ed") and statement.neighbour(noun, 1).is_limit:
        return True  # `3 scored above 4`
    if (
        noun.is_plural
        and figure.value <= statement.table.row_count
        and len(noun.measures) < len(noun.columns)
    ):
        return True  # `4 cohorts`, beside `cohort_month` and `cohort_size`
    if _is_number_of_rows(statement, term):
        return True
    if noun.measures or noun.text in ("across", "this") or _is_amount_of(statement, noun):
        return False
    lead = list(statement.before(term))
    if noun.text in ("of", "out", "are", "were") or is_whole_set(statement, term):
        return bool(noun.columns) or not any(other.measures for other in lead[:3])
    if (
        statement.lead(term) in ("these", "those")
        or noun.columns
        or noun.label
        or noun.unknown
        or noun.counts_rows
        or noun.is_plural
    ):
        return True
    says_number = any(other.text in ("number", "count") for other in lead)
    return says_number and not own_columns(statement, term, figure)[1]


def _is_amount_of(statement: Statement, noun: Term) -> bool:
    """`900 of revenue`."""
    what = statement.neighbour(noun, 1)
    return noun.text == "of" and 0 < len(what.measures) == len(what.columns)


def _is_number_of_rows(statement: Statement, term: Term) -> bool:
    """`The number of regions above $9 is 3`, `regions above $9: 3`, or `of the 5 regions, 3 are`."""
    first, lead = statement.terms[0], statement.lead(term)
    if (
        lead == ","
        and first.text in ("of", "out", "among")
        and any(t.is_limit for t in statement.terms[term.at :])
    ):
        return True
    if lead == ":" and first.is_plural and first.columns and not first.measures and not statement.labels:
        return any(t.is_limit for t in statement.terms[: term.at])
    return lead in ("is", "was", ":") and any(
        statement.neighbour(word, -2).text in ("number", "count")
        and statement.lead(word) == "of"
        and not word.measures
        and (word.columns or word.counts_rows)
        for word in statement.segment(term)
        if word.at < term.at
    )


def is_whole_set(statement: Statement, term: Term) -> bool:
    """The 5 of `3 of the 5`, or of `all 5`."""
    lead = [
        other.text for other in statement.terms[max(term.at - 3, 0) : term.at] if other.text not in _POINTING
    ]
    if not (term.figure and term.figure.is_whole) or term.is_limit:
        return False
    owner = statement.neighbour(term, -2)
    is_value = statement.lead(term) == "of" and (
        owner.measures or owner.cue in ("max", "min", "mean", "median")
    )  # `a score of 5`
    return (
        bool(lead)
        and lead[-1] in ("of", "all", "across", "among")
        and lead[-2:-1] != ["total"]
        and not is_value
    )


def filters(statement: Statement, term: Term) -> tuple[list[Term], list[Term]]:
    """The labels and the figures that say which rows are counted."""
    clause, segment = statement.clause(term), statement.segment(term)
    counts = [t for t in clause if could_count(statement, t) and not is_whole_set(statement, t)]
    limits = [other for other in segment if other is not term and _is_condition(statement, other, term)]
    counts += [
        other
        for other in clause
        if other.text == "one" and not other.figure and statement.lead(other) == "and"
    ]
    scope = segment if len(counts) > 1 else clause
    if limits or predicate.find(statement, term):
        # The names of `two are over 5: North and South` do not choose the rows.
        scope = list(
            takewhile(lambda other: other.at < term.at or other.text not in (":", "(", "\u2014"), scope)
        )
    return [other for other in scope if other.label], limits


def _is_condition(statement: Statement, other: Term, count: Term) -> bool:
    if not other.figure or could_count(statement, other) or is_whole_set(statement, other):
        return False
    # `The 4 stores made $9` says something of the stores, and does not choose among them.
    is_given = is_whole_set(statement, count) or statement.lead(count) in _POINTING
    if other.is_limit:
        return other.at > count.at or not is_given
    is_total = has_cue(statement.around(other), "sum", "mean", "share")
    return (
        other.at > count.at
        and not is_given
        and not is_total
        and own_columns(statement, other, other.figure)[1]
    )


def readings(statement: Statement, term: Term, figure: Figure) -> Iterator[Reading]:
    table = statement.table
    labels, limits = filters(statement, term)
    rows = select(statement, labels).intersection(*(passing(statement, limit) for limit in limits))
    test = predicate.find(statement, term)
    rows &= test.passing if test else rows
    if has_cue(statement.segment(term), "not", "except"):
        rows = (test.comparable if test else table.body) - rows
    is_whole = is_whole_set(statement, term)
    proves = not _is_partly_read(statement, term, labels, limits)
    firm = proves and not is_whole and _is_firm(statement, term, figure, labels, limits)
    # Any number is above some count, and a table of prose has some number of rows.
    proves &= firm or not (figure.is_limit or not (labels or limits or table.is_regular))
    for reading in _counts(statement, term, rows, labels, limits):
        yield replace(reading, firm=firm and reading.firm, proves=proves and reading.proves)

    if is_whole or statement.lead(term) in _POINTING:
        is_complete = table.is_regular and not table.is_partial and table.row_count > 1
        firm = is_complete and is_whole and not labels and bool(_counted(statement, term))
        if test:
            yield Reading("count", len(test.comparable), "rows compared", [(test.column, test.comparable)])
        for reading in _counts(statement, term, table.body, [], []):
            yield replace(reading, firm=firm and reading.firm)
        for label in labels:
            yield Reading("count", len(label.rows), f"rows{described([label])}", label_sources([label]))
    if statement.lead(term) in _POINTING and len(statement.setting.subjects) > 1:
        yield Reading("count", len(statement.setting.subjects), "the names listed", [])
    if has_cue(statement.around(term), "rest"):
        taken = sum(other.top for other in statement.terms if other.top > 0) or len(statement.labels) or 1
        yield Reading("count", len(table.body) - taken, "the other rows", [])
    if len(statement.labels) == figure.value > 1:
        yield Reading("count", figure.value, "the names listed", [], proves=False)


def _counted(statement: Statement, term: Term) -> list[Column]:
    """The columns whose values the noun names: `3 regions`."""
    noun = statement.noun(term)
    words = [noun] if noun.unknown else [noun, *list(statement.after(term))[:3]]
    return [
        c
        for word in words
        for c in word.columns
        if not c.is_measure and not (word.counts_rows and len(c.words) > 1)
    ]


def _counts(
    statement: Statement, term: Term, rows: Rows, labels: list[Term], limits: list[Term]
) -> Iterator[Reading]:
    where = described(labels) + "".join(f" with {limit.text}" for limit in limits)
    counted, distinct = _counted(statement, term), has_cue(statement.after(term), "distinct")

    def different(column: Column, firm: bool, proves: bool) -> Reading:
        size = len({column.texts[row] for row in rows} - {""})
        return Reading(
            "count", size, f"different values of {column.name}{where}", [(column, rows)], firm, proves
        )

    for column in counted:
        yield different(column, firm=distinct or not labels, proves=True)
    if not (distinct and counted):
        cited = label_sources(labels) or [(statement.table.columns[0], rows)]
        yield Reading("count", len(rows), f"rows{where}", [(cited[0][0], rows)], firm=True)
    for column in () if counted or labels else statement.table.groupings:
        yield different(column, firm=False, proves=False)


def _is_partly_read(statement: Statement, term: Term, labels: list[Term], limits: list[Term]) -> bool:
    """Whether even a count that matches would be chance."""
    if any(not (t.label or t.columns) and stem(t.text) in _OUTCOMES for t in statement.clause(term)):
        return True
    if len(labels) == 1 and not limits and _is_one_of_a_kind(labels[0]):
        return True
    plays_several_parts = any(label.label and len(label.label.columns) > 1 for label in labels)
    return plays_several_parts and any(
        t.unknown and t is not statement.noun(term) for t in statement.segment(term)
    )


def _is_one_of_a_kind(term: Term) -> bool:
    return len(term.rows) == 1 and term.label is not None and term.label.columns[0].is_unique


def _is_firm(
    statement: Statement, term: Term, figure: Figure, labels: list[Term], limits: list[Term]
) -> bool:
    table, noun = statement.table, statement.noun(term)
    if table.is_partial or table.row_count == 1 or _has_unused_condition(statement, term, limits):
        return False
    if labels and not limits and all(map(_is_one_of_a_kind, labels)):
        return False
    if len(labels) == 1 and labels[0].rows >= table.body:
        return noun.counts_rows and abs(figure.value - table.row_count) <= table.row_count / 5
    figures = [t for t in statement.figures if t not in limits and not is_whole_set(statement, t)]
    if not table.is_regular and max(len(labels), len(figures)) > 2:
        return False
    unknown = sum(other.unknown for other in statement.clause(term) if other is not noun)
    names_column = bool(_counted(statement, term))
    if labels or limits or predicate.find(statement, term):
        allowed = table.is_regular + bool(limits) + (noun.counts_rows or names_column)
        return unknown <= allowed and (names_column or figure.value <= table.row_count + 2)
    if has_cue(statement.segment(term), "not"):
        return False  # `Three are above 5, and two are not`
    is_near = table.is_regular or figure.value <= table.row_count * 1.5
    return is_near and not unknown and (names_column or not noun.unknown)


def _has_unused_condition(statement: Statement, term: Term, limits: list[Term]) -> bool:
    """Whether the clause has a word, a column or a figure that may choose rows, and was not applied."""
    clause = statement.clause(term)
    test = predicate.find(statement, term)
    others = [t for t in clause if t is not statement.noun(term) and not (test and t in test.words)]
    used = {column for limit in limits for column in own_columns(statement, limit, limit.figure)[0]}
    figures = [t for t in statement.segment(term) if t.figure and t is not term and t not in limits]
    return (
        has_cue(others, *_UNAPPLIED)
        or any(other.foreign or (other.label and not other.rows) for other in clause)
        or any(other.measures and not other.cue and used.isdisjoint(other.columns) for other in others)
        or not all(could_count(statement, t) or has_cue(statement.around(t), "sum") for t in figures)
    )
