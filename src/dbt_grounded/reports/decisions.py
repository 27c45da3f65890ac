"""Finds the few decisions that would clear the most errors."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.lineage.taints import Taint, TaintPaths
from dbt_grounded.project.model import SEMANTIC_KINDS
from dbt_grounded.reports.wording import count

DECISIONS = "These decisions would clear the most"
_MOST_DECISIONS = 5
_FEWEST_CLEARED = 3
_WORKING_LAYER = re.compile(r"staging|stg|base|raw|sources?|intermediate|int|prep|seeds|snapshots|restricted")
_FARTHEST_COLUMN = 50


class _Decision(NamedTuple):
    text: str
    narrowness: int = 0
    """Of two that clear as many, the one that changes less is chosen."""


def decisions(report: Report) -> list[str]:
    """A line for each. Every decision counts only the errors that those before it leave."""
    errors = [
        (model, finding)
        for model in report.models
        for finding in model.findings
        if finding.rule == "sensitive-output"
        and finding.severity == "error"
        and not finding.target
        and not _is_assumed(finding)
    ]
    editable = {model.name for model in report.models if not model.package}
    gates = _Gates()
    clears: dict[_Decision, set[int]] = {}
    for number, (model, finding) in enumerate(errors):
        for decision in (*_masks(finding, gates, editable), *_permissions(model, finding)):
            clears.setdefault(decision, set()).add(number)
    lines: list[str] = []
    cleared: set[int] = set()
    while clears and len(lines) < _MOST_DECISIONS:
        decision = max(clears, key=lambda each: (len(clears[each] - cleared), each.narrowness))
        numbers = clears.pop(decision) - cleared
        if len(numbers) < _FEWEST_CLEARED:
            break
        cleared |= numbers
        models = count(len({errors[number][0].id for number in numbers}), "model")
        lines.append(f"{count(len(numbers), 'error')} in {models}: {decision.text}")
    return lines


def _is_assumed(finding: Finding) -> bool:
    return isinstance(finding.paths, TaintPaths) and finding.paths.taint.assumed_in is not None


def _permissions(model: Verdict, finding: Finding) -> Iterator[_Decision]:
    """Allowing the marts would clear everything and protect nothing, so only working layers are suggested."""
    path = model.file.partition(f"/{model.package}/")[2] if model.package else model.file
    folders = () if model.kind in SEMANTIC_KINDS else PurePosixPath(path).parts[:-1]
    package = f"packages: [{model.package}], " if model.package else ""
    selectors = [f"models: [{model.name}]"]
    for depth, folder in enumerate(folders, 1):
        if _WORKING_LAYER.fullmatch(folder.lower()):
            selectors.append(f"{package}paths: [{'/'.join(folders[:depth])}]")
    for selector in selectors if model.kind != "file" else ():
        entry = f"{{classification: {finding.classification}, {selector}, reason: ...}}"
        yield _Decision(f"if they may hold it, add to `allow`: {entry}")


def _masks(finding: Finding, gates: "_Gates", editable: set[str]) -> Iterator[_Decision]:
    taint = finding.paths.taint if isinstance(finding.paths, TaintPaths) else None
    for _ in range(_FARTHEST_COLUMN):
        if not taint:
            return
        model, _, column = taint.hop.partition(".")
        if model in editable and column != "*" and not taint.left_in:
            yield _Decision(f"drop, mask or declassify `{taint.hop}`", taint.depth)
        taint = gates.above(taint)


class _Gates:
    """For each taint, the nearest one that all its data passes through: its immediate dominator."""

    def __init__(self) -> None:
        self._above: dict[Taint, Taint | None] = {}

    def above(self, start: Taint) -> Taint | None:
        stack = [start]
        while start not in self._above:
            taint = stack[-1]
            if unknown := [each for each in taint.inputs if each not in self._above]:
                stack += unknown
            else:
                self._above[stack.pop()] = self._shared(taint.inputs)
        return self._above[start]

    def _shared(self, inputs: tuple[Taint, ...]) -> Taint | None:
        if len(inputs) < 2:
            return next(iter(inputs), None)
        first, *others = (list(self._chain(each)) for each in inputs)
        shared = set(first).intersection(*others)
        return next((each for each in first if each in shared), None)

    def _chain(self, taint: Taint | None) -> Iterator[Taint]:
        while taint:
            yield taint
            taint = self._above[taint]
