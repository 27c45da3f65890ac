"""What every idiom needs."""

from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import NOWHERE
from dbt_grounded.answers.terms import Term

DURATIONS = listed("durations")
OWNERS = ("the", "its", "their", "his", "her", "our", "your")


def beside(term: Term, terms: list[Term], offset: int) -> Term:
    return terms[term.at + offset] if 0 <= term.at + offset < len(terms) else NOWHERE


def as_word(term: Term, cue: str = "", figure: Figure | None = None) -> None:
    term.cue, term.figure, term.unknown, term.foreign = cue, figure, False, ""
