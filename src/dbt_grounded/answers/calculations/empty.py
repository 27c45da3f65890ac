"""Answers to a query that found nothing."""

from collections.abc import Iterator

from dbt_grounded.answers.binding.rows import kinds, select
from dbt_grounded.answers.calculations.evidence import Finding, described, values
from dbt_grounded.answers.reading.words import listed, listed_stems, says_any, stem
from dbt_grounded.answers.statement import COMPARATIVES, HIGH, LOW, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_NOTHING_FOUND = listed("nothing_found")
_ABOUT_THE_SEARCH = listed("about_the_search")
_NOT_RECORDED = listed("not_recorded")
_RECORDED = frozenset(("recorded", "available", "reported"))
_GUESSES = listed("guesses")
_DURATIONS = listed_stems("durations")
_NO_ROWS = "The result has no rows."


def check(statement: Statement, text: str, background: str) -> Iterator[Finding]:
    """A figure that is not zero, and not one of the query's own conditions, was made up. So was a name."""
    terms = statement.terms
    admits = says_any(text, _NOTHING_FOUND) or has_cue(terms, "none", "not") or "empty" in text
    for term in filter(lambda term: _is_put_forward(statement, term), statement.figures):
        if not term.figure or not term.figure.value:
            yield Finding("empty", statement.segment(term), True, _NO_ROWS, stated=term)
        elif f" {term.figure.value:.15g} " not in background and not (admits and term.is_limit):
            yield Finding("empty", statement.segment(term), False, _NO_ROWS, (), "no value", "no-data", term)
    concludes = not statement.figures and has_cue(
        terms, *HIGH, *LOW, *MOVES, *COMPARATIVES, "rank", "common", "earliest"
    )
    if _names_rows(statement, text):
        yield Finding("empty", terms, False, _NO_ROWS, (), "no value", "no-data")
    elif admits:
        yield Finding("empty", terms, True, _NO_ROWS)
    elif concludes and not has_cue(terms, "supposed"):
        names_something = any(term.foreign or term.columns or term.label for term in terms)
        yield Finding("empty", terms, False if names_something else None, _NO_ROWS, (), "no value", "no-data")


def _is_put_forward(statement: Statement, term: Term) -> bool:
    """Whether a figure is given as a result, and not as a supposition, a span of time or something denied."""
    figure = term.figure
    return not (
        not figure
        or figure.unit == "ordinal"
        or (figure.value == 1 and (figure.spelled or figure.is_limit))
        or any(other.text not in _GUESSES for other in cued(statement.clause(term), "supposed"))
        or (
            stem(statement.noun(term).text) in _DURATIONS
            and not (statement.noun(term).columns and has_cue(statement.terms, "mean"))
        )
        or (figure.value and statement.is_negated(term))
    )


def _names_rows(statement: Statement, text: str) -> bool:
    """`These have not sold: Mug and Mat`, or `Acme Corp spent over $500`. The question named none of them."""
    terms = statement.terms
    if says_any(text, _NOTHING_FOUND | _ABOUT_THE_SEARCH) or has_cue(terms, "supposed", "none"):
        return False
    names = [term for term in terms if term.foreign == "name"]
    is_list = any(statement.lead(name) == ":" for name in names) and any(
        statement.lead(name) == "and" for name in names
    )
    is_subject = bool(names) and terms[0].foreign == "opening" and names[0].at < 3
    return is_list or (is_subject and any(term.is_limit for term in terms) and not has_cue(terms, "not"))


def check_missing(statement: Statement, term: Term) -> Finding | None:
    """`North has no revenue recorded`, `there is no data for North`."""
    clause = statement.clause(term)
    words, labels = " ".join(t.text for t in clause), [t for t in clause if t.label]
    is_said = says_any(words, _NOT_RECORDED) or (
        has_cue(clause, "none") and (says_any(words, _NOTHING_FOUND) or says_any(words, _RECORDED))
    )
    is_plain = sum(bool(t.cue and not t.columns) or t.unknown for t in clause) <= 1
    if not (is_said and is_plain and statement.table.is_regular) or any(t.figure for t in clause):
        return None
    rows = select(statement, labels)
    columns = [c for t in clause for c in t.measures] or statement.table.measures
    empty = {not any(values(column, rows)) for column in columns}
    if len(empty) != 1 or len(kinds(labels)) < len(labels):
        return None
    how = f"{columns[0].name} has {'no' if True in empty else 'a'} value{described(labels)}."
    return Finding("empty", clause, empty.pop(), how, [(columns[0], rows)])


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
        (term.unknown and term.text not in ("matching", "return", "unfortunately", "sorry"))
        or term.cue == "rest"
        for term in terms
    ):
        return None
    count = f"{table.row_count:,} rows"
    return Finding(
        "empty", terms, bool(is_zero), f"The result has {count}.", [(table.columns[0], table.body)], count
    )
