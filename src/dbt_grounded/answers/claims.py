"""Find and judge the claims of one sentence against one table."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.answers import figures
from dbt_grounded.answers.binding.rows import kinds, select
from dbt_grounded.answers.calculations import (
    change,
    comparison,
    count,
    empty,
    lookup,
    pairs,
    quantifier,
    superlative,
    trend,
)
from dbt_grounded.answers.calculations.evidence import Finding
from dbt_grounded.answers.doubts import review
from dbt_grounded.answers.statement import (
    COMPARATIVES,
    HIGH,
    LOW,
    MOVES,
    OPERATORS,
    SUPERLATIVES,
    Statement,
    cued,
    has_cue,
)
from dbt_grounded.answers.terms import Term


def findings(statement: Statement, text: str, background: str) -> list[Finding]:
    if statement.table.is_empty:
        return list(empty.check(statement, text, background))
    if denial := empty.check_denial(statement, text):
        return [denial]
    clauses = {term.clause: term for term in statement.labels}
    general = [found for term in clauses.values() if (found := empty.check_missing(statement, term))]
    quantifiers = [
        t for t in cued(statement.terms, *quantifier.QUANTIFIERS) if all(t not in f.terms for f in general)
    ]
    general += [found for term in quantifiers if (found := quantifier.check(statement, term))]
    numbers = list(_numbers(statement, {finding.stated for finding in general}))
    conclusions = [
        replace(found, cue=term)
        for term in statement.terms
        if term.cue and (found := _conclusion(statement, term, numbers, general))
    ]
    conclusions = [_unless_true_otherwise(statement, found) for found in conclusions]
    over_rows = [finding for finding in numbers if finding.kind in ("count", "share", "sum", "mean")]
    if not (general or conclusions) and (winner := _named_winner(statement, numbers)):
        conclusions.append(winner)
    lookups = _lookups(
        statement, {finding.terms[0].clause for finding in (*general, *conclusions, *over_rows)}
    )
    return [review(statement, found) for found in (*general, *numbers, *conclusions, *lookups)]


def _named_winner(statement: Statement, numbers: list[Finding]) -> Finding | None:
    """A bare name claims what the question asked for, or what the heading of its list said."""
    prompt, labels = statement.setting.prompt, statement.labels
    if prompt and statement.terms and statement.table.row_count == 1:
        return superlative.check_sole_row(statement, cued(prompt, *HIGH, *LOW)[0])
    if (
        not prompt
        or len(labels) != 1
        or has_cue(statement.terms, *OPERATORS, "not", "none", "except", "rank")
    ):
        return None
    if len(kinds([*labels, *(t for t in prompt if t.label)])) <= sum(bool(t.label) for t in prompt):
        return None  # `Which is highest, North or South?`
    terms = [replace(t, at=at, segment=0, clause=0) for at, t in enumerate((labels[0], *prompt))]
    hinted = [f.sources[0][0] for f in numbers if f.sources and f.kind == "cell"][:1]
    whole = Statement(terms, statement.table, replace(statement.setting, subjects=()))
    found = superlative.check(whole, cued(terms, *HIGH, *LOW)[0], hinted)
    return replace(found, terms=labels) if found and found.holds is not None else None


def _lookups(statement: Statement, judged: set[int]) -> list[Finding]:
    """What the labels assert by themselves, outside the clauses in which they only choose rows."""
    clauses = {term.clause: term for term in statement.labels if term.clause not in judged}
    found = [one for term in clauses.values() if (one := lookup.check(statement, statement.clause(term)))]
    if (
        not found
        and statement.table.is_business
        and not has_cue(statement.terms, "supposed", "not", "none", *SUPERLATIVES)
    ):
        found = [one for term in statement.terms if (one := lookup.check_attribute(statement, term))]
    if not (found or statement.table.is_regular or select(statement, statement.labels)):
        found.append(Finding("lookup", statement.terms, None, "No row has all of the values named."))
    absent = [term for term in statement.labels if not term.rows and term.text[0].isdigit()]
    return found + [Finding("number", [t], None, "The data has no such value.", stated=t) for t in absent]


def _numbers(statement: Statement, used: set[Term | None]) -> Iterator[Finding]:
    """A figure that is a condition of a count is part of that claim."""
    counts = [term for term in statement.figures if count.could_count(statement, term)]
    for term in (*counts, *statement.figures):
        if term.figure and term not in used and (found := figures.judge(statement, term, term.figure)):
            used.add(term)
            if not count.is_whole_set(statement, term) and (
                found.kind == "count" or (term in counts and found.holds is None)
            ):
                used.update(count.filters(statement, term)[1])
            if found.kind == "share" and "rows" in found.calculation:
                used.update(
                    other for other in statement.segment(term) if other.figure and other.figure.is_limit
                )
            yield found


def _conclusion(
    statement: Statement, term: Term, numbers: list[Finding], general: list[Finding]
) -> Finding | None:
    if not _concludes(statement, term) or any(term in finding.terms for finding in general):
        return None
    own = [f for f in numbers if f.stated and f.stated.clause == term.clause and f.kind != "count"]
    own.sort(key=lambda finding: abs(finding.stated.at - term.at) if finding.stated else 0)
    hinted = [f.sources[0][0] for f in own if f.sources and f.sources[0][0].is_measure][:1]
    if term.cue in SUPERLATIVES and not has_cue(statement.before(term), *COMPARATIVES[:4], "versus"):
        return superlative.check(statement, term, hinted)
    if term.text == "followed by":
        return superlative.check_runner_up(statement, term, hinted)
    if term.cue in (*COMPARATIVES, "before", "after"):
        return comparison.check(statement, term, hinted)
    measured = _measured(statement, term, own)
    # `Growth of 5%` is a rise, but `growth of -5%` gives its own direction.
    is_signed = any(other.figure and other.figure.signed for other in statement.segment(term))
    if term.cue in (*MOVES, "flat") or (term.text == "growth" and measured and not is_signed):
        return trend.check(statement, term, hinted, measured)
    return None


def _unless_true_otherwise(statement: Statement, found: Finding) -> Finding:
    """`The largest footprint` names no column. It is refuted only if it is false of every one."""
    term, table = found.cue, statement.table
    if found.holds is not False or not term or not found.sources or not table.is_regular:
        return found
    words, column = statement.segment(term), found.sources[0][0]
    is_told = any(word.figure or column in word.columns for word in words)
    if is_told or not any(word.unknown for word in words if word.at > term.at):
        return found
    for guessed, guess in statement.with_each_measure(term):
        second = _conclusion(guessed, guess, [], [])
        if second and second.holds:
            return replace(
                found, holds=None, calculation="It is not clear which column is meant.", sources=()
            )
    return found


def _concludes(statement: Statement, term: Term) -> bool:
    if statement.is_row or has_cue(statement.clause(term), "supposed"):
        return False
    if term.cue not in COMPARATIVES and _is_column_name(statement, term):
        return False
    # `3 regions grew` is a count's condition.
    earlier = [other for other in statement.segment(term) if other.at < term.at]
    return not any(count.could_count(statement, t) and not change.change_word(statement, t) for t in earlier)


def _is_column_name(statement: Statement, term: Term) -> bool:
    """`max` beside `price` is only the name of the column `max_price`."""
    beside = (statement.neighbour(term, 1), statement.neighbour(term, -1))
    spelled = [column for column in term.columns if f" {term.text} " in column.searchable_name]
    return any(
        len(column.words) == 1 or any(column in other.columns for other in beside) for column in spelled
    )


def _measured(statement: Statement, term: Term, own: list[Finding]) -> pairs.Pair | None:
    for finding in own:
        if (
            finding.holds
            and finding.stated
            and change.change_word(statement, finding.stated) is term
            and len(finding.sources) == 2
        ):
            (column, subject), (other, base) = finding.sources
            line = statement.table.timeline
            if column is other and not line and all(label.at < term.at for label in statement.labels):
                return None  # `North has 5 and South 7, a rise of 2` does not say from which.
            if line and column is other and line.order[min(subject)] < line.order[min(base)]:
                subject, base = base, subject
            return next(
                pairs.pair(
                    column, frozenset(subject), frozenset(base), other if other is not column else None
                ),
                None,
            )
    return None
