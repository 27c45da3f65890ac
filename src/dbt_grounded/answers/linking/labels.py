"""What a phrase names in a table: rows by a value, a period or a key, and columns by their words."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows, Table
from dbt_grounded.answers.reading.dates import WEEKDAYS, Period
from dbt_grounded.answers.reading.numbers import CURRENCIES, ORDINALS, SCALES, Figure, find_figures
from dbt_grounded.answers.reading.words import (
    CUES,
    FILLER,
    VOCABULARY,
    listed_stems,
    phrases,
    searchable,
    stem,
)

_SYNONYMS = {
    stem(word): frozenset(map(stem, group))
    for group in map(phrases, VOCABULARY["synonyms"]["groups"])
    for word in group
}
_HINTS = {
    stem(word): frozenset(map(stem, phrases(names)))
    for words, names in VOCABULARY["synonyms"]["hints"].items()
    for word in phrases(words)
}
_OUTCOMES = {word: group for group in map(phrases, VOCABULARY["synonyms"]["outcomes"]) for word in group}
_COMMON = FILLER | {stem(word) for word in chain(CUES, SCALES, CURRENCIES, ORDINALS)} | {"more", "than"}
_GRAMMAR = frozenset(map(stem, phrases(VOCABULARY["lists"]["grammar"])))
_DURATIONS = listed_stems("durations")
_LONGEST_NAME = 20
_FEW_ROWS = 50


class Label(Struct, frozen=True):
    """Rows that a phrase names. There are none when the table has no such period, key or score."""

    name: str
    rows: Rows
    columns: tuple[Column, ...]
    is_whole: bool = False
    """It is a cell's entire value, not a part of one."""
    period: Period | None = None

    def within(self, column: Column) -> "Label":
        if self.period:
            groups = [rows for when, rows in column.rows_by_period.items() if self.period.holds(when)]
        else:
            groups = [rows for name, rows in column.rows_by_name.items() if f" {self.name} " in name]
        return replace(self, rows=self.rows.intersection(chain(*groups)), columns=(column,))

    def is_beside(self, other: "Label") -> bool:
        """Whether the two are values of one column, as North and South are."""
        return any(column in other.columns for column in self.columns)


def name_at(words: Sequence[str], start: int, table: Table, written: str) -> tuple[int, Label | None]:
    """The longest run of words from `start` that stands in a cell, and its length.

    `written` is the first of them as the answer spells it.
    """
    columns = [column for column in table.columns if words[start] in column.name_words]
    runs = []
    for size in range(1, min(_LONGEST_NAME, len(words) - start) + 1):
        phrase = f" {' '.join(words[start : start + size])} "
        if size > 1:
            columns = [c for c in columns if words[start + size - 1] in c.name_words and phrase in c.names]
        if not columns:
            break
        runs.append((phrase, columns))
    for phrase, columns in reversed(runs):
        run = phrase.split()
        whole = [column for column in columns if phrase in column.rows_by_name]
        if _is_name(run, table, bool(whole), written):
            return len(run), _label(phrase, columns, whole)
    return 0, None


def _is_name(run: list[str], table: Table, whole: bool, written: str) -> bool:
    roots = [stem(word) for word in run]
    if len(run) == 1 and run[0][0].isdigit():
        return whole and written.endswith("+")  # An open bucket, `55+`
    if whole and (len(run) > 1 or written.isupper()):
        return True
    if whole:
        return roots[0] not in _GRAMMAR and (
            run[0] not in CUES
            or (written.istitle() and CUES[run[0]] not in ("sum", "mean", "all", "none", "rest"))
        )
    if roots[0] in _GRAMMAR or roots[-1] in _GRAMMAR:
        return False
    if all(word[0].isdigit() for word in run):
        return True
    telling = [
        word for word, root in zip(run, roots, strict=True) if root not in _COMMON and not word[0].isdigit()
    ]
    return any(len(word) > 2 and not column_names(word, table) for word in telling)


def _label(phrase: str, columns: list[Column], whole: list[Column]) -> Label:
    if whole:
        rows = chain.from_iterable(column.rows_by_name[phrase] for column in whole)
    else:
        rows = chain.from_iterable(r for c in columns for name, r in c.rows_by_name.items() if phrase in name)
    return Label(phrase.strip(), frozenset(rows), tuple(whole or columns), bool(whole))


def outcome_label(word: str, table: Table) -> Label | None:
    """`won` names the rows whose result starts with `W`."""
    starts = tuple(f" {searchable(other)} " for other in _OUTCOMES.get(word, ()))
    for column in table.columns if starts else ():
        if rows := [
            row for name, rows in column.rows_by_name.items() if name.startswith(starts) for row in rows
        ]:
            return Label(word, frozenset(rows), (column,))
    return None


def period_label(name: str, when: Period, table: Table) -> Label | None:
    """None when the table says nothing of time, so that the date is only a setting."""
    columns = [column for column in table.columns if _tells_apart(column, when)]
    year = period_label(name, Period(when.year), table) if when.year and when.grain else None
    if columns:
        rows = _rows_in(when, columns)
        # Beside a column of quarters, `Q1` is not read from unrelated dates.
        exact = [column for column in columns if next(iter(column.rows_by_period)).grain == when.grain]
        if 0 < len(exact) < len(columns) and (own := _rows_in(when, exact)) != rows:
            rows, columns = own, exact
        return Label(name, rows & year.rows if year else rows, tuple(columns), True, when)
    spelled = f" {searchable(name)} "
    if columns := [column for column in table.columns if spelled in column.names]:
        return _label(spelled, columns, [])
    is_too_fine = when.grain and table.timeline and table.timeline.periods
    if is_too_fine or any(column.has_unreadable_dates for column in table.columns):
        return Label(name, frozenset(), ())
    return year


