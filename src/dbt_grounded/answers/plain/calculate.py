"""The shapes of clause that have one reading, and the arithmetic for each."""

import re
from collections.abc import Callable, Iterable, Sequence
from math import fsum, isfinite
from statistics import fmean

from msgspec import Struct

from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.plain.terms import AMOUNT_WORDS, COUNT_WORDS, RATE_WORDS, PlainTerm, TableVocabulary
from dbt_grounded.answers.reading.figures import Figure, show
from dbt_grounded.answers.result import ErrorKind

_MOST_TERMS = 16
_MONEY = {"revenue", "sale", "cost", "price", "spend", "profit", "budget", "income", "salary", "mrr", "arr"}
_FLOWS = {"revenue", "sale", "cost", "spend", "profit", "order", "unit", "signup", "refund", "click", "visit"}
"""These add up over time. The total of a level, such as headcount, is its latest value."""


class AmbiguousError(Exception):
    """The clause has no reading, or more than one."""


class Calculation(Struct, frozen=True, kw_only=True):
    kind: str
    error: ErrorKind | None
    """None if the clause is right."""
    expected: str
    working: str
    column: ResultColumn
    rows: Sequence[int]
    figure: Figure | None = None
    needs_all_rows: bool = False
    """Whether the answer would differ if the writer had only some of the rows in mind."""


def require(condition: object) -> None:
    if not condition:
        raise AmbiguousError


