"""All, most, none and only."""

from bisect import bisect

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import conditions, passing
from dbt_grounded.answers.binding.rows import kinds, select, with_list
from dbt_grounded.answers.calculations import predicate
from dbt_grounded.answers.calculations.evidence import Finding, Source, label_sources, values
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.statement import OPERATORS, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

QUANTIFIERS = ("all", "none", "majority", "only", "most", "first")
_SCOPING = ("of", "across", "among", "in", "for", "over", "at")


def check(statement: Statement, term: Term) -> Finding | None:
    clause, table = _own_words(statement, term), statement.table
    # The condition of `only North and South are above 5` follows the last name.
    last = (
        with_list(statement, name, statement.labels)[-1]
        if (name := statement.neighbour(term, 1)).label
        else term
    )
    trails = term.cue == "first" or (term.cue == "all" and statement.lead(term) in ("in", "for", "on"))
    trails |= term.cue == "all" and term.text.startswith(("every ", "each ", "in "))
    trails &= statement.neighbour(term, 1).text != "of"
    limits = [
        t
        for t in conditions(statement, last if term.cue == "only" else term)
        if (t.at > term.at or trails) and len(_columns(statement, t)) == 1
    ]
    exception = next(iter(cued(statement.terms, "except")), None)
    excepted = [label for label in statement.labels if exception and label.at > exception.at]
    labels = [other for other in clause if other.label and other not in excepted]
    test = predicate.find(statement, term)
    if (
        not _quantifies(statement, term, limits, test.words if test else [])
        or (exception and not excepted)
        or not all(t.rows for t in labels)
    ):
        return None
    if limits:
        meets = frozenset.intersection(*(passing(statement, limit) for limit in limits))
        sources: list[Source] = [(_columns(statement, limits[0])[0], table.body)]
        scope = select(statement, labels)
    elif test:
        meets, sources = test.passing, [(test.column, table.body)]
        scope = select(statement, labels) & test.comparable
    elif said := _said_of_them(statement, term, labels):
        meets, sources = select(statement, said), label_sources(labels)
        scope = select(statement, [label for label in labels if label not in said])
    else:
        return None
    scope -= select(statement, excepted) if excepted else frozenset()
    if not scope or (term.cue == "only" and (scope == table.body or not labels)):
        return None

    # `Most orders` weighs each row by its orders.
    weights = [
        c
        for word in list(statement.after(term))[:3]
        for c in word.measures
        if (c.is_tally or (term.cue == "majority" and table.is_regular)) and not (limits or test)
    ]
    inside, size = (
        round(sum(values(weights[0], rows))) if weights else len(rows) for rows in (scope & meets, scope)
    )
    stated = next(iter(limits), None)
    if term.cue == "first":
        return _first(statement, clause, labels, meets, sources, stated)
    if term.cue == "only":
        # `Only A did it`, or else `A only did it`.
        is_adverb = not limits and labels[0].at < term.at and statement.lead(term) != "the"
        if statement.lead(term) == "the" and not (limits or test) and labels[0].at > term.at:
            scope, meets = meets, scope  # `The only store in Lyon is Acme` names its subject last.
        holds = (meets <= scope and all(t.rows & meets for t in labels)) or (is_adverb and scope <= meets)
    else:
        holds = {"all": inside == size, "none": inside == 0}.get(term.cue, inside * 2 > size)
    holds = holds != has_cue(clause, "not")
    # `Over $9 for all regions` may be their sum.
    may_be_sum = (
        term.text == "all" and stated and stated.at < term.at and _holds_of_sum(statement, stated, scope)
    )
    if not holds and (may_be_sum or not statement.is_plain(stated or term)):
        return Finding("quantifier", clause, None, "It is not clear which rows are meant.", stated=stated)
    how = f"{inside} of {size} meet the condition, and {len(meets - scope)} other rows do"
    return Finding("quantifier", clause, holds, how, sources, f"{inside} of {size}", stated=stated)


def _first(
    statement: Statement,
    clause: list[Term],
    labels: list[Term],
    meets: Rows,
    sources: list[Source],
    stated: Term | None,
) -> Finding:
    """No earlier period meets the condition."""
    line = statement.table.timeline
    rows = select(statement, [label for label in labels if not label.stands_in(line)])
    if not line or len({line.order[row] for row in rows}) < len(rows):
        return Finding("quantifier", clause, None, "Each period has several rows.", stated=stated)
    first = min(rows & meets, key=line.order.__getitem__, default=None)
    when = "no period" if first is None else line.texts[first]
    holds = first in select(statement, labels)
    return Finding(
        "quantifier", clause, holds, f"The condition is first met in {when}.", sources, when, stated=stated
    )


def _holds_of_sum(statement: Statement, limit: Term, rows: Rows) -> bool:
    column = _columns(statement, limit)[0]
    return bool(column.is_additive and limit.figure and limit.figure.admits(sum(values(column, rows))))


def _own_words(statement: Statement, term: Term) -> list[Term]:
    """Its clause, cut where `, and` starts another."""
    clause = statement.clause(term)
    cuts = [
        t.at
        for t in clause
        if t.text == "and" and statement.lead(t) == "," and not statement.neighbour(t, 1).label
    ]
    return [t for t in clause if bisect(cuts, t.at) == bisect(cuts, term.at)]


def _columns(statement: Statement, limit: Term) -> list[Column]:
    return own_columns(statement, limit, limit.figure)[0]


def _quantifies(statement: Statement, term: Term, limits: list[Term], applied: list[Term]) -> bool:
    """Whether the word is the point of its clause, unlike the `all` of `40% of all sales`."""
    clause, lead = _own_words(statement, term), statement.lead(term)
    if term.cue == "most" and not (
        statement.segment(term)[0] is term and statement.neighbour(term, 1).is_plural
    ):
        return False
    if lead in _SCOPING and (not limits or lead == "of") and term.at < len(statement.terms) - 3:
        return False
    if has_cue(clause, "not") and statement.neighbour(term, -1).cue != "not":
        return False
    if statement.neighbour(term, 1).cue == "rest" and not limits:
        return False  # `Trails all other regions` is a superlative.
    others = [other for other in clause if other is not term and other not in limits + applied]
    others = [t for t in others if not (limits and t.cue in ("sum", "mean") and t.columns)]  # `total_revenue`
    sizes = [
        t for t in others if term.cue in ("all", "none") and 0 < t.at - term.at < 4
    ]  # `all 5`, `each of the 5`
    is_busy = has_cue(others, *OPERATORS, "sum", "mean", "vague", "share")
    return (
        statement.table.row_count > 1 and not is_busy and not any(t.figure and t not in sizes for t in others)
    )


def _said_of_them(statement: Statement, term: Term, labels: list[Term]) -> list[Term]:
    """The labels that the rows are said to have."""
    groups = kinds(labels)
    if not groups or has_cue([t for t in statement.clause(term) if t is not term], "none", "majority"):
        return []
    is_unclear = {
        "only": len(groups) == 1,
        "all": len(groups[0]) > 1,
        "none": not statement.table.is_regular and any(other.columns for other in statement.after(term)),
    }
    return [] if is_unclear.get(term.cue) else groups[-1]
