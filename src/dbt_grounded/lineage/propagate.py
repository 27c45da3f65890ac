"""Carries the taints of a node's inputs along its flows."""

from collections.abc import Iterable

from msgspec.structs import replace

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import Spot
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.table import Table, Taint, Taints, stored_columns
from dbt_grounded.lineage.trace import AnalysedScript, Arrival
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Flow, Output, Result


class Propagation:
    def __init__(self, node: Node, classifier: Classifier) -> None:
        self._node, self._classifier = node, classifier
        self._own_origins = f"{node.id}."
        self.taints = Taints()
        """Of the node's own table."""
        self.arrivals: dict[tuple[str, ...], Arrival] = {}

    def follow(self, index: int, script: AnalysedScript, own: Result | None) -> None:
        """`own` is the result that becomes the node's table."""
        if not any(table.taints for table in script.inputs):
            return
        for result in script.analysis.results:
            target = self._target(result, own)
            if target is None:
                continue
            for output in result.columns if self._node.kind == "file" else stored_columns(result):
                self._output(script, output, (), output.name, target, Spot(index, output.offset))
            self._arrive(self._read_rest(script, result.rest), (), "*", target, None)
        strict = {name for name, wanted in self._classifier.classifications.items() if wanted.strict}
        for use in script.analysis.uses if strict else ():
            taints = [taint for taint in self._read(script, (use.flow,)) if taint.classification in strict]
            self._arrive(
                taints, use.flow.path, ".".join(use.flow.path) or "*", "", Spot(index, use.offset), use.kind
            )

    def presume(self, inputs: Iterable[Table]) -> None:
        """With no flows to follow, everything may reach every column."""
        for table in inputs:
            self._arrive([taint for _, taint in table.taints], (), "*", self._home(), None)

    def _target(self, result: Result, own: Result | None) -> str | None:
        """Empty for the node's own table; None for a hook's query, whose rows go nowhere."""
        if result is own or self._node.kind == "file":
            return self._home()
        if isinstance(result.target, Relation) and result.target.folded() == self._node.relation.folded():
            return ""
        return None if result.target is None else str(result.target)

    def _home(self) -> str:
        """A test's failures are stored in a schema of their own, whatever folder it is declared in."""
        return str(self._node.relation) if self._node.kind == "test" else ""

    def _output(
        self, script: AnalysedScript, output: Output, above: FieldPath, column: str, target: str, spot: Spot
    ) -> None:
        taints = self._read(script, output.flows)
        if taints or output.fields:
            path = (*above, output.name.lower())
            self._arrive(taints, path, column, target, spot)
            for nested in output.fields:
                self._output(script, nested, path, column, target, spot)

    def _read(self, script: AnalysedScript, flows: tuple[Flow, ...]) -> list[Taint]:
        return [
            taint
            for flow in flows
            for _, taint in script.inputs[flow.table].taints.around(flow.path)
            if not (flow.masks and self._classifier.masked(taint.classification, flow.masks))
        ]

    def _read_rest(self, script: AnalysedScript, rest: tuple[Flow, ...]) -> list[Taint]:
        """A star lists the columns that it can name as outputs. The rest of it is only the others."""
        flows: list[Flow] = []
        for flow in rest:
            table = script.inputs[flow.table]
            named = {(column.name.lower(),) for column in table.shape.columns} if table.shape else set()
            if flow.copied and not flow.path:
                held = dict.fromkeys(path[:1] for path, _ in table.taints)
                # No column has the empty name, so it reads only what may be in any of them.
                flows += (replace(flow, path=path or ("",)) for path in held if path not in named)
            else:
                flows.append(flow)
        return self._read(script, tuple(flows))

    def _arrive(
        self, taints: list[Taint], path: FieldPath, column: str, target: str, spot: Spot | None, use: str = ""
    ) -> None:
        if not taints:
            return
        hop = f"{target or self._node.title}.{'.'.join(path) or '*'}"
        for read in taints:
            taint = read if use else read.through(hop)
            if not target and not use:
                self.taints.add(path, taint)
            if not target and taint.origin.key.startswith(self._own_origins):
                continue  # A model's own label binds its readers, not the model.
            key = (column.lower(), taint.classification, target, "used" if use else "")
            if key not in self.arrivals:
                self.arrivals[key] = Arrival(column, taint.classification, target, use, spot)
            known = self.arrivals[key].taints.setdefault(taint.origin.key, taint)
            if taint.depth < known.depth:
                self.arrivals[key].taints[taint.origin.key] = taint
