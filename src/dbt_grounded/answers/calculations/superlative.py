"""Who is the highest, the lowest, the most common or the latest."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.rows import kinds, own_labels, select
from dbt_grounded.answers.calculations.evidence import Finding, Source, amount
from dbt_grounded.answers.calculations.groups import rows_by
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import show
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import HIGH, LOW, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_DERIVING = listed("deriving")
_PLENTIFUL = listed("plentiful")
_IN_A_LIST = (",", "and", "(", ")", "at", "with", "the", "then")
_SCOPING = ("in", "for", "during", "among", "within", "on", "at", "of")


class _Entry(Struct, frozen=True):
    value: float
    name: str
    rows: Rows


class _Contest(Struct, frozen=True):
    measure: str
    column: Column
    entries: list[_Entry]


def check(
    statement: Statement, term: Term, hinted: list[Column], highest: bool | None = None
) -> Finding | None:
    """`hinted` are the columns of the clause's figures, which say what is ranked when no word does.

    `highest` gives the direction of a comparison that amounts to a superlative.
    """
    if statement.table.row_count == 1:
        return check_sole_row(statement, term)
    labels = _subjects(statement, term)
    if not labels:
        return None
    unsure = Finding(
        "superlative", [*labels, term], None, "It is not clear what is ranked, or among which rows."
    )
    within = select(statement, labels)
    if not within or _is_qualified(statement, term, highest):
        return unsure
    outcomes = [
        _judge(statement, term, group, contest, high, within)
        for group, scope in _roles(statement, term, labels)
        for contest in _contests(statement, term, group, scope, hinted)
        for high in ([highest] if highest is not None else _directions(statement, term, contest.column))
        if len(contest.entries) > 1
    ]
    if not outcomes or _is_open(statement, term, outcomes):
        return unsure
    held = [finding for finding in outcomes if finding.holds]
    is_denied = has_cue(
        [t for t in statement.after(term) if t.at < labels[0].at], "not"
    )  # `The best is not North`
    if (statement.is_negated(term) or is_denied) and (
        highest is None or has_cue(statement.before(term), "not")
    ):
        is_split = 0 < len(held) < len(outcomes)
        return unsure if is_split else replace(outcomes[0], holds=not held, error="wrong-conclusion")
    return (held or outcomes)[0]


def check_sole_row(statement: Statement, term: Term) -> Finding | None:
    """A query for the top row returned one name, and the answer gives another."""
    table, clause = statement.table, statement.clause(term)
    keys = [column for column in table.columns if not column.is_numeric and column.texts[0]]
    if len(keys) != 1 or not table.is_business or any(label.rows for label in statement.labels):
        return None
    name, given = keys[0].texts[0][:200], _unknown_subject(statement, clause, keys[0])
    is_about_more = statement.setting.recent or any(
        t.unknown and t.foreign not in ("name", "opening") for t in clause
    )
    if not given or is_about_more or term.cue not in (*HIGH, *LOW) or has_cue(clause, "not", "none"):
        return None
    # `US` and `United States` may be one row.
    is_alias = min(len(name), len(given.text)) < 4 or given.text[:3] == name[:3].lower()
    holds = None if is_alias and not keys[0].periods else False
    return Finding(
        "superlative", [given, term], holds, f"The only row is {name}.", [(keys[0], [0])], name, "wrong-row"
    )


def _unknown_subject(statement: Statement, clause: list[Term], key: Column) -> Term | None:
    if key.periods:
        return next((term for term in clause if term.stands_in(key)), None)
    first, second, third = (statement.neighbour(clause[0], step) for step in range(3))
    # Any opening word has a capital, so `Demand was highest` gives no name.
    acts = second.text in ("has", "had", "came") or second.cue == "best" or third.text == "the"
    if first.foreign == "opening" and (acts or (second.foreign == "name" and third.text != ",")):
        return first
    return next((t for t in clause if t.foreign == "name" and statement.lead(t) in ("is", "was")), None)


def _is_qualified(statement: Statement, term: Term, highest: bool | None) -> bool:
    """`One of the best`, `the next highest`, `the best except North`."""
    clause = statement.clause(term)
    if highest is not None and any(other.unknown and other.text.endswith("ed") for other in clause):
        return True  # `Added more than any other` may be about a change.
    if highest is None and has_cue(statement.segment(term), "vague", "next", "rest", "after"):
        return True
    return has_cue(clause, "except", "majority") or any(other.text == "relative to" for other in clause)


def _is_open(statement: Statement, term: Term, outcomes: list[Finding]) -> bool:
    """Whether the ways to read the claim leave it undecided."""
    columns = [finding.sources[0][0] for finding in outcomes]
    held = sum(bool(finding.holds) for finding in outcomes)
    if 0 < held < len(outcomes) and len(set(columns)) > 1:
        # Unless a word says otherwise, `best` is about money.
        main = next((f for f, column in zip(outcomes, columns, strict=True) if column.is_money), None)
        if not (main and main.holds):
            return True
    if any(column.is_mixed for column in columns):
        return bool(statement.figures) or not statement.is_plain(term)
    quality = statement.neighbour(term, 1)
    is_vague = term.text in ("most", "least") and quality.unknown and not quality.is_plural
    # `Among paid plans` leaves some rows out.
    is_narrowed = any(t.unknown and statement.lead(t) in ("among", "amongst") for t in statement.terms)
    return not held and (
        is_narrowed or not statement.is_plain(term) or (is_vague and quality.text not in _PLENTIFUL)
    )


def check_runner_up(statement: Statement, term: Term, hinted: list[Column]) -> Finding | None:
    """`North is highest, followed by South`."""
    leads = cued(statement.terms[: term.at], *HIGH, *LOW)
    runner_up = (
        statement.neighbour(term, 1) if statement.neighbour(term, 1).label else statement.neighbour(term, 2)
    )
    if len(leads) != 1 or leads[0].top or len(kinds(statement.labels)) != 1 or not runner_up.label:
        return None
    ahead = [label for label in statement.labels if label.at < term.at]
    contest = next(_contests(statement, leads[0], [runner_up], statement.table.body, hinted), None)
    if not (contest and ahead and (hinted or len(own_columns(statement, leads[0])[0]) == 1)):
        return None
    named = takewhile(
        lambda t: t.label or t.figure or t.columns or t.text in _IN_A_LIST, statement.terms[runner_up.at :]
    )
    followers = [t for t in named if t.label]
    after = statement.neighbour(followers[-1], 1)
    if followers[1:] and after.text and not (after.columns or after.text in _IN_A_LIST):
        followers.pop()  # `Followed by South, and West is last`
    for place, label in enumerate(followers, len(ahead) + 1):
        outcomes = [
            _judge(statement, replace(leads[0], top=-place), [label], contest, high, label.rows)
            for high in _directions(statement, leads[0], contest.column)
        ]
        found = replace(max(outcomes, key=lambda one: bool(one.holds)), terms=[term, label])
        if not found.holds:
            break
    return found


def _subjects(statement: Statement, term: Term) -> list[Term]:
    # Those after `followed by` are not the winner.
    end = next((t.at for t in statement.terms[term.at :] if t.text == "followed by"), len(statement.terms))
    labels = [
        label for label in own_labels(statement, term)[0] if label.at < end or label not in statement.terms
    ]
    following = [
        other for other in statement.labels if term.at < other.at < end and other.clause == term.clause
    ]
    if not any(other.at < term.at for other in statement.labels) and following and not labels:
        return (
            following[:1]
            if has_cue(statement.terms, "respectively")
            else own_labels(statement, following[0])[0]
        )
    others = [label for label in statement.labels if label.clause == term.clause and label not in labels]
    if len(kinds(labels + others)) == len(labels + others) and not statement.table.is_regular:
        return labels + others
    periods = [label for label in following if label.stands_in(statement.table.timeline)]
    if len(periods) == 2 and has_cue(statement.clause(term), *MOVES) and not term.top:
        return [label for label in labels if label not in periods] + periods[
            1:
        ]  # `The biggest drop, from May to June`
    if term.top > 0:
        return [other for other in statement.clause(term) if other.label]
    return labels


def _roles(statement: Statement, term: Term, labels: list[Term]) -> Iterator[tuple[list[Term], Rows]]:
    """Any kind of label may be the subject, with the others saying where it leads, unless grammar tells."""
    groups = kinds(labels)
    subjects = [
        group
        for group in groups
        if (
            (group[0] in statement.terms[: term.at] and statement.lead(group[0]) not in _SCOPING)
            or any(
                t.text in ("is", "was") for t in statement.terms[max(term.at, group[0].at - 3) : group[0].at]
            )
        )
        and statement.neighbour(group[-1], 1).text != "s"
    ]
    is_told = statement.table.is_regular and (statement.lead(term) == "the" or term.text in ("led", "leads"))
    found = False
    for group in subjects if is_told and len(subjects) == 1 else groups:
        scope = select(statement, [label for label in labels if label not in group])
        if not scope <= select(statement, group) and not any(
            len(t.rows) == 1 for t in labels if t not in group
        ):
            found = True
            yield group, scope
    if not found and groups:
        yield min(groups, key=lambda group: len(group[0].rows)), statement.table.body


def _directions(statement: Statement, term: Term, column: Column) -> list[bool]:
    high = term.cue in (*HIGH, "common", "latest")
    downward = "improve" if column.is_unwelcome else "worsen"
    verb = statement.neighbour(term, -2 if statement.lead(term) == "the" else -1)  # `Fell the most`
    if has_cue([verb, *list(statement.after(term))[:3]], "fall", downward) or (
        term.text in ("fastest", "quickest") and not has_cue(statement.segment(term), "rise", "change")
    ):
        return [not high]
    if column.is_placing and term.cue != "common":
        return [not high]
    if term.cue in ("best", "worst") and column.is_unwelcome:
        return [not high] if term.text in ("best", "worst", "slowest") else [high, not high]
    return [high]


def _contests(
    statement: Statement, term: Term, group: list[Term], scope: Rows, hinted: list[Column]
) -> Iterator[_Contest]:
    label, table = group[0].label, statement.table
    if not label or not label.columns:
        return
    key, after = label.columns[0], list(statement.after(term))
    groups = {name: frozenset(rows) for name, rows in rows_by(key, scope).items()}
    if term.cue in ("latest", "earliest"):
        if (line := table.timeline) and (
            term.text not in ("last", "final") or (after and after[0].counts_rows)
        ):
            yield _Contest(
                line.name, line, [_Entry(line.order[row], key.texts[row], frozenset([row])) for row in scope]
            )
        return
    columns, named = own_columns(statement, term)
    noun = next((other for other in after if other.columns or other.counts_rows or other.unknown), term)
    counts = term.cue == "common" or (
        term.text in ("most", "fewest", "more")
        and not any(c.is_measure for c in noun.columns)
        and not any(c.is_measure for c in columns if named)
    )
    if (
        counts
        and (table.is_regular or not noun.unknown)
        and len(groups) < len(scope)
        and (term.cue == "common" or not any(c.is_additive for c in columns))
    ):
        # Where every name has a row in each group, the rows' number says nothing.
        if label.is_whole and (len({len(rows) for rows in groups.values()}) > 1 or not table.measures):
            yield _Contest(
                "number of rows", key, [_Entry(len(rows), name, rows) for name, rows in groups.items()]
            )
        return
    if has_cue(
        [*after[:3], statement.neighbour(term, -1), statement.neighbour(term, -2)], *MOVES, "change", "gap"
    ):
        yield from _changes(statement, key, groups, columns)
        return
    if has_cue(after[:3], "per") and not any(t.columns for t in cued(after, "per")):
        return
    if named and table.is_regular and all(c.is_key and not c.is_placing for c in columns):
        columns, named = statement.implied(table.measures), False  # `The largest order` is no `order_id`.
    if noun.foreign == "measure" and not hinted and not named:
        return
    if (
        after
        and after[0].text in _DERIVING
        and not after[0].columns
        and after[0].text not in ("size", "value")
    ):
        columns = [column for column in columns if column.percent_factors]  # `The best rate`
        hinted = [column for column in hinted if column.percent_factors]
    if hinted and any(hinted[0] in word.columns for word in (term, *after[:2])):
        columns = hinted  # `The most accounts (252)` says which accounts.
    if not named:
        columns = hinted or columns
        placings = [column for column in table.columns if column.is_placing and column.numbers]
        if noun.unknown and not hinted and len(columns) > 1 and term.cue not in ("best", "worst"):
            return
        columns = columns + placings if term.cue in ("best", "worst") else columns
    if term.text == "lead" and not table.is_regular:
        return  # `Took the lead`
    columns = [c for c in columns if c.is_placing or not (c.is_key or "no" in c.words)]
    averaged = has_cue(statement.segment(term), "mean")
    for column in columns:
        if len(groups) < len(scope) and (
            column.is_additive or averaged or column.percent_factors or has_cue(after, "sum")
        ):
            totals = ((amount(column, rows, averaged), name, rows) for name, rows in groups.items())
            yield _Contest(
                column.name,
                column,
                [_Entry(total, name, rows) for total, name, rows in totals if total is not None],
            )
            if averaged or has_cue(after, "sum"):
                continue
        numbers = column.numbers
        yield _Contest(
            column.name,
            column,
            [_Entry(n, key.texts[row], frozenset([row])) for row in scope if (n := numbers[row]) is not None],
        )


def _changes(
    statement: Statement, key: Column, groups: dict[str, Rows], columns: list[Column]
) -> Iterator[_Contest]:
    """`The biggest drop`, by a column of changes or from one period to the next."""
    table = statement.table
    for column in table.measures:
        if column.named_like("change"):
            yield _Contest(
                column.name,
                column,
                [
                    _Entry(total, name, rows)
                    for name, rows in groups.items()
                    if (total := amount(column, rows)) is not None
                ],
            )
            return
    dated = table.dated_measures
    for column in columns[:1] if len(dated) == 2 else columns:
        if len(dated) == 2:
            moves = [
                (name, rows, amount(dated[0], rows), amount(dated[1], rows)) for name, rows in groups.items()
            ]
        elif key is table.timeline:
            in_order = sorted(groups.items(), key=lambda item: key.order[min(item[1])])
            moves = [
                (name, rows, amount(column, old), amount(column, rows))
                for (_, old), (name, rows) in pairwise(in_order)
            ]
        elif line := table.timeline:
            series = {
                name: sorted(rows_by(line, rows).values(), key=lambda step: line.order[step[0]])
                for name, rows in groups.items()
            }
            moves = [
                (name, groups[name], amount(column, steps[0]), amount(column, steps[-1]))
                for name, steps in series.items()
                if len(steps) > 1
            ]
        else:
            continue
        known = [(name, rows, old, new) for name, rows, old, new in moves if old and new is not None]
        yield _Contest(
            f"change in {column.name}",
            column,
            [_Entry(new - old, name, rows) for name, rows, old, new in known],
        )
        yield _Contest(
            f"growth in {column.name}",
            column,
            [_Entry(new / old - 1, name, rows) for name, rows, old, new in known],
        )


def _judge(
    statement: Statement, term: Term, group: list[Term], contest: _Contest, high: bool, within: Rows
) -> Finding:
    order = sorted(contest.entries, key=lambda entry: entry.value, reverse=high)
    size = min(max(term.top, 1 if term.top else len(group)), len(order))
    places = order[-term.top - 1 : -term.top] if term.top < 0 else order[:size]
    wanted = {entry.value for entry in places}
    winners = [entry for entry in order if entry.value in wanted]
    holds = all(any(entry.rows & label.rows & within for entry in winners) for label in group)
    best = ", ".join(f"{entry.name} ({show(entry.value)})" for entry in winners[:5])
    named = select(statement, group)
    sources: list[Source] = [(contest.column, entry.rows) for entry in winners[:5]]
    place = f"number {-term.top} from the " if term.top < 0 else ""
    how = f"{place}{'highest' if high else 'lowest'} {contest.measure}: {best}"
    expected = ", ".join(entry.name for entry in winners[:5])
    return Finding(
        "superlative", [*group, term], holds, how, [*sources, (contest.column, named)], expected, "wrong-row"
    )
