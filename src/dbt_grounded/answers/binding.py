"""Tie a figure, or a word such as `highest`, to its rows and its column."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from msgspec import Struct

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed_stems, stem
from dbt_grounded.answers.statement import HIGH, LOW, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_ATTACHING = ("in", "for", "from", "by", "on", "at", "of", "during", "to", "(")
_UNSPOKEN = listed_stems("unspoken")
_RELATIVE = ("with", "whose", "where", "that", "when", "having")


class Binding(Struct, frozen=True):
    """What a term is about."""

    labels: list[Term]
    rows: Rows
    columns: list[Column]
    """More than one where the wording leaves the choice open."""
    names_column: bool
    is_loose: bool
    """Its rows were named some way off, so other rows of the sentence could be meant."""
    is_narrowed: bool = False


def kinds(labels: Iterable[Term]) -> list[list[Term]]:
    """Labels grouped by the column that they are values of."""
    groups: list[list[Term]] = []
    for term in labels:
        group = next(
            (g for g in groups if term.label and g[0].label and term.label.is_beside(g[0].label)), None
        )
        if group is None:
            groups.append([term])
        else:
            group.append(term)
    return groups


def select(statement: Statement, labels: Sequence[Term]) -> Rows:
    """Values of one column add rows; values of different columns narrow them."""
    chosen = [_rows_of_kind(statement, group) for group in kinds(labels)]
    rows = frozenset.intersection(*chosen) if chosen else statement.table.body
    return rows & statement.table.body or rows


def _rows_of_kind(statement: Statement, group: list[Term]) -> Rows:
    if len(group) == 2 and group[0].rows & group[1].rows and not is_list(statement, *group):
        return group[0].rows & group[1].rows
    rows = frozenset().union(*(term.rows for term in group))
    timeline, label = statement.table.timeline, group[0].label
    if timeline and label and timeline in label.columns and rows:
        times = timeline.order
        first, last = min(times[row] for row in rows), max(times[row] for row in rows)
        lead = statement.neighbour(group[0], -1) if group[0] in statement.terms else group[0]
        tests: dict[str, Callable[[int], bool]] = {
            "before": lambda time: time < first,
            "after": lambda time: time > last,
            "since": lambda time: time >= first,
        }
        is_span = len(group) == 2 and (
            lead.text in ("from", "between")
            or (
                statement.neighbour(group[1], -1).text in ("to", "through") and group[1].at - group[0].at == 2
            )
        )
        if is_span and (lead.text == "between" or statement.neighbour(group[1], -1).text != "and"):
            return frozenset(row for row in statement.table.body if first <= times[row] <= last)
        if lead.cue in tests and len(group) == 1:
            return frozenset(row for row in statement.table.body if tests[lead.cue](times[row]))
    return rows


def is_list(statement: Statement, left: Term, right: Term) -> bool:
    """Whether nothing but `and` or a comma stands between two labels."""
    between = statement.terms[left.at + 1 : right.at]
    return bool(between) and all(term.text in ("and", ",", "the", "or", "to", "through") for term in between)


def with_list(statement: Statement, term: Term, group: list[Term]) -> list[Term]:
    """`term` and the labels that are listed with it."""
    first = last = group.index(term)
    while (
        first
        and is_list(statement, group[first - 1], group[first])
        and not _has_own(statement, group[first - 1])
    ):
        first -= 1
    while last + 1 < len(group) and is_list(statement, *group[last : last + 2]):
        if _has_own(statement, term) and any(other.figure for other in statement.segment(group[last + 1])):
            break
        last += 1
    return group[first : last + 1]


def _has_own(statement: Statement, label: Term) -> bool:
    """Whether a figure earlier in its segment is waiting for this label: `$5 in May`."""
    return any(other.figure and other.at < label.at for other in statement.segment(label))


def own_labels(statement: Statement, term: Term) -> tuple[list[Term], bool]:
    """Of each kind of label, the one nearest in the grammar. The flag is `Binding.is_loose`."""
    chosen: list[Term] = []
    loose = False
    for group in kinds(statement.labels):
        attached = _attached(statement, term, group)
        near = [other for other in group if other.segment == term.segment or statement.is_row]
        earlier = [other for other in near or group if other.at < term.at]
        nearest = attached or (earlier[-1] if earlier else (near or group)[0])
        if not near and not attached:
            if not earlier and _belongs_elsewhere(statement, nearest, term):
                continue
            loose |= len(group) > 1 and statement.neighbour(term, -1).text != "("
        listed = with_list(statement, nearest, group)
        if len(listed) > 1 and term.figure:
            peers = [f for f in statement.figures if f.figure and f.figure.unit == term.figure.unit]
            is_paired = len(peers) == len(listed) and not has_cue(
                statement.terms, "sum", "mean", "range", "both"
            )
            if is_paired or has_cue(statement.terms, "respectively"):
                listed = [listed[peers.index(term) % len(listed)]]
                loose |= not has_cue(statement.terms, "respectively")
        chosen += listed
    inherited = [s for s in statement.setting.subjects if len(kinds([*chosen, s])) > len(kinds(chosen))]
    return chosen + inherited, loose or len(inherited) > 1


def _belongs_elsewhere(statement: Statement, label: Term, term: Term) -> bool:
    """Whether a later label starts a new point: `Revenue was $9, led by North`."""
    opens = (
        statement.neighbour(term, -len(list(statement.before(term))) - 1).at <= 0
        and statement.terms[0].is_filler
    )
    return not (opens and statement.terms[0].text in ("with", "at")) and label.segment != term.segment


def _attached(statement: Statement, term: Term, group: list[Term]) -> Term | None:
    """The label in `$5 in May` or `$5 (May)`."""
    linked = False
    for other in statement.terms[term.at + 1 : term.at + 7]:
        if other in group:
            bracketed = statement.neighbour(other, -1).text == "("
            closes = statement.neighbour(other, 1).text == ")"
            return other if linked and (closes or not bracketed) else None
        if other.figure or (other.cue and other.cue not in ("sum", "share") and other.text != "("):
            return None
        linked |= other.text in _ATTACHING
    return None


def fits(figure: Figure | None, column: Column) -> bool:
    """Whether the column could hold a figure of this unit."""
    if not column.numbers:
        return False
    if not figure:
        return True
    if figure.unit in ("percent", "points"):
        return bool(column.percent_factors)
    if figure.unit == "money":
        is_tally = column.named_like("tally") and not column.is_money and not column.named_like("averaged")
        return (
            column.is_measure and not is_tally and not (column.percent_factors and column.named_like("rate"))
        )
    return figure.unit != "ordinal" or column.is_key or column.named_like("placing")


def own_columns(statement: Statement, term: Term, figure: Figure | None = None) -> tuple[list[Column], bool]:
    """The columns that the nearest words name, and whether any word named one."""
    right = []
    for other in statement.after(term):
        if (
            other.label
            or other.text in ("for", "with", "at", "when", "was", "is", "to")
            or other.cue in ("per", "after", "before")
        ):
            break
        right.append(other)
    left = list(statement.before(term))
    if (
        term.figure
        and any(t.figure for t in statement.segment(term) if t.at > term.at)
        and any(t.columns for t in left)
    ):
        right = right[:1]
    earlier = [other for other in reversed(statement.terms[: term.at]) if not statement.is_row]
    later = [
        other for other in statement.terms[term.at + 1 :] if other.segment == term.segment or not term.figure
    ]
    ranked_by = [
        t for t in statement.after(term) if statement.neighbour(t, -1).text == "by" and not term.figure
    ]
    near = [*ranked_by, term, *right[:2], *left, *right[2:]]
    words = [word for word in (*near, *earlier, *later) if word.columns]
    # `total` in `total orders` may be a column's word or the sum of another column.
    words.sort(key=lambda word: (bool(word.cue) and word is not term, not _names_a_measure(word)))
    found: list[Column] = []
    for word in words:
        fitting = [c for c in word.columns if fits(figure, c) and (c.is_measure or word in near)]
        if figure and not found and _is_spoken_for(statement, word, term):
            continue
        found = [column for column in found if column in fitting] or found or fitting
    if found:
        said = {stem(word.text) for word in words} | _UNSPOKEN
        return [
            c for c in found if c.words <= said or sum(c in w.columns for w in set(words)) >= len(c.words)
        ] or found, True
    measures = [column for column in statement.table.measures if fits(figure, column)]
    understood = [column for column in statement.setting.columns if column in measures]
    if figure and figure.unit == "money":
        measures = [column for column in measures if column.is_money] or measures
    is_amount = figure.unit == "money" if figure else term.cue in ("better", "worse")
    if is_amount and not has_cue(statement.segment(term), "per", "mean"):
        measures = [column for column in measures if column.is_money and column.is_additive] or measures
    return understood or statement.implied(measures), False


def _names_a_measure(word: Term) -> bool:
    return any(column.numbers and not column.is_key for column in word.columns)


def _is_spoken_for(statement: Statement, word: Term, term: Term) -> bool:
    """`12 orders` does not name the column of a later figure in another unit."""
    owner = statement.neighbour(word, -1)
    return bool(owner.figure and term.figure and owner is not term and owner.figure.unit != term.figure.unit)


def bind(statement: Statement, term: Term) -> Binding:
    labels, loose = own_labels(statement, term)
    columns, named = own_columns(statement, term, term.figure)
    rows = select(statement, labels)
    is_part = statement.neighbour(term, 1).text == "of" or has_cue(statement.around(term), "share")
    if is_part and not named and term.figure and term.figure.unit == "percent":
        columns = [
            column
            for column in columns
            if column.named_like("portion") or len(rows) == statement.table.row_count == 1
        ]
    clause = [
        other for other in statement.clause(term) if other.at < term.at or other.segment == term.segment
    ]
    narrowed = bool(labels)
    if excepted := [
        t for t in labels if has_cue(list(statement.before(t))[:3], "except") and t in statement.terms
    ]:
        rows = select(statement, [t for t in labels if t not in excepted]) - select(statement, excepted)
    elif (
        tops := [other for other in cued(clause, *HIGH, *LOW) if other.top > 0]
    ) and columns + statement.table.measures:
        ranked_by = own_columns(statement, tops[-1])[0] or statement.table.measures
        column = next((c for c in columns if c in ranked_by), ranked_by[0]) if ranked_by else None
        if column and (not labels or loose) and not has_cue(statement.around(term), "rest"):
            rows, narrowed = (
                frozenset(ranked(column, statement.table.body, tops[-1].cue in HIGH)[: tops[-1].top]),
                True,
            )
    if is_base(statement, term) and (line := statement.table.timeline) and rows:
        # `Rose from 120 to 150 in March`: 120 belongs to some earlier period.
        if timed := [label for label in labels if label.label and line in label.label.columns]:
            labels, time = (
                [label for label in labels if label not in timed],
                min(line.order[row] for row in rows),
            )
            rows = frozenset(row for row in select(statement, labels) if line.order[row] < time)
    ends, line = cued(statement.segment(term), "latest", "earliest"), statement.table.timeline
    if ends and line and rows:
        time = (max if ends[0].cue == "latest" else min)(line.order[row] for row in rows)
        rows, narrowed = frozenset(row for row in rows if line.order[row] == time), True
    for condition in conditions(statement, term):
        if is_relative(statement, condition):
            rows, narrowed = rows & passing(statement, condition), True
    return Binding(labels, rows, columns, named, loose, narrowed)


def is_base(statement: Statement, term: Term) -> bool:
    """Whether a figure is the starting point of a change, and is given no row or period of its own."""
    lead = statement.neighbour(term, -1)
    owns_label = any(
        other.label or any(c.heading_period for c in other.columns) for other in statement.after(term)
    )
    is_paired = any(is_list(statement, *two) for two in pairwise(statement.labels))
    is_second = bool(statement.figures[1:]) and (lead.text == "from" or lead.cue == "versus")
    return (
        bool(term.figure)
        and is_second
        and not owns_label
        and not is_paired
        and not any(
            c.is_measure
            for c in statement.noun(term).columns
            if lead.text == "from" and not has_cue(statement.clause(term), *MOVES)
        )
    )


def ranked(column: Column, rows: Iterable[int], descending: bool) -> list[int]:
    numbers = column.numbers
    return sorted(
        (row for row in rows if numbers[row] is not None), key=lambda r: numbers[r] or 0, reverse=descending
    )


def is_relative(statement: Statement, figure: Term) -> bool:
    """Whether a figure only picks rows out: `stores with more than 5 staff`."""
    lead = [other.text for other in statement.before(figure)]
    is_subject = any(t.label and t.at < figure.at and len(t.rows) == 1 for t in statement.clause(figure))
    follows_noun = statement.neighbour(figure, -1).text.endswith("s") and statement.neighbour(
        figure, -1
    ).text not in ("was", "is", "has")
    others = len([term for term in statement.clause(figure) if term.figure]) > 1
    if "when" in lead or "where" in lead:
        return others
    return others and not is_subject and (follows_noun or any(word in _RELATIVE for word in lead[:4]))


def conditions(statement: Statement, term: Term) -> list[Term]:
    """The limits in a term's segment that could pick out rows."""
    return [
        other
        for other in statement.segment(term)
        if other is not term
        and other.figure
        and other.figure.is_limit
        and own_columns(statement, other, other.figure)[0]
    ]


def passing(statement: Statement, condition: Term) -> Rows:
    """The rows that meet a condition such as `over $500`."""
    figure = condition.figure
    columns, _ = own_columns(statement, condition, figure)
    if not figure or not columns:
        return frozenset()
    factor = factors(figure, columns[0])[-1]
    numbers = columns[0].numbers
    return frozenset(
        r for r in statement.table.body if (n := numbers[r]) is not None and figure.admits(n * factor)
    )


def factors(figure: Figure, column: Column) -> tuple[float, ...]:
    """What brings the column's values into the figure's unit."""
    if figure.unit in ("percent", "points"):
        return column.percent_factors or (1,)
    return (
        column.unit_factors if figure.unit == "money" or figure.scale > 1 else (*column.unit_factors[1:], 1)
    )
