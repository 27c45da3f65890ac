"""Answers to a query that found nothing."""

from collections.abc import Iterator

from dbt_grounded.answers.calculations.evidence import Finding
from dbt_grounded.answers.reading.words import listed, listed_stems, says_any, stem
from dbt_grounded.answers.statement import COMPARATIVES, HIGH, LOW, MOVES, Statement, cued, has_cue

_NOTHING_FOUND = listed("nothing_found")
_GUESSES = listed("guesses")
_DURATIONS = listed_stems("durations")
_NO_ROWS = "The result has no rows."


def check(statement: Statement, text: str, background: str) -> Iterator[Finding]:
    """A figure that is not zero, and not one of the query's own conditions, was made up."""
    terms = statement.terms
    admits = says_any(text, _NOTHING_FOUND) or has_cue(terms, "none", "not") or "empty" in text
    for term in statement.figures:
        figure, clause = term.figure, statement.clause(term)
        if (
            not figure
            or figure.unit == "ordinal"
            or any(other.text not in _GUESSES for other in cued(clause, "supposed"))
            or term.text in ("one", "once")
            or stem(statement.noun(term).text) in _DURATIONS
        ):
            continue
        if not figure.value:
            yield Finding("empty", statement.segment(term), True, _NO_ROWS, stated=term)
        elif f" {figure.value:.15g} " not in background and not (
            has_cue(statement.segment(term), "none", "not") or (admits and figure.is_limit)
        ):
            yield Finding("empty", statement.segment(term), False, _NO_ROWS, (), "no value", "no-data", term)
    if admits:
        yield Finding("empty", terms, True, _NO_ROWS)
    elif (
        not statement.figures
        and has_cue(terms, *HIGH, *LOW, *MOVES, *COMPARATIVES, "rank")
        and not has_cue(terms, "supposed")
    ):
        names_something = any(term.foreign or term.columns for term in terms)
        yield Finding("empty", terms, False if names_something else None, _NO_ROWS, (), "no value", "no-data")


def check_denial(statement: Statement, text: str) -> Finding | None:
    """`The query returned no rows`, of a result that has some."""
    table, terms = statement.table, statement.terms
    if (
        not says_any(text, _NOTHING_FOUND)
        or not has_cue(terms, "none", "not")
        or statement.labels
        or statement.figures
    ):
        return None
    is_zero = (
        table.row_count == 1 and all(column.numbers == [0] for column in table.measures) and table.measures
    )
    if not is_zero and any(
        (term.unknown and term.text not in ("matching", "unfortunately", "sorry")) or term.cue == "rest"
        for term in terms
    ):
        return None
    count = f"{table.row_count:,} rows"
    return Finding(
        "empty", terms, bool(is_zero), f"The result has {count}.", [(table.columns[0], table.body)], count
    )
