"""Which column a term is about."""

from itertools import islice, takewhile

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed_stems, stem
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

_UNSPOKEN = listed_stems("unspoken")
_ENDS_PHRASE = ("for", "with", "at", "when", "was", "is", "to")


def own_columns(statement: Statement, term: Term, figure: Figure | None = None) -> tuple[list[Column], bool]:
    """The columns that the nearest words name, and whether any word named one."""
    near = _near_words(statement, term)
    earlier = [] if statement.is_row else reversed(statement.terms[: term.at])
    if figure and statement.noun(term).measures and statement.lead(term) in ("of", "all", "its", "their"):
        earlier = []  # `Lost 5 of its 90 accounts`: the verb is about the 5.
    later = [
        other for other in statement.terms[term.at + 1 :] if other.segment == term.segment or not term.figure
    ]
    if figure and any(word.measures for word in near) and any(other.figure for other in later):
        later = []  # They are the next figure's.
    distant = [word for word in (*earlier, *later) if term.figure or word.cue != "sum"]
    words = [word for word in (*near, *distant) if word.columns]
    # `total` in `total orders` may be a column's word or the sum of another column.
    words.sort(key=lambda word: (bool(word.cue) and word is not term, not _names_a_measure(word)))
    found: list[Column] = []
    for word in words:
        if found or not (figure and _is_spoken_for(statement, word, term)):
            fitting = [c for c in word.columns if fits(figure, c) and (c.is_measure or word in near)]
            fitting = [c for c in fitting if c.is_numeric or not (c.is_code and statement.table.is_business)]
            fitting = _in_its_unit(statement, term, figure, word, fitting) if figure else fitting
            found = [column for column in found if column in fitting] or found or fitting
    if not found or (statement.setting.columns and all(map(is_bare_total, words))):
        return _unnamed(statement, term, figure), False
    return [column for column in found if _is_said_in_full(column, set(words))] or found, True


def is_bare_total(word: Term) -> bool:
    """By itself, `the total` may be that of another column than `total_sales`."""
    return word.cue in ("sum", "mean") and all(len(column.words) > 1 for column in word.columns)


def _in_its_unit(
    statement: Statement, term: Term, figure: Figure, word: Term, columns: list[Column]
) -> list[Column]:
    """Of a word's columns, those that suit what the figure counts."""
    if figure.unit == "money" and any(column.is_money for column in statement.table.measures):
        return [column for column in columns if column.is_money or not column.is_tally]
    nouns = [other for other in islice(statement.after(term), 2) if other.is_plural]
    if figure.is_whole and any(column.is_tally for noun in nouns for column in noun.columns):
        columns = [c for c in columns if not c.percent_factors]  # `9 late orders` is no `late_pct`.
    if not figure.unit and word.at == term.at + 1 + (statement.lead(word) == "in") and word.is_plural:
        columns = [c for c in columns if c.is_additive] or columns  # `9 orders` is no `order_value`.
    return columns


def _near_words(statement: Statement, term: Term) -> list[Term]:
    """The words of a term's own phrase, those likeliest to name its column first."""
    left, after = list(statement.before(term)), list(statement.after(term))
    right = list(takewhile(_continues_phrase, after))
    has_next_figure = any(other.figure for other in statement.segment(term) if other.at > term.at)
    if term.figure and has_next_figure and any(other.columns for other in left):
        right = right[:1]
    ranked_by = [other for other in after if statement.lead(other) == "by" and not term.figure]
    return [*ranked_by, term, *right[:2], *left, *right[2:]]


def _continues_phrase(word: Term) -> bool:
    return not (word.label or word.text in _ENDS_PHRASE or word.cue in ("per", "after", "before"))


def _is_said_in_full(column: Column, words: set[Term]) -> bool:
    said = {stem(word.text) for word in words} | _UNSPOKEN
    return column.words <= said or sum(column in word.columns for word in words) >= len(column.words)


def _unnamed(statement: Statement, term: Term, figure: Figure | None) -> list[Column]:
    """What the question or an earlier sentence was about, else whatever suits the unit."""
    measures = [column for column in statement.table.measures if fits(figure, column)]
    measures = [c for c in measures if not c.named_like("planned")] or measures
    if understood := [column for column in statement.setting.columns if column in measures]:
        return understood
    if figure and figure.unit == "money":
        measures = [column for column in measures if column.is_money] or measures
    is_amount = figure.unit == "money" if figure else term.cue in ("better", "worse")
    if is_amount and not has_cue(statement.segment(term), "per", "mean"):
        measures = [column for column in measures if column.is_money and column.is_additive] or measures
    return statement.implied(measures)


def _names_a_measure(word: Term) -> bool:
    return any(column.numbers and not column.is_key for column in word.columns)


def _is_spoken_for(statement: Statement, word: Term, term: Term) -> bool:
    """`12 orders` does not name the column of a later figure in another unit."""
    owner = statement.neighbour(word, -1)
    return bool(owner.figure and term.figure and owner is not term and owner.figure.unit != term.figure.unit)


def fits(figure: Figure | None, column: Column) -> bool:
    """Whether the column could hold a figure of this unit."""
    if not column.numbers:
        return False
    if not figure:
        return True
    if figure.unit in ("percent", "points"):
        return bool(column.percent_factors)
    if figure.unit == "money":
        is_tally = (
            (column.named_like("tally") or column.named_like("counting"))
            and not column.is_money
            and not column.named_like("averaged")
        )
        is_other = column.named_like("rate") if column.percent_factors else column.is_duration
        return column.is_measure and not is_tally and not is_other and stem("score") not in column.words
    return figure.unit != "ordinal" or column.is_key or column.is_placing


def factors(figure: Figure, column: Column) -> tuple[float, ...]:
    """What brings the column's values into the figure's unit."""
    if figure.unit in ("percent", "points"):
        return column.percent_factors or (1,)
    return (
        column.unit_factors if figure.unit == "money" or figure.scale > 1 else (*column.unit_factors[1:], 1)
    )
