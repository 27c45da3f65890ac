"""The one pipeline: a project, a catalog and a policy in; verdicts out. Every interface calls it."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import cache, partial

from dbt_grounded import rules
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation, nearest
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.lineage.cache import AnalysisCache
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.columns import Lineage
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.keys import Keys
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.tracer import Tracer
from dbt_grounded.lineage.vocabulary import misspellings, vocabulary_uncertainties
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.policy.policy import Policy
from dbt_grounded.policy.verdicts import verdict_of
from dbt_grounded.project.model import Compiled, Node, Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.rules.subject import Subject
from dbt_grounded.sql.dialects import dialect_named
from dbt_grounded.sql.facts import Context, Shape


class Verifier:
    """Judges the nodes of one project, each once, parents first. Threads may share it.

    `selected` are the ids that this run reports on, by default all. A fault in any other ancestor would go
    unseen, so it is held against those who read it.
    """

    def __init__(
        self,
        project: Project,
        catalog: Catalog,
        settings: Settings,
        *,
        selected: Collection[str] | None = None,
        baseline: Baseline | None = None,
        warn_only: bool = False,
        today: date | None = None,
    ) -> None:
        self.project, self.catalog, self.settings = project, catalog, settings
        self.selected = {
            id_: node
            for id_, node in project.nodes.items()
            if node.runs_sql and (selected is None or id_ in selected)
        }
        self.baseline = Baseline.read(project.directory / settings.baseline) if baseline is None else baseline
        self.today, self.warn_only = today or date.today(), warn_only
        self.policy = Policy(settings, project, self.baseline, self.today, warn_only)
        self.classifier = Classifier(settings)
        self.context = Context(
            dialect_named(settings.dialect or project.dialect),
            project.database,
            project.schema,
            self.classifier.masking_functions,
        )
        origins = Origins(catalog, self.classifier)
        self._cache = AnalysisCache(project.cache_file)
        self._inputs = Inputs(project, catalog, origins, self._built)
        self._tracer = Tracer(project, self.context, self.classifier, origins, self._inputs, self._cache)
        self.lineage = Lineage(self._inputs, self._traced)
        self._keys = Keys(project, catalog, self.lineage)
        self._done: dict[str, tuple[Trace, Verdict, Table]] = {}
        self._under_way: set[str] = set()
        self._lock = threading.RLock()
        self._similar_tables = cache(self._find_similar_tables)
        self._vocabulary_uncertainties = cache(
            partial(vocabulary_uncertainties, project, catalog, settings, self.classifier)
        )
        self._misspellings = cache(lambda: tuple(misspellings(catalog, self.classifier)))

    def prefetch(self) -> None:
        """Ask the catalog, in bulk, for all that the selection needs. It may run beside `verdict`."""
        prefetch(self.catalog, self.project.ancestry(self.selected))

    def verdict(self, id_: str, compiled: Compiled | None = None) -> Verdict:
        """Judge a node of the project. `compiled` is its SQL, where the caller has it."""
        with self._lock:
            if compiled is not None and id_ in self._done and self._done[id_][0].compiled != compiled:
                self.forget(id_)
            for node in self.project.ancestry([id_], self._done):
                if node.kind != "source":
                    self._done[node.id] = self._judge(node, compiled if node.id == id_ else None)
            return self._done[id_][1]

    def trace(self, id_: str) -> Trace:
        """The facts behind a node's verdict."""
        with self._lock:
            self.verdict(id_)
            return self._done[id_][0]

    def judged(self) -> list[tuple[Trace, Verdict]]:
        """Every node so far, those outside the selection too."""
        with self._lock:
            return [(trace, verdict) for trace, verdict, _ in self._done.values()]

    def forget(self, id_: str) -> None:
        """Its SQL was not what we took it for, so neither its verdict stands nor those of its readers."""
        stale = {id_}
        for other, (trace, _, _) in self._done.items():  # Parents come first.
            read = (table.node.id for table in trace.inputs if table.node)
            if not stale.isdisjoint((*trace.node.parents, *read)):
                stale.add(other)
        for other in stale:
            self._done.pop(other, None)
        self.lineage.forget()

    def try_out(
        self, node: Node, compiled: Compiled, counts: Callable[[Finding, Trace], bool] | None = None
    ) -> tuple[Verdict, Trace]:
        """Judge SQL beside the project. `counts` picks the findings that policy is asked about."""
        with self._lock:
            trace, verdict, _ = self._judge(node, compiled, counts)
            if node.sender:
                self._inputs.note_written(trace)
            return verdict, trace

    def verify(self, progress: Callable[[list[Node]], Iterable[Node]] = iter) -> Report:
        """Judge the whole selection."""
        self.prefetch()
        nodes = [node for node in self.project.ancestry(self.selected) if node.kind != "source"]
        for node in progress(nodes):
            self.verdict(node.id)
        report = self.report(self.verdict(node.id) for node in nodes if node.id in self.selected)
        if not report.models:
            raise GroundedError("There is nothing to check: no model or SQL file was found.")
        return report

    def report(self, verdicts: Iterable[Verdict]) -> Report:
        """Sum up a run, and keep its analyses for the next."""
        with self._lock:
            self.save_analyses()
            # A run hook with nothing to say is not worth a line.
            models = tuple(v for v in verdicts if v.kind != "operation" or v.findings or v.waived)
            tables = (id_ for id_, node in self.project.nodes.items() if node.kind in ("model", "snapshot"))
            whole_project = bool(self.project.name) and all(id_ in self._done for id_ in tables)
            slips = self._misspellings() if whole_project else ()
            notices = (*self.policy.notices(whole_project), *slips, *self.catalog.notices())
            return Report(models, notices, self.catalog.description)

    def save_analyses(self) -> None:
        with self._lock:
            self._cache.save(self.project.nodes)

    def _judge(
        self, node: Node, compiled: Compiled | None, counts: Callable[[Finding, Trace], bool] | None = None
    ) -> tuple[Trace, Verdict, Table]:
        outermost = node.id not in self._under_way
        self._under_way.add(node.id)
        try:
            trace = self._tracer.trace(node, self.project.compile(node) if compiled is None else compiled)
            trace.table.uncertainties += tuple(
                d for d in self._vocabulary_uncertainties() if d not in trace.table.uncertainties
            )
            allows = partial(self.policy.allows, node)
            subject = Subject(
                trace,
                self.project,
                self.catalog,
                allows,
                self._similar_tables,
                self._keys,
                self.context.masking_functions,
            )
            findings = [each for each in rules.check(subject) if not counts or counts(each, trace)]
        except GroundedError:
            raise
        except Exception as error:  # A crash must not read as a pass, nor hide the other models' verdicts.
            trace, findings = _crashed(node, error)
        finally:
            if outermost:
                self._under_way.discard(node.id)
        verdict = verdict_of(trace, self.policy.weigh(node, findings), self.project.directory)
        return trace, verdict, trace.table if node.id in self.selected else _unreported(trace, verdict)

    def _built(self, node: Node) -> Table | None:
        if node.id not in self._done:
            if any(above.id in self._under_way for above in self.project.ancestry([node.id], self._done)):
                return None
            self.verdict(node.id)
        return self._done[node.id][2]

    def _traced(self, node: Node) -> Trace | None:
        return self._done[node.id][0] if self._built(node) else None

    def _find_similar_tables(self, relation: Relation) -> list[str]:
        by_name: dict[str, list[str]] = {}
        for known in dict.fromkeys((*map(str, self.catalog.similar(relation)), *self._inputs.known_names())):
            by_name.setdefault(known.rpartition(".")[2], []).append(known)
        found = (known for name in nearest(relation.name, by_name) for known in by_name[name])
        return list(
            {known.lower(): known for known in found if known.lower() != str(relation).lower()}.values()
        )