class PlainClause:
    def __init__(self, terms: Sequence[PlainTerm], vocabulary: TableVocabulary, rows: frozenset[int]) -> None:
        self._terms = terms
        self._vocabulary = vocabulary
        self._all_rows = rows
        self._shape = "".join(term.letter for term in terms)
        self._names = [term for term in terms if term.letter == "R"]
        self._figure = next((term.figure for term in terms if term.figure), None)

    def calculate(self) -> list[Calculation]:
        rows = "(?:N?RN?)"  # `North`, `the North region` or `store 12`
        where = f"(?:p{rows})*"  # `in March`
        subject = f"{where}{rows}*v?"
        compared = f"{rows}vF?[GS]p?C|{rows}CvF?[GS]|Cp{rows}vF?[GS]|CvF?[GS]p{rows}"
        shapes: dict[str, Callable[[], list[Calculation]]] = {
            # North had 120 orders. Churn in North is 18%.
            f"{subject}(?:C{where}[vp]?F|Fp?C){where}": self._cell,
            # Total revenue was $5M. We had 460 orders in total.
            f"{subject}(?:TC{where}[vp]F|TpFp?C|C{where}v?Tp?F|Fp?CT|FTC){where}": self._total,
            # Average revenue was $5M. North averaged 40 orders.
            f"{subject}(?:AC{where}[vp]F|Ap?Fp?C|C{where}AF|Fp?CA){where}": self._mean,
            # There are 4 regions. Three tickets are closed.
            f"(?:q?vFR?N|RN?vFN|FNvp?R){where}T?": self._count,
            # South has the lowest churn, at 9%. The highest revenue was $5M.
            f"(?:{rows}v(?:Np)?[HL]C|Cv[HL]p{rows}|(?:Np)?[HL]Cvp?{rows})(?:p?FC?)?|[HL]CvF": self._extreme,
            # South had 220 more orders than North.
            f"{where}(?:{compared})tp?{rows}{where}": self._gap,
            # Revenue rose by 5% from January to February.
            f"{rows}?C{where}[UD](?:b?F)?fRoR": self._gap,
            # The difference in orders between North and South is 220.
            f"{where}(?:EpCwRR|CEwRR|EwRRp?C)vF": self._gap,
        }
        require(len(self._shape) <= _MOST_TERMS)
        # A verb that belongs to a column, as `closed` does to `deals_closed`, must go with that column.
        require(len({term.column for term in self._terms if term.letter in "vC" and term.column}) <= 1)
        for shape, calculation in shapes.items():
            if re.fullmatch(shape, self._shape):
                return calculation()
        raise AmbiguousError

    @property
    def _measure(self) -> PlainTerm:
        return self._terms[self._shape.index("C")]

    @property
    def _column(self) -> ResultColumn:
        assert self._measure.column
        return self._measure.column

    def _rows(self, names: Sequence[PlainTerm]) -> list[int]:
        require(len({name.column for name in names}) == len(names))
        rows = self._all_rows.intersection(*(name.rows for name in names))
        require(rows)
        return sorted(rows)

    def _row(self, names: Sequence[PlainTerm]) -> int:
        rows = self._rows(names)
        require(len(rows) == 1)
        return rows[0]

    def _values(self, rows: Iterable[int], column: ResultColumn | None = None) -> list[float]:
        numbers = (column or self._column).numbers or []
        return [number for row in rows if (number := numbers[row]) is not None]

    def _label(self) -> str:
        names = ", ".join(name.text for name in self._names)
        return f"{self._column.name} for {names}" if names else self._column.name

    def _cell(self) -> list[Calculation]:
        row = self._row(self._names)
        if not (values := self._values([row])):
            require(self._figure and self._figure.value and self._factors())
            working = f"{self._label()} is empty"
            return [self._result("cell", "no-data", "no value", working, [row])]
        return [self._compare("cell", values[0], self._label(), [row])]

    def _total(self) -> list[Calculation]:
        rows = self._rows(self._names)
        if len(rows) == 1 and "T" in self._shape:
            return self._cell()
        words = set(self._column.words)
        require(
            not self._is_rate and words.isdisjoint({"avg", "average", "price", "per"}) and self._values(rows)
        )
        over_time = [c for c in self._varying(rows) if self._vocabulary.is_period(c)]
        require(not over_time or words & _FLOWS)
        stated_totals = self._values(self._vocabulary.table.total_rows)
        return [
            self._compare("sum", fsum(self._values(rows)), f"sum of {self._label()}", rows, stated_totals)
        ]

    def _mean(self) -> list[Calculation]:
        rows = self._rows(self._names)
        values = self._values(rows)
        require(len(values) == len(rows) > 1 and self._has_no_groups(rows))
        # The writer may have weighted the mean by another column, or divided by it.
        others = []
        for weights in (self._values(rows, column) for column in self._vocabulary.measures):
            if len(weights) == len(values) and fsum(weights) != 0 and weights != values:
                others += [fmean(values, weights), fsum(values) / fsum(weights)]
        return [self._compare("mean", fmean(values), f"mean of {self._label()}", rows, others)]

    def _count(self) -> list[Calculation]:
        figure, column = self._figure, self._terms[self._shape.index("N", self._shape.index("F"))].column
        assert figure
        require(figure.is_bare and not figure.unit and not figure.qualifier)
        require(column or not self._vocabulary.table.total_rows)
        require(all(term.letter != "v" or not term.column for term in self._terms))
        require(all(name.column is not column for name in self._names))
        rows = self._rows(self._names)
        # `North had 3 stores` is no count of rows where a column counts stores.
        require(not column or all(column.words[0] not in c.words for c in self._vocabulary.measures))
        count = len({column.texts[row] for row in rows} - {""}) if column else len(rows)
        require(figure.value == count or figure.value != len(rows))
        return [
            Calculation(
                kind="count",
                error=None if figure.value == count else "wrong-value",
                expected=show(count),
                working=f"number of {f'values of {column.name}' if column else 'rows'} = {count:,}",
                column=column or self._vocabulary.table.columns[0],
                rows=rows,
                figure=figure,
                needs_all_rows=True,
            )
        ]

    def _extreme(self) -> list[Calculation]:
        rows = sorted(self._all_rows)
        values = self._values(rows)
        word = self._terms[max(self._shape.find("H"), self._shape.find("L"))].text
        require(len(values) > 1)
        require(self._has_no_groups(rows) or (self._names and len(self._varying(rows)) == 2))
        self._require_same_measure(word, values)
        best, adjective = (max(values), "highest") if "H" in self._shape else (min(values), "lowest")
        label = f"{adjective} {self._column.name}"
        if not self._names:
            return [self._compare("max" if "H" in self._shape else "min", best, label, rows)]
        row, name = self._row(self._names), self._names[0].column
        winners = [other for other in rows if self._values([other]) == [best]]
        # With a repeated name, the writer may mean the totals by name.
        require(name and len({name.texts[other] for other in rows}) == len(rows) and self._values([row]))
        require(winners == [row] or row not in winners)
        winner = name.texts[winners[0]] if name else ""
        error: ErrorKind | None = None if row in winners else "wrong-row"
        ranked = self._result("superlative", error, winner, f"{label}: {winner} ({show(best)})", rows)
        return [ranked, *self._cell()] if self._figure else [ranked]

    def _gap(self) -> list[Calculation]:
        columns = [name.column for name in self._names]
        compared = [name for name in self._names if columns.count(name.column) == 2]
        shared = [name for name in self._names if name not in compared]
        require(len(compared) == 2)
        # In `than South in March`, the month may belong to South alone, but then North has several rows.
        subject, other = reversed(compared) if "f" in self._shape else compared
        rows = [self._row([*shared, subject]), self._row([*shared, other])]
        values = self._values(rows)
        require(len(values) == 2 and rows[0] != rows[1])
        direction = next(term for term in self._terms if term.letter in "GSUDE")
        self._require_same_measure(direction.text, values)
        gap = values[0] - values[1]
        gap = abs(gap) if direction.letter == "E" else gap if direction.letter in "GU" else -gap
        working = f"{self._column.name}: {subject.text} {show(values[0])}, {other.text} {show(values[1])}"
        if gap <= 0 or not self._figure:
            truth = "higher" if values[0] > values[1] else "lower" if values[0] < values[1] else "equal"
            return [self._result("comparison", None if gap > 0 else "wrong-conclusion", truth, working, rows)]
        require(self._figure.unit == "points" or not self._is_rate)
        if self._figure.unit == "percent":
            require(values[1] > 0 and direction.letter != "E")
            return [self._compare("growth", 100 * gap / values[1], f"{working}; difference", rows)]
        return [self._compare("difference", gap, f"{working}; difference", rows)]

    def _require_same_measure(self, word: str, values: Sequence[float]) -> None:
        """`The most refunds` is not the highest `refund_rate`, and `the largest loss` is a minimum."""
        is_by_height = word.lower() in ("highest", "lowest", "higher", "lower")
        is_change = "f" in self._shape or "E" in self._shape
        require(is_by_height or is_change or self._measure.unsaid.isdisjoint(RATE_WORDS | AMOUNT_WORDS))
        require(min(values) >= 0 or (is_by_height and max(values) > 0))

    def _varying(self, rows: Sequence[int]) -> list[ResultColumn]:
        return [column for column in self._vocabulary.labels if len({column.texts[row] for row in rows}) > 1]

    def _has_no_groups(self, rows: Sequence[int]) -> bool:
        """With rows by region and month, a mean or an extreme may be of the totals by either."""
        varying = self._varying(rows)
        return len(varying) <= 1 or all(len({c.texts[row] for row in rows}) == len(rows) for c in varying)

    @property
    def _is_rate(self) -> bool:
        column, values = self._column, self._values(self._vocabulary.rows)
        are_fractions = any(0 < abs(value) < 1 for value in values) and max(map(abs, values)) <= 1
        return column.is_percentage or are_fractions or not RATE_WORDS.isdisjoint(column.words)

    def _factors(self) -> list[float]:
        """What to multiply the column's values by to get the figure's unit, the likeliest first."""
        figure, column, unsaid = self._figure, self._column, self._measure.unsaid
        assert figure
        if figure.unit in ("percent", "points"):
            is_gap = not set(self._shape).isdisjoint("GSUDE")
            require(self._is_rate and is_gap == (figure.unit == "points") and "FpC" not in self._shape)
            largest = max(map(abs, self._values(self._vocabulary.rows)), default=0)
            if column.symbol == "%" or largest >= 5:
                return [1]
            return [1, 100] if column.is_percentage or largest > 1 else [100, 1]
        require(figure.unit in ("", "money") and unsaid.isdisjoint(RATE_WORDS))
        if figure.unit == "money":
            is_money = column.currency or (_MONEY | AMOUNT_WORDS).intersection(column.words)
            require(is_money and column.currency in ("", figure.currency) and unsaid.isdisjoint(COUNT_WORDS))
        elif "FC" in self._shape:
            require(unsaid.isdisjoint(AMOUNT_WORDS) and column.words[-1] != "total" and not column.currency)
        return [1]

    def _compare(
        self, kind: str, value: float, label: str, rows: Sequence[int], others: Sequence[float] = ()
    ) -> Calculation:
        """`others` are values that the words might mean instead."""
        figure = self._figure
        assert figure
        before = self._terms[self._shape.index("F") - 1].text.lower() if self._shape[0] != "F" else ""
        require(before not in ("in", "for", "during", "on") and isfinite(figure.value))
        factor, *other_factors = [1.0] if kind == "growth" else self._factors()
        actual = value * factor
        within = figure.bounds(actual)
        error: ErrorKind | None = None
        if not (figure.fit(actual) == "match" if within is None else within):
            # The column may be in thousands, millions or cents, and a sign may be in the words.
            readings = [actual, -actual, actual * 1e3, actual * 1e6, actual / 100]
            readings += [value * other for other in other_factors] + [other * factor for other in others]
            require(all(figure.fit(reading) == "miss" for reading in readings))
            require(not figure.is_signed or figure.unit != "percent")
            elsewhere = kind == "cell" and any(
                figure.fit(v * factor) == "match" for v in self._values(self._all_rows)
            )
            error = "wrong-row" if elsewhere else "wrong-value"
        expected = show(actual, figure)
        return self._result(kind, error, expected, f"{label} = {expected}", rows)

    def _result(
        self, kind: str, error: ErrorKind | None, expected: str, working: str, rows: Sequence[int]
    ) -> Calculation:
        return Calculation(
            kind=kind,
            error=error,
            expected=expected,
            working=working,
            column=self._column,
            rows=rows,
            figure=None if kind == "superlative" else self._figure,
            needs_all_rows=kind in ("sum", "mean", "max", "min", "superlative"),
        )
