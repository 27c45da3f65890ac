"""Chooses the fixes for a project's findings. No file is changed until `write` is called."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.findings import Finding, Report, TextEdit, Verdict
from dbt_grounded.fixes import masking, names
from dbt_grounded.fixes.editable import EditableModel, NoFixError, Replacement
from dbt_grounded.fixes.masking import Leak
from dbt_grounded.fixes.renames import with_both_names
from dbt_grounded.fixes.trials import FindingKey, Known, Trials
from dbt_grounded.fixes.value_use import require_unused_by_readers
from dbt_grounded.lineage.columns import reads
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import count

_WRONG_NAMES = ("unknown-table", "unknown-column")


class Fix(Struct, frozen=True):
    file: str
    description: str
    safe: bool
    """False if it changes what the model returns."""
    edits: tuple[TextEdit, ...]
    clears: frozenset[FindingKey]

    def __str__(self) -> str:
        risk = "" if self.safe else "changes results, "
        cleared = count(len(self.clears), "finding")
        return plain(f"{self.file}:{self.edits[0].line}: {self.description} ({risk}clears {cleared})")


@contextmanager
def planning(
    verifier: Verifier, most_attempts: int | None = None, known: Known | None = None
) -> Iterator["FixPlanner"]:
    """Inside the block, the verifier sees the project as it would be with the fixes so far."""
    trials = Trials(verifier, known)
    try:
        yield FixPlanner(verifier, trials, most_attempts)
    finally:
        trials.close()


class FixPlanner:
    """Each method takes the ids of the models to fix, and by default edits no others."""

    def __init__(self, verifier: Verifier, trials: Trials, most_attempts: int | None) -> None:
        self.fixes: list[Fix] = []
        self._verifier, self._trials = verifier, trials
        self._attempts_left = most_attempts
        self._refusals: dict[FindingKey, str] = {}

    def fix_all(self, ids: Collection[str], unsafe: bool) -> None:
        self.fix_names(ids)
        if unsafe:
            self.fix_leaks(ids)

    def fix_names(self, ids: Collection[str], renames: Mapping[str, str] = {}) -> None:
        """Corrects misspellings. `renames` are columns of a parent that are known to have a new name."""
        unresolved: set[str] = set()
        for id_ in self._parents_first(ids):
            for key, finding in self._trials.findings([id_]).items():
                if key.rule in _WRONG_NAMES and not self._is_cleared(key):
                    renamed = renames.get(key.name) if key.rule == "unknown-column" else None
                    try:
                        self._fix_name(key, finding, renamed, unresolved)
                    except NoFixError as error:
                        self._refusals[key] = str(error)
                        unresolved.add(key.name)

    def keep_old_name(self, id_: str, old: str, new: str) -> None:
        """For a rename that some reader could not follow, as with `using (old)`."""
        stuck = (key for key in self._refusals if (key.rule, key.name) == ("unknown-column", old))
        if goal := next((key for key in stuck if not self._is_cleared(key)), None):
            propose = partial(with_both_names, old=old, new=new, dialect=self._verifier.graph.context.dialect)
            with suppress(NoFixError):  # The reader's finding already says why it has no fix.
                outcome = self._trials.attempt(id_, propose, goal)
                self._record(id_, f"select `{new}` under its old name `{old}` too", True, *outcome)

    def fix_leaks(self, ids: Collection[str], also_edit: Collection[str] = ()) -> None:
        """Masks or drops leaking columns. A place that clears more findings is tried earlier."""
        clears: dict[Leak, list[FindingKey]] = {}
        names_of: dict[Leak, list[str]] = {}
        for key, finding in self._trials.findings(self._parents_first(ids)).items():
            if key.rule == "sensitive-output" and not key.target and key.name != "*":
                places, called = self._way_back(Leak(key.model, key.name, finding.classification))
                for place in (each for each in places if each.model in ids or each.model in also_edit):
                    clears.setdefault(place, []).append(key)
                    names_of[place] = called
        # Between equals, the model that has the finding is edited, and not one above it.
        for place in sorted(clears, key=lambda each: (-len(clears[each]), not _is_among(each, clears[each]))):
            remaining = [key for key in clears[place] if not self._is_cleared(key)]
            try:
                if remaining:
                    self._fix_leak(place, remaining[0], names_of[place])
            except NoFixError as error:
                self._refusals.update((key, str(error)) for key in remaining if _is_among(place, [key]))

    def annotated(self, verdict: Verdict, refusals: bool = True) -> Verdict:
        """The verdict with each finding's edits, or with a note on why it has none."""

        def annotate(finding: Finding) -> Finding:
            key = FindingKey.of(verdict.id, finding)
            if fix := next((fix for fix in self.fixes if key in fix.clears), None):
                return replace(finding, edits=fix.edits)
            if refusals and key in self._refusals:
                return replace(finding, notes=(*finding.notes, f"Not fixed: {self._refusals[key]}."))
            return finding

        return replace(verdict, findings=tuple(map(annotate, verdict.findings)))

    def annotated_report(self, report: Report, refusals: bool = True) -> Report:
        return replace(report, models=tuple(self.annotated(each, refusals) for each in report.models))

    def refusals(self) -> Iterator[str]:
        for key, reason in self._refusals.items():
            if not self._is_cleared(key):
                node = self._verifier.project.nodes[key.model]
                yield plain(f"Cannot fix `{key.name}` in {node.file}: {reason}.")

    def diff(self) -> str:
        return "".join(model.file.diff(model.text) for model in self._trials.edited.values())

    def write(self) -> None:
        """Every file is checked first, so that one that is read-only does not leave the job half done."""
        edited = self._trials.edited
        for model in edited.values():
            model.file.require_writable()
        for id_, model in edited.items():
            model.file.write(model.file.encode(model.text))
            self._verifier.forget(id_)  # The positions of its other findings may have moved.

    def _fix_name(self, key: FindingKey, finding: Finding, renamed: str | None, unresolved: set[str]) -> None:
        trace = self._trials.current(key.model)[0]
        old, new = words = (
            (finding.name, renamed) if renamed else names.correction(trace, finding, unresolved)
        )
        self._spend_attempt()
        keeps_name = key.rule == "unknown-column" and (renamed or self._is_read_below(key))
        dialect = self._verifier.graph.context.dialect if keeps_name else ""
        propose = partial(names.respelled, finding=finding, words=words, keep_name_in=dialect)
        outcome = self._trials.attempt(key.model, propose, key, repeat=True)
        self._record(key.model, f"replace `{old}` with `{new}`", True, *outcome)

    def _fix_leak(self, place: Leak, goal: FindingKey, called: list[str]) -> None:
        verifier = self._verifier
        self._spend_attempt()
        if self._is_meant_to_hold(place):
            raise NoFixError("an `allow` entry says that this model needs the value")
        description = ""

        def propose(model: EditableModel, trace: Trace) -> list[Replacement]:
            nonlocal description
            description, edits = masking.remove_value(verifier, model, trace, place, called)
            require_unused_by_readers(verifier, self._trials, place.model, place.column)
            return edits

        outcome = self._trials.attempt(place.model, propose, goal)
        self._record(place.model, description, False, *outcome)

    def _way_back(self, leak: Leak) -> tuple[list[Leak], list[str]]:
        """The model columns that a leak comes through while it has one source, and each name it has had."""
        places, called = [leak], [leak.column]
        for place in places:
            found = [read.place for read in reads(self._trials.current(place.model)[0], (place.column,))]
            if len({(each.table.relation, each.path) for each in found}) == 1 and len(found[0].path) == 1:
                called.append(found[0].path[0])
                node = self._verifier.graph.builder(found[0].table)
                if node and node.runs_sql and all(node.id != each.model for each in places):
                    places.append(Leak(node.id, found[0].path[0], leak.classification))
        return places, called

    def _is_read_below(self, key: FindingKey) -> bool:
        """Whether a descendant uses the misspelt name, which the model must then go on giving its column."""
        project = self._verifier.project
        below = project.nodes.keys() & project.descendants([key.model], self._trials.readers)[1:]
        return any(
            reference.kind == "column" and reference.name.lower() == key.name
            for id_ in below
            for script in self._trials.current(id_)[0].scripts
            if key.name in script.sql.lower()
            for reference in script.analysis.references
        )

    def _is_meant_to_hold(self, place: Leak) -> bool:
        """Whether an entry names this model or column. One for a whole folder or schema does not count."""
        for finding in self._trials.current(place.model)[1].waived:
            if finding.name.lower() == place.column and finding.waiver.startswith("allow["):
                entry = self._verifier.settings.allow[int(finding.waiver[6:-1])]
                if entry.columns or any("*" not in name for name in entry.models or ()):
                    return True
        return False

    def _parents_first(self, ids: Collection[str]) -> list[str]:
        return [node.id for node in self._verifier.project.ancestry(sorted(ids)) if node.id in ids]

    def _is_cleared(self, key: FindingKey) -> bool:
        return any(key in fix.clears for fix in self.fixes)

    def _spend_attempt(self) -> None:
        if self._attempts_left == 0:
            raise NoFixError(
                "there are too many findings to try each here, so run `dbt-grounded verify --diff`"
            )
        if self._attempts_left:
            self._attempts_left -= 1

    def _record(
        self, id_: str, description: str, safe: bool, applied: list[Replacement], cleared: set[FindingKey]
    ) -> None:
        model = self._trials.edited[id_]
        edits = tuple(model.text_edit(each, safe) for each in applied)
        self.fixes.append(Fix(model.file.name, description, safe, edits, frozenset(cleared)))


def _is_among(place: Leak, keys: Collection[FindingKey]) -> bool:
    return any((key.model, key.name) == place[:2] for key in keys)
