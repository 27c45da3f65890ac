"""Why a figure that misses its likeliest reading may still be right. One excuse is enough to abstain."""

from collections.abc import Iterator
from itertools import permutations

from dbt_grounded.answers.binding.columns import is_bare_total
from dbt_grounded.answers.binding.figure import Binding, is_base, is_of_the_others
from dbt_grounded.answers.calculations import periods
from dbt_grounded.answers.calculations.count import could_count
from dbt_grounded.answers.calculations.evidence import Reading, amount, values
from dbt_grounded.answers.data.column import numbers_in
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.statement import COMPARATIVES, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_DOZEN = 12
_SMALL = 100
_FAR = 2.5
_VERY_FAR = 20
_MOST = 6
_TIME_FACTORS = (7, 12, 24, 60, 1000, 3600)


class Miss:
    """A figure, and the reading that it does not match."""

    def __init__(
        self, statement: Statement, term: Term, figure: Figure, bound: Binding, meant: Reading
    ) -> None:
        self.statement, self.term, self.figure, self.bound, self.meant = statement, term, figure, bound, meant
        self.table, self.around = statement.table, statement.around(term)
        self.column, self.rows = meant.sources[0]
        self.is_change = meant.kind in ("difference", "growth", "ratio")
        self.is_spelled_out = self._names_its_column()

    def is_excused(self) -> bool:
        if (
            self._is_bare()
            or self._is_about_other_rows()
            or self._is_per_something()
            or self._is_worked_out_some_way()
            or self._is_printed_elsewhere()
        ):
            return True
        is_exact = not self.figure.is_limit and self.figure.unit != "ordinal"
        is_exact &= not (self.is_change and self.figure.signed and self.figure.admits(-self.meant.value))
        if is_exact and (
            self._is_unrelated() or any(self.figure.admits(abs(v)) for v in self._alternatives())
        ):
            return True
        is_own_noun = self.statement.noun(self.term).unknown and could_count(self.statement, self.term)
        return not ((self.table.is_regular and is_own_noun) or self.statement.is_plain(self.term))

    def _names_its_column(self) -> bool:
        """Its own phrase names the column, and has no word that suggests another."""
        words, columns = self.around, {column for column, _ in self.meant.sources}
        if self.meant.kind == "rank":
            words = self.statement.clause(self.term)
        if self.statement.lead(self.term) == "(" and not self.statement.restated(self.term):
            words = words + self.statement.terms[max(self.term.at - 3, 0) : self.term.at - 1]
        if any(t.unknown or (t.measures and not t.cue and columns.isdisjoint(t.columns)) for t in words):
            return False
        return any(not (columns.isdisjoint(word.columns) or is_bare_total(word)) for word in words)

    def _is_bare(self) -> bool:
        """Nothing ties a small number to the data."""
        is_tied = self.figure.unit or self.bound.names_column or self.bound.labels
        is_rate = self.column.percent_factors and not self.figure.unit and self.meant.kind == "cell"
        if is_rate and any(t.figure and t.figure.unit == "percent" for t in self.statement.figures):
            return True  # Where the sentence writes its percentages as such, this is none.
        is_small = self.table.row_count > 1 and abs(self.figure.value) < _SMALL
        return is_small and not is_tied and not has_cue(self.around, "sum", "mean", "max", "min")

    def _is_about_other_rows(self) -> bool:
        """`Up from 5`, `the rest made 5`, `the previous 5`, `2 of the 5`."""
        statement, term, kind = self.statement, self.term, self.meant.kind
        if kind == "range" or is_of_the_others(statement, term):
            return False
        is_placed = self._is_set_last_month() or (
            len(self.rows) == 1
            and any(t.label for t in self.around)
            and self.table.is_business
            and not has_cue(self.around, "rest", "previous")
        )
        return (
            (is_base(statement, term) and not self.table.timeline and not statement.noun(term).measures)
            or (kind in ("sum", "mean") and has_cue(statement.segment(term), "rest"))
            or (
                kind in ("cell", "sum") and has_cue(self.around, "rest", "previous", "next") and not is_placed
            )
            or (kind == "cell" and statement.follows(term, "of", "the"))
        )

    def _is_set_last_month(self) -> bool:
        """`Last month we sold 5` is about the rows there are, unless they or the sentence span more time."""
        terms, table = self.statement.terms, self.table
        spans_time = table.timeline or any(column.named_like("earlier") for column in table.measures)
        compares = has_cue(terms, "versus", *MOVES, *COMPARATIVES) or any(
            t.text.startswith("this ") for t in terms
        )
        return not (spans_time or compares) and all(
            t.text.startswith("last ") for t in cued(self.around, "rest", "previous", "next")
        )

    def _is_worked_out_some_way(self) -> bool:
        """Wording that was not understood may ask for a count, or for arithmetic on two rows."""
        statement, figure = self.statement, self.figure
        if self.meant.kind != "cell" or figure.is_limit or not self.table.is_business:
            return False
        if figure.is_whole and figure.value <= self.table.row_count and not self.bound.labels:
            return any(term.is_limit for term in statement.figures)
        two = [amount(self.column, label.rows) for label in statement.labels if len(label.rows) == 1]
        if len(two) != 2 or len(statement.figures) != 1 or not (a := two[0]) or not (b := two[1]):
            return False
        return any(map(figure.admits, (a + b, abs(a - b), a / b, b / a, (a + b) / 2)))

    def _is_per_something(self) -> bool:
        is_per = [word for word in self.around if word.cue == "per"]
        is_explained = any(word.columns for word in is_per) or self.column.named_like("averaged")
        return bool(is_per) and self.meant.kind == "cell" and not is_explained

    def _is_printed_elsewhere(self) -> bool:
        """In a table laid out for print, that is more often our misreading than the answer's."""
        if self.table.is_regular or (abs(self.figure.value) < _SMALL and self.figure.step >= 1):
            return False
        others = [column for column in self.table.columns if column is not self.column]
        return any(self.figure.value in numbers_in(" ".join(column.texts)) for column in others)

    def _is_unrelated(self) -> bool:
        """Far from the right value, it may count something else, or be a share that no word explains."""
        size, right = abs(self.figure.value), abs(self.meant.value)
        if self.figure.is_whole and 0 < size <= _DOZEN and not self.is_spelled_out:
            return right > size * _VERY_FAR
        is_guess = self.meant.kind in ("share", "mean") and any(word.unknown for word in self.around)
        return is_guess and not self.is_spelled_out and not right / _FAR < size < right * _FAR

    def _alternatives(self) -> Iterator[float]:
        """What else the figure could be. The plainer the wording, the less."""
        if self._has_moved_on():
            factors = self.column.percent_factors or self.column.unit_factors
            yield from (
                value * factor for value in values(self.column, self.table.body) for factor in factors
            )
        if not self.is_spelled_out or self.is_change or self.meant.kind == "share":
            yield from self._from_other_figures()
        if self.table.is_regular and not (self.is_spelled_out or self.is_change):
            yield from self._percentages() if self.figure.unit == "percent" else self._amounts()

    def _has_moved_on(self) -> bool:
        """The 2% of `4% in May and falling since, ending at 2%` is not May's."""
        terms, term = self.statement.terms, self.term
        dates = [t for t in self.bound.labels if t.stands_in(self.table.timeline) and t in terms]
        return any(t.segment < term.segment and has_cue(terms[t.at : term.at], *MOVES) for t in dates)

    def _from_other_figures(self) -> Iterator[float]:
        """Those are judged by themselves."""
        others = [t.figure for t in self.statement.figures if t.figure and t is not self.term][:_MOST]
        for a, b in permutations(others, 2):
            if a.unit == b.unit and b.value:
                gap, ratio = a.value - b.value, a.value / b.value
                if self.figure.unit == "percent":
                    yield from (ratio * 100, gap / b.value * 100)
                elif self.figure.unit in (a.unit, "points", "times"):
                    yield ratio if self.figure.unit == "times" else gap

    def _percentages(self) -> Iterator[float]:
        """The rest of a hundred, or a step of a funnel."""
        column = self.column
        yield 100 - self.meant.value
        yield from (100 - (amount(column, self.rows) or 0) * factor for factor in column.percent_factors)
        named = [min(label.rows) for label in self.statement.labels[:_MOST] if len(label.rows) == 1]
        for row in named if column.is_additive else ():
            for base in filter(None, values(column, {0, max(row - 1, 0)})):
                step = (column.numbers[row] or 0) / base * 100
                yield from (step, 100 - step)

    def _amounts(self) -> Iterator[float]:
        """The size of a loss, another unit of time, a product or difference of two columns, or a change."""
        if not self.figure.signed:
            yield self.meant.value
        if self.column.is_duration or any(word.text.endswith("ly") for word in self.around):
            yield from (self.meant.value * factor**power for factor in _TIME_FACTORS for power in (1, -1))
        amounts = {column: amount(column, self.bound.rows) or 0 for column in self.table.measures[:_MOST]}
        for one, other in permutations(amounts, 2):
            if one.is_additive and not other.is_additive:
                yield from (amounts[one] * amounts[other] * f / 100 for f in other.percent_factors or (100,))
            elif one.is_additive and one.is_money == other.is_money:
                yield amounts[one] - amounts[other]
        for column in self.bound.columns:
            yield from (
                pair.subject - pair.base for pair in periods.over_time(self.statement, self.term, column)
            )
