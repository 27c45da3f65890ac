"""Phrases that mean more than their words. Each is rewritten into terms that calculations know."""

from itertools import chain, takewhile

from msgspec.structs import replace

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.labels import key_label
from dbt_grounded.answers.reading.dates import Period
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed, meanings
from dbt_grounded.answers.statement import COMPARATIVES, HIGH, LOW, MOVES, NOWHERE, has_cue
from dbt_grounded.answers.terms import Term

_SIGNS = meanings("signs")
_LOSSES = listed("losses")
_DURATIONS = listed("durations")
_MEETING = listed("meeting")
_OWNERS = ("the", "its", "their", "his", "her", "our", "your")


def rewrite(terms: list[Term], table: Table) -> list[Term]:
    terms = _join_ranks(_join_keys(terms))
    _narrow_labels(terms)
    for at, term in enumerate(terms):
        term.at = at
    for idiom in _IDIOMS:
        for term in terms:
            idiom(term, terms, table)
    return terms


def _beside(term: Term, terms: list[Term], offset: int) -> Term:
    return terms[term.at + offset] if 0 <= term.at + offset < len(terms) else NOWHERE


def _as_word(term: Term, cue: str = "", figure: Figure | None = None) -> None:
    term.cue, term.figure, term.unknown, term.foreign = cue, figure, False, ""


def _one(term: Term, terms: list[Term], table: Table) -> None:
    """`One` is more often a pronoun or an article than a number."""
    if term.text == "one":
        before, after = _beside(term, terms, -1), _beside(term, terms, 1)
        is_exact = before.text in ("only", "just", "exactly") or before.cue == "except"
        is_exact &= _beside(term, terms, -2).text != "the"
        if not (is_exact or after.cue in ("more", "less") or after.measures):
            term.figure = None


def _noun(term: Term, terms: list[Term], table: Table) -> None:
    """Beside a column called `leads`, the word is a verb only after a name: `North leads`."""
    is_column = term.text in ("lead", "leads") and any("lead" in column.words for column in term.measures)
    if is_column and not _beside(term, terms, -1).label:
        term.cue = ""


def _part(term: Term, terms: list[Term], table: Table) -> None:
    """The 5 of `5 of 90 trials converted` is named by the verb."""
    if term.figure and term.figure.is_whole:
        skipped = ("out", "were", "are", *_OWNERS)
        rest = [word for word in terms[term.at + 1 : term.at + 8] if word.text not in skipped]
        if len(rest) > 3 and rest[0].text == "of" and rest[1].figure and rest[2].measures:
            term.columns = tuple(column for column in rest[3].measures if column.is_tally)


def _numbered_step(term: Term, terms: list[Term], table: Table) -> None:
    """`Day two` and `in month 3` count from a start that the rows do not give."""
    step, after = _beside(term, terms, -1), _beside(term, terms, 1)
    is_named = step.text in _DURATIONS and _beside(term, terms, -2).text in ("", "in", "on", "by", "for")
    if is_named and term.figure and term.figure.is_whole and term.figure.value <= 12 and not after.is_plural:
        term.figure, term.unknown, term.foreign = None, True, "name"


def _turn(term: Term, terms: list[Term], table: Table) -> None:
    """`Fell in May before rising` starts a new point."""
    if term.cue in ("before", "after") and _beside(term, terms, 1).text.endswith("ing"):
        term.cue = "pause"


def _getting(term: Term, terms: list[Term], table: Table) -> None:
    """`Getting shorter` is a fall."""
    if _beside(term, terms, -1).text in ("getting", "becoming") and term.cue in ("more", "less"):
        term.cue = "rise" if term.cue == "more" else "fall"


def _stays(term: Term, terms: list[Term], table: Table) -> None:
    """`Stayed above 5` is said of every row, and `never went above 5` of none."""
    stays = term.text.startswith(("stay", "remain")) and _beside(term, terms, 1).is_limit
    never = term.text == "never" and any(other.is_limit for other in terms[term.at : term.at + 3])
    if (stays or never) and table.timeline and not any(t.label or t.cue == "since" for t in terms):
        _as_word(term, "all" if stays else "none")


def _falls_within(term: Term, terms: list[Term], table: Table) -> None:
    """What `falls between 2 and 7` does not fall."""
    falls = term.text.startswith(("fall", "fell"))
    if falls and _beside(term, terms, 1).text in ("between", "into") and _beside(term, terms, 2).figure:
        term.cue = "range"


def _meets_plan(term: Term, terms: list[Term], table: Table) -> None:
    """`Over budget`, `met its target`."""
    if term.text in _MEETING and not term.label:
        plan = next((word for word in terms[term.at + 1 :] if word.text not in _OWNERS), NOWHERE)
        if any(column.named_like("planned") for column in plan.measures):
            _as_word(term, "more")


