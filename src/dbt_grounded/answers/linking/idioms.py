"""Phrases that mean more than their words. Each is rewritten into terms that calculations know."""

from itertools import chain, takewhile

from msgspec.structs import replace

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.labels import key_label
from dbt_grounded.answers.reading.dates import Period
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed, listed_stems, meanings
from dbt_grounded.answers.statement import COMPARATIVES, HIGH, LOW, MOVES, NOWHERE, cued, has_cue
from dbt_grounded.answers.terms import Term

_SIGNS = meanings("signs")
_LOSSES = listed("losses")
_DURATIONS = listed("durations")
_MEETING = listed("meeting")
_REACHING = listed("reaching")
_MARKS = listed("marks")
_PRESENTING = ("shown", "listed", "see", "table", "chart", "list", "results", "data", "figures", "the")
_IN_A_ROW = ("consecutive", "straight", "in a row")
_BEFORE_A_NAME = dict.fromkeys(("leads", "led", "tops"), "better") | {"minus": "gap", "without": "except"}
_UNSPOKEN = listed_stems("unspoken")
_LEVELS = ("below", "above", "under", "short of", "beyond")
_DEGREES = dict.fromkeys(("high", "large", "big", "great"), "more") | {
    "low": "less",
    "good": "better",
    "strong": "better",
}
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
        is_exact |= (
            (before.text in ("", "in", ":") or (before.text == "of" and bool(after.columns)))
            and any(t.is_limit for t in terms)
            and not any(t.label for t in terms)
        )
        if not (is_exact or after.cue in ("more", "less") or after.measures):
            term.figure = None


def _noun(term: Term, terms: list[Term], table: Table) -> None:
    """Beside a column called `leads`, the word is a verb only after a name: `North leads`."""
    is_column = term.text in ("lead", "leads") and any("lead" in column.words for column in term.measures)
    if is_column and (not _beside(term, terms, -1).label or _beside(term, terms, 1).text in ("was", "were")):
        term.cue = ""


def _on_the_page(term: Term, terms: list[Term], table: Table) -> None:
    """What is `shown above` is compared with nothing."""
    if (
        term.text in ("above", "below")
        and _beside(term, terms, -1).text in _PRESENTING
        and _beside(term, terms, 1).cue != "mean"
    ):
        _as_word(term)


def _passive(term: Term, terms: list[Term], table: Table) -> None:
    """`North was outsold by South` turns the comparison round. Other passives are not read."""
    is_passive = _beside(term, terms, -1).text in ("is", "was", "are", "were", "been")
    if (
        is_passive
        and _beside(term, terms, 1).text == "by"
        and term.cue in ("more", "better")
        and term.text.endswith(("ed", "sold"))
    ):
        is_named = _beside(term, terms, 2).label or _beside(term, terms, 3).label
        term.cue = ("less" if term.cue == "more" else "worse") if is_named else "supposed"


def _equals(term: Term, terms: list[Term], table: Table) -> None:
    """Before a figure, `equals` compares no rows."""
    if term.text.startswith("equal") and (_beside(term, terms, 1).figure or _beside(term, terms, 2).figure):
        term.cue = "" if table.is_business else term.cue


def _wins(term: Term, terms: list[Term], table: Table) -> None:
    """`North wins`, and the `leads` of `North has 9 and South 5, so North leads`, are said of the two."""
    if table.is_business and _beside(term, terms, -1).label:
        names = [t.rows for t in terms if t.label]
        is_repeated = len(names) == 3 and len(set(names)) == 2
        if (term.text == "wins" and term.unknown) or (term.cue == "best" and is_repeated):
            _as_word(term, "better")


def _numbered_rank(term: Term, terms: list[Term], table: Table) -> None:
    place = _beside(term, terms, 1)
    if term.text == "rank" and not term.columns and place.figure and place.figure.is_whole:
        place.figure = replace(place.figure, unit="ordinal")


def _up_to(term: Term, terms: list[Term], table: Table) -> None:
    """`From 3 up to 9` ends at 9."""
    if term.figure and term.text.startswith("up to") and _beside(term, terms, -1).figure:
        term.figure = replace(term.figure, bound="")


def _row_noun(term: Term, terms: list[Term], table: Table) -> None:
    """The `cohort` of `the May cohort retained 40%` names rows, and not the column `cohort_size`."""
    if not 0 < len(term.measures) < len(term.columns):
        return
    named = {column for other in terms if other.text[:4] != term.text[:4] for column in other.measures}
    if named:
        term.columns = tuple(
            c for c in term.columns if not c.is_measure or c in named or len(c.words - _UNSPOKEN) == 1
        )


