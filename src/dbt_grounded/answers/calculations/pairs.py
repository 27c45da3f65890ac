"""The two amounts that a difference, a growth, a comparison or a trend is about."""

from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from dbt_grounded.answers.binding.rows import kinds, own_labels, select, with_list
from dbt_grounded.answers.calculations.evidence import Source, amount, described, values
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import show
from dbt_grounded.answers.statement import COMPARATIVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term


class Pair(Struct, frozen=True):
    """`subject` is what is spoken of, and `base` what it is measured against."""

    subject: float
    base: float
    calculation: str
    sources: list[Source]
    column: Column

    @property
    def direction(self) -> int:
        """1 when the subject is higher, -1 when it is lower, else 0."""
        return (self.subject > self.base) - (self.subject < self.base)


def pair(
    column: Column, subject: Rows, base: Rows, base_column: Column | None = None, averaged: bool = False
) -> Iterator[Pair]:
    other = base_column or column
    left, right = amount(column, subject, averaged), amount(other, base, averaged)
    if left is not None and right is not None and (subject != base or other is not column):
        how = f"{column.name} {show(left)} against {f'{other.name} ' if base_column else ''}{show(right)}"
        yield Pair(left, right, how, [(column, subject), (other, base)], column)


def sides(statement: Statement, term: Term) -> tuple[list[Term], list[Term], list[Term]] | None:
    """The labels left and right of a comparing word, and those that both sides share."""
    earlier = cued(statement.terms[: term.at], *COMPARATIVES)
    if (
        earlier
        and term.cue in COMPARATIVES
        and not has_cue(statement.terms[term.at :], "versus")
        and all(
            t.at < statement.segment(term)[0].at or (t.at < term.at and statement.lead(t) == "than")
            for t in statement.labels
        )
    ):
        return sides(statement, earlier[-1])  # `More staff than South, but lower churn`
    for scope in (statement.clause(term), statement.terms):
        labels = [other for other in scope if other.label]
        groups = kinds([*statement.setting.subjects, *labels])
        for group in sorted(
            groups, key=lambda g: min((t.at for t in g if t in labels and t.at > term.at), default=999)
        ):
            right = [other for other in group if other in labels and other.at > term.at]
            left = [other for other in group if other not in right]
            if _is_subject(statement, term, left, right):
                left, right = right, [other for other in left if other.rows != right[0].rows][-1:]
            elif (
                not left
                and len(right) > 1
                and not any(t.text == ":" for t in statement.terms[term.at : right[0].at])
            ):
                left, right = right[:1], right[1:]  # `more in May than in June`
            elif not right and len(left) == 2 and term.cue in ("same", "gap", ""):
                left, right = left[:1], left[1:]
            if left and right and left[-1].rows != right[0].rows:
                shared = [g[0] for g in groups if len(g) == 1]
                said = [other for other in left if other in labels]
                subject = with_list(statement, said[-1], said) if said else left
                return subject, with_list(statement, right[0], right), shared
    return _implied_sides(statement, term)


def _is_subject(statement: Statement, term: Term, left: list[Term], right: list[Term]) -> bool:
    """`Compared with May, it was lower in June` names its subject last."""
    return (
        term.cue in COMPARATIVES
        and len(right) == 1
        and statement.lead(right[0]) in ("in", "for", "at", "on", "during", "among")
        and right[0].segment == term.segment
        and all(other.segment != term.segment for other in left if other in statement.terms)
        and bool(left)
    )


def _implied_sides(statement: Statement, term: Term) -> tuple[list[Term], list[Term], list[Term]] | None:
    """`So South is ahead`, where only one other was spoken of."""
    own = [label for label in statement.labels if label.segment == term.segment]
    if len(own) != 1 or term.cue not in COMPARATIVES or own[0].at > term.at:
        return None
    names_a_plan = any(c.named_like("planned") for word in statement.after(term) for c in word.columns)
    names_a_plan &= statement.terms[0].cue != "versus" and statement.terms[0].text not in ("between", "of")
    if names_a_plan or has_cue(statement.terms[term.at :], "mean", "rest", "versus"):
        return None
    for pool in (statement.labels, statement.setting.recent):
        others = {t.rows: t for t in pool if t.rows != own[0].rows and len(kinds([t, own[0]])) == 1}
        if others:
            return (own, list(others.values()), []) if len(others) == 1 else None
    return None


