"""Tries edits on a verifier's project in memory, and keeps only those that help."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.fixes.editable import EditableModel, NoFixError, Replacement
from dbt_grounded.fixes.spelling import is_misspelling
from dbt_grounded.impact.spread import Readers, affected_by, readers_of
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.model import Compiled, Node

_MOST_ROUNDS = 8

Proposal = Callable[[EditableModel, Trace], Iterable[Replacement]]


class FindingKey(NamedTuple):
    """What makes a finding the same one before and after an edit."""

    model: str
    rule: str
    name: str
    classification: str
    target: str

    @classmethod
    def of(cls, model: str, finding: Finding) -> "FindingKey":
        return cls(model, finding.rule, finding.name.lower(), finding.classification, finding.target)


class Known(NamedTuple):
    """What a caller already has, so that the verifier need not trace every model again."""

    node: Callable[[str], tuple[Trace, Verdict]]
    readers: Readers


class Trials:
    """Until `close`, the verifier sees the edited SQL."""

    def __init__(self, verifier: Verifier, known: Known | None) -> None:
        self.edited: dict[str, EditableModel] = {}
        self._verifier, self._project, self._known = verifier, verifier.project, known
        self._compile, self._project.compile = self._project.compile, self._compile_edited
        self._accepted: dict[str, tuple[Trace, Verdict]] = {}
        """Nodes as they are with the edits that were kept."""

    def close(self) -> None:
        self._project.compile = self._compile
        for id_ in self.edited:
            self._verifier.forget(id_)

    @cached_property
    def readers(self) -> Readers:
        return self._known.readers if self._known else readers_of(self._verifier, self._project.nodes)

    def current(self, id_: str) -> tuple[Trace, Verdict]:
        if id_ not in self._accepted:
            self._accepted[id_] = self._known.node(id_) if self._known else self._judged(id_)
        return self._accepted[id_]

    def findings(self, ids: Iterable[str]) -> dict[FindingKey, Finding]:
        return _keyed(self.current(id_)[1] for id_ in ids)

    def attempt(
        self, id_: str, propose: Proposal, goal: FindingKey, repeat: bool = False
    ) -> tuple[list[Replacement], set[FindingKey]]:
        """Edits a model so as to clear `goal`, and returns the edits and every finding that they cleared.

        `repeat` is for a finding that can move: fixing a name in a CTE makes the next use of it wrong.
        Raises `NoFixError`, with nothing changed, if the goal remains or any model gains a finding.
        """
        trace = self.current(id_)[0]
        start = self.edited.get(id_) or EditableModel.open(self._project, trace)
        model = start.edited(propose(start, trace))
        for each in self._project.nodes.keys() & self._project.descendants([id_], self.readers):
            self.current(each)
        try:
            self._use(id_, model)
            for _ in range(_MOST_ROUNDS if repeat else 0):
                edited, verdict = self._judged(id_)
                if goal not in _keyed([verdict]):
                    break
                self._use(id_, model := model.edited(propose(model, edited)))
            affected = affected_by([id_], lambda each: self.current(each)[0], self._verifier, self.readers)
            judged = {each: self._judged(each) for each in affected}
            before, after = self.findings(affected), _keyed(verdict for _, verdict in judged.values())
            for key in (key for key in after if key not in before and not _was_hidden(after[key], trace)):
                raise NoFixError(
                    f"in `{judged[key.model][1].name}`, the edit would add: {after[key].summary}"
                )
            if goal in after or goal not in before:
                raise NoFixError("one edit would not clear it")
        except NoFixError:
            self._use(id_, start)
            raise
        self._accepted |= judged
        return [each for each in model.applied if each not in start.applied], before.keys() - after.keys()

    def _judged(self, id_: str) -> tuple[Trace, Verdict]:
        return self._verifier.trace(id_), self._verifier.verdict(id_)

    def _use(self, id_: str, model: EditableModel) -> None:
        self.edited[id_] = model
        if not model.applied:
            del self.edited[id_]
        self._verifier.forget(id_)

    def _compile_edited(self, node: Node) -> Compiled:
        return self.edited[node.id].compiled if node.id in self.edited else self._compile(node)


def _was_hidden(finding: Finding, before: Trace) -> bool:
    """A model with a misspelt output hides its readers' own misspellings. Those are fixed next."""
    table = before.table
    is_hidden = (
        finding.rule == "unknown-column" and table.shape and table.shape.open and not table.has(finding.name)
    )
    return bool(is_hidden) and any(is_misspelling(finding.name, each) for each in finding.suggestions)


def _keyed(verdicts: Iterable[Verdict]) -> dict[FindingKey, Finding]:
    return {FindingKey.of(verdict.id, each): each for verdict in verdicts for each in verdict.findings}
