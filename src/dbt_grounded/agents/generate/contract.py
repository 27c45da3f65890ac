"""Checks rows against a contract. A language model reads the violations, so they give no row's values."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from msgspec import Struct, field

from dbt_grounded.agents.generate.results import Violation
from dbt_grounded.agents.generate.yaml_file import Strict

_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00:00$")


class Range(Strict, frozen=True):
    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("A range needs `min` or `max`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")


Amount = int | float | Range


class Expectation(Strict, frozen=True):
    description: str = ""
    unique: bool = False
    nulls: Amount | None = None
    nulls_become: str | int | float | bool | None = None
    replaced: Amount | None = None
    """How many rows hold `nulls_become`."""
    distribution: dict[Any, Amount] = field(default_factory=dict)
    """Rows by value. No other value may occur."""
    sum: Amount | None = None

    def __post_init__(self) -> None:
        if self.replaced is not None and self.nulls_become is None:
            raise ValueError("`replaced` needs `nulls_become`")

    @property
    def allowed_nulls(self) -> Amount | None:
        return self.nulls if self.nulls_become is None else 0


class Contract(Strict, frozen=True):
    columns: dict[str, Expectation | None]
    rows: Amount | None = None
    other_columns: bool = True

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("A contract needs a column")

    @property
    def needs_rows(self) -> bool:
        """False if it only names and describes columns."""
        expectations = filter(None, self.columns.values())
        return self.rows is not None or any(
            each != Expectation(description=each.description) for each in expectations
        )

    @property
    def expects_no_rows(self) -> bool:
        return 0 in ((self.rows.min, self.rows.max) if isinstance(self.rows, Range) else (self.rows,))


class QueryResult(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Any]]
    partial: bool = False
    """There may be more rows, so a count can be too high but not too low."""


def violations(contract: Contract, result: QueryResult) -> Iterator[Violation]:
    names = [name.lower() for name in result.columns]
    if problem := _differs("rows", len(result.rows), contract.rows, result.partial):
        yield Violation(problem=problem)
    for name, expected in contract.columns.items():
        if name.lower() not in names:
            yield Violation(problem="the column is missing", output_column=name)
        elif expected:
            index = names.index(name.lower())
            values = [row[index] for row in result.rows]
            for problem in filter(None, _problems(expected, values, result.partial)):
                yield Violation(problem=problem, output_column=name)
    for name in () if contract.other_columns else sorted(set(names) - set(map(str.lower, contract.columns))):
        yield Violation(
            problem="the contract does not list it", output_column=name, allowed_actions=("drop",)
        )


def _problems(expected: Expectation, values: Sequence[Any], partial: bool) -> Iterator[str]:
    counts = Counter(map(_comparable, values))
    yield _differs("NULLs", counts[None], expected.allowed_nulls, partial)
    if expected.unique:
        # Keys are compared as text, so `01` and `1` differ.
        keys = [str(value) for value in values if value is not None]
        yield _differs("duplicates", len(keys) - len(set(keys)), 0, partial)
    for value, amount in ((expected.nulls_become, expected.replaced), *expected.distribution.items()):
        what = "NULLs" if value is None else f"rows with {value}"
        yield _differs(what, counts[_comparable(value)], amount, partial)
    if buckets := set(map(_comparable, expected.distribution)):
        if expected.allowed_nulls is not None:
            buckets.add(None)
        others = sum(times for value, times in counts.items() if value not in buckets)
        yield _differs("rows with other values", others, 0, partial)
    if expected.sum is not None and not partial:
        numbers = [value * times for value, times in counts.items() if isinstance(value, Decimal)]
        has_text = any(isinstance(value, str) for value in counts)
        # Neither sum is shown: ours could be one row's value, and the contract's could be copied.
        if has_text or _differs("", round(float(sum(numbers)), 6), expected.sum, partial):
            yield "its sum is not the contract's"


def _comparable(value: object) -> Decimal | str | None:
    """Makes 0, 0.0 and "0.00" equal, and a date equal to its midnight."""
    if value is None:
        return None
    text = str(value).lower() if isinstance(value, bool) else _MIDNIGHT.sub("", str(value))
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def _differs(what: str, found: float, expected: Amount | None, partial: bool) -> str:
    if expected is None:
        return ""
    limits = expected if isinstance(expected, Range) else Range(min=expected, max=expected)
    too_few = limits.min is not None and found < limits.min and not partial
    if too_few or (limits.max is not None and found > limits.max):
        return f"{what}: {found}{' or more' if partial else ''}, expected {_worded(expected)}"
    return ""


def _worded(amount: Amount) -> str:
    if not isinstance(amount, Range):
        return str(amount)
    limits = {"at least": amount.min, "at most": amount.max}
    return " and ".join(f"{word} {limit:.15g}" for word, limit in limits.items() if limit is not None)
