"""Read an answer sentence by sentence against each result, remembering what it is talking about."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.calculations.evidence import Finding, values
from dbt_grounded.answers.claims import findings
from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.reading.sentences import Sentence, sentences
from dbt_grounded.answers.reading.words import listed, says_any, searchable
from dbt_grounded.answers.result import Claim
from dbt_grounded.answers.statement import Setting, Statement, has_cue
from dbt_grounded.answers.terms import Term, link
from dbt_grounded.answers.verdict import STATEMENT, claim_of, unchecked

_OFFERS = listed("offers")


class _Reader:
    """Follows the answer against one table."""

    def __init__(self, index: int, table: Table, question: str, title: str, numbers: tuple[float, ...]) -> None:
        self.index, self.table = index, table
        self.background = f" {searchable(' '.join([title, question, table.sql or '']).replace(chr(10), ' '))} "
        asked = link(question[: limits.SENTENCE_CHARACTERS], table, "") if question else []
        self.topic = Setting(title=f" {searchable(title)} ", columns=_measures(asked), numbers=numbers)
        self.heading = Setting()

    def read(self, sentence: Sentence) -> Statement:
        terms = link(sentence.text, self.table, self.background)
        setting = self.topic
        if sentence.form in ("item", "row"):
            setting = replace(setting, subjects=self.heading.subjects, cues=self.heading.cues)
        elif has_cue(terms[:2], "pronoun") and not (terms[1:] and terms[0].text in ("this", "these") and terms[1].counts_rows):
            recent = self.topic.recent
            subject = tuple(label for label in recent if label.segment == recent[0].segment)
            setting = replace(setting, subjects=recent if terms[0].text in ("this", "that") else subject)
        statement = Statement(terms, self.table, setting, sentence.form == "row")
        self.topic = replace(self.topic, recent=setting.subjects or tuple(statement.labels))
        if sentence.form == "heading" or (sentence.form == "item" and statement.labels and not statement.figures):
            self.heading = Setting(tuple(statement.labels[:2] if len(statement.labels) < 3 else ()), cues=frozenset(t.cue for t in terms))
        elif sentence.form == "prose":
            self.heading = Setting()
        if sentence.form in ("heading", "prose"):
            self.topic = replace(self.topic, columns=_measures(terms) or self.topic.columns)
        return statement


def _measures(terms: list[Term]) -> tuple:
    return tuple(dict.fromkeys(c for term in terms if not term.cue for c in term.columns if c.is_measure))


def read_claims(answer: str, tables: list[Table], question: str, title: str) -> Iterator[Claim]:
    totals = tuple(v for table in tables if table.row_count == 1 for c in table.measures[:5] for v in values(c, [0]))
    readers = [_Reader(i, table, question, title, totals * (table.row_count > 1)) for i, table in enumerate(tables)]
    for sentence in sentences(answer):
        if len(sentence.text) > limits.SENTENCE_CHARACTERS:
            yield unchecked(sentence, answer, "number", "The sentence is too long to bind to rows.")
        elif not sentence.text.endswith("?") and not says_any(sentence.text[:30], _OFFERS):
            yield from _sentence_claims(sentence, readers, answer)


def _sentence_claims(sentence: Sentence, readers: list[_Reader], answer: str) -> list[Claim]:
    """Any result may support a claim. Only the one that the sentence is most about may contradict it."""
    read = [(reader, reader.read(sentence)) for reader in reversed(readers)]
    read.sort(key=lambda pair: _relevance(pair[1], pair[0].background), reverse=True)
    chosen: dict[object, Claim] = {}
    for position, (reader, statement) in enumerate(read[:_TABLES_TRIED]):
        for finding in findings(statement, sentence.text, reader.background):
            key = _identity(finding)
            rescues = finding.holds and (key in chosen or not chosen) and _relevance(statement, reader.background) >= _relevance(read[0][1], read[0][0].background) - 1
            if not position or (rescues and (key not in chosen or chosen[key].verdict != "supported")):
                chosen[key] = claim_of(finding, sentence, set(statement.terms), reader.index, answer)
    if sentence.form == "heading":
        # `Here are 3 takeaways:` only leads in.
        return [claim for claim in chosen.values() if claim.verdict != "unverifiable"]
    if not chosen and any(not term.is_filler and not term.cue for term in read[0][1].terms) and len(read[0][1].terms) > 2:
        return [unchecked(sentence, answer, STATEMENT, "There is no arithmetic to check.")]
    return sorted(chosen.values(), key=lambda claim: claim.start)


_TABLES_TRIED = 5


def _identity(finding: Finding) -> object:
    anchor = finding.stated or finding.cue
    return anchor.start if anchor else (finding.kind, finding.terms[-1].start)


def _relevance(statement: Statement, background: str) -> float:
    terms = statement.terms
    in_query = sum(f" {searchable(term.text)} " in background for term in terms if len(term.text) > 3)
    return sum(bool(term.rows) + bool(term.columns and not term.cue) for term in terms) + in_query / 4 - sum(bool(term.foreign) for term in terms) / 2
