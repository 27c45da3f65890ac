"""Compiles, verifies and builds, one stage after another."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import msgspec
from msgspec import Raw

from dbt_grounded.commands.build.arguments import DbtArguments
from dbt_grounded.commands.build.compiled import CompiledSoFar
from dbt_grounded.commands.build.dbt import Dbt, RunResults
from dbt_grounded.commands.build.graph import BuildGraph, is_test
from dbt_grounded.commands.build.introspection import Introspection
from dbt_grounded.commands.build.schedule import LONGEST_SELECTION, Schedule
from dbt_grounded.commands.build.watch import ProjectFiles
from dbt_grounded.commands.lock.uses import macros_in
from dbt_grounded.common.files import write_whole
from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.config import emergency_switch
from dbt_grounded.project.nodes import matters
from dbt_grounded.reports.wording import count

_WRITTEN = ("success", "partial success", "pass", "warn", "fail")
"""A test that warns or fails has stored its failures."""
_HOLDS_BACK = ("error", "fail", "partial success", "runtime error", "skipped")


class StagedBuild:
    def __init__(
        self,
        dbt: Dbt,
        arguments: DbtArguments,
        compiled: CompiledSoFar,
        files: ProjectFiles,
        selected: set[str],
        variables: object,
        say: Callable[[str], None],
    ) -> None:
        self._dbt, self._arguments, self._compiled, self._files, self._say = (
            dbt,
            arguments,
            compiled,
            files,
            say,
        )
        semantic_layer = compiled.semantic_layer()
        self._graph = BuildGraph((dbt.scratch / "manifest.json").read_bytes(), semantic_layer)
        self._selected = selected & self._graph.runnable
        # dbt does not run a semantic model or a metric, so they are verified last.
        self._definitions = (selected & semantic_layer.keys()) - self._selected
        nodes = compiled.manifest.nodes
        introspection = Introspection(macros_in(msgspec.json.decode(compiled.manifest.macros)), variables)
        self._introspective = {
            id_
            for id_, node in nodes.items()
            if matters(node) and introspection.occurs_in(node.raw_code or "")
        }
        self._hooks = {id_ for id_, node in nodes.items() if node.resource_type == "operation"}
        self._results: list[RunResults] = []
        self.schedule = Schedule(self._graph, self._selected, self._introspective)
        self.verified: set[str] = set()
        self.refused: set[str] = set()
        self.built: set[str] = set()
        self.dbt_failed = False

    def run(self) -> None:
        # dbt 2 executes the run hooks even to compile, so they are verified before anything else.
        if not (self._selected or self._definitions) or not self._verify(self._hooks):
            return
        self._compile_ancestors()
        while stage := self.schedule.next_stage():
            compiled = self._compile_stage(stage)
            stage = [id_ for id_ in stage if id_ in self.schedule.pending]
            passed = self._verify({*stage, *self._graph.inlined(stage)})
            if not (compiled and passed) and self._arguments.is_on("--fail-fast"):
                return
            stage = [id_ for id_ in stage if id_ in self.schedule.pending]
            if stage and not self._build(stage):
                return
        unbuilt = self.schedule.skipped | self.refused
        if ready := {id_ for id_ in self._definitions if unbuilt.isdisjoint(self._graph.parents[id_])}:
            self._verify(ready)

    def _compile_ancestors(self) -> None:
        """Labels reach the selection through the SQL of models that are not being built."""
        ancestors = self._graph.ancestors(self._selected | self._definitions) - self._selected
        if self._arguments.state_manifest:
            # Their parents may exist only in production, and then they would compile to the wrong SQL here.
            self._compiled.add_from_production(ancestors & self._introspective)
            ancestors -= self._introspective
        batches: list[list[str]] = []
        length = LONGEST_SELECTION
        for id_ in sorted(id_ for id_ in ancestors if id_.startswith(("model.", "snapshot."))):
            if length >= LONGEST_SELECTION:
                batches.append([])
                length = 0
            batches[-1].append(id_)
            length += len(self._graph.selector(id_)) + 1
        for batch in batches:
            if failure := self._compile(batch):
                self._say(f"Some ancestors are taken to pass on every label, because {failure}")

    def _compile_stage(self, stage: list[str]) -> bool:
        """Whether it all compiled. A node that did not is skipped, and so are its children."""
        nodes = self._compiled.manifest.nodes
        # Tests that store nothing are left out, since some cannot be compiled until their models exist.
        ids = {id_ for id_ in stage if id_ in nodes and matters(nodes[id_])} | self._graph.inlined(stage)
        failure = self._compile(ids) if ids else ""
        if failure:
            self._say(failure)
            self.dbt_failed = True
            missing = {id_ for id_ in ids if not id_.startswith("seed.") and not nodes[id_].compiled_code}
            self.schedule.skipped |= missing
            self.schedule.fail(missing)
        return not failure

    def _compile(self, ids: Collection[str]) -> str:
        """What went wrong, if anything did."""
        self._files.require_unchanged()
        manifest, failure = self._dbt.compile(self._exactly(ids))
        self._compiled.add(manifest, ids)
        return failure

    def _verify(self, ids: Collection[str]) -> bool:
        """Whether they all pass. Those that do not are taken out of the schedule."""
        verifier = self._compiled.verifier(ids)
        verifier.prefetch()
        verdicts = [verifier.verdict(id_) for id_ in verifier.selected]
        verifier.graph.save_analyses()
        strict = self._arguments.is_on("--warn-error") and emergency_switch() == "on"
        refused = {each.id for each in verdicts if each.blocked or (strict and each.status == "warn")}
        self.verified.update(verifier.selected)
        self.refused |= refused
        self.schedule.fail(refused)
        return not refused

    def _build(self, stage: list[str]) -> bool:
        """Whether to go on to the next stage."""
        self.schedule.pending.difference_update(stage)
        if self.schedule.pending or self._results:
            self._say(f"Stage {len(self._results) + 1}: building {count(len(stage), 'node')}.")
        whole = len(stage) == len(self._selected)
        selection = [*self._arguments.selection, *self._arguments.state] if whole else self._exactly(stage)
        self._files.require_unchanged()
        succeeded, results = self._dbt.build(selection)
        if not results:
            self.dbt_failed = True
            return False
        self._keep(results)
        statuses = {each["unique_id"]: each["status"] for each in results["results"]}
        written = {id_ for id_, status in statuses.items() if status in _WRITTEN} - self._hooks
        self.built |= written - self._graph.ephemeral
        # dbt 2 reports every ephemeral model as skipped.
        failed = {id_ for id_ in stage if statuses.get(id_, "skipped") in _HOLDS_BACK} - self._graph.ephemeral
        self.schedule.fail(
            id_ for id_ in failed if not is_test(id_) or statuses.get(id_) in ("error", "fail")
        )
        # dbt compiled each node again. The verdict that counts is the one on the SQL that really ran.
        ran = written | self._graph.inlined(written & self._graph.runnable)
        self._compiled.add(read_manifest(self._dbt.target / "manifest.json"), ran)
        passed = self._verify(ran)
        self.dbt_failed |= not succeeded
        return (succeeded and passed) or not self._arguments.is_on("--fail-fast")

    def _exactly(self, ids: Iterable[str]) -> list[str]:
        """The options that select these nodes and no others."""
        selectors = map(self._graph.selector, sorted(ids))
        options = ["--indirect-selection", "empty", "--select", *selectors]
        state = self._arguments.state_manifest
        if not state or not self._arguments.is_on("--favor-state"):
            return [*options, *self._arguments.state]
        folder = str(self._state_without_selection(state))
        return [*options, "--state", folder, "--defer-state", folder]

    def _state_without_selection(self, state: Path) -> Path:
        """Otherwise --favor-state makes a stage read production, not the tables of earlier stages."""
        file = self._dbt.scratch / "state" / "manifest.json"
        if not file.exists():
            sections = msgspec.json.decode(state.read_bytes(), type=dict[str, Raw])
            nodes = msgspec.json.decode(sections["nodes"], type=dict[str, Raw])
            kept = {id_: node for id_, node in nodes.items() if id_ not in self._selected}
            write_whole(file, msgspec.json.encode({**sections, "nodes": kept}))
        return file.parent

    def _keep(self, results: RunResults) -> None:
        """run_results.json covers all stages, for `dbt retry` and for orchestrators."""
        self._results.append(results)
        if len(self._results) > 1:
            merged = {each["unique_id"]: each for stage in self._results for each in stage["results"]}
            elapsed = sum(stage["elapsed_time"] for stage in self._results)
            content = results | {"results": list(merged.values()), "elapsed_time": elapsed}
            write_whole(self._dbt.target / "run_results.json", msgspec.json.encode(content))