def _crashed(node: Node, error: Exception) -> tuple[Trace, list[Finding]]:
    summary = f"dbt-grounded failed on `{node.title}`: {type(error).__name__}: {error}"
    uncertainty = Uncertainty(
        node.title, summary, "This is a fault in dbt-grounded. Please report it.", outage=True
    )
    table = Table(node.relation, Shape((), open=True), node, uncertainties=(uncertainty,))
    finding = Finding(
        rule="unverifiable", name=uncertainty.name, summary=summary, fix=uncertainty.fix, outage=True
    )
    return Trace(node, Compiled(), (), table, opaque=True), [finding]


def _unreported(trace: Trace, verdict: Verdict) -> Table:
    """The table of an ancestor outside the selection, with what its readers must answer for."""
    title = trace.node.title
    fix = f"Select `{title}` too, to see why."
    uncertainties = tuple(
        Uncertainty(title, f"its ancestor `{title}` has unknown labels: {finding.summary}", fix)
        for finding in verdict.findings
        if finding.severity == "error"
        and (
            finding.rule == "unknown-table"
            or any(t.unnamed and t.unnamed.name == finding.name for t in trace.inputs)
        )
    )
    is_open = trace.table.shape and trace.table.shape.open
    unnamed = Uncertainty(
        title, f"the columns of `{title}` are not known, so those read from it are unchecked", fix
    )
    return replace(
        trace.table,
        uncertainties=trace.table.uncertainties + uncertainties,
        unnamed=unnamed if is_open else None,
    )