def _former(term: Term, terms: list[Term], table: Table) -> None:
    if term.text in ("former", "latter") and _beside(term, terms, -1).text == "the":
        two = [other.label for other in terms[: term.at] if other.label]
        if len(two) == 2 and two[0].is_beside(two[1]):
            _as_word(term)
            term.label = two[term.text == "latter"]


def _not_as(term: Term, terms: list[Term], table: Table) -> None:
    """`Not as high as` denies `higher than`."""
    if (
        term.text in _DEGREES
        and _beside(term, terms, -1).text == "as"
        and has_cue(terms[: term.at], "not", "none")
    ):
        _as_word(term, _DEGREES[term.text])


def _ratio(term: Term, terms: list[Term], table: Table) -> None:
    """`The ratio of North to South is 2` is a multiple."""
    if term.text in ("ratio", "divided") and not term.columns and sum(bool(t.label) for t in terms) == 2:
        value = next((other for other in terms[term.at :] if other.figure), None)
        if value and value.figure and not value.figure.unit:
            _as_word(term)
            value.figure = replace(value.figure, unit="times")


def _by_a(term: Term, terms: list[Term], table: Table) -> None:
    """`By a factor of 2` is a multiple, and `by a margin of 2` a gap."""
    value = _beside(term, terms, 2)
    if value.figure and _beside(term, terms, -2).text == "by" and term.text in ("factor", "margin"):
        _as_word(term, "gap" if term.text == "margin" else "")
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
        _as_word(term, _BEFORE_A_NAME[term.text])


def _between(term: Term, terms: list[Term], table: Table) -> None:
    """Said of one row or of a count, `between 5 and 9` is two limits, and not the ends of a range."""
    if term.text != "between" or not table.is_regular:
        return
    low, joint, high = (_beside(term, terms, step) for step in (1, 2, 3))
    if not (low.figure and high.figure and joint.text == "and") or has_cue(terms, "range", "all", "gap"):
        return
    is_counted = any(
        t.figure and t.figure.is_whole and _beside(t, terms, -1).text != "the" for t in terms[: term.at]
    )
    if is_counted or [len(t.rows) for t in terms if t.label] == [1]:
        joint.cue, scale = "", high.figure.scale if low.figure.value * 1000 < high.figure.value else 1
        low.figure = replace(high.figure, value=low.figure.value * scale, bound=">=", other_value=None)
        high.figure = replace(high.figure, bound="<=")


def _spread(term: Term, terms: list[Term], table: Table) -> None:
    """`A range of 5` is a gap."""
    if (
        term.text == "range"
        and _beside(term, terms, 1).text in ("of", "is", "was", "in")
        and table.is_regular
    ):
        term.cue = "gap" if sum(bool(t.figure) for t in terms) == 1 else term.cue


def _fronted(term: Term, terms: list[Term], table: Table) -> None:
    """The comma of `in 3 months, sales were above 5` ends nothing."""
    if not table.is_regular or not any(t.is_limit for t in terms[term.at :] if term.text in (",", "in all")):
        return
    opening = terms[: term.at]
    if term.text == "in all":
        term.cue = "all" if _beside(term, terms, 1).is_plural else term.cue
    elif 1 < len(opening) < 7 and opening[0].text in ("in", "in all", "of", "out", "among"):
        is_set = any(t.cue == "all" or (t.figure and t.figure.is_whole) for t in opening)
        term.cue = "" if is_set and not any(t.label or t.cue == "pause" for t in opening) else term.cue


def _streak(term: Term, terms: list[Term], table: Table) -> None:
    """In `rose for 3 straight months` the number belongs to the rise."""
    if not (term.figure and term.figure.is_whole and not term.figure.bound and table.timeline):
        return
    run, moves = [t for t in terms[term.at + 1 : term.at + 3] if t.text in _IN_A_ROW], cued(terms, *MOVES)
    if run and len(moves) == 1:
        moves[0].top, run[0].cue = int(term.figure.value), ""
        _as_word(term)


def _it(term: Term, terms: list[Term], table: Table) -> None:
    """`Had a target of 5 and beat it`."""
    if term.text == "it" and _beside(term, terms, -1).cue in COMPARATIVES:
        term.cue = ""
        term.columns = tuple(
            {c: None for t in terms[: term.at] for c in t.measures if c.named_like("planned")}
        )


def _mark(term: Term, terms: list[Term], table: Table) -> None:
    """The `target` of `above the 5% target` is the figure itself."""
    if term.text in _MARKS and term.unknown and _beside(term, terms, -1).is_limit:
        _as_word(term)