def _rows_in(when: Period, columns: list[Column]) -> Rows:
    groups = (rows for c in columns for other, rows in c.rows_by_period.items() if when.holds(other))
    return frozenset(chain.from_iterable(groups))


def window_label(phrase: str, table: Table) -> Label | None:
    """`Last 3 months`, in a result with more months than that."""
    line, figures = table.timeline, [figure for *_, figure in find_figures(phrase) if not figure.unit]
    steps = sorted(set(line.order) - {-1}) if line else []
    if not (line and figures and 0 < figures[0].value < len(steps)):
        return None
    unit, size = stem(phrase.split()[-1]), int(figures[0].value)
    if unit not in line.words and unit != _unit_of(line):
        return None
    chosen = set(steps[:size] if phrase.startswith("first") else steps[-size:])
    return Label(phrase, frozenset(row for row in table.body if line.order[row] in chosen), (line,), True)


def _unit_of(line: Column) -> str:
    """Dates that all fall on the 1st stand for months."""
    periods = list(line.rows_by_period)
    if periods and all(when.day == 1 for when in periods):
        return "quarter" if all(when.month % 3 == 1 for when in periods) else "month"
    return Period._fields[periods[0].grain] if periods else ""


def weekday_label(word: str, table: Table) -> Label | None:
    """`Saturday` names the rows whose date is one."""
    line = table.timeline if word in WEEKDAYS else None
    days = line.rows_by_period.items() if line else ()
    rows = frozenset(row for when, rows in days if when.weekday == word for row in rows)
    return Label(word, rows, (line,), True) if line and rows else None


def related_label(word: str, table: Table) -> Label | None:
    """`Cancellations` names the rows whose status is `cancelled`."""
    root = stem(word)
    for column in table.columns if table.is_regular and table.row_count <= _FEW_ROWS else ():
        alike = [
            name
            for name in column.rows_by_name
            if name.endswith("ed ") and _start_alike(root, stem(name.strip()))
        ]
        if len(alike) == 1 and " " not in alike[0].strip():
            return _label(alike[0], [column], [column])
    return None


def _tells_apart(column: Column, when: Period) -> bool:
    sample = next(iter(column.rows_by_period), None)
    if sample and when.grain and bool(sample.week) != bool(when.week):
        return False
    return sample is not None and sample.grain >= when.grain and bool(when.grain or sample.year)


def key_label(columns: Sequence[Column], figure: Figure) -> Label | None:
    for column in columns:
        if column.is_key and not column.is_placing and figure.step == 1:
            rows = frozenset(row for row, number in enumerate(column.numbers) if number == figure.value)
            return Label(f"{column.name} {figure.value:.0f}", rows, (column,), True)
    return None


def column_names(word: str, table: Table) -> tuple[Column, ...]:
    """The columns whose name has this word, or failing that a synonym or a short form of it."""
    root = stem(word)
    if root in _GRAMMAR:
        return ()
    if root == stem("rate"):  # `Rate` and `rating` share a stem, and no meaning.
        is_rating = word.startswith(("rated", "rating"))
        return tuple(
            c for c in table.columns if root in c.words and ("rating" in c.name.lower()) == is_rating
        )
    if exact := tuple(column for column in table.columns if root in column.words):
        # `Invoices` is not `invoiced_usd`, beside a column `invoices`.
        spelled = [c for c in exact if c.is_measure and f" {searchable(word)} " in c.searchable_name]
        exact = tuple(
            c for c in exact if c in spelled or not (spelled and c.is_measure and table.is_business)
        )
        # Beside `conversions`, the word may still be the start of `conv_rate`.
        short = {root[:size] for size in range(4, len(root))}
        return exact + tuple(
            c for c in table.measures if "_" in c.name and short & c.words and c not in exact
        )
    if root in _DURATIONS and (line := table.timeline) and table.is_business and root == _unit_of(line):
        return (line,)
    others = _SYNONYMS.get(root, frozenset())
    if root not in _COMMON:
        others |= {root[:size] for size in range(4, len(root))}
    found = tuple(column for column in table.columns if others & column.words)
    return found or tuple(column for column in table.measures if _suggests(word, column))


def _suggests(word: str, column: Column) -> bool:
    """`Faster` suggests `delivery_days`, `AOV` `avg_order_value`, and `shipped` `shipments`."""
    root = stem(word)
    if column.words & _HINTS.get(root, frozenset()) and not column.percent_factors:
        return True
    if root in _COMMON or root in listed_stems("deriving") or not column.is_from_query:
        return False
    is_joined = root == stem(column.name.lower().replace("_", ""))  # `Pageviews`
    return is_joined or word == column.initials or any(_start_alike(root, other) for other in column.words)


def _start_alike(one: str, other: str) -> bool:
    size = max(min(len(one), len(other)) - 2, 4)
    return len(one) >= size and one[:size] == other[:size]
