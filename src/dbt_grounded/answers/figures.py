"""Judge one figure: work out what it could stand for, and see whether it does."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import factors
from dbt_grounded.answers.binding.conditions import is_relative
from dbt_grounded.answers.binding.figure import Binding, bind
from dbt_grounded.answers.calculations import aggregate, cell, change, count, rank, share
from dbt_grounded.answers.calculations.evidence import Finding, Reading
from dbt_grounded.answers.excuses import Miss
from dbt_grounded.answers.reading.numbers import Figure, show
from dbt_grounded.answers.reading.words import listed_stems
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

_SCALES_OF_MARKS = (5, 10, 100)
_ANY_TALLY = listed_stems("any_tally")


def judge(statement: Statement, term: Term, figure: Figure) -> Finding | None:
    """None for a number that asserts nothing about the data, such as `first` or `one of them`."""
    bound = bind(statement, term)
    if _is_wording(statement, term, figure, bound):
        return None
    found = list(_readings(statement, term, figure, bound))
    firm = [reading for reading in found if reading.firm]
    terms = statement.segment(term)
    unsure = Finding(
        "number", terms, None, "No calculation on the data is clearly the one meant.", stated=term
    )
    if statement.is_negated(term) and not count.could_count(statement, term):
        if statement.lead(term) == "to" and not figure.is_limit:
            return unsure  # `Did not make it to 5` says more than `is not 5`.
        is_clear = (
            has_cue(statement.before(term), "not") and len(bound.rows) == 1 and statement.is_plain(term)
        )
        return (
            _finding(term, terms, firm[0], not figure.admits(firm[0].value), figure)
            if firm and is_clear
            else unsure
        )

    # Any number is above some value, so a limit is held to its likeliest readings.
    matches = [r for r in (firm if firm and figure.is_limit else found) if figure.admits(r.value)]
    proof = max((reading for reading in matches if reading.proves), key=lambda r: r.firm, default=None)
    if proof and not _has_other_currency(figure, proof):
        return _finding(term, terms, proof, True, figure)
    if not matches and (gap := _missing_value(statement, term, bound)):
        return gap
    if not firm or (matches and not proof) or any(figure.fit(reading.value) == "near" for reading in found):
        return unsure
    meant = _likeliest(firm, figure, bound)
    if not _may_contradict(statement, term, figure, bound, meant):
        return unsure
    return _finding(term, terms, meant, False, figure, _stands_in_other_row(figure, meant))


def _likeliest(firm: list[Reading], figure: Figure, bound: Binding) -> Reading:
    is_total = any(reading.kind == "sum" for reading in firm)
    first = min(
        firm, key=lambda r: (r.kind != "ratio", r.kind == "cell" and (len(bound.rows) > 1 or is_total))
    )
    # A column in millions is read at both scales.
    scales = [r for r in firm if (r.kind, r.calculation) == (first.kind, first.calculation)]
    return min(scales, key=lambda r: abs(r.value - figure.value) / (abs(r.value) + abs(figure.value) or 1))


def _missing_value(statement: Statement, term: Term, bound: Binding) -> Finding | None:
    """A figure for a cell that is NULL."""
    is_one_cell = len(bound.rows) == len(bound.columns) == 1 and bound.names_column
    if not is_one_cell or bound.columns[0].values[min(bound.rows)] is not None:
        return None
    if (
        term.is_limit
        or term.text in ("no", "0", "zero")
        or change.change_word(statement, term)
        or not statement.is_plain(term)
    ):
        return None
    if has_cue(statement.clause(term), "sum", "mean", "rest", "none", "not", "except"):
        return None
    how, cell = f"{bound.columns[0].name} has no value in that row.", (bound.columns[0], bound.rows)
    return Finding("cell", statement.segment(term), False, how, [cell], "no value", "no-data", term)


def _numbers_a_row(statement: Statement, term: Term) -> bool:
    heading = statement.terms[0]
    return (
        statement.is_row
        and term.at == 2
        and not heading.columns
        and heading.text in ("rank", "ranking", "place", "row")
    )


def _is_wording(statement: Statement, term: Term, figure: Figure, bound: Binding) -> bool:
    if _numbers_a_row(statement, term):
        return not (statement.terms[0].cue and len(statement.figures) == 2 and len(statement.labels) == 1)
    if figure.unit == "ordinal":
        return not (rank.is_placing(statement, term) or bound.names_column)
    if statement.follows(term, "out", "of") and figure.value in _SCALES_OF_MARKS:
        counts = any(count.could_count(statement, t) for t in statement.figures if t is not term)
        return not (counts or statement.noun(term).columns)
    subject = statement.neighbour(term, -2).figure if statement.lead(term) in ("is", "was") else None
    if figure.is_limit and subject and subject.unit == figure.unit and figure.admits(subject.value):
        return True  # `9% is above 5%`
    return figure.is_limit and is_relative(statement, term)


def _readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    if _numbers_a_row(statement, term):
        yield from rank.readings(statement, statement.figures[-1], bound)
    elif figure.unit == "ordinal":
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
            is_total = reading.kind == "sum" and not reading.sources[0][0].percent_factors
            if len(bound.rows) == 1 or is_total or figure.value > statement.table.row_count:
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
        if bound.names_column and word.columns and has_cue(statement.clause(term), "mean"):
            yield from aggregate.readings(statement, term, figure, bound)
    elif aggregate.range_partner(statement, term) and len(bound.rows) != 1:
        yield from aggregate.range_readings(statement, term, figure, bound)
    else:
        yield from cell.readings(statement, term, figure, bound)
        yield from aggregate.readings(statement, term, figure, bound)
        yield from share.readings(statement, term, figure, bound)
        if figure.unit == "percent" and not bound.columns and statement.neighbour(term, 1).text != "of":
            # An unknown verb has a direction, which goes unchecked.
            proves = not statement.neighbour(term, -1).unknown
            for reading in change.readings(statement, term, figure, bound, term):
                yield replace(reading, firm=False, proves=proves)


def _is_synonym(statement: Statement, term: Term, bound: Binding) -> bool:
    """Whether what looks like a count of rows is a value in a column."""
    noun, table = statement.noun(term), statement.table
    if (noun.columns and noun.is_plural) or not term.figure or term.figure.unit or not table.measures:
        return False
    first = table.measures[0]
    if (
        len(table.measures) == 1
        and first.words <= _ANY_TALLY
        and not has_cue(statement.clause(term), "supposed")
    ):
        return True  # `120 purchases`, beside one column called `count`
    is_part = noun.label or (noun.text == "of" and statement.neighbour(noun, 1).text in ("which", "them"))
    if is_part and [column.is_tally and column.is_from_query for column in bound.columns] == [True]:
        return True  # `2 critical`, `3 of which are late`
    is_bare = noun.label or not noun.text or (noun.text in ("are", "were") and first.is_from_query)
    is_bare = is_bare and statement.neighbour(noun, 1).cue != "not"
    return bool(is_bare) and bound.names_column and table.is_regular


def _may_contradict(statement: Statement, term: Term, figure: Figure, bound: Binding, meant: Reading) -> bool:
    is_exact_end = meant.kind == "range" and bound.names_column and figure.step < 1
    if meant.kind == "count" or is_exact_end or not meant.sources:
        return True
    if _has_other_currency(figure, meant):
        return figure.admits(meant.value)  # Otherwise it may have been converted.
    miss = Miss(statement, term, figure, bound, meant)
    if miss.is_excused():
        return False
    # `Twice the size` may be about any column.
    return (
        miss.is_spelled_out
        or figure.is_limit
        or not statement.table.is_regular
        or not any(
            reading.firm and figure.admits(reading.value)
            for guessed, guess in statement.with_each_measure(term)
            for reading in _readings(guessed, guess, figure, bind(guessed, guess))
        )
    )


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
