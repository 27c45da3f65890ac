"""Judge one figure: work out what it could stand for, and see whether it does."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import factors
from dbt_grounded.answers.binding.conditions import is_relative
from dbt_grounded.answers.binding.figure import Binding, bind, is_base
from dbt_grounded.answers.calculations import aggregate, alternatives, cell, change, count, rank, share
from dbt_grounded.answers.calculations.evidence import Finding, Reading
from dbt_grounded.answers.data.column import numbers_in
from dbt_grounded.answers.reading.numbers import Figure, show
from dbt_grounded.answers.reading.words import listed_stems
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

_SMALL = 100
_SCALES_OF_MARKS = (5, 10, 100)
_ANY_TALLY = listed_stems("any_tally")


def judge(statement: Statement, term: Term, figure: Figure) -> Finding | None:
    """None for a number that asserts nothing about the data, such as `first` or `one of them`."""
    bound = bind(statement, term)
    if _is_wording(statement, term, figure, bound):
        return None
    found = list(_readings(statement, term, figure, bound))
    terms = [*statement.segment(term)]
    fitting = [(figure.fit(reading.value), reading) for reading in found]
    firm = [reading for reading in found if reading.firm]
    # Any number is above some value, so a limit is held to its likeliest readings.
    matches = [r for fit, r in fitting if fit == "match" and (r.firm or not firm or not figure.is_limit)]
    proofs = sorted((reading for reading in matches if reading.proves), key=lambda reading: not reading.firm)
    negated = statement.is_negated(term) and not count.could_count(statement, term)
    if (
        negated
        and has_cue(statement.before(term), "not")
        and firm
        and len(bound.rows) == 1
        and statement.is_plain(term)
    ):
        return _finding(term, terms, firm[0], not figure.admits(firm[0].value), figure)
    if proofs and not negated and not _has_other_currency(figure, proofs[0]):
        return _finding(term, terms, proofs[0], True, figure)
    if not matches and not negated and (gap := _missing_value(statement, term, bound)):
        return gap
    is_close = any(fit == "near" for fit, _ in fitting) or (bool(matches) and not proofs)
    meant = min(
        firm, key=lambda r: (r.kind != "ratio", r.kind == "cell" and len(bound.rows) > 1), default=None
    )
    if meant:  # A column in millions is read at both scales.
        scales = [r for r in firm if (r.kind, r.calculation) == (meant.kind, meant.calculation)]
        meant = min(scales, key=lambda reading: abs(reading.value - figure.value))
    if not meant or negated or is_close or not _may_contradict(statement, term, figure, bound, meant):
        return Finding(
            "number", terms, None, "No calculation on the data is clearly the one meant.", stated=term
        )
    return _finding(term, terms, meant, False, figure, _stands_in_other_row(figure, meant))


def _missing_value(statement: Statement, term: Term, bound: Binding) -> Finding | None:
    """A figure for a cell that is NULL."""
    is_one_cell = len(bound.rows) == len(bound.columns) == 1 and bound.names_column
    if not is_one_cell or bound.columns[0].values[min(bound.rows)] is not None:
        return None
    if term.is_limit or change.change_word(statement, term) or not statement.is_plain(term):
        return None
    if has_cue(statement.clause(term), "sum", "mean", "rest", "none", "not", "except"):
        return None
    how, cell = f"{bound.columns[0].name} has no value in that row.", (bound.columns[0], bound.rows)
    return Finding("cell", statement.segment(term), False, how, [cell], "no value", "no-data", term)


def _is_wording(statement: Statement, term: Term, figure: Figure, bound: Binding) -> bool:
    if (
        statement.is_row
        and term.at == 2
        and statement.terms[0].cue == "rank"
        and not statement.terms[0].columns
    ):
        return True  # The numbering of a table's rows
    if figure.unit == "ordinal":
        return not (rank.is_placing(statement, term) or bound.names_column)
    if [other.text for other in statement.before(term)][:2] == [
        "of",
        "out",
    ] and figure.value in _SCALES_OF_MARKS:
        return not (
            statement.noun(term).columns
            or any(count.could_count(statement, t) for t in statement.figures if t is not term)
        )
    subject = statement.neighbour(term, -2).figure if statement.lead(term) in ("is", "was") else None
    if figure.is_limit and subject and subject.unit == figure.unit and figure.admits(subject.value):
        return True  # `9% is above 5%`
    return figure.is_limit and is_relative(statement, term)


def _readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    if figure.unit == "ordinal":
        yield from cell.readings(statement, term, figure, bound)
        yield from rank.readings(statement, term, bound)
    elif count.could_count(statement, term) and not (
        figure.unit != "times" and change.change_word(statement, term)
    ):
        yield from count.readings(statement, term, figure)
        # The noun may also be the answer's own word for a column.
        for reading in (
            *cell.readings(statement, term, figure, bound),
            *aggregate.readings(statement, term, figure, bound),
        ):
            if len(bound.rows) == 1 or reading.kind == "sum" or figure.value > statement.table.row_count:
                is_firm = reading.firm and _is_synonym(statement, term, bound)
                yield replace(reading, firm=is_firm, proves=figure.value > 9 or is_firm)
    elif word := change.change_word(statement, term):
        yield from change.readings(statement, term, figure, bound, word)
        is_level = figure.unit != "times" or (
            bound.names_column
            and not any(c.is_additive for c in bound.columns)
            and len(bound.labels) == len(statement.labels)
        )
        if (bound.names_column and word.columns) or (word is term and is_level):
            yield from cell.readings(statement, term, figure, bound)
    elif aggregate.range_partner(statement, term) and len(bound.rows) != 1:
        yield from aggregate.range_readings(statement, term, figure, bound)
    else:
        yield from cell.readings(statement, term, figure, bound)
        yield from aggregate.readings(statement, term, figure, bound)
        yield from share.readings(statement, term, figure, bound)
        if figure.unit == "percent" and not bound.columns and statement.neighbour(term, 1).text != "of":
            yield from (replace(r, firm=False) for r in change.readings(statement, term, figure, bound, term))


def _is_synonym(statement: Statement, term: Term, bound: Binding) -> bool:
    """With one column of counts, `120 purchases` is about that column."""
    noun = statement.noun(term)
    measures = statement.table.measures
    is_generic = (
        len(measures) == 1
        and measures[0].words <= _ANY_TALLY
        and not has_cue(statement.clause(term), "supposed")
    )
    is_named = (
        bound.names_column
        and statement.table.is_regular
        and bool(noun.label or not noun.text or (noun.text in ("are", "were") and measures[0].is_from_query))
    )
    # `2 critical` and `3 of which are late`, where each row already holds a count.
    is_part = noun.label or (noun.text == "of" and statement.neighbour(noun, 1).text in ("which", "them"))
    is_named |= bool(
        is_part and len(bound.columns) == 1 and bound.columns[0].is_tally and bound.columns[0].is_from_query
    )
    counts_a_column = bool(noun.columns) and noun.is_plural
    return (
        (is_generic or is_named) and not counts_a_column and term.figure is not None and not term.figure.unit
    )


def _may_contradict(statement: Statement, term: Term, figure: Figure, bound: Binding, meant: Reading) -> bool:
    if meant.kind == "count" or (meant.kind == "range" and bound.names_column and figure.step < 1):
        return True
    around = statement.around(term)
    if _has_other_currency(figure, meant):
        return figure.admits(meant.value)  # Otherwise it may have been converted.
    table = statement.table
    if is_base(statement, term) and not table.timeline and not statement.noun(term).measures:
        return False
    is_bare = not (
        figure.unit or bound.names_column or bound.labels or has_cue(around, "sum", "mean", "max", "min")
    )
    if is_bare and table.row_count > 1 and abs(figure.value) < _SMALL:
        return False
    if not meant.sources:
        return True
    if not table.is_regular and _stands_in_other_column(statement, figure, meant):
        return False
    if has_cue(statement.segment(term), "rest") and meant.kind in ("sum", "mean"):
        return False
    if [other.text for other in statement.before(term)][:2] == ["the", "of"] and meant.kind == "cell":
        return False
    # `Last month we sold 5` is about the one row there is, unless it is set beside another figure.
    is_setting = table.row_count == 1 and statement.terms[0].cue == "previous"
    if (has_cue(around, "rest", "previous", "next") and meant.kind in ("cell", "sum") and not is_setting) or (
        has_cue(around, "per")
        and meant.kind == "cell"
        and not any(t.cue == "per" and t.columns for t in around)
        and not meant.sources[0][0].named_like("averaged")
    ):
        return False
    if alternatives.excuses(statement, term, figure, bound, meant):
        return False
    is_synonym = table.is_regular and statement.noun(term).unknown and count.could_count(statement, term)
    return is_synonym or statement.is_plain(term)


def _stands_in_other_column(statement: Statement, figure: Figure, meant: Reading) -> bool:
    """In a table laid out for print, that is more often our misreading than the answer's."""
    others = [column for column in statement.table.columns if column is not meant.sources[0][0]]
    is_telling = abs(figure.value) >= _SMALL or figure.step < 1
    return is_telling and any(figure.value in numbers_in(" ".join(column.texts)) for column in others)


def _has_other_currency(figure: Figure, reading: Reading) -> bool:
    return any(
        column.currency and figure.currency not in ("", column.currency) for column, _ in reading.sources
    )


def _stands_in_other_row(figure: Figure, meant: Reading) -> bool:
    if meant.kind != "cell" or figure.is_limit:
        return False
    column = meant.sources[0][0]
    factor = factors(figure, column)[-1]
    return any(
        number is not None and abs(number * factor - figure.value) <= figure.step / 2
        for number in column.numbers
    )


def _finding(
    term: Term, terms: list[Term], reading: Reading, holds: bool, figure: Figure, other_row: bool = False
) -> Finding:
    currency = reading.sources[0][0].currency if reading.sources else ""
    prefix = (currency or figure.currency) if figure.unit == "money" else ""
    value = prefix + show(reading.value) + {"percent": "%", "points": " points"}.get(figure.unit, "")
    how = f"{reading.calculation} = {value}"
    return Finding(
        reading.kind,
        terms,
        holds,
        how,
        reading.sources,
        value,
        "wrong-row" if other_row else "wrong-value",
        term,
    )
