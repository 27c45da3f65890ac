"""More than, less than and the same as."""

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.rows import own_labels, select
from dbt_grounded.answers.calculations import pairs, superlative
from dbt_grounded.answers.calculations.change import candidates
from dbt_grounded.answers.calculations.evidence import Finding, label_sources
from dbt_grounded.answers.calculations.pairs import Pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term


def check(statement: Statement, term: Term, hinted: list[Column]) -> Finding | None:
    clause = statement.clause(term)
    after = [other for other in clause if other.at > term.at]
    sides = pairs.sides(statement, term)
    if (multiple := statement.neighbour(term, -1).figure) and multiple.unit == "times":
        return None
    if term.cue in ("before", "after"):
        return _in_time(statement, term)
    if not sides and term.cue != "same" and has_cue(after, "rest") and not has_cue(after, "sum"):
        return superlative.check(statement, term, hinted, highest=term.cue in ("more", "better"))
    if (
        not sides
        and statement.is_negated(term)
        and has_cue(statement.before(term), "none")
        and any(t.label for t in after)
    ):
        # `No region sold more than North`
        return superlative.check(statement, term, hinted, highest=term.cue in ("more", "better"))
    columns, named = own_columns(statement, term)
    if any(column.is_key and not column.named_like("placing") for column in columns):
        columns, named = [], False
    if not named:
        placings = [
            column for column in statement.table.columns if column.named_like("placing") and column.numbers
        ]
        columns = hinted or placings[:1] * (term.cue in ("better", "worse")) or columns
    if term.cue == "same" and sides and not statement.figures and (text := _text_column(after)):
        left, right = ({text.texts[row] for row in select(statement, side)} for side in sides[:2])
        how = f"{text.name}: {', '.join(sorted(left)[:5])} against {', '.join(sorted(right)[:5])}"
        return Finding(
            "comparison",
            clause,
            (left == right) != statement.is_negated(term),
            how,
            label_sources(sides[0] + sides[1]),
        )
    counts_rows = statement.neighbour(term, 1).counts_rows and not any(
        c.is_measure for c in statement.neighbour(term, 1).columns
    )
    found = _by_count(statement, term) if sides and (counts_rows or not (named or hinted)) else []
    has_base = sides or has_cue(after, "versus", "mean", "previous") or any(other.columns for other in after)
    for column in columns if not found and has_base else ():
        found += _each_base(statement, term, column) or candidates(statement, term, column, columns)[:1]
    if not found:
        return (
            Finding("comparison", clause, None, "It is not clear what is compared.")
            if has_cue(after, "versus")
            else None
        )
    outcomes = [_holds(term, one) != statement.is_negated(term) for one in found]
    failed = found[outcomes.index(False) if False in outcomes else 0]
    undecided = (
        (len(columns) > 1 and len(set(outcomes)) > 1)
        or has_cue(statement.segment(term), "vague", "per", "change", "rise", "fall")
        or (
            term.cue in ("better", "worse")
            and not hinted
            and not named
            and not all(c.is_metric or c.named_like("placing") for c in columns)
        )
    )
    if undecided or (not all(outcomes) and not statement.is_plain(term)):
        return Finding("comparison", clause, None, "It is not clear what is compared.")
    right_word = (
        "higher" if failed.subject > failed.base else "lower" if failed.subject < failed.base else "equal"
    )
    return Finding("comparison", clause, all(outcomes), failed.calculation, failed.sources, right_word)


def _holds(term: Term, found: Pair) -> bool:
    if term.cue == "same":
        return found.subject == found.base
    wants_more = term.cue in ("more", "better")
    by_merit = term.text in ("better", "worse", "outperformed", "underperformed", "faster", "slower")
    if found.column.named_like("placing") or (
        (by_merit or (term.cue in ("better", "worse") and not found.column.is_metric))
        and found.column.named_like("unwelcome")
    ):
        wants_more = not wants_more
    return found.subject > found.base if wants_more else found.subject < found.base


def _each_base(statement: Statement, term: Term, column: Column) -> list[Pair]:
    """`More than South and East` is more than each of them, unless they are `combined`."""
    sides = pairs.sides(statement, term)
    if not sides and statement.labels and has_cue(statement.terms[term.at :], "rest"):
        rows = select(statement, own_labels(statement, term)[0])
        return list(pairs.pair(column, rows, statement.table.body - rows))
    if not sides or len(sides[0] + sides[1]) == 2 or has_cue(statement.clause(term)[1:], "sum"):
        return []
    within = select(statement, sides[2])
    return [
        one
        for left in sides[0]
        for right in sides[1]
        for one in pairs.pair(column, left.rows & within, right.rows & within)
    ]


def _by_count(statement: Statement, term: Term) -> list[Pair]:
    """`More schools are in Shelby than in Clay`."""
    sides = pairs.sides(statement, term)
    if (
        not sides
        or term.text not in ("more", "fewer", "less", "as many")
        or any(c.is_additive for c in statement.table.measures)
    ):
        return []
    left, right = (select(statement, side + sides[2]) for side in sides[:2])
    if len(left) == len(right) == 1:
        return []
    sources = label_sources(sides[0] + sides[1])
    return [Pair(len(left), len(right), f"{len(left)} rows against {len(right)}", sources, sources[0][0])]


def _text_column(after: list[Term]) -> Column | None:
    named = next((other.columns for other in after[:3] if other.columns), ())
    return named[0] if named and not named[0].is_numeric else None


def _in_time(statement: Statement, term: Term) -> Finding | None:
    """One row `before` another."""
    sides, line = pairs.sides(statement, term), statement.table.timeline
    if (
        not sides
        or not line
        or line in (sides[0][0].label.columns if sides[0][0].label else ())
        or statement.figures
        or term.text in ("later", "earlier")
    ):
        return None
    left, right = (select(statement, side) for side in sides[:2])
    if (
        len(left) != 1
        or len(right) != 1
        or not statement.is_plain(term)
        or statement.neighbour(term, 1).cue == "pause"
    ):
        return None
    first, second = min(left), min(right)
    if line.order[first] == line.order[second]:
        return None
    holds = (line.order[first] < line.order[second]) == (term.cue == "before")
    return Finding(
        "comparison",
        statement.clause(term),
        holds,
        f"{line.texts[first]} against {line.texts[second]}",
        [(line, [first, second])],
    )
