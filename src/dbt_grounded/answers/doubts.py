"""When to withdraw a finding. Each doubt is a sign that the sentence says more than was understood.

Sentences about money, counts and rates in a query's result follow few patterns, and are spared most doubts.
"""

from collections.abc import Callable
from itertools import takewhile

from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import passing
from dbt_grounded.answers.binding.rows import kinds
from dbt_grounded.answers.calculations.count import could_count
from dbt_grounded.answers.calculations.evidence import Finding
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

Doubt = Callable[[Statement, Finding], bool]

_LINKING = ("was", "is", "were", "as", "the", "an", "a", "his", "their")
_BEFORE_A_VALUE = ("was", "is", "were", "of", "from", "in", "by", "as", "at", "and", "against")
_IGNORED_BY = {
    "lookup": ("all", "only", "mean"),
    "cell": ("all", "only", "not", "before", "after"),
    "superlative": ("all", "only", "not", "both"),
    "count": ("all", "most", "not", "before", "after", "both"),
}


def review(statement: Statement, finding: Finding) -> Finding:
    if finding.holds and _names_no_row(statement, finding):
        return replace(finding, holds=None, calculation="No row has that name.", sources=())
    if finding.holds is not None and _guesses_at_merit(finding):
        return replace(finding, holds=None, calculation="It is not clear whether more is better.", sources=())
    is_metric = any(c.is_metric or (c.is_measure and c.is_from_query) for c, _ in finding.sources)
    if finding.holds is None or (statement.table.is_regular and (is_metric or not finding.sources)):
        return finding
    for doubt, reason in (_OF_SUPPORT if finding.holds else _OF_CONTRADICTION).items():
        if doubt(statement, finding):
            return replace(finding, holds=None, calculation=reason, sources=())
    return finding


def _names_no_row(statement: Statement, finding: Finding) -> bool:
    """`Texas made $5` is not supported by some other row's $5."""
    table = statement.table
    has_names = table.row_count > 1 or (table.is_business and len(table.measures) < len(table.columns))
    is_unbound = has_names and not any(label.rows for label in statement.labels)
    words = [*(statement.terms if table.row_count == 1 else finding.terms)]
    if finding.stated and statement.lead(finding.stated) == "(":
        words.append(statement.neighbour(finding.stated, -2))
    is_named = any(term.label or term.foreign in ("name", "opening") for term in words)
    is_named |= any(
        t.figure and t.figure.unit == "ordinal" and t is not finding.stated for t in finding.terms
    )
    # `Widget Max` is not `Widget Pro`.
    is_cut_short = table.is_business and any(
        t.label and not t.label.is_whole and statement.neighbour(t, 1).foreign == "name" for t in words
    )
    return finding.kind == "cell" and ((is_unbound and is_named) or is_cut_short)


def _guesses_at_merit(finding: Finding) -> bool:
    """A rate that `improved` may have risen or fallen."""
    word, column = finding.cue, finding.sources[0][0] if finding.sources else None
    if not word or not (
        word.cue in ("improve", "worsen") or word.text in ("best", "worst", "better", "worse")
    ):
        return False
    is_rate = column and column.percent_factors and column.is_from_query
    return bool(column and is_rate and not (column.is_unwelcome or column.named_like("welcome")))


def _has_unknown_words(statement: Statement, finding: Finding) -> bool:
    """In a table laid out for print, an unknown word is often a value that no row has."""
    is_strict = not statement.table.is_regular or finding.kind == "lookup"
    is_quoted = finding.calculation.startswith("within")
    return (
        is_strict
        and not is_quoted
        and any(_could_be_a_value(statement, term) for term in statement.clause(finding.terms[0]))
    )


def _could_be_a_value(statement: Statement, term: Term) -> bool:
    is_counted = any(statement.noun(figure) is term for figure in statement.figures)
    before, after = statement.neighbour(term, -1), statement.neighbour(term, 1)
    is_placed = (
        bool(before.label or after.label or before.unknown or after.unknown) or before.text in _BEFORE_A_VALUE
    )
    is_unit = term.is_plural and bool(before.measures)  # `gold medals`
    is_verb = term.text.endswith("ed") or (
        before.label and (after.cue or after.figure or after.text in ("the", "a", "an"))
    )
    return term.unknown and is_placed and not (is_counted or is_unit or is_verb)


def _figures_pick_the_row(statement: Statement, finding: Finding) -> bool:
    """`The side with 62 points won 3` names its row by another figure."""
    measured = [
        term
        for term in statement.figures
        if not (statement.table.is_regular and could_count(statement, term))
    ]
    has_limit = any(term.figure and term.figure.is_limit for term in statement.figures)
    is_unnamed = not any(len(label.rows) == 1 for label in statement.labels)
    return (
        len(measured) > 1
        and (is_unnamed or has_limit)
        and finding.kind not in ("lookup", "count", "range", "trend")
    )


