"""Ways to say that values are above or below a level."""

from msgspec.structs import replace

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.idioms.edits import DURATIONS, OWNERS, as_word, beside
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed, meanings
from dbt_grounded.answers.statement import COMPARATIVES, MOVES, NOWHERE, cued, has_cue
from dbt_grounded.answers.terms import Term

_SIGNS = meanings("signs")
_MEETING = listed("meeting")
_REACHING = listed("reaching")
_MARKS = listed("marks")
_LEVELS = ("below", "above", "under", "short of", "beyond")


def _up_to(term: Term, terms: list[Term], table: Table) -> None:
    """`From 3 up to 9` ends at 9."""
    if term.figure and term.text.startswith("up to") and beside(term, terms, -1).figure:
        term.figure = replace(term.figure, bound="")


def _between(term: Term, terms: list[Term], table: Table) -> None:
    """Said of one row or of a count, `between 5 and 9` is two limits, and not the ends of a range."""
    if term.text != "between" or not table.is_regular:
        return
    low, joint, high = (beside(term, terms, step) for step in (1, 2, 3))
    if not (low.figure and high.figure and joint.text == "and") or has_cue(terms, "range", "all", "gap"):
        return
    is_counted = any(
        t.figure and t.figure.is_whole and beside(t, terms, -1).text != "the" for t in terms[: term.at]
    )
    if is_counted or [len(t.rows) for t in terms if t.label] == [1]:
        joint.cue, scale = "", high.figure.scale if low.figure.value * 1000 < high.figure.value else 1
        low.figure = replace(high.figure, value=low.figure.value * scale, bound=">=", other_value=None)
        high.figure = replace(high.figure, bound="<=")


def _reaches(term: Term, terms: list[Term], table: Table) -> None:
    """What `did not reach 5` is below it, and what `fell below 5` names a level, not a fall by 5."""
    level, earlier = (
        beside(term, terms, 1 + (beside(term, terms, 1).text in ("the", "to"))),
        terms[: term.at],
    )
    if not level.figure or not table.is_regular:
        return
    if term.cue in MOVES and (level.text.startswith(_LEVELS) or beside(level, terms, 1).text == "short of"):
        as_word(term)
    elif term.text in _REACHING and not level.figure.bound and not term.top:
        is_mark = beside(level, terms, 1).text in _MARKS and not beside(level, terms, 1).columns
        is_counted = any(t.figure and t.figure.is_whole for t in terms[:2]) and not any(
            t.label for t in terms
        )
        if (
            is_mark
            or is_counted
            or has_cue(earlier, "not", "none", "all", "only")
            or any(t.text == "first" for t in terms)
        ):
            as_word(term)
            level.figure = replace(level.figure, bound=">=")


def _mark(term: Term, terms: list[Term], table: Table) -> None:
    """The `target` of `above the 5% target` is the figure itself."""
    if term.text in _MARKS and term.unknown and beside(term, terms, -1).is_limit:
        as_word(term)


def _fronted(term: Term, terms: list[Term], table: Table) -> None:
    """The comma of `in 3 months, sales were above 5` ends nothing."""
    if not table.is_regular or not any(t.is_limit for t in terms[term.at :] if term.text in (",", "in all")):
        return
    opening = terms[: term.at]
    if term.text == "in all":
        term.cue = "all" if beside(term, terms, 1).is_plural else term.cue
    elif 1 < len(opening) < 7 and opening[0].text in ("in", "in all", "of", "out", "among"):
        is_set = any(t.cue == "all" or (t.figure and t.figure.is_whole) for t in opening)
        term.cue = "" if is_set and not any(t.label or t.cue == "pause" for t in opening) else term.cue


def _first_time(term: Term, terms: list[Term], table: Table) -> None:
    """`First crossed 5 in May`."""
    if term.text == "first" and any(t.is_limit for t in terms):
        is_when = beside(term, terms, 1).is_limit or beside(term, terms, 2).is_limit
        is_when |= beside(term, terms, 1).text in ("time", *DURATIONS)
        if is_when and sum(t.stands_in(table.timeline) for t in terms) == 1:
            as_word(term, "first")


def _every_period(term: Term, terms: list[Term], table: Table) -> None:
    """`Every month was above 5` is said of all rows, and `each month was above the last` is a rise."""
    if term.cue != "steady" or not table.is_regular:
        return
    moves = cued(terms, *MOVES, *COMPARATIVES, "change")
    if not moves and any(t.is_limit for t in terms) and not term.text.endswith("ly"):
        term.cue = "all"
    elif len(moves) == 1 and has_cue(terms[moves[0].at :], "before", "previous", "latest"):
        moves[0].cue = {"more": "rise", "less": "fall"}.get(moves[0].cue, moves[0].cue)


def _stays(term: Term, terms: list[Term], table: Table) -> None:
    """`Stayed above 5` is said of every row, and `never went above 5` of none."""
    stays = term.text.startswith(("stay", "remain")) and beside(term, terms, 1).is_limit
    never = term.text == "never" or (
        term.cue == "not" and any(t.text in ("any", "anywhere", "ever") for t in terms[term.at :])
    )
    never = never and any(other.is_limit for other in terms[term.at : term.at + 3])
    stays = stays and not any(t.figure or t.cue == "all" for t in terms[: term.at])
    if (
        (stays or never)
        and (table.timeline or table.is_regular)
        and not any(t.label or t.cue == "since" for t in terms)
    ):
        as_word(term, "all" if stays else "none")


def _falls_within(term: Term, terms: list[Term], table: Table) -> None:
    """What `falls between 2 and 7` does not fall."""
    falls = term.text.startswith(("fall", "fell"))
    if falls and beside(term, terms, 1).text in ("between", "into") and beside(term, terms, 2).figure:
        term.cue = "range"


def _meets_plan(term: Term, terms: list[Term], table: Table) -> None:
    """`Over budget`, `met its target`."""
    if term.text in _MEETING and not term.label:
        plan = next((word for word in terms[term.at + 1 :] if word.text not in OWNERS), NOWHERE)
        if any(column.named_like("planned") for column in plan.measures):
            as_word(term, "more")


def _sign(term: Term, terms: list[Term], table: Table) -> None:
    """`Negative growth` is a fall, and a `negative balance` is one below zero."""
    bound = _SIGNS.get(term.text)
    if not bound or term.label or not table.is_regular:
        return
    if beside(term, terms, 1).figure:
        as_word(term)
    elif has_cue(terms, "change") or any(other.text == "trend" for other in terms):
        as_word(term, "rise" if bound == ">" else "fall")
    elif any(other.measures for other in terms):
        as_word(term, figure=Figure(0, bound=bound, spelled=True))


IDIOMS = (
    _up_to,
    _between,
    _reaches,
    _mark,
    _fronted,
    _first_time,
    _every_period,
    _stays,
    _falls_within,
    _meets_plan,
    _sign,
)
