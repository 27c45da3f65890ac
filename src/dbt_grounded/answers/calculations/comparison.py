"""More than, less than and the same as."""

from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.rows import own_labels, select
from dbt_grounded.answers.calculations import pairs, superlative
from dbt_grounded.answers.calculations.change import candidates
from dbt_grounded.answers.calculations.evidence import Finding, label_sources
from dbt_grounded.answers.calculations.groups import rows_by
from dbt_grounded.answers.calculations.pairs import Pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_PLENTIFUL = listed("plentiful")
_BY_MERIT = ("better", "worse", "outperformed", "underperformed", "faster", "slower")
_ADJECTIVE = ("ble", "ent", "ant", "ive", "ful", "ous", "ile", "ly", "ed", "ate")


def check(statement: Statement, term: Term, hinted: list[Column]) -> Finding | None:
    if (multiple := statement.neighbour(term, -1).figure) and multiple.unit == "times":
        return None  # `Twice as much` is judged as a figure.
    if term.cue in ("before", "after"):
        return _in_time(statement, term)
    clause, sides = statement.clause(term), pairs.sides(statement, term)
    after = [other for other in clause if other.at > term.at]
    if not sides and _is_superlative(statement, term, after):
        return superlative.check(statement, term, hinted, highest=term.cue in ("more", "better"))
    if term.cue == "same" and sides and not statement.figures and (text := _text_column(after)):
        left, right = ({text.texts[row] for row in select(statement, side)} for side in sides[:2])
        how = f"{text.name}: {', '.join(sorted(left)[:5])} against {', '.join(sorted(right)[:5])}"
        holds = (left == right) != statement.is_negated(term)
        return Finding("comparison", clause, holds, how, label_sources(sides[0] + sides[1]))

    columns, is_told = _columns(statement, term, hinted)
    noun = statement.neighbour(term, 1)
    found = _by_count(statement, term) if (noun.counts_rows and not noun.measures) or not is_told else []
    has_base = sides or has_cue(after, "versus", "mean", "previous") or any(other.columns for other in after)
    has_base = has_base or sum(label.stands_in(statement.table.timeline) for label in statement.labels) == 2
    for column in columns if not found and has_base else ():
        found += _each_base(statement, term, column) or candidates(statement, term, column, columns)[:1]
    unsure = Finding("comparison", clause, None, "It is not clear what is compared.")
    if not found:
        is_of_a_row = statement.table.is_regular and any(t.label for t in statement.segment(term))
        is_left = is_of_a_row and not any(t.figure or t.text == "it" for t in statement.segment(term))
        return unsure if is_left or has_cue(after, "versus") else None
    outcomes = [_holds(term, one) != statement.is_negated(term) for one in found]
    is_split = len(columns) > 1 and len(set(outcomes)) > 1
    if (
        is_split
        or (not all(outcomes) and _figures_agree(statement, term, found[0]))
        or _is_open(statement, term, columns, is_told)
        or not (all(outcomes) or statement.is_plain(term))
    ):
        return unsure
    shown = found[outcomes.index(False) if False in outcomes else 0]
    right_word = ("equal", "higher", "lower")[shown.direction]
    return Finding("comparison", clause, all(outcomes), shown.calculation, shown.sources, right_word)


def _is_superlative(statement: Statement, term: Term, after: list[Term]) -> bool:
    """`More than any other`, `the stronger quarter`, or `no region sold more than North`."""
    if statement.lead(term) == "the" and term.cue != "same" and len(statement.labels) == 1:
        label = statement.labels[0].label
        return bool(label and label.columns and len(set(label.columns[0].texts)) == 2)
    beats_the_rest = (
        term.cue != "same" and has_cue(after, "rest") and all(t.columns for t in cued(after, "sum"))
    )
    return beats_the_rest or (has_cue(statement.before(term), "none") and any(other.label for other in after))