def between_rows(statement: Statement, term: Term, column: Column) -> Iterator[Pair]:
    if found := sides(statement, term):
        left, right, shared = found
        within = select(statement, shared)
        averaged = has_cue(statement.segment(term), "mean")
        subject, base = (select(statement, side) for side in (left, right))
        for one, other in (group for group in kinds(statement.labels) if len(group) == 2):
            # `North in May beat South in June`
            if one.at < term.at < other.at and subject & one.rows and base & other.rows:
                subject, base = subject & one.rows, base & other.rows
        if not (subject & within and base & within):
            within = statement.table.body
        yield from pair(column, subject & within, base & within, averaged=averaged)


def against_mean(statement: Statement, term: Term, column: Column) -> Iterator[Pair]:
    labels = own_labels(statement, term)[0]
    rows, everything = select(statement, labels), values(column, statement.table.body)
    subject = amount(column, rows, averaged=True)
    if labels and subject is not None and everything:
        mean = sum(everything) / len(everything)
        how = f"{column.name}{described(labels)} {show(subject)} against the mean {show(mean)}"
        yield Pair(subject, mean, how, [(column, rows), (column, statement.table.body)], column)


def between_columns(statement: Statement, term: Term, columns: list[Column]) -> Iterator[Pair]:
    """`Revenue beat target`, or this year's column against last year's."""
    rows, measures = select(statement, own_labels(statement, term)[0]), statement.table.measures
    if len(statement.table.dated_measures) > 1 and term.cue not in ("more", "less", "better", "worse"):
        ends = _dated_columns(statement, term, columns)
        yield from pair(ends[-1], rows, rows, ends[0])
        return
    words = [other for other in statement.clause(term) if not other.cue]
    earlier = [column for word in words if word.at < term.at for column in word.measures]
    later = [column for word in words if word.at > term.at for column in word.measures]
    bases = [c for c in measures if c.named_like("earlier") or (c.named_like("planned") and c in later)]
    for base in dict.fromkeys([*(c for c in bases if c in later), *later[-1:], *bases]):
        alike = (c for c in (*reversed(earlier), *later, *measures) if c is not base and _is_like(c, base))
        subject = min(alike, key=lambda column: column.is_money != base.is_money, default=None)
        if subject and (
            base in bases or (subject in earlier + later and subject.is_metric == base.is_metric)
        ):
            yield from pair(subject, rows, rows, base)


def _dated_columns(statement: Statement, term: Term, columns: list[Column]) -> list[Column]:
    """Those whose periods the clause names, in time order. One alone is set against the one before it."""
    dated = statement.table.dated_measures
    family = [column for column in dated if columns and _topic(column) == _topic(columns[0])] or dated
    dates = [word for word in statement.clause(term) if any(map(str.isdigit, word.text))]
    said = [column for column in family if any(column in word.columns for word in dates)]
    if len(said) == 1 and family.index(said[0]):
        return [family[family.index(said[0]) - 1], *said]
    return said if len(said) > 1 else family


def _topic(column: Column) -> set[str]:
    return {word for word in column.words if not any(map(str.isdigit, word))}


def _is_like(column: Column, other: Column) -> bool:
    return bool(column.percent_factors) == bool(other.percent_factors) and (
        column.is_money == other.is_money or other.named_like("earlier") or other.named_like("planned")
    )


def any_named(statement: Statement, column: Column) -> Iterator[Pair]:
    """Every two of a kind that the sentence, or the one before it, names."""
    for group in kinds([*(statement.setting.subjects or statement.setting.recent[-1:]), *statement.labels]):
        for left, right in combinations(group[:5], 2):
            yield from pair(column, left.rows, right.rows)
            yield from pair(column, right.rows, left.rows)
