"""Run a check's query and compare its value with what the answer says."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.checks.check import AnswerCheck
from dbt_grounded.answers.checks.database import CheckError, ResultDatabase
from dbt_grounded.answers.checks.locate import CheckLocator
from dbt_grounded.answers.checks.mistakes import require_conversion, require_exact_case, require_named_column
from dbt_grounded.answers.checks.percentages import percent_factors
from dbt_grounded.answers.checks.query import ParsedQuery
from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.data.table import cite
from dbt_grounded.answers.names import NamesInAnswer
from dbt_grounded.answers.reading.figures import Figure, Fit, find_figures, show
from dbt_grounded.answers.reading.sentences import AnswerText, Span, overlap
from dbt_grounded.answers.reading.words import composed
from dbt_grounded.answers.result import MAX_CITED_CELLS, Claim

_OPPOSITE_SIGN = "The query gives this size with the opposite sign, and no check confirms the direction."
_MAY_BE_A_BOUND = "It depends on whether `{}` is a bound. If it is, make it part of `stated`."
_OTHER_SCALE = "The figure fits only on the less likely scale. It may be off by a factor of 100."


class CheckResult(Struct, frozen=True, kw_only=True):
    check: AnswerCheck
    claim: Claim
    figure: Figure | None = None
    query: ParsedQuery | None = None
    value: float | None = None
    failure: str | None = None
    """Why the check proves nothing, in words that reveal no value of the rows."""

    @property
    def span(self) -> Span:
        """Empty if the check is about nothing in the answer."""
        return self.claim.start, self.claim.end

    @property
    def has_opposite_sign(self) -> bool:
        return self.claim.calculation == _OPPOSITE_SIGN


class CheckRunner:
    def __init__(self, answer: AnswerText, names: NamesInAnswer, database: ResultDatabase) -> None:
        self.answer = answer
        self.names = names
        self.database = database

    def run(self, checks: Iterable[AnswerCheck], near: Iterable[Span] = ()) -> list[CheckResult]:
        """Where a check's words occur more than once, it is taken to be about those `near` these spans."""
        locator = CheckLocator(self.answer, self.names, near)
        return [self._run(check, locator) for check in checks]

    def settle_signs(self, results: list[CheckResult]) -> list[CheckResult]:
        """`fell 19%` fits a query that gives -19, once another check has confirmed the fall."""
        confirmed = [r.span for r in results if not r.check.figure and r.claim.verdict == "supported"]
        return [
            replace(result, claim=replace(result.claim, verdict="supported", calculation=result.check.sql))
            if result.has_opposite_sign
            and any(overlap(self._clause(result.span), span) for span in confirmed)
            else result
            for result in results
        ]

    def _clause(self, span: Span) -> Span:
        clauses = (c for sentence in self.answer.sentences_in(*span) for c in self.answer.clauses(sentence))
        return next((clause for clause in clauses if overlap(clause, span)), span)

    def _run(self, check: AnswerCheck, locator: CheckLocator) -> CheckResult:
        check = replace(check, sql=composed(check.sql))  # As the data is
        claim = Claim(
            text="",
            start=0,
            end=0,
            verdict="unverifiable",
            kind="number" if check.figure else "lookup",
            stated=check.figure or None,
            calculation=check.sql,
            sql=check.sql,
        )
        result = CheckResult(check=check, claim=claim)
        try:
            (start, end), figure = locator.locate(check)
            claim = replace(claim, text=self.answer.original[start:end], start=start, end=end)
            result = replace(result, claim=claim, figure=figure)
            if len(check.sql) > limits.QUERY_CHARACTERS:
                raise CheckError(f"The query is longer than {limits.QUERY_CHARACTERS:,} characters.")
            query = ParsedQuery(self.database.call("parse", check.sql), self.database.tables)
            result = replace(result, query=query)
            tested = self._test_figure(result, query, figure) if figure else self._test_words(result, query)
            self._require_no_mistake(result, query)
            return tested
        except CheckError as error:
            return replace(result, claim=replace(claim, calculation=str(error)), failure=error.for_model)

    def _value(self, sql: str) -> object:
        rows = self.database.call("run", sql)
        if len(rows) > 1 or (rows and len(rows[0]) > 1):
            raise CheckError("The query must return one row with one column.")
        return rows[0][0] if rows else None

    def _test_words(self, result: CheckResult, query: ParsedQuery) -> CheckResult:
        tested = query.numbers_tested_for_equality()
        for figure in self.answer.figures_in(*result.span):
            if figure.scale != 1 and figure.value in tested:
                raise CheckError("A rounded figure cannot be tested for equality. Give it a `stated` check.")
        holds = self._value(result.check.sql)
        if not isinstance(holds, bool):
            found = "no value" if holds is None else "something else"
            raise CheckError(f"The query must return true or false, but it returned {found}.")
        claim = replace(self._with_cells(result.claim, query), kind=query.conclusion_kind())
        if holds:
            return replace(result, claim=replace(claim, verdict="supported"))
        return replace(result, claim=replace(claim, verdict="contradicted", error="wrong-conclusion"))

    def _test_figure(self, result: CheckResult, query: ParsedQuery, figure: Figure) -> CheckResult:
        tables = [self.database.tables[name] for name in query.tables]
        claim = replace(result.claim, kind=query.figure_kind())
        no_data = replace(claim, verdict="contradicted", error="no-data")
        if figure.value and all(table.is_empty for table in tables):
            return replace(
                result, claim=replace(no_data, expected="no value", calculation="The result has no rows.")
            )
        value = self._value(result.check.sql)
        claim = self._with_cells(claim, query)
        if value is None and 0 < claim.cell_count == sum(cell.value is None for cell in claim.cells):
            return replace(result, claim=replace(no_data, cells=claim.cells, cell_count=claim.cell_count))
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            found = "no value" if value is None else "something else"
            raise CheckError(f"The query must return a number, but it returned {found}.")
        if _holds_the_figure(query, figure, value):
            raise CheckError("The query holds the stated figure as a constant, so it proves nothing.")

        sources = [c for t in query.tables for c in self._columns(t, query.column_names_outside_conditions())]
        require_conversion(query, sources, figure, self.answer.text)
        value, *unlikely = (value * factor for factor in percent_factors(query, sources, figure, value))
        claim = replace(claim, expected=show(value, figure))
        fit, within = figure.fit(value, result.check.approx), figure.bounds(value)
        if self._has_other_currency(query, figure):
            claim = replace(claim, calculation="The data is in another currency.")
        elif not figure.is_bound and within is not None and _depends_on_the_bound(figure, value, fit):
            claim = replace(claim, calculation=_MAY_BE_A_BOUND.format(figure.qualifier))
        elif within if figure.is_bound else fit == "match":
            claim = replace(claim, verdict="supported")
        elif not figure.is_signed and figure.fit(-value, result.check.approx) == "match":
            claim = replace(claim, calculation=_OPPOSITE_SIGN)
        elif not figure.is_bound and (fit == "near" or self._lacks_scale(figure, value)):
            claim = replace(claim, calculation="The figure is close to the value, or may be meant loosely.")
        elif any(_may_fit(figure, other, result.check.approx) for other in unlikely):
            claim = replace(claim, calculation=_OTHER_SCALE)
        elif any(_may_fit(other, value, False) for other in find_figures(result.check.figure)[1:]):
            claim = replace(
                claim, calculation="`stated` has several figures, and the query fits a later one."
            )
        elif figure.has_denominator or (figure.is_spelled and 0 < value < 1):
            claim = replace(
                claim, calculation="The figure may be part of a fraction. Use a true-or-false check."
            )
        elif self._is_denied(figure):
            claim = replace(claim, calculation="The answer may deny this figure. Use a true-or-false check.")
        elif query.adds_up and any(table.is_partial for table in tables):
            claim = replace(
                claim, calculation="The result may have been cut short, so it cannot refute this."
            )
        else:
            claim = replace(claim, verdict="contradicted", error="wrong-value")
        return replace(result, claim=claim, value=value)

    def _require_no_mistake(self, result: CheckResult, query: ParsedQuery) -> None:
        tables = (self.database.tables[name] for name in query.tables)
        columns = [(name.lower(), column) for table in tables for name, column in table.sql_columns.items()]
        require_exact_case(query, columns)
        # A count of rows needs no column, and `*` reads them all.
        if not (result.figure and query.counts) and not query.has("STAR"):
            require_named_column(query, columns, *self._words_about(result))

    def _words_about(self, result: CheckResult) -> tuple[str, str]:
        """The words of a check's claim, and those of its sentence's clauses that have no figure."""
        answer = self.answer
        start, end = self._clause((result.figure.start, result.figure.end)) if result.figure else result.span
        claim = answer.text[start:end]
        for other in reversed(answer.figures_in(start, end)):
            # In `$5M for 1,290 shipments`, the shipments belong to the second figure.
            if result.figure and other.start != result.figure.start and not other.is_year:
                claim = claim[: other.end - start] + re.sub(r"^ \w+", "", claim[other.end - start :])
        clauses = (c for sentence in answer.sentences_in(start, end) for c in answer.clauses(sentence))
        return claim, " ".join(answer.text[slice(*c)] for c in clauses if not answer.figures_in(*c))

    def _is_denied(self, figure: Figure) -> bool:
        """Whether a negation comes before the figure in its clause, as in `did not have 1,300 orders`."""
        clause = self._clause((figure.start, figure.end))
        return bool(self.names.negations_in((clause[0], figure.start)))

    def _has_other_currency(self, query: ParsedQuery, figure: Figure) -> bool:
        columns = [c for name in query.tables for c in self._columns(name, query.column_names())]
        currencies = {column.currency for column in columns} - {""}
        return (
            bool(figure.currency and currencies)
            and figure.currency not in currencies
            and "*" not in query.functions
        )

    def _lacks_scale(self, figure: Figure, value: float) -> bool:
        """Whether the word after a figure such as `2,5 milj.` may be a scale in a language not listed."""
        has_word = (
            figure.scale == 1 and not figure.unit and re.match(r"\s?[^\W\d]", self.answer.text[figure.end :])
        )
        return bool(has_word) and any(figure.fit(value / scale) == "match" for scale in (1e6, 1e9))

    def _columns(self, table: str, names: set[str]) -> list[ResultColumn]:
        return [c for name, c in self.database.tables[table].sql_columns.items() if name.lower() in names]

    def _with_cells(self, claim: Claim, query: ParsedQuery) -> Claim:
        """Cite the columns that the query names, in the rows that its WHERE clause selects if it has one."""
        name = query.tables[0]
        count = self.database.tables[name].row_count
        rows = list(range(min(count, MAX_CITED_CELLS)))
        columns = self._columns(name, query.column_names())
        if query.is_single_scan:
            columns = self._columns(name, query.column_names(query.root["select_list"])) or columns
            if (condition := query.root["where_clause"]) and not self._columns(name, {"rowid"}):
                with suppress(CheckError):  # The condition may use an alias from the select list.
                    request = (condition, query.root["from_table"], MAX_CITED_CELLS)
                    count, rows = self.database.call("select_rows", request)
        cells = cite(list(self.database.tables).index(name), columns, rows)
        return replace(claim, cells=cells, cell_count=count * len(columns))


def _depends_on_the_bound(figure: Figure, value: float, fit: Fit) -> bool:
    """1,400,000 rounds to `$1M`, but is not `under $1M`. Exactly 12 is right for `over 12 months`."""
    return figure.bounds(value) != (fit == "match") and not math.isclose(value, figure.value)


def _may_fit(figure: Figure, value: float, hedged: bool) -> bool:
    return bool(figure.bounds(value)) or any(figure.fit(v, hedged) != "miss" for v in (value, -value))


def _holds_the_figure(query: ParsedQuery, figure: Figure, value: float) -> bool:
    """Whether the query returns a constant of its own, or looks the figure up by its value."""
    # A count's condition is exempt: three agents may have more than three tickets.
    numbers = query.numbers_outside_conditions() if query.counts and figure.is_bare else query.numbers()
    # These three turn up in the arithmetic of honest queries.
    return any(n not in (0, 1, 100) and math.isclose(abs(n), abs(value)) for n in numbers) and (
        figure.fit(value) != "miss"
    )
