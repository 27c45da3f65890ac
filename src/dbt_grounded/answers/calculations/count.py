"""How many rows, or different values, meet a sentence's conditions."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.answers.binding import own_columns, passing, select
from dbt_grounded.answers.calculations.evidence import Reading, described, label_sources
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed_stems, stem
from dbt_grounded.answers.statement import OPERATORS, Statement, has_cue
from dbt_grounded.answers.terms import Term

_OUTCOMES = listed_stems("outcome")
_POINTING = ("the", "these", "those", "our", "your")


def could_count(statement: Statement, term: Term) -> bool:
    """A whole number before a noun that is not a measure, or one of `3 of the 5`."""
    figure, noun = term.figure, statement.noun(term)
    if not figure or not figure.is_whole:
        return False
    if figure.unit == "times":
        return not has_cue(statement.after(term), "more", "less", "same", "versus") and noun.text not in (
            "as",
            "the",
            "that",
        )
    lead = list(statement.before(term))
    if noun.text.endswith("ed") and (limit := statement.neighbour(noun, 1).figure) and limit.is_limit:
        return True  # `3 scored above 4`
    if any(column.is_measure for column in noun.columns) or noun.text in ("across", "this"):
        return False
    if noun.text in ("of", "out", "are", "were") or _is_whole_set(statement, term):
        return not any(column.is_measure for other in lead[:3] for column in other.columns)
    numbered = (
        any(other.text in ("number", "count") for other in lead)
        and not own_columns(statement, term, figure)[1]
    )
    return bool(
        noun.columns
        or noun.label
        or noun.unknown
        or noun.counts_rows
        or numbered
        or (noun.text.endswith("s") and noun.text not in ("was", "is", "as", "has"))
    )


def _is_whole_set(statement: Statement, term: Term) -> bool:
    """The 5 of `3 of the 5`, or of `all 5`."""
    lead = [
        other.text for other in statement.terms[max(term.at - 3, 0) : term.at] if other.text not in _POINTING
    ]
    return bool(lead) and lead[-1] in ("of", "all", "across", "among") and lead[-2:-1] != ["total"]


def filters(statement: Statement, term: Term) -> tuple[list[Term], list[Term]]:
    """The labels and the figures that say which rows are counted."""
    counts = [
        other
        for other in statement.figures
        if could_count(statement, other) and not _is_whole_set(statement, other)
    ]
    terms = statement.clause(term)
    if len([other for other in counts if other.clause == term.clause]) > 1:
        terms = statement.segment(term)
    is_named_set = _is_whole_set(statement, term) or statement.neighbour(term, -1).text in _POINTING
    limits = [
        other
        for other in terms
        if other.figure
        and other is not term
        and not could_count(statement, other)
        and other.segment == term.segment
        and (other.at > term.at or not is_named_set)
        and not _is_whole_set(statement, other)
        and (
            other.figure.is_limit
            or (
                other.at > term.at
                and not is_named_set
                and own_columns(statement, other, other.figure)[1]
                and not has_cue(statement.around(other), "sum", "mean", "share")
            )
        )
    ]
    return [other for other in terms if other.label], limits


def readings(statement: Statement, term: Term, figure: Figure) -> Iterator[Reading]:
    table, noun = statement.table, statement.noun(term)
    labels, limits = filters(statement, term)
    rows = select(statement, labels)
    for limit in limits:
        rows &= passing(statement, limit)
    segment = statement.segment(term)
    if has_cue(segment, "not", "except"):
        rows = table.body - rows
    whole_set = _is_whole_set(statement, term)
    counted = [
        c
        for other in (noun, *([] if noun.unknown else list(statement.after(term))[:3]))
        for c in other.columns
        if not c.is_measure
    ]
    firm = not whole_set and _is_firm(statement, term, labels, limits, bool(counted))
    where = described(labels) + "".join(f" with {limit.text}" for limit in limits)
    is_partly_read = any(
        not (other.label or other.columns) and stem(other.text) in _OUTCOMES
        for other in statement.clause(term)
    )
    # One row for one name, or a name that plays several parts, is not what a count is about.
    is_partly_read |= not limits and any(_is_one_of_a_kind(label) for label in labels) and len(labels) == 1
    is_partly_read |= any(label.label and len(label.label.columns) > 1 for label in labels) and any(
        t.unknown and t is not noun for t in segment
    )
    for reading in _counts(statement, rows, where, counted, firm, term, labels):
        yield replace(reading, firm=False, proves=False) if is_partly_read else reading
    if whole_set or statement.neighbour(term, -1).text in _POINTING:
        is_sure = (
            table.is_regular
            and whole_set
            and bool(counted)
            and not labels
            and not table.is_partial
            and table.row_count > 1
        )
        yield from _counts(statement, table.body, "", counted, is_sure, term, [])
        for label in labels:
            yield Reading("count", len(label.rows), f"rows{described([label])}", label_sources([label]))
    if has_cue(statement.around(term), "rest"):
        taken = sum(other.top for other in statement.terms if other.top > 0) or len(statement.labels) or 1
        yield Reading("count", len(table.body) - taken, "the other rows", [])
    if len(statement.labels) == figure.value > 1:
        yield Reading(
            "count", figure.value, "the names listed", label_sources(statement.labels), proves=False
        )


def _counts(
    statement: Statement, rows: Rows, where: str, counted: list, firm: bool, term: Term, labels: list[Term]
) -> Iterator[Reading]:
    first = statement.table.columns[0]
    distinct = has_cue(statement.after(term), "distinct")
    for column in counted:
        size = len({column.texts[row] for row in rows} - {""})
        yield Reading(
            "count",
            size,
            f"different values of {column.name}{where}",
            [(column, rows)],
            firm and (distinct or not labels),
        )
    if not (distinct and counted):
        yield Reading(
            "count",
            len(rows),
            f"rows{where}",
            label_sources(labels)[:1] if len(labels) == 1 else [(first, rows)],
            firm,
        )
    for column in statement.table.groupings if not counted and not labels else ():
        yield Reading(
            "count",
            len({column.texts[row] for row in rows}),
            f"different values of {column.name}",
            [(column, rows)],
            proves=False,
        )


def _is_one_of_a_kind(term: Term) -> bool:
    return len(term.rows) == 1 and term.label is not None and term.label.columns[0].is_unique


def _is_firm(
    statement: Statement, term: Term, labels: list[Term], limits: list[Term], names_column: bool
) -> bool:
    """Any word that was not understood could be a condition that was not applied."""
    table, noun, clause = statement.table, statement.noun(term), statement.clause(term)
    value = term.figure.value if term.figure else 0
    others = [other for other in clause if other is not noun]
    if (
        table.is_partial
        or table.row_count == 1
        or has_cue(others, *OPERATORS, "vague", "rest", "all", "per", "mean", "share", "supposed", "none")
    ):
        return False
    if any(other.foreign or (other.label and not other.rows) for other in clause):
        return False
    if labels and not limits and all(map(_is_one_of_a_kind, labels)):
        return False
    unexplained = sum(
        other.unknown or (other.figure is not None and other.clause != term.clause) for other in others
    )
    if (
        not table.is_regular
        and len([t for t in statement.figures if t not in limits and not _is_whole_set(statement, t)]) > 2
    ):
        return False
    used = {column for limit in limits for column in own_columns(statement, limit, limit.figure)[0]}
    stray = any(
        c.is_measure
        for other in others
        if not other.cue and not used.intersection(other.columns)
        for c in other.columns
    )
    if any(
        t.figure and t is not term and t not in limits and not could_count(statement, t)
        for t in statement.segment(term)
    ):
        return False
    if (any(label.rows >= table.body for label in labels) and len(labels) == 1) or (
        not table.is_regular and len(labels) > 2
    ):
        return False
    if labels or limits:
        return (
            unexplained <= table.is_regular + bool(limits) + (noun.counts_rows or names_column)
            and not stray
            and (names_column or value <= table.row_count + 2)
        )
    is_near = table.is_regular or value <= table.row_count * 1.5
    return (
        is_near and not unexplained and not stray and (names_column or noun.counts_rows or not noun.unknown)
    )
