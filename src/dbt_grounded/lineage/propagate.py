"""Carries the taints of a node's inputs along its flows."""

from collections.abc import Callable, Iterable
from sys import intern

from msgspec.structs import replace

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import Spot
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.table import Table, stored_columns
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.lineage.trace import AnalysedScript, Arrival
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Flow, Output, Result

Reading = tuple[Taint, bool]
"""An input's taint, and whether the column is read without any change."""


class Propagation:
    """`taints_of` picks what is carried, and `declassifies` says whether a taint ends at a field."""

    def __init__(
        self,
        node: Node,
        classifier: Classifier,
        taints_of: Callable[[Table], Taints],
        declassifies: Callable[[FieldPath, Taint], bool],
    ) -> None:
        self._node, self._classifier = node, classifier
        self._taints_of, self._declassifies = taints_of, declassifies
        self.taints = Taints()
        """Those of the node's own table."""
        self.arrivals: dict[tuple[str, ...], Arrival] = {}

    def follow(self, index: int, script: AnalysedScript, own: Result | None) -> None:
        """`own` is the result that becomes the node's table."""
        inputs = [self._taints_of(table) for table in script.inputs]
        if not any(inputs):
            return
        for result in script.analysis.results:
            target = self._target(result, own)
            if target is None:
                continue
            for output in result.columns if self._node.kind == "file" else stored_columns(result):
                self._output(inputs, output, (), output.name, target, Spot(index, output.offset))
            self._arrive(self._read(inputs, self._unnamed(script, result.rest)), (), "*", target, None)
        strict = {name for name, wanted in self._classifier.classifications.items() if wanted.strict}
        for use in script.analysis.uses if strict else ():
            for taint, _ in self._read(inputs, (use.flow,)):
                if taint.classification in strict:
                    name = ".".join(use.flow.path) or "*"
                    self._note(Arrival(name, taint, use=use.kind, spot=Spot(index, use.offset)))

    def presume(self, inputs: Iterable[Table]) -> None:
        """With no flows to follow, everything may reach every column."""
        taints = (taint for table in inputs for _, taint in self._taints_of(table))
        read = [(replace(taint, assumed_in=taint.assumed_in or self._node), True) for taint in taints]
        self._arrive(read, (), "*", self._home(), None)

    def hold(self, path: FieldPath, taint: Taint, spot: Spot | None = None) -> None:
        """The node's table has this for another reason than its SQL."""
        # Old rows were written by other SQL than that which `declassify` approves.
        if taint.left_in or not self._declassifies(path, taint):
            self.taints.add(path, taint)
            self._note(Arrival(path[0] if path else "*", taint, spot=spot))

    def export(self, target: str) -> None:
        """All that the node's query returns is also written to this table."""
        for arrival in [each for each in self.arrivals.values() if not each.target and not each.use]:
            taint = Taint.joining([arrival.taint], f"{target}.{arrival.column.lower()}")
            self._note(Arrival(arrival.column, taint, target, spot=arrival.spot))

    def _target(self, result: Result, own: Result | None) -> str | None:
        """Empty for the node's own table, and None for a hook's query, whose rows go nowhere."""
        if result is own or self._node.kind == "file":
            return self._home()
        if isinstance(result.target, Relation) and result.target.folded() == self._node.relation.folded():
            return ""
        return None if result.target is None else str(result.target)

    def _home(self) -> str:
        """A test's failures are stored in a schema of their own, whatever folder it is declared in."""
        return str(self._node.relation) if self._node.kind == "test" else ""

    def _output(
        self, inputs: list[Taints], output: Output, above: FieldPath, column: str, target: str, spot: Spot
    ) -> None:
        read = self._read(inputs, output.flows)
        if read or output.fields:
            path = (*above, intern(output.name.lower()))
            self._arrive(read, path, column, target, spot)
            for nested in output.fields:
                self._output(inputs, nested, path, column, target, spot)

    def _read(self, inputs: list[Taints], flows: Iterable[Flow]) -> list[Reading]:
        return [
            (taint, flow.copied)
            for flow in flows
            for _, taint in inputs[flow.table].around(flow.path)
            if not (flow.masks and self._classifier.masked(taint.classification, flow.masks))
        ]

    def _unnamed(self, script: AnalysedScript, rest: tuple[Flow, ...]) -> list[Flow]:
        """A star lists the columns that it can name as outputs. These are the flows of the others."""
        flows: list[Flow] = []
        for flow in rest:
            table = script.inputs[flow.table]
            if flow.copied and not flow.path:
                held = dict.fromkeys(path[:1] for path, _ in self._taints_of(table))
                # No column has the empty name, so that path reads only what may be in any of them.
                flows += (
                    replace(flow, path=path or ("",)) for path in held if not (path and table.has(path[0]))
                )
            else:
                flows.append(flow)
        return flows

    def _arrive(
        self, read: list[Reading], path: FieldPath, column: str, target: str, spot: Spot | None
    ) -> None:
        inputs: dict[str, dict[Taint, None]] = {}
        copied: set[str] = set()
        for taint, unchanged in read:
            inputs.setdefault(taint.classification, {})[taint] = None
            if unchanged and taint.copied:
                copied.add(taint.classification)
        for classification, taints in inputs.items():
            hop = f"{target or self._node.title}.{'.'.join(path) or '*'}"
            taint = Taint.joining(list(taints), hop, classification in copied)
            if not target:
                if self._declassifies(path, taint):
                    continue
                self.taints.add(path, taint)
            self._note(Arrival(column, taint, target, spot=spot))

    def _note(self, arrival: Arrival) -> None:
        key = (arrival.column.lower(), arrival.classification, arrival.target, "used" if arrival.use else "")
        known = self.arrivals.setdefault(key, arrival)
        if known.taint is not arrival.taint:
            known.taint = Taint.joining((known.taint, arrival.taint))
