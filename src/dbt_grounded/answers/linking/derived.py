"""Measures that an answer names and the result lacks, such as `order value` beside revenue and orders."""

from dbt_grounded.answers.data.column import Column, Quotient
from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.terms import Term

_DERIVING = listed("deriving")


def derive(terms: list[Term], table: Table) -> None:
    """Point such a name at the quotient that it means, or else mark it as foreign to the result."""
    for first, second, third in zip(terms, terms[1:], [*terms[2:], None], strict=False):
        if not first.measures or first.cue or not table.is_regular:
            continue
        if second.cue == "per" and third and third.measures and not _share_a_column(first, third):
            if _all_add_up(first):
                _rename([first, second, third], _quotient(_plainest(first), _plainest(third), is_rate=False))
            else:  # An average is per something already.
                second.cue, third.columns = "", ()
        elif second.text in _DERIVING and not _share_a_column(first, second) and _all_add_up(first):
            _rename([first, second], _meaning(_plainest(first), second.text, table))


def _share_a_column(one: Term, other: Term) -> bool:
    return not set(one.columns).isdisjoint(other.columns)


def _plainest(word: Term) -> list[Column]:
    """`Leads` is `leads` sooner than `qualified_leads`."""
    return [column for column in word.measures if len(column.words) == 1] or word.measures


def _all_add_up(word: Term) -> bool:
    return not any(column.percent_factors or column.named_like("averaged") for column in word.measures)


def _meaning(named: list[Column], noun: str, table: Table) -> Column | None:
    others = [column for column in table.measures if column.is_additive and column not in named]
    if noun in ("value", "size"):
        money = [column for column in others if column.is_money and not column.named_like("planned")]
        return named[0] if named[0].is_money else _quotient(money, named, is_rate=False)
    alike = [column for column in others if column.is_money == named[0].is_money]
    if named[0].named_like("planned"):
        return _quotient(alike, named, is_rate=True)
    wholes = [column for column in alike if _total(column) > _total(named[0])]
    return _quotient(named, wholes, is_rate=True) if noun in ("rate", "margin") else None


def _total(column: Column) -> float:
    return sum(filter(None, column.numbers))


def _quotient(tops: list[Column], bottoms: list[Column], is_rate: bool) -> Column | None:
    return Quotient(tops[0], bottoms[0], is_rate) if len(tops) == len(bottoms) == 1 else None


def _rename(words: list[Term], column: Column | None) -> None:
    for word in words:
        word.cue, word.columns = "", (column,) if column else ()
        word.unknown, word.foreign = not column, "" if column else "measure"
