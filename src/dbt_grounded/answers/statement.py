"""A sentence linked to a table, and the questions that calculations ask about its wording."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.terms import Term

HIGH = ("max", "best", "most")
LOW = ("min", "worst")
SUPERLATIVES = (*HIGH, *LOW, "common", "latest", "earliest")
COMPARATIVES = ("more", "less", "better", "worse", "same")
MOVES = ("rise", "fall", "improve", "worsen")
OPERATORS = (*SUPERLATIVES, *COMPARATIVES, *MOVES, "flat", "change", "gap", "before", "after", "since")
ARROWS = ("\u2192", "->")
_UNKNOWN_WORDS = 4
NOWHERE = Term(0, 0, "", at=-1, segment=-1, clause=-1)


class Setting(Struct, frozen=True):
    """What earlier sentences, a heading or the question leave understood."""

    subjects: tuple[Term, ...] = ()
    recent: tuple[Term, ...] = ()
    """Every label of the previous sentence."""
    title: str = ""
    columns: tuple[Column, ...] = ()
    cues: frozenset[str] = frozenset()
    prompt: tuple[Term, ...] = ()
    """A question or a heading with one superlative, which a bare name completes."""
    numbers: tuple[float, ...] = ()
    """Other results that are a single row, such as a grand total."""


class Statement:
    def __init__(self, terms: list[Term], table: Table, setting: Setting, is_row: bool = False) -> None:
        self.terms, self.table, self.setting, self.is_row = terms, table, setting, is_row
        self.labels = [term for term in terms if term.label]
        self.figures = [term for term in terms if term.figure]

    def segment(self, term: Term) -> list[Term]:
        """The terms between two commas or conjunctions."""
        return [other for other in self.terms if other.segment == term.segment]

    def clause(self, term: Term) -> list[Term]:
        return [other for other in self.terms if other.clause == term.clause]

    def neighbour(self, term: Term, offset: int) -> Term:
        at = term.at + offset
        return self.terms[at] if 0 <= at < len(self.terms) else NOWHERE

    def lead(self, term: Term) -> str:
        """The word just before."""
        return self.neighbour(term, -1).text

    def follows(self, term: Term, *words: str) -> bool:
        return tuple(other.text for other in self.terms[max(term.at - len(words), 0) : term.at]) == words

    def before(self, term: Term) -> Iterator[Term]:
        """Back to the previous figure or the start of the segment, nearest first."""
        return _until_break(reversed(self.terms[: term.at]), term)

    def after(self, term: Term) -> Iterator[Term]:
        return _until_break(self.terms[term.at + 1 :], term)

    def around(self, term: Term) -> list[Term]:
        """A figure's own words. Those after it belong to the next figure of the segment, if there is one."""
        after = list(self.after(term))
        following = self.neighbour(term, len(after) + 1)
        return [
            *self.before(term),
            *(after[:1] if following.figure and following.segment == term.segment else after),
        ]

    def noun(self, term: Term) -> Term:
        """What a figure counts: the `orders` of `12 different orders`."""
        for other in self.after(term):
            if (
                other.cue not in ("distinct", "sum", "more", "less")
                and other.text != "single"
                and other.text[0] not in "-/"
            ):
                head = self.neighbour(other, 1)  # The `invoices` of `5 overdue invoices`.
                is_adjective = other.measures and not other.is_plural and head.is_plural and head.columns
                return head if is_adjective and not head.measures else other
        return NOWHERE

    def restated(self, term: Term) -> Term | None:
        """The figure that a percentage says again: the $5 of `$5 (10%)`, or of `$5, or 10%`."""
        if not term.figure or term.figure.unit != "percent" or self.lead(term) not in ("(", "or"):
            return None
        if self.neighbour(term, 1).cue == "versus" and self.neighbour(term, 2).figure:
            return None  # `Ahead by 4 points (9% vs. 5%)`
        earlier = reversed(self.terms[max(term.at - 4, 0) : term.at - 1])
        found = next((other for other in earlier if other.figure or other.label), None)
        return found if found and found.figure and found.figure.unit != "percent" else None

    def with_each_measure(self, term: Term) -> Iterator[tuple["Statement", Term]]:
        """The sentence as if the term itself named a column, for each measure in turn."""
        for column in self.table.measures:
            guess = replace(term, columns=(column,))
            terms = [guess if other is term else other for other in self.terms]
            yield Statement(terms, self.table, self.setting, self.is_row), guess

    def is_plain(self, term: Term) -> bool:
        """Whether its clause is understood well enough for a mismatch to be the answer's fault."""
        clause = self.clause(term)
        if not self.table.is_regular and not self.is_understood(unknown=1):
            return False
        nearby = [
            t for t in clause if t.segment == term.segment or (t.at < term.at and not self._has_figure(t))
        ]
        return (
            not has_cue(clause, "supposed")
            and not any(self._misleads(other, term) for other in nearby)
            and sum(other.unknown for other in nearby) <= _UNKNOWN_WORDS
        )

    def _misleads(self, word: Term, term: Term) -> bool:
        """Whether a word suggests that `term` is about something else than it was bound to."""
        if word.foreign == "opening":
            return not self.labels
        if word.foreign == "measure":
            named = [t.at for t in self.clause(term) if not t.cue and any(c.is_measure for c in t.columns)]
            qualifies = word.at + 1 in named or word.at - 1 in named  # `net revenue`, `revenue target`
            return qualifies or all(abs(word.at - term.at) < abs(at - term.at) for at in named)
        return bool(word.foreign or (word.label and not word.rows))

    def is_understood(self, unknown: int) -> bool:
        """Whether the whole sentence has at most so many words of no known meaning, and no unknown name."""
        return sum(term.unknown for term in self.terms) <= unknown and all(
            t.foreign != "name" for t in self.terms
        )

    def implied(self, columns: list[Column]) -> list[Column]:
        """Of columns that no word names, those that may be taken as meant."""
        if self.table.is_regular and (len(columns) == 1 or all(column.is_metric for column in columns)):
            return columns
        return [column for column in columns if column.is_metric]

    def _has_figure(self, term: Term) -> bool:
        return any(other.segment == term.segment for other in self.figures)

    def is_negated(self, term: Term) -> bool:
        return has_cue([other for other in self.segment(term) if other.at < term.at], "not", "none")


def _until_break(terms: Iterable[Term], origin: Term) -> Iterator[Term]:
    for term in terms:
        if term.segment != origin.segment or term.figure:
            return
        yield term


def cued(terms: Iterable[Term], *cues: str) -> list[Term]:
    return [term for term in terms if term.cue in cues]


def has_cue(terms: Iterable[Term], *cues: str) -> bool:
    return any(term.cue in cues for term in terms)
