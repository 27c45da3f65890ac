"""Values that a sentence puts in one row: `Acme is in Germany`."""

from itertools import combinations, pairwise

from dbt_grounded.answers.binding.rows import is_list, kinds, select
from dbt_grounded.answers.calculations.evidence import Finding, described, label_sources
from dbt_grounded.answers.reading.words import fold
from dbt_grounded.answers.statement import OPERATORS, Statement, has_cue
from dbt_grounded.answers.terms import Term

_SPANNING = ("from", "to", "between", "over", "through")


def check(statement: Statement, clause: list[Term]) -> Finding | None:
    # A name from the title is what the whole table is about.
    labels = [
        term
        for term in clause
        if term.label and (term.label.period or f" {term.label.name} " not in statement.setting.title)
    ]
    groups = kinds(labels)
    if (
        has_cue(clause, *OPERATORS, "none", "except", "only", "supposed", "majority", "rest", "distinct")
        or len(labels) < 2
    ):
        return None
    if len(groups) < 2 and not (labels[0].label and len(labels[0].label.columns) > 1):
        return None
    apart = _apart(groups, labels)
    sources, negated = label_sources(apart or labels), has_cue(clause, "not")
    if not apart:
        is_clear = statement.is_understood(unknown=1 + statement.table.is_regular) and not has_cue(
            clause, "next", "vague"
        )
        if not is_clear or (negated and (len(labels) > 2 or any(term.unknown for term in clause))):
            return None
        return Finding(
            "lookup", clause, not negated, "The values stand in one row.", sources, error="wrong-row"
        )
    names = " and ".join(term.label.name for term in apart if term.label)
    if not _is_one_fact(statement, labels, apart):
        doubt = f"No row has both {names}, but the sentence may not say that one does."
        return (
            None
            if statement.table.is_regular and statement.figures
            else Finding("lookup", clause, None, doubt)
        )
    first, second = apart
    column = second.label.columns[0] if second.label and second.label.columns else None
    expected = (
        ", ".join(dict.fromkeys(column.texts[row] for row in sorted(first.rows)[:5])) if column else None
    )
    return Finding("lookup", clause, negated, f"No row has both {names}.", sources, expected, "wrong-row")


def check_attribute(statement: Statement, term: Term) -> Finding | None:
    """`Its status is open`, of one row. A word that no cell has may be a synonym, but a name is none."""
    columns, is_linked = term.columns, statement.neighbour(term, 1).text in ("is", "was", ":")
    value = statement.neighbour(term, 1 + is_linked)
    if len(columns) != 1 or columns[0].is_numeric or columns[0].periods or term.cue:
        return None
    (column,) = columns
    named = [t for t in (*statement.setting.subjects, *statement.labels) if not t.stands_in(column)]
    rows = select(statement, named)
    if not (named and len(rows) == 1 and (is_linked or statement.lead(term) == "with")):
        return None
    cell = column.texts[min(rows)]
    if value.stands_in(column):
        holds: bool | None = rows <= value.rows
    elif value.unknown and not any(
        (t.unknown and t.text in fold(cell)) or t.stands_in(column) for t in statement.terms[value.at :]
    ):
        holds = False if value.foreign == "name" and is_linked and cell[:1].isupper() else None
    else:
        return None
    how = f"{column.name}{described(named)} is {cell[:200] or 'missing'}."
    return Finding("lookup", [term, value], holds, how, [(column, rows)], cell[:200], "wrong-value")


def _is_one_fact(statement: Statement, labels: list[Term], apart: list[Term]) -> bool:
    """Long sentences string several rows together, in ways that are easy to pair wrongly."""
    if not all(term.rows for term in apart) and (
        len(labels) > 3 or not any(len(term.rows) == 1 for term in apart)
    ):
        return False
    if not all(term.label and (term.label.is_whole or " " in term.label.name) for term in apart):
        return False
    if any(term.label and term.label.period and statement.lead(term) in _SPANNING for term in apart):
        return False
    lists = [group for group in kinds(labels) if len(group) > 1]
    if not lists:
        return statement.is_understood(unknown=2) and not (
            has_cue(statement.terms, "not") and len(labels) > 2
        )
    is_listed = len(lists) == 1 and all(is_list(statement, *two) for two in pairwise(lists[0]))
    return is_listed and len(labels) - len(lists[0]) <= 2 and statement.is_understood(unknown=1)


def _apart(groups: list[list[Term]], labels: list[Term]) -> list[Term]:
    """Two labels that should share a row and do not."""
    if len(groups) == 1:
        return [] if labels[0].rows & labels[1].rows else labels[:2]
    for left, right in combinations(groups, 2):
        if len(left) == len(right):
            couples = list(zip(left, right, strict=True))
        else:
            fewer, more = sorted((left, right), key=len)
            couples = [(term, max(fewer, key=lambda other: len(other.rows & term.rows))) for term in more]
        for one, other in couples:
            if not one.rows & other.rows:
                return [one, other]
    if all(len(group) == 1 for group in groups) and not frozenset.intersection(
        *(term.rows for term in labels)
    ):
        return [labels[0], labels[-1]]
    return []
