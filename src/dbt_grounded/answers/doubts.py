"""When to withdraw a finding. Each doubt is a sign that the sentence says more than was understood.

Sentences about money, counts and rates in a query's result follow few patterns, and are spared most doubts.
"""

from collections.abc import Callable

from msgspec.structs import replace

from dbt_grounded.answers.binding import kinds
from dbt_grounded.answers.calculations.evidence import Finding
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

Doubt = Callable[[Statement, Finding], bool]


def review(statement: Statement, finding: Finding) -> Finding:
    is_metric = any(column.is_metric for column, _ in finding.sources)
    if finding.holds is None or (statement.table.is_regular and is_metric):
        return finding
    for doubt, reason in (_OF_SUPPORT if finding.holds else _OF_CONTRADICTION).items():
        if doubt(statement, finding):
            return replace(finding, holds=None, calculation=reason, sources=())
    return finding


def _has_unknown_words(statement: Statement, finding: Finding) -> bool:
    """In a table laid out for print, an unknown word is often a value that no row has."""
    is_strict = not statement.table.is_regular or finding.kind == "lookup"
    is_quoted = finding.calculation.startswith("within")
    return is_strict and not is_quoted and any(_could_be_a_value(statement, term) for term in statement.clause(finding.terms[0]))


def _could_be_a_value(statement: Statement, term: Term) -> bool:
    is_counted = any(statement.noun(figure) is term for figure in statement.figures)
    return term.unknown and not is_counted and not term.text.endswith("ed")


def _figures_pick_the_row(statement: Statement, finding: Finding) -> bool:
    """`The side with 62 points won 3` names its row by another figure."""
    has_limit = any(term.figure and term.figure.is_limit for term in statement.figures)
    is_unnamed = not any(len(label.rows) == 1 for label in statement.labels)
    return len(statement.figures) > 1 and (is_unnamed or has_limit) and finding.kind not in ("lookup", "count", "range", "trend")


def _is_crowded(statement: Statement, finding: Finding) -> bool:
    """Several rows and several figures in one sentence are easy to pair wrongly."""
    most_of_a_kind = max(map(len, kinds(statement.labels)), default=0)
    size = len(statement.figures) + most_of_a_kind + sum(term.unknown for term in statement.terms)
    return finding.kind not in ("lookup", "range") and size > (6 if statement.table.is_regular else 3)


def _ranks_within_a_condition(statement: Statement, finding: Finding) -> bool:
    """`The smallest crowd when Leeds was away` does not say that Leeds had the smallest crowd."""
    sets_scope = any(term.text in ("when", "where", "for", "that") for term in statement.terms)
    return finding.kind == "superlative" and bool(statement.figures) and sets_scope


def _is_loosely_worded(statement: Statement, finding: Finding) -> bool:
    """Print uses `average`, `same` and `all` in senses that the check cannot tell apart."""
    is_loose = finding.kind == "quantifier" or has_cue(statement.terms, "mean")
    is_packed = finding.kind != "lookup" and any(c.is_mixed and c.numbers for c, _ in finding.sources)
    if has_cue(statement.terms, "same") or (finding.kind == "quantifier" and has_cue(statement.terms, "none") and not finding.stated):
        return True
    return not statement.table.is_regular and (is_loose or (is_packed and finding.kind != "count"))


def _ignores_all(statement: Statement, finding: Finding) -> bool:
    """`All` and `only` say something of the rows that are not named, too."""
    is_local = finding.kind in ("lookup", "cell") and has_cue(statement.terms, "all", "only")
    return not statement.table.is_regular and is_local


_UNCLEAR = "The sentence may mean something that was not worked out."
_OF_SUPPORT: dict[Doubt, str] = {
    _has_unknown_words: "The sentence has words that match nothing in the data.",
    _ignores_all: _UNCLEAR,
}
_OF_CONTRADICTION: dict[Doubt, str] = {
    _figures_pick_the_row: "It is not clear which row is meant.",
    _is_crowded: "It is not clear which figure belongs to which row.",
    _ranks_within_a_condition: "It is not clear among which rows the ranking is made.",
    _is_loosely_worded: _UNCLEAR,
}
