"""What the rows must be like. A violation gives counts, never values, since a language model reads it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from dbt_grounded.errors import SettingsError
from dbt_grounded.generate.results import Violation
from dbt_grounded.project.config import read_yaml

Shape = TypeVar("Shape")
Value = str | int | float | bool


class Strict(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Range(Strict, frozen=True):
    min: float | None = None
    max: float | None = None


Amount = int | float | Range


class Expectation(Strict, frozen=True):
    description: str = ""
    unique: bool = False
    nulls: Amount | None = None
    nulls_become: Value | None = None
    replaced: Amount | None = None
    """How many rows hold `nulls_become`."""
    distribution: dict[Any, Amount] = {}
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


class Rows(Struct, frozen=True):
    columns: list[str]
    rows: list[list[Any]]


def read_as(file: Path, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(read_yaml(file), shape)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{file} is not a valid {shape.__name__.lower()}: {error}") from None


def violations(contract: Contract, result: Rows) -> Iterator[Violation]:
    names = [name.lower() for name in result.columns]
    if problem := _differs("rows", len(result.rows), contract.rows):
        yield Violation(problem=problem)
    for name, expected in contract.columns.items():
        if name.lower() not in names:
            yield Violation(problem="the column is missing", output_column=name)
        elif expected:
            index = names.index(name.lower())
            for problem in filter(None, _problems(expected, [row[index] for row in result.rows])):
                yield Violation(problem=problem, output_column=name)
    for name in () if contract.other_columns else sorted(set(names) - set(map(str.lower, contract.columns))):
        yield Violation(
            problem="the contract does not list it", output_column=name, allowed_actions=("drop",)
        )


def _problems(expected: Expectation, values: Sequence[Any]) -> Iterator[str]:
    counts = Counter(_comparable(value) for value in values if value is not None)
    yield _differs("NULLs", len(values) - counts.total(), expected.allowed_nulls)
    if expected.unique:
        # As text, `01` and `1` are two keys.
        distinct = {str(value) for value in values if value is not None}
        yield _differs("duplicates", counts.total() - len(distinct), 0)
    replacement = expected.nulls_become
    yield _differs(f"rows with {replacement}", counts[_comparable(replacement)], expected.replaced)
    for bucket, amount in expected.distribution.items():
        yield _differs(f"rows with {bucket}", counts[_comparable(bucket)], amount)
    if buckets := set(map(_comparable, expected.distribution)):
        yield _differs("rows with other values", sum(n for v, n in counts.items() if v not in buckets), 0)
    if expected.sum is not None:
        numbers = [value * times for value, times in counts.items() if isinstance(value, Decimal)]
        # The sum of one row is that row's value, so it is not told.
        if len(numbers) < len(counts) or _differs("", round(float(sum(numbers)), 6), expected.sum):
            yield f"its sum is not {_worded(expected.sum)}"


def _comparable(value: object) -> Decimal | str:
    """Engines and YAML spell one number as 0, 0.0 or "0.00"."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return str(value)
    return number if number.is_finite() else str(value)


def _differs(what: str, found: float, expected: Amount | None) -> str:
    if isinstance(expected, Range):
        low, high = expected.min, expected.max
        holds = (low is None or low <= found) and (high is None or found <= high)
    else:
        holds = expected in (None, found)
    return "" if holds or expected is None else f"{what}: {found}, expected {_worded(expected)}"


def _worded(amount: Amount) -> str:
    if not isinstance(amount, Range):
        return str(amount)
    limits = {"at least": amount.min, "at most": amount.max}
    return " and ".join(f"{word} {limit:.15g}" for word, limit in limits.items() if limit is not None)
