"""Read an answer sentence by sentence against each result, remembering what it is talking about."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.binding.rows import kinds
from dbt_grounded.answers.calculations.evidence import Finding, values
from dbt_grounded.answers.claims import findings
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.linker import link
from dbt_grounded.answers.reading.sentences import Sentence, sentences
from dbt_grounded.answers.reading.words import WORD, listed, says_any, searchable
from dbt_grounded.answers.result import Claim
from dbt_grounded.answers.statement import HIGH, LOW, MOVES, OPERATORS, Setting, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term
from dbt_grounded.answers.verdict import STATEMENT, claim_of, unchecked

_OFFERS = listed("offers")
_REPORTS = listed("reports")
_CONCLUDING = ("so", "therefore", "thus", "hence")
_WIDENING = ("across", "company", "business", "whole", "entire", "we", "our")
_WHICH = ("which", "what", "who", "in", "when", "where")
_PLURAL_PRONOUNS = ("they", "these", "those", "their", "together", "combined")
_TABLES_TRIED = 5


class _Reader:
    """Follows the answer against one table."""

    def __init__(
        self, index: int, table: Table, question: str, title: str, numbers: tuple[float, ...]
    ) -> None:
        self.index, self.table = index, table
        # Where wording must be strict, a word is no better understood for standing in the question.
        said = [title, table.sql or "", question if table.is_regular or table.is_empty else ""]
        self.background = f" {searchable(' '.join(' '.join(said).split()))} "
        asked = link(question[: limits.SENTENCE_CHARACTERS], table, "") if question else []
        self.topic = Setting(title=f" {searchable(title)} ", columns=_measures(asked), numbers=numbers)
        self.heading = Setting()
        self.question = _prompt(asked) if asked and asked[0].text in _WHICH and table.is_regular else ()
        self.asked = (
            [term for term in asked if term.rows]
            if not has_cue(asked, *OPERATORS, "except", "versus", "pause")
            else []
        )
        self.named: list[Term] = []
        """Every label so far."""
        self.listed: list[Term] = []
        """What the items of a list that has just ended were about."""

    def read(self, sentence: Sentence, is_alone: bool) -> Statement:
        terms = link(sentence.text, self.table, self.background)
        setting = self.topic
        if sentence.form in ("item", "row"):
            setting = replace(setting, subjects=self.heading.subjects, cues=self.heading.cues)
            self.listed += [term for term in terms if term.label][:1]
        else:
            setting = replace(setting, subjects=self._referred_to(terms) or self._understood(terms, is_alone))
            self.listed = []
        setting = replace(setting, prompt=self._prompt_for(sentence, terms, is_alone))
        statement = Statement(terms, self.table, setting, sentence.form == "row")
        self.named += statement.labels
        self.topic = replace(self.topic, recent=setting.subjects or tuple(statement.labels))
        if sentence.form == "heading" or (
            sentence.form == "item" and statement.labels and not statement.figures
        ):
            self.heading = Setting(
                tuple(statement.labels[:2] if len(statement.labels) < 3 else ()),
                cues=frozenset(t.cue for t in terms),
                prompt=self.heading.prompt if sentence.form == "item" else _ranking(terms),
            )
        elif sentence.form == "prose":
            self.heading = Setting()
        if sentence.form in ("heading", "prose"):
            self.topic = replace(self.topic, columns=_measures(terms) or self.topic.columns)
        return statement

    def _prompt_for(self, sentence: Sentence, terms: list[Term], is_alone: bool) -> tuple[Term, ...]:
        question, self.question = self.question, ()
        if sentence.number:
            # The bottom 3 may be listed in either order.
            place = -sentence.number
            return tuple(replace(t, top=place) if t.top and t.cue in HIGH else t for t in self.heading.prompt)
        is_bare = not any(term.unknown and term.foreign != "name" for term in terms) and (
            is_alone or not any(t.figure for t in terms)
        )
        is_bare &= not any(term.figure and term.figure.unit == "ordinal" for term in terms)
        return question if is_bare and sentence.form == "prose" else ()

    def _understood(self, terms: list[Term], is_alone: bool) -> tuple[Term, ...]:
        """The rows of a sentence that names none: the question's, or the two from which it concludes."""
        if not terms or any(term.label for term in terms) or not self.table.is_regular:
            return ()
        if terms[0].text in _CONCLUDING and has_cue(terms, *MOVES):
            return tuple(self.named) if len(self.named) == 2 else ()
        is_plain = all((t.cue in ("", "pronoun") or t.columns) and t.text not in _WIDENING for t in terms)
        return (
            tuple(self.asked)
            if is_alone and is_plain and self.table.is_business and len(kinds(self.asked)) == len(self.asked)
            else ()
        )

    def _referred_to(self, terms: list[Term]) -> tuple[Term, ...]:
        """What an opening `it`, `this` or `together they` stands for."""
        recent = self.topic.recent
        if any(term.text in _PLURAL_PRONOUNS for term in terms[:3]) and len(kinds(self.listed)) == 1 < len(
            self.listed
        ):
            return tuple(self.listed)
        if not has_cue(terms[:2], "pronoun") or (
            terms[1:] and terms[0].text in ("this", "these") and terms[1].counts_rows
        ):
            return ()
        if terms[0].text in ("this", "that"):
            return recent
        return tuple(label for label in recent if label.segment == recent[0].segment)

    def relevance(self, terms: Sequence[Term]) -> float:
        """How much some words are about this table and its query."""
        linked = sum(bool(term.rows) + bool(term.columns and not term.cue) for term in terms)
        quoted = sum(f" {searchable(term.text)} " in self.background for term in terms if len(term.text) > 3)
        return linked + quoted / 4 - sum(bool(term.foreign) for term in terms) / 2


