"""Phrases that mean more than their words. Each is rewritten into terms that calculations know."""

from itertools import chain, takewhile

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.idioms import amounts, comparisons, names, thresholds
from dbt_grounded.answers.linking.labels import key_label
from dbt_grounded.answers.terms import Term


def rewrite(terms: list[Term], table: Table) -> list[Term]:
    terms = _join_ranks(_join_keys(terms))
    _narrow_labels(terms)
    for at, term in enumerate(terms):
        term.at = at
    for idiom in (*names.IDIOMS, *comparisons.IDIOMS, *thresholds.IDIOMS, *amounts.IDIOMS):
        for term in terms:
            idiom(term, terms, table)
    return terms


def _narrow_labels(terms: list[Term]) -> None:
    """A value that stands in several columns means the one named beside it: `the home team was Leeds`."""
    for index, term in enumerate(terms):
        if term.label and len(term.label.columns) > 1:
            nearby = takewhile(lambda other: not other.label, reversed(terms[max(index - 4, 0) : index]))
            following = takewhile(lambda other: not other.label, terms[index + 1 : index + 4])
            named = [
                [c for c in other.columns if c in term.label.columns] for other in chain(nearby, following)
            ]
            if column := next((columns[0] for columns in named if len(columns) == 1), None):
                term.label = term.label.within(column)


def _join_keys(terms: list[Term]) -> list[Term]:
    """`week 5` and `the 2nd round` name rows."""
    joined = set()
    for index, term in enumerate(terms):
        if not term.figure or term.figure.is_limit or term.figure.unit not in ("", "ordinal"):
            continue
        before = terms[max(index - 2, 0) : index]
        before = before[:1] if before[1:] and before[1].text in (":", "number", "id", "no") else before[-1:]
        after = terms[index + 1 : index + 2] if term.figure.unit == "ordinal" else []
        for noun in chain(before, after):
            if label := key_label(noun.columns, term.figure):
                term.label, term.figure = label, None
                joined.add(noun)
                break
    return [term for term in terms if term not in joined]


def _join_ranks(terms: list[Term]) -> list[Term]:
    """`top 3`, `two largest` and `second highest` are one term each."""
    joined = set()
    for index, term in enumerate(terms):
        if term.cue not in ("max", "min", "best", "worst", "most", "common"):
            continue
        neighbours = terms[index + 1 : index + 2] if term.text in ("top", "bottom") else []
        lead = [other.text for other in terms[max(index - 5, 0) : index]]
        if lead[:1] == ["the"] and lead[3:] == ["with", "the"]:
            neighbours = [terms[index - 4]]  # `the 3 months with the highest`
        for other in chain(neighbours, terms[max(index - 1, 0) : index]):
            figure = other.figure
            if figure and not figure.bound and 1 < figure.value <= 100 and figure.step == 1:
                is_size = not figure.unit and (
                    other in neighbours or figure.spelled or terms[index - 2].text == "the"
                )
                if is_size or figure.unit == "ordinal":
                    term.top = int(figure.value if is_size else -figure.value)
                    joined.add(other)
                    break
    return [term for term in terms if term not in joined]
