"""Ways to compare rows, and words that only look like one."""

from msgspec.structs import replace

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.idioms.edits import as_word, beside
from dbt_grounded.answers.statement import MOVES, NOWHERE, cued, has_cue
from dbt_grounded.answers.terms import Term

_PRESENTING = (
    "shown",
    "listed",
    "see",
    "table",
    "chart",
    "query",
    "list",
    "results",
    "data",
    "figures",
    "the",
)
_IN_A_ROW = ("consecutive", "straight", "in a row")
_BEFORE_A_NAME = dict.fromkeys(("leads", "led", "tops"), "better") | {"minus": "gap", "without": "except"}
_DEGREES = dict.fromkeys(("high", "large", "big", "great"), "more") | {
    "low": "less",
    "good": "better",
    "strong": "better",
}


def _on_the_page(term: Term, terms: list[Term], table: Table) -> None:
    """What is `shown above` is compared with nothing."""
    if (
        term.text in ("above", "below")
        and beside(term, terms, -1).text in _PRESENTING
        and beside(term, terms, 1).cue != "mean"
    ):
        as_word(term)


def _among(term: Term, terms: list[Term], table: Table) -> None:
    """`Among the best` is vague, and `the best among the regions` is not."""
    if (
        term.text == "among the"
        and table.is_business
        and beside(term, terms, 1).columns
        and not beside(term, terms, 1).cue
    ):
        term.cue = ""


def _passive(term: Term, terms: list[Term], table: Table) -> None:
    """`North was outsold by South` turns the comparison round. Other passives are not read."""
    is_passive = beside(term, terms, -1).text in ("is", "was", "are", "were", "been")
    if (
        is_passive
        and beside(term, terms, 1).text == "by"
        and term.cue in ("more", "better")
        and term.text.endswith(("ed", "sold"))
    ):
        is_named = beside(term, terms, 2).label or beside(term, terms, 3).label
        term.cue = ("less" if term.cue == "more" else "worse") if is_named else "supposed"


def _equals(term: Term, terms: list[Term], table: Table) -> None:
    """Before a figure, `equals` compares no rows."""
    if term.text.startswith("equal") and (beside(term, terms, 1).figure or beside(term, terms, 2).figure):
        term.cue = "" if table.is_business else term.cue


def _wins(term: Term, terms: list[Term], table: Table) -> None:
    """`North wins`, and the `leads` of `North has 9 and South 5, so North leads`, are said of the two."""
    if table.is_business and beside(term, terms, -1).label:
        names = [t.rows for t in terms if t.label]
        is_repeated = len(names) == 3 and len(set(names)) == 2
        if (term.text == "wins" and term.unknown) or (term.cue == "best" and is_repeated):
            as_word(term, "better")


def _not_as(term: Term, terms: list[Term], table: Table) -> None:
    """`Not as high as` denies `higher than`."""
    if (
        term.text in _DEGREES
        and beside(term, terms, -1).text == "as"
        and has_cue(terms[: term.at], "not", "none")
    ):
        as_word(term, _DEGREES[term.text])


def _ratio(term: Term, terms: list[Term], table: Table) -> None:
    """`The ratio of North to South is 2` is a multiple."""
    if term.text in ("ratio", "divided") and not term.columns and sum(bool(t.label) for t in terms) == 2:
        value = next((other for other in terms[term.at :] if other.figure), None)
        if value and value.figure and not value.figure.unit:
            as_word(term)
            value.figure = replace(value.figure, unit="times")


def _by_a(term: Term, terms: list[Term], table: Table) -> None:
    """`By a factor of 2` is a multiple, and `by a margin of 2` a gap."""
    value = beside(term, terms, 2)
    if value.figure and beside(term, terms, -2).text == "by" and term.text in ("factor", "margin"):
        as_word(term, "gap" if term.text == "margin" else "")
        term.columns = ()
        value.figure = replace(value.figure, unit="times") if term.text == "factor" else value.figure


def _before_a_name(term: Term, terms: list[Term], table: Table) -> None:
    """`North leads South` compares the two, and `without North` leaves it out."""
    if term.text not in _BEFORE_A_NAME or not table.is_regular:
        return
    name = next((t for t in terms[term.at + 1 :] if t.text not in ("the", "that", "of")), NOWHERE).label
    if name and (
        term.text == "without" or any(t.label and t.label.is_beside(name) for t in terms[: term.at])
    ):
        as_word(term, _BEFORE_A_NAME[term.text])


def _spread(term: Term, terms: list[Term], table: Table) -> None:
    """`A range of 5` is a gap."""
    if term.text == "range" and beside(term, terms, 1).text in ("of", "is", "was", "in") and table.is_regular:
        term.cue = "gap" if sum(bool(t.figure) for t in terms) == 1 else term.cue


def _streak(term: Term, terms: list[Term], table: Table) -> None:
    """In `rose for 3 straight months` the number belongs to the rise."""
    if not (term.figure and term.figure.is_whole and not term.figure.bound and table.timeline):
        return
    run, moves = [t for t in terms[term.at + 1 : term.at + 3] if t.text in _IN_A_ROW], cued(terms, *MOVES)
    if run and len(moves) == 1:
        moves[0].top, run[0].cue = int(term.figure.value), ""
        as_word(term)


def _turn(term: Term, terms: list[Term], table: Table) -> None:
    """`Fell in May before rising` starts a new point."""
    if term.cue in ("before", "after") and beside(term, terms, 1).text.endswith("ing"):
        term.cue = "pause"


def _getting(term: Term, terms: list[Term], table: Table) -> None:
    """`Getting shorter` is a fall."""
    if term.cue in ("more", "less") and beside(term, terms, -1).text.startswith(
        ("getting", "gotten", "becom")
    ):
        term.cue = "rise" if term.cue == "more" else "fall"


def _runner_up(term: Term, terms: list[Term], table: Table) -> None:
    if term.cue == "next" and term.text.startswith("runner") and table.is_regular and not term.columns:
        term.cue, term.top = "best", -2


IDIOMS = (
    _on_the_page,
    _among,
    _passive,
    _equals,
    _wins,
    _not_as,
    _ratio,
    _by_a,
    _before_a_name,
    _spread,
    _streak,
    _turn,
    _getting,
    _runner_up,
)
