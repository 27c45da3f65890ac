"""Which rows a term is about."""

from collections.abc import Iterable, Sequence
from sys import maxsize

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.statement import ARROWS, COMPARATIVES, SUPERLATIVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_ATTACHING = ("in", "for", "from", "by", "on", "at", "of", "during", "to", "(")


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
    rows, line = frozenset().union(*(term.rows for term in group)), statement.table.timeline
    if not (line and rows and group[0].stands_in(line)):
        return rows
    first, last = min(line.order[row] for row in rows), max(line.order[row] for row in rows)
    lead = statement.neighbour(group[0], -1) if group[0] in statement.terms else group[0]
    if len(group) == 1:
        spans = {
            "before": range(-1, first),
            "after": range(last + 1, maxsize),
            "since": range(first, maxsize),
        }
        span = spans.get(lead.cue)
    else:
        span = range(first, last + 1) if _is_span(statement, lead, group) else None
    return rows if span is None else frozenset(row for row in statement.table.body if line.order[row] in span)


def _is_span(statement: Statement, lead: Term, periods: list[Term]) -> bool:
    """`From May to July` takes in June."""
    joint = statement.lead(periods[1])
    is_joined = joint in ("to", "through") and periods[1].at - periods[0].at == 2
    is_dashed = periods[1].start - periods[0].end == 1 and periods[1].at - periods[0].at == 1
    return len(periods) == 2 and (
        lead.text == "between" or is_joined or is_dashed or (lead.text == "from" and joint != "and")
    )


def is_list(statement: Statement, left: Term, right: Term) -> bool:
    """Whether nothing but `and`, a comma or the dash of `May-July` stands between two labels."""
    between = [t for t in statement.terms[left.at + 1 : right.at] if not any(map(left.stands_in, t.columns))]
    if not between:
        return all(term.label and term.label.period for term in (left, right)) and not left.rows & right.rows
    return all(term.text in ("and", ",", "the", "or", "to", "through", "plus") for term in between)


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
    if first := statement.restated(term):
        return own_labels(statement, first)
    chosen: list[Term] = []
    loose = False
    for group in kinds(statement.labels):
        attached = _attached(statement, term, group) or _in_order(statement, term, group)
        near = [other for other in group if other.segment == term.segment or statement.is_row]
        earlier = [other for other in near or group if other.at < term.at]
        if not near and has_cue(statement.segment(term), "pronoun"):
            # The `it` of `North beat South, and it has the lowest churn` is the subject.
            earlier = [
                t for t in earlier if statement.neighbour(t, -1).cue not in ("versus", *COMPARATIVES)
            ] or earlier
        nearest = attached or (earlier[-1] if earlier else (near or group)[0])
        if not near and not attached:
            if not earlier and _belongs_elsewhere(statement, nearest, term):
                continue
            loose |= len(group) > 1 and statement.lead(term) != "("
        listed = with_list(statement, nearest, group)
        if len(listed) > 1 and term.figure:
            peers = [f for f in statement.figures if f.figure and f.figure.unit == term.figure.unit]
            is_paired = len(peers) == len(listed) and not has_cue(
                [t for t in statement.terms if not t.columns], "sum", "mean", "range", "both"
            )
            if is_paired or has_cue(statement.terms, "respectively"):
                listed = [listed[peers.index(term) % len(listed)]]
                loose = not (statement.table.is_business or has_cue(statement.terms, "respectively"))
        elif len(listed) > 1 and term.cue in SUPERLATIVES and has_cue(statement.terms, "respectively"):
            listed = [listed[cued(statement.terms, *SUPERLATIVES).index(term) % len(listed)]]
        chosen += listed
    inherited = [s for s in statement.setting.subjects if len(kinds([*chosen, s])) > len(kinds(chosen))]
    return chosen + inherited, loose or len(inherited) > 1


def _in_order(statement: Statement, term: Term, group: list[Term]) -> Term | None:
    """`North beat South (9 vs. 5)` gives the figures in the order of the names."""
    two = [other for other in statement.figures if other.at > group[-1].at and statement.lead(other) != "by"][
        :2
    ]
    if len(group) == len(statement.figures) == 2 and statement.lead(group[1]) in ARROWS:
        return group[statement.figures.index(term)] if term.figure else None
    if len(group) != 2 or len(two) != 2 or term not in two or is_list(statement, *group):
        return None
    joint = [other for other in statement.terms[two[0].at + 1 : two[1].at] if other.text != ","]
    is_set_off = statement.lead(two[0]) in ("(", ",", ":", "at", "with", "\u2014")
    is_pair = len(joint) == 1 and (joint[0].cue == "versus" or joint[0].text == "to")
    # `South sold more, but North has the better rate (9% vs. 5%)`
    in_order = group if group[0].clause == group[1].clause else group[::-1]
    return in_order[two.index(term)] if is_set_off and is_pair else None


def _belongs_elsewhere(statement: Statement, label: Term, term: Term) -> bool:
    """Whether a later label starts a new point: `Revenue was $9, led by North`."""
    opens = (
        statement.neighbour(term, -len(list(statement.before(term))) - 1).at <= 0
        and statement.terms[0].is_filler
    )
    is_aside = statement.lead(term) == "(" and label.segment == term.segment + 1  # `Most (80%) were late`
    between = [other.text for other in statement.terms[term.at + 1 : label.at]]
    is_aside |= (
        between[:1] == ["("]
        and ")" not in between
        and statement.neighbour(label, 1).text == ")"
        and len(statement.labels) == 1
    )
    return (
        not (is_aside or (opens and statement.terms[0].text in ("with", "at")))
        and label.segment != term.segment
    )


def _attached(statement: Statement, term: Term, group: list[Term]) -> Term | None:
    """The label in `$5 in May` or `$5 (May)`."""
    linked = False
    is_restated = statement.restated(statement.neighbour(term, 2)) is term
    start = term.at + (4 if is_restated and statement.neighbour(term, 3).text == ")" else 1)
    for other in statement.terms[start : start + 6]:
        if other in group:
            bracketed = statement.lead(other) == "("
            closes = statement.neighbour(other, 1).text == ")"
            possesses = statement.neighbour(other, 1).text == "s" and statement.neighbour(other, 2).figure
            return other if linked and not possesses and (closes or not bracketed) else None
        if other.figure or (other.cue and other.cue not in ("sum", "share") and other.text != "("):
            return None
        linked |= other.text in _ATTACHING
    return None


def ranked(column: Column, rows: Iterable[int], descending: bool) -> list[int]:
    numbers = column.numbers
    return sorted(
        (row for row in rows if numbers[row] is not None), key=lambda r: numbers[r] or 0, reverse=descending
    )
