"""All, most, none and only."""

from dbt_grounded.answers.binding import conditions, kinds, own_columns, passing, select
from dbt_grounded.answers.calculations.evidence import Finding, label_sources
from dbt_grounded.answers.statement import OPERATORS, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

QUANTIFIERS = ("all", "none", "majority", "only", "most")


def check(statement: Statement, term: Term) -> Finding | None:
    clause, table = statement.clause(term), statement.table
    limits = [
        t
        for t in conditions(statement, term)
        if t.at > term.at and len(own_columns(statement, t, t.figure)[0]) == 1
    ]
    lead = statement.neighbour(term, -1).text
    if (
        lead in ("of", "across", "among", "in", "for", "over", "at")
        and (not limits or lead == "of")
        and statement.neighbour(term, 1).at < len(statement.terms) - 2
    ):
        return None
    if (
        has_cue(clause, *(cue for cue in OPERATORS if cue != term.cue), "sum", "mean", "vague", "share")
        or table.row_count < 2
    ):
        return None
    exception = next(iter(cued(statement.terms, "except")), None)
    excepted = [t for t in statement.labels if exception and t.at > exception.at]
    labels = [t for t in clause if t.label and t not in excepted]
    if any(t.figure and t not in limits and (t.at != term.at + 1 or term.cue != "all") for t in clause):
        return None
    groups = kinds(labels)
    if limits:
        meets = frozenset.intersection(*(passing(statement, limit) for limit in limits))
        scope, sources = (
            select(statement, labels),
            [(own_columns(statement, limits[0], limits[0].figure)[0][0], table.body)],
        )
    elif any(t.cue in ("none", "majority") for t in clause if t is not term) or (
        term.cue == "none" and not table.is_regular and any(t.columns for t in statement.after(term))
    ):
        return None
    elif (
        groups and (len(groups) > 1 or term.cue != "only") and not (term.cue == "all" and len(groups[0]) > 1)
    ):
        meets = select(statement, groups[-1])
        scope, sources = select(statement, [t for t in labels if t not in groups[-1]]), label_sources(labels)
    else:
        return None
    if excepted:
        scope -= select(statement, excepted)
    if not scope or (exception and not excepted) or any(not label.rows for label in labels):
        return None
    inside = len(scope & meets)
    if term.cue == "only":
        if scope == table.body:
            return None
        holds = (scope >= meets > frozenset() and all(label.rows & meets for label in labels)) or (
            not limits
            and scope <= meets
            and labels[0].at < term.at
            and statement.neighbour(term, -1).text != "the"
        )
    else:
        holds = {"all": inside == len(scope), "none": inside == 0}.get(term.cue, inside * 2 > len(scope))
    if has_cue(clause, "not"):
        if statement.neighbour(term, -1).cue != "not":
            return None
        holds = not holds
    is_doubtful = term.cue == "only" and not table.is_regular
    if not holds and (is_doubtful or not statement.is_plain(limits[0] if limits else term)):
        return Finding(
            "quantifier",
            clause,
            None,
            "It is not clear which rows are meant.",
            stated=next(iter(limits), None),
        )
    how = f"{inside} of {len(scope)} rows meet the condition, and {len(meets - scope)} others do"
    return Finding(
        "quantifier",
        clause,
        bool(holds),
        how,
        sources,
        f"{inside} of {len(scope)}",
        stated=next(iter(limits), None),
    )