def _is_crowded(statement: Statement, finding: Finding) -> bool:
    """Several rows and several figures in one sentence are easy to pair wrongly."""
    most_of_a_kind = max(map(len, kinds(statement.labels)), default=0)
    size = len(statement.figures) + most_of_a_kind + sum(term.unknown for term in statement.terms)
    return finding.kind not in ("lookup", "range") and size > (6 if statement.table.is_regular else 3)


def _tells_of_the_topic(statement: Statement, finding: Finding) -> bool:
    """Prose about the subject of a printed table draws on several rows, and on what is not in it."""
    return not statement.table.is_regular and any(term.names_topic for term in statement.terms)


def _ranks_within_a_condition(statement: Statement, finding: Finding) -> bool:
    """`The smallest crowd when Leeds was away` does not say that Leeds had the smallest crowd."""
    sets_scope = any(term.text in ("when", "where", "for", "that") for term in statement.terms)
    return finding.kind == "superlative" and bool(statement.figures) and sets_scope


def _is_loosely_worded(statement: Statement, finding: Finding) -> bool:
    """Print uses `average`, `same` and `all` in senses that the check cannot tell apart."""
    is_loose = finding.kind in ("quantifier", "sum") or has_cue(statement.terms, "mean", "only")
    is_packed = finding.kind not in ("lookup", "count") and any(
        c.is_mixed and not c.is_numeric and not c.has_one_unit for c, _ in finding.sources
    )
    is_of_two = finding.kind == "ratio" or (finding.kind == "comparison" and len(statement.labels) == 2)
    if (not is_of_two and has_cue(statement.terms, "same")) or (
        finding.kind == "quantifier" and has_cue(statement.terms, "none") and not finding.stated
    ):
        return True
    return not statement.table.is_regular and (is_loose or is_packed)


def _leaves_a_column_unused(statement: Statement, finding: Finding) -> bool:
    """`Leeds was the away team`, where Leeds stands under `home team`."""
    if finding.kind not in ("lookup", "cell"):
        return False
    used = {column for term in statement.labels if term.label for column in term.label.columns}
    used.update(
        column for term in statement.figures for column in own_columns(statement, term, term.figure)[0]
    )
    named = [term for term in statement.terms if term.columns and not term.cue and not term.counts_rows]
    return any(used.isdisjoint(term.columns) for term in named)


def _names_another_column(statement: Statement, finding: Finding) -> bool:
    """`Leeds was the away team and York the home team`, when it was the other way round."""
    for term in statement.labels:
        for step in (1, -1):
            words = (statement.neighbour(term, step * distance) for distance in range(1, 4))
            link = list(takewhile(lambda word: word.text in _LINKING, words))
            named = statement.neighbour(term, step * (len(link) + 1)).columns
            is_linked = any(word.text != "the" for word in link)
            if term.label and is_linked and named and not set(named) & set(term.label.columns):
                return any(
                    other.label and set(named) & set(other.label.columns) for other in statement.labels
                )
    return False


def _figures_share_no_row(statement: Statement, finding: Finding) -> bool:
    """With no row named, figures of different columns are said of one row."""
    if finding.kind != "cell" or any(len(label.rows) == 1 for label in statement.labels):
        return False
    by_column = {tuple(own_columns(statement, term, term.figure)[0]): term for term in statement.figures}
    return len(by_column) > 1 and not frozenset.intersection(
        *(passing(statement, t) for t in by_column.values())
    )


def _ignores_an_operator(statement: Statement, finding: Finding) -> bool:
    """Words such as `only` and `before` say something of rows that are not named, too."""
    ignored = _IGNORED_BY.get(finding.kind, ())
    is_ranked = finding.kind == "lookup" and any(
        term.text in ("first", "second") for term in statement.figures
    )
    ignored = tuple(cue for cue in ignored if cue == "not" or not statement.table.is_regular)
    words = [t for t in statement.terms if not (t.cue == "all" and statement.lead(t) in ("of", "among"))]
    return is_ranked or has_cue(words, "vague", *ignored)


_UNCLEAR = "The sentence may mean something that was not worked out."
_OF_SUPPORT: dict[Doubt, str] = {
    _has_unknown_words: "The sentence has words that match nothing in the data.",
    _leaves_a_column_unused: "A column is named that none of the values stands in.",
    _names_another_column: "A value stands in another column than the one named.",
    _figures_share_no_row: "No row has all of the figures.",
    _ignores_an_operator: _UNCLEAR,
}
_OF_CONTRADICTION: dict[Doubt, str] = {
    _figures_pick_the_row: "It is not clear which row is meant.",
    _is_crowded: "It is not clear which figure belongs to which row.",
    _ranks_within_a_condition: "It is not clear among which rows the ranking is made.",
    _tells_of_the_topic: _UNCLEAR,
    _is_loosely_worded: _UNCLEAR,
}
