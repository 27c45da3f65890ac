"""Words that name a row or a column only in some company."""

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.idioms.edits import DURATIONS, OWNERS, as_word, beside
from dbt_grounded.answers.reading.words import listed_stems
from dbt_grounded.answers.statement import COMPARATIVES
from dbt_grounded.answers.terms import Term

_UNSPOKEN = listed_stems("unspoken")


def _noun(term: Term, terms: list[Term], table: Table) -> None:
    """Beside a column called `leads`, the word is a verb only after a name: `North leads`."""
    is_column = term.text in ("lead", "leads") and any("lead" in column.words for column in term.measures)
    if is_column and (not beside(term, terms, -1).label or beside(term, terms, 1).text in ("was", "were")):
        term.cue = ""


def _row_noun(term: Term, terms: list[Term], table: Table) -> None:
    """The `cohort` of `the May cohort retained 40%` names rows, and not the column `cohort_size`."""
    if not 0 < len(term.measures) < len(term.columns):
        return
    named = {column for other in terms if other.text[:4] != term.text[:4] for column in other.measures}
    if named:
        term.columns = tuple(
            c for c in term.columns if not c.is_measure or c in named or len(c.words - _UNSPOKEN) == 1
        )


def _former(term: Term, terms: list[Term], table: Table) -> None:
    if term.text in ("former", "latter") and beside(term, terms, -1).text == "the":
        two = [other.label for other in terms[: term.at] if other.label]
        if len(two) == 2 and two[0].is_beside(two[1]):
            as_word(term)
            term.label = two[term.text == "latter"]


def _it(term: Term, terms: list[Term], table: Table) -> None:
    """`Had a target of 5 and beat it`."""
    if term.text == "it" and beside(term, terms, -1).cue in COMPARATIVES:
        term.cue = ""
        term.columns = tuple(
            {c: None for t in terms[: term.at] for c in t.measures if c.named_like("planned")}
        )


def _part(term: Term, terms: list[Term], table: Table) -> None:
    """The 5 of `5 of 90 trials converted` is named by the verb."""
    if term.figure and term.figure.is_whole:
        skipped = ("out", "were", "are", *OWNERS)
        rest = [word for word in terms[term.at + 1 : term.at + 8] if word.text not in skipped]
        if len(rest) > 3 and rest[0].text == "of" and rest[1].figure and rest[2].measures:
            term.columns = tuple(column for column in rest[3].measures if column.is_tally)


def _numbered_step(term: Term, terms: list[Term], table: Table) -> None:
    """`Day two` and `in month 3` count from a start that the rows do not give."""
    step, after = beside(term, terms, -1), beside(term, terms, 1)
    is_named = step.text in DURATIONS and beside(term, terms, -2).text in ("", "in", "on", "by", "for")
    if is_named and term.figure and term.figure.is_whole and term.figure.value <= 12 and not after.is_plural:
        term.figure, term.unknown, term.foreign = None, True, "name"


IDIOMS = (_noun, _row_noun, _former, _it, _part, _numbered_step)
