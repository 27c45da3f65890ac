"""Figures that are written as words, or mean something else than they seem to."""

from msgspec.structs import replace

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.idioms.edits import as_word, beside
from dbt_grounded.answers.reading.dates import Period
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import COMPARATIVES, HIGH, LOW, MOVES, has_cue
from dbt_grounded.answers.terms import Term

_LOSSES = listed("losses")


def _numbered_rank(term: Term, terms: list[Term], table: Table) -> None:
    place = beside(term, terms, 1)
    if term.text == "rank" and not term.columns and place.figure and place.figure.is_whole:
        place.figure = replace(place.figure, unit="ordinal")


def _out_of_stock(term: Term, terms: list[Term], table: Table) -> None:
    """It is the figure 0, in a column of stock."""
    if term.text == "out" and [t.text for t in terms[term.at + 1 : term.at + 3]] == ["of", "stock"]:
        is_of_one_row = beside(term, terms, -1).text == "is" and any(len(t.rows) == 1 for t in terms)
        if is_of_one_row and terms[term.at + 2].measures:
            as_word(term, figure=Figure(0, spelled=True))
            term.columns = terms[term.at + 2].columns


def _per_row(term: Term, terms: list[Term], table: Table) -> None:
    """With a row for each week, `5 per week` is a mean."""
    if term.cue != "per" or term.columns or not table.is_regular or any(other.label for other in terms):
        return
    noun, periods = beside(term, terms, 1), table.timeline.rows_by_period if table.timeline else ()
    is_row = noun.columns or any(noun.text == Period._fields[when.grain] for when in periods)
    if is_row and not noun.measures and not has_cue(terms, *COMPARATIVES, *MOVES, *HIGH, *LOW):
        term.cue = "mean"


def _one(term: Term, terms: list[Term], table: Table) -> None:
    """`One` is more often a pronoun or an article than a number."""
    if term.text == "one":
        before, after = beside(term, terms, -1), beside(term, terms, 1)
        is_exact = before.text in ("only", "just", "exactly") or before.cue == "except"
        is_exact &= beside(term, terms, -2).text != "the"
        is_exact |= (
            (before.text in ("", "in", ":") or (before.text == "of" and bool(after.columns)))
            and any(t.is_limit for t in terms)
            and not any(t.label for t in terms)
        )
        if not (is_exact or after.cue in ("more", "less") or after.measures):
            term.figure = None


def _none_of(term: Term, terms: list[Term], table: Table) -> None:
    """`No refunds`, said of one row, is the figure 0."""
    if term.text != "no":
        return
    noun, labels = beside(term, terms, 1), [other for other in terms if other.label]
    is_of_one_row = len(labels) == 1 and len(labels[0].rows) == 1 and labels[0].at < term.at
    rest = [other for other in terms[term.at + 1 : term.at + 5] if other.cue not in ("pause", "stop")]
    is_plain = noun.measures and not any(t.cue or t.figure or t.unknown or t.text == "recorded" for t in rest)
    if (
        is_plain
        and all(c.is_additive for c in noun.measures)
        and (is_of_one_row if labels else table.row_count == 1)
    ):
        as_word(term, figure=Figure(0, spelled=True))


def _tally_of_times(term: Term, terms: list[Term], table: Table) -> None:
    """`Installed 900 times` is a value of the column `installs`."""
    verb, figure = beside(term, terms, -1), term.figure
    if figure and figure.unit == "times" and figure.value > table.row_count and verb.text.endswith("ed"):
        is_compared = beside(term, terms, 1).cue in COMPARATIVES or beside(term, terms, 1).text in (
            "as",
            "the",
        )
        if any(column.is_tally for column in verb.measures) and not is_compared:
            term.figure = replace(figure, unit="")


def _loss(term: Term, terms: list[Term], table: Table) -> None:
    """`Lost $5` and `minus 5` are -5, in a result that has such values."""
    figure = term.figure
    if not figure or figure.signed or figure.is_limit:
        return
    lead = [word for word in (beside(term, terms, step) for step in (-2, -1, 1)) if word.text in _LOSSES]
    columns = [column for word in lead for column in word.measures or table.measures]
    if any(number and number < 0 for column in columns for number in column.numbers):
        term.figure = replace(figure, value=-figure.value, signed=True)
        as_word(lead[0])


def _fraction_of_a_peer(term: Term, terms: list[Term], table: Table) -> None:
    """`Half as many` and `40% of South's` are multiples, not shares of the whole."""
    figure = term.figure
    if not figure or figure.unit != "percent":
        return
    joint, peer = (
        beside(term, terms, 1),
        beside(term, terms, 2 + (beside(term, terms, 2).text == "the")).label,
    )
    is_peer = peer and any(t.label and t.label.is_beside(peer) for t in terms[: term.at])
    is_alone = not any(t.figure and t.figure.unit == "percent" for t in terms if t is not term)
    if joint.text in ("as many", "as much") or (joint.text == "of" and is_peer and is_alone):
        term.figure = replace(figure, value=figure.value / 100, step=figure.step / 100, unit="times")


def _average_in_a_name(term: Term, terms: list[Term], table: Table) -> None:
    """Where rows are named, ranked or counted, the `average` of `average order value` asks for nothing."""
    if term.cue not in ("mean", "median") or not set(term.columns) & set(beside(term, terms, 1).columns):
        return
    is_base = beside(term, terms, -1).text == "the" and beside(term, terms, -2).cue in (
        *COMPARATIVES,
        "versus",
    )
    chooses_rows = any(len(t.rows) == 1 or t.is_limit or t.cue in (*HIGH, *LOW) for t in terms)
    if chooses_rows and not is_base and (sum(bool(t.figure) for t in terms) < 3 or terms[0].figure):
        term.cue = ""


IDIOMS = (
    _numbered_rank,
    _out_of_stock,
    _per_row,
    _one,
    _none_of,
    _tally_of_times,
    _loss,
    _fraction_of_a_peer,
    _average_in_a_name,
)