def _per_row(term: Term, terms: list[Term], table: Table) -> None:
    """With a row for each week, `5 per week` is a mean."""
    if term.cue != "per" or term.columns or not table.is_regular or any(other.label for other in terms):
        return
    noun, periods = _beside(term, terms, 1), table.timeline.rows_by_period if table.timeline else ()
    is_row = noun.columns or any(noun.text == Period._fields[when.grain] for when in periods)
    if is_row and not noun.measures and not has_cue(terms, *COMPARATIVES, *MOVES, *HIGH, *LOW):
        term.cue = "mean"


def _sign(term: Term, terms: list[Term], table: Table) -> None:
    """`Negative growth` is a fall, and a `negative balance` is one below zero."""
    bound = _SIGNS.get(term.text)
    if not bound or term.label or not table.is_regular:
        return
    if _beside(term, terms, 1).figure:
        _as_word(term)
    elif has_cue(terms, "change") or any(other.text == "trend" for other in terms):
        _as_word(term, "rise" if bound == ">" else "fall")
    elif any(other.measures for other in terms):
        _as_word(term, figure=Figure(0, bound=bound, spelled=True))


def _none_of(term: Term, terms: list[Term], table: Table) -> None:
    """`No refunds`, said of one row, is the figure 0."""
    if term.text != "no":
        return
    noun, labels = _beside(term, terms, 1), [other for other in terms if other.label]
    is_of_one_row = len(labels) == 1 and len(labels[0].rows) == 1 and labels[0].at < term.at
    rest = [other for other in terms[term.at + 1 : term.at + 5] if other.cue not in ("pause", "stop")]
    is_plain = noun.measures and not any(other.cue or other.figure or other.unknown for other in rest)
    if (
        is_plain
        and all(c.is_additive for c in noun.measures)
        and (is_of_one_row if labels else table.row_count == 1)
    ):
        _as_word(term, figure=Figure(0, spelled=True))


def _tally_of_times(term: Term, terms: list[Term], table: Table) -> None:
    """`Installed 900 times` is a value of the column `installs`."""
    verb, figure = _beside(term, terms, -1), term.figure
    if figure and figure.unit == "times" and figure.value > table.row_count and verb.text.endswith("ed"):
        is_compared = _beside(term, terms, 1).cue in COMPARATIVES or _beside(term, terms, 1).text in (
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
    lead = [word for word in (_beside(term, terms, step) for step in (-2, -1, 1)) if word.text in _LOSSES]
    columns = [column for word in lead for column in word.measures or table.measures]
    if any(number and number < 0 for column in columns for number in column.numbers):
        term.figure = replace(figure, value=-figure.value, signed=True)
        _as_word(lead[0])


def _fraction_of_a_peer(term: Term, terms: list[Term], table: Table) -> None:
    """`Half as many` and `40% of South's` are multiples, not shares of the whole."""
    figure = term.figure
    if not figure or figure.unit != "percent":
        return
    joint, peer = _beside(term, terms, 1), _beside(term, terms, 2).label
    is_peer = peer and any(t.label and t.label.is_beside(peer) for t in terms[: term.at])
    is_alone = not any(t.figure and t.figure.unit == "percent" for t in terms if t is not term)
    if joint.text in ("as many", "as much") or (joint.text == "of" and is_peer and is_alone):
        term.figure = replace(figure, value=figure.value / 100, step=figure.step / 100, unit="times")


def _average_in_a_name(term: Term, terms: list[Term], table: Table) -> None:
    """Where rows are named, ranked or counted, the `average` of `average order value` asks for nothing."""
    if term.cue not in ("mean", "median") or not set(term.columns) & set(_beside(term, terms, 1).columns):
        return
    is_base = _beside(term, terms, -1).text == "the" and _beside(term, terms, -2).cue in (
        *COMPARATIVES,
        "versus",
    )
    chooses_rows = any(len(t.rows) == 1 or t.is_limit or t.cue in (*HIGH, *LOW) for t in terms)
    if chooses_rows and not is_base and sum(bool(t.figure) for t in terms) < 3:
        term.cue = ""


def _runner_up(term: Term, terms: list[Term], table: Table) -> None:
    if term.cue == "next" and term.text.startswith("runner") and table.is_regular and not term.columns:
        term.cue, term.top = "best", -2


_IDIOMS = (
    _one,
    _noun,
    _part,
    _numbered_step,
    _turn,
    _getting,
    _stays,
    _falls_within,
    _meets_plan,
    _per_row,
    _sign,
    _none_of,
    _tally_of_times,
    _loss,
    _fraction_of_a_peer,
    _average_in_a_name,
    _runner_up,
)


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