def _prompt(terms: list[Term]) -> tuple[Term, ...]:
    is_simple = len(cued(terms, *HIGH, *LOW)) == 1 and not has_cue(
        terms, "not", "except", "pause", "supposed"
    )
    return tuple(terms) if is_simple and not any(term.figure for term in terms) else ()


def _ranking(heading: list[Term]) -> tuple[Term, ...]:
    """What `top 3 by revenue` or `ranked by revenue` says of each numbered item under it."""
    if any(term.unknown for term in heading) or not any(term.columns for term in heading):
        return ()  # `Top 3 takeaways`
    if any(term.top > 0 for term in heading):
        return _prompt(heading)
    ranked = [term for term in heading if term.segment == 0]
    if not has_cue(ranked, "rank") or has_cue(heading, *LOW):
        return ()
    return _prompt([replace(t, cue="best", top=1) if t.cue == "rank" else t for t in ranked])


def _measures(terms: list[Term]) -> tuple[Column, ...]:
    """Of the columns that share a word, those of which most was said."""
    named = [term.measures for term in terms if not term.cue]
    said = Counter(chain(*named))
    return tuple(
        dict.fromkeys(
            c for columns in named for c in columns if said[c] == max(map(said.__getitem__, columns))
        )
    )


def read_claims(answer: str, tables: list[Table], question: str, title: str) -> Iterator[Claim]:
    totals = tuple(
        v for table in tables if table.row_count == 1 for c in table.measures[:5] for v in values(c, [0])
    )
    readers = [
        _Reader(i, table, question, title, totals * (table.row_count > 1)) for i, table in enumerate(tables)
    ]
    found = list(sentences(answer))
    for sentence in found:
        numbers = sum(word[0].isdigit() for word in WORD.findall(sentence.text))
        if len(sentence.text) > limits.SENTENCE_CHARACTERS or numbers > limits.SENTENCE_NUMBERS:
            yield unchecked(sentence, answer, "number", "The sentence is too long to bind to rows.")
        elif not sentence.text.endswith("?") and not _is_offer(sentence.text):
            yield from _sentence_claims(sentence, readers, answer, is_alone=len(found) == 1)


def _is_offer(text: str) -> bool:
    return says_any(text[:30], _OFFERS) and not says_any(text[:45], _REPORTS)


class _Judgement(NamedTuple):
    relevance: float
    holds: bool | None
    claim: Claim


def _sentence_claims(sentence: Sentence, readers: list[_Reader], answer: str, is_alone: bool) -> list[Claim]:
    read = [(reader, reader.read(sentence, is_alone)) for reader in reversed(readers)]
    read.sort(key=lambda pair: pair[0].relevance(pair[1].terms), reverse=True)
    judgements: dict[object, list[_Judgement]] = {}
    for position, (reader, statement) in enumerate(read[:_TABLES_TRIED]):
        for finding in findings(statement, sentence.text, reader.background):
            key = _identity(finding)
            if not position or key in judgements or (finding.holds and not judgements):
                claim = claim_of(finding, sentence, statement, reader.index, answer)
                judgement = _Judgement(reader.relevance(finding.terms), finding.holds, claim)
                judgements.setdefault(key, []).append(judgement)
    claims = sorted(map(_settle, judgements.values()), key=lambda claim: claim.start)
    if sentence.form == "heading":
        # `Here are 3 takeaways:` only leads in.
        return claims if any(claim.verdict != "unverifiable" for claim in claims) else []
    terms = read[0][1].terms
    if not claims and len(terms) > 2 and any(term.unknown or term.label or term.columns for term in terms):
        return [unchecked(sentence, answer, STATEMENT, "There is no arithmetic to check.")]
    return claims


def _identity(finding: Finding) -> object:
    """What makes findings from two results the same claim."""
    anchor = finding.stated or finding.cue
    return anchor.start if anchor else (finding.kind, finding.terms[-1].start)


def _settle(judgements: list[_Judgement]) -> Claim:
    """Any result that a claim is about may support it, but only the closest may contradict it."""
    best = max(judgements, key=lambda judgement: judgement.relevance)
    return next((j for j in judgements if j.holds and j.relevance >= best.relevance - 1), best).claim