def _columns(statement: Statement, term: Term, hinted: list[Column]) -> tuple[list[Column], bool]:
    """What is compared, and whether a word or a figure tells so."""
    columns, named = own_columns(statement, term)
    if any(column.is_key and not column.is_placing for column in columns):
        columns, named = [], False
    is_near = any(word.columns and not word.figure for word in statement.segment(term))
    if named or hinted:
        return columns if named and (is_near or not hinted) else hinted, True
    placings = [c for c in statement.table.columns if c.is_placing and c.numbers]
    return placings[:1] if placings and term.cue in ("better", "worse") else columns, False


def _is_open(statement: Statement, term: Term, columns: list[Column], is_told: bool) -> bool:
    """Rates of change are not compared, nor is merit guessed from a column of unknown meaning."""
    is_guess = not is_told and not all(c.is_metric or c.is_placing for c in columns)
    words = [word for word in statement.segment(term) if not word.columns]
    is_of_rates = has_cue(words, "vague", "per", "change", "rise", "fall")
    quality = statement.neighbour(term, 1)  # `More reliable`
    is_vague = term.text in ("more", "less") and quality.unknown and quality.text.endswith(_ADJECTIVE)
    # Who `beats` another on churn may have more of it, or less.
    is_two_ways = term.cue in ("better", "worse") and term.text not in _BY_MERIT
    return (
        is_of_rates
        or (is_two_ways and any(c.is_unwelcome for c in columns) and bool(pairs.sides(statement, term)))
        or (is_vague and quality.text not in _PLENTIFUL)
        or (term.cue in ("better", "worse") and is_guess)
    )


def _figures_agree(statement: Statement, term: Term, found: Pair) -> bool:
    """`North's $40 is above South's $25` may compare something else than the column that was found."""
    two = [t.figure for t in statement.clause(term) if t.figure]
    if (
        len(two) != 2
        or two[0].unit != two[1].unit
        or not statement.figures[0].at < term.at < statement.figures[-1].at
    ):
        return False
    stated = replace(found, subject=two[0].value, base=two[1].value)
    return _holds(term, stated) and not two[0].admits(found.subject)


def _holds(term: Term, found: Pair) -> bool:
    if term.cue == "same":
        return found.subject == found.base
    wants_more = term.cue in ("more", "better")
    by_merit = term.text in _BY_MERIT
    if found.column.is_placing or (
        (by_merit or (term.cue in ("better", "worse") and not found.column.is_metric))
        and found.column.is_unwelcome
    ):
        wants_more = not wants_more
    return found.subject > found.base if wants_more else found.subject < found.base


def _each_base(statement: Statement, term: Term, column: Column) -> list[Pair]:
    """`More than South and East` is more than each of them, unless they are `combined`."""
    sides = pairs.sides(statement, term)
    if not sides and statement.labels and has_cue(statement.terms[term.at :], "rest"):
        rows = select(statement, own_labels(statement, term)[0])
        return list(pairs.pair(column, rows, statement.table.body - rows))
    scope = [other for other in statement.segment(term) if other.at > term.at]
    if sides and has_cue(scope, "all", "both", "steady"):
        return _in_each_group(statement, sides[0], sides[1], column)
    if not sides or len(sides[0] + sides[1]) == 2 or has_cue(statement.clause(term)[1:], "sum"):
        return []
    within = select(statement, sides[2])
    return [
        one
        for left in sides[0]
        for right in sides[1]
        for one in pairs.pair(column, left.rows & within, right.rows & within)
    ]


def _in_each_group(statement: Statement, left: list[Term], right: list[Term], column: Column) -> list[Pair]:
    """`Premium beats Basic in every region`."""
    subject, base = select(statement, left), select(statement, right)
    keys = [key for key in statement.table.groupings if not left[0].stands_in(key)]
    groups = rows_by(keys[0], subject | base).values() if keys else ()
    return [
        one
        for rows in groups
        for one in pairs.pair(column, subject.intersection(rows), base.intersection(rows))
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