def _reaches(term: Term, terms: list[Term], table: Table) -> None:
    """What `did not reach 5` is below it, and what `fell below 5` names a level, not a fall by 5."""
    level, earlier = (
        _beside(term, terms, 1 + (_beside(term, terms, 1).text in ("the", "to"))),
        terms[: term.at],
    )
    if not level.figure or not table.is_regular:
        return
    if term.cue in MOVES and (level.text.startswith(_LEVELS) or _beside(level, terms, 1).text == "short of"):
        _as_word(term)
    elif term.text in _REACHING and not level.figure.bound and not term.top:
        is_mark = _beside(level, terms, 1).text in _MARKS and not _beside(level, terms, 1).columns
        is_counted = any(t.figure and t.figure.is_whole for t in terms[:2]) and not any(
            t.label for t in terms
        )
        if (
            is_mark
            or is_counted
            or has_cue(earlier, "not", "none", "all", "only")
            or any(t.text == "first" for t in terms)
        ):
            _as_word(term)
            level.figure = replace(level.figure, bound=">=")


def _first_time(term: Term, terms: list[Term], table: Table) -> None:
    """`First crossed 5 in May`."""
    if term.text == "first" and any(t.is_limit for t in terms):
        is_when = _beside(term, terms, 1).is_limit or _beside(term, terms, 2).is_limit
        is_when |= _beside(term, terms, 1).text in ("time", *_DURATIONS)
        if is_when and sum(t.stands_in(table.timeline) for t in terms) == 1:
            _as_word(term, "first")


def _every_period(term: Term, terms: list[Term], table: Table) -> None:
    """`Every month was above 5` is said of all rows, and `each month was above the last` is a rise."""
    if term.cue != "steady" or not table.is_regular:
        return
    moves = cued(terms, *MOVES, *COMPARATIVES, "change")
    if not moves and any(t.is_limit for t in terms) and not term.text.endswith("ly"):
        term.cue = "all"
    elif len(moves) == 1 and has_cue(terms[moves[0].at :], "before", "previous", "latest"):
        moves[0].cue = {"more": "rise", "less": "fall"}.get(moves[0].cue, moves[0].cue)


def _out_of_stock(term: Term, terms: list[Term], table: Table) -> None:
    """It is the figure 0, in a column of stock."""
    if term.text == "out" and [t.text for t in terms[term.at + 1 : term.at + 3]] == ["of", "stock"]:
        is_of_one_row = _beside(term, terms, -1).text == "is" and any(len(t.rows) == 1 for t in terms)
        if is_of_one_row and terms[term.at + 2].measures:
            _as_word(term, figure=Figure(0, spelled=True))
            term.columns = terms[term.at + 2].columns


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
    if _beside(term, terms, -1).text in ("getting", "gotten", "becoming", "become") and term.cue in (
        "more",
        "less",
    ):
        term.cue = "rise" if term.cue == "more" else "fall"


def _stays(term: Term, terms: list[Term], table: Table) -> None:
    """`Stayed above 5` is said of every row, and `never went above 5` of none."""
    stays = term.text.startswith(("stay", "remain")) and _beside(term, terms, 1).is_limit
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
    is_plain = noun.measures and not any(t.cue or t.figure or t.unknown or t.text == "recorded" for t in rest)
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
    joint, peer = (
        _beside(term, terms, 1),
        _beside(term, terms, 2 + (_beside(term, terms, 2).text == "the")).label,
    )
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
    if chooses_rows and not is_base and (sum(bool(t.figure) for t in terms) < 3 or terms[0].figure):
        term.cue = ""


def _runner_up(term: Term, terms: list[Term], table: Table) -> None:
    if term.cue == "next" and term.text.startswith("runner") and table.is_regular and not term.columns:
        term.cue, term.top = "best", -2


_IDIOMS = (
    _noun,
    _on_the_page,
    _passive,
    _equals,
    _wins,
    _numbered_rank,
    _up_to,
    _row_noun,
    _former,
    _not_as,
    _ratio,
    _by_a,
    _before_a_name,
    _between,
    _spread,
    _streak,
    _it,
    _out_of_stock,
    _part,
    _numbered_step,
    _turn,
    _getting,
    _reaches,
    _mark,
    _fronted,
    _first_time,
    _every_period,
    _stays,
    _falls_within,
    _meets_plan,
    _per_row,
    _sign,
    _one,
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
        if index > 4 and [t.text for t in (terms[index - 5], *terms[index - 2 : index])] == [
            "the",
            "with",
            "the",
        ]:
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
