"""Ends a run: writes the report and the evidence, writes back to DataHub, and prints the summary."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

from msgspec.structs import replace

from dbt_grounded.catalog.writeback import Receipt
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.plugin import console
from dbt_grounded.plugin.folders import lasting_folder, nearest_existing
from dbt_grounded.plugin.lifecycle.gate import Gate, explain
from dbt_grounded.plugin.lifecycle.report_files import write_report
from dbt_grounded.policy.last_build import LastBuild
from dbt_grounded.reports import publish
from dbt_grounded.reports.abridge import abridged
from dbt_grounded.reports.decisions import decisions
from dbt_grounded.reports.evidence import bundle
from dbt_grounded.reports.evidence.seal import Run
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import by_origin, count, tally

_BUILT = ("success", "partial success", "pass")


def require_evidence_folder(gate: Gate) -> None:
    """Fail before anything is built if the evidence could not be written afterwards."""
    if gate.settings.evidence and not gate.verifier.warn_only:
        folder = gate.home / gate.settings.evidence
        try:
            TemporaryFile(dir=nearest_existing(folder)).close()
        except OSError as error:
            raise GroundedError(f"Evidence cannot be written to {folder}: {error.strerror}.") from None


def finalize(gate: Gate, task: Any, notices: Iterable[str]) -> None:
    """Only evidence that was asked for and not sealed fails the build."""
    sealed = False
    report = Report((), tuple(notices))
    receipts: list[Receipt] = []
    if gate.verdicts:
        with _never_failing("The report was not written"):
            report = gate.report()
            # A run that stopped early must not read as a pass. After a refusal it fails anyway.
            unchecked = () if gate.refused else gate.never_reached()
            report = replace(report, models=(*report.models, *unchecked), notices=(*notices, *report.notices))
            if report.models:
                write_report(task.config, report)
        built = {r.node.unique_id for r in task.node_results if r.status in _BUILT}
        with _never_failing("The findings were not kept for `dbt-grounded baseline`"):
            _keep_findings(gate, built)
        draft = _begin_evidence(gate, report)
        with _never_failing("Write-back failed"):
            receipts = _write_back(gate, task, report, built, draft.stamp if draft else "")
        if draft:
            with _never_failing("No evidence was sealed"):
                console.inform(plain(bundle.finish(draft, receipts).announcement))
                sealed = True
    _sum_up(gate, report, receipts)
    owed = gate.settings.evidence and report.models and not gate.verifier.warn_only
    if owed and not sealed and not sys.exception():
        raise console.StoppedError("The run fails because its evidence was not sealed.")


def finalize_operation(gate: Gate, notices: Iterable[str]) -> None:
    """An operation builds no model, so it has no report, evidence or write-back."""
    with _never_failing("The findings were not kept for `dbt-grounded baseline`"):
        _keep_findings(gate, set())
    for verdict in gate.verdicts.values():
        if verdict.findings and verdict.id not in gate.refused:
            console.warn(explain(verdict))
    for notice in notices:
        console.warn(notice)


def _begin_evidence(gate: Gate, report: Report) -> Run | None:
    if gate.settings.evidence and isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
        console.warn("No evidence was sealed: the run was interrupted.")
    elif gate.settings.evidence and report.models:
        with _never_failing("No evidence was sealed"):
            folder = gate.home / gate.settings.evidence
            return bundle.begin(folder, gate.verifier, report, gate.home)
    return None


def _keep_findings(gate: Gate, built: set[str]) -> None:
    verifier = gate.verifier
    last_build = LastBuild(verifier.project, verifier.settings, verifier.baseline)
    last_build.record(verifier.policy, built, {*gate.verdicts, *verifier.policy.sent} - built)


def _write_back(gate: Gate, task: Any, report: Report, built: set[str], evidence: str) -> list[Receipt]:
    marked = tuple(verdict for verdict in report.models if verdict.id in built or verdict.id in gate.refused)
    verifier = gate.verifier
    if gate.interrupted and verifier.settings.writes_back():
        console.warn("Nothing was written back: the run was interrupted.")
        return []
    return publish.publish(
        replace(report, models=marked),
        verifier.catalog,
        verifier.settings,
        gate.home,
        lasting_folder(task.config),
        evidence=evidence,
    )


def _sum_up(gate: Gate, report: Report, receipts: list[Receipt]) -> None:
    unsaid = gate.verdicts.keys() - gate.tests.keys() - gate.refused
    for verdict in report.models:
        if verdict.findings and verdict.id in unsaid:
            console.warn(explain(verdict))
    for line in (*by_origin(abridged(report)), *decisions(report)):
        console.inform(plain(line))
    if report.models:
        console.inform(tally(report))
    marked = Counter(status for _, status in {(receipt.urn, receipt.status) for receipt in receipts})
    if marked["written"]:
        console.inform(f"Wrote to {count(marked['written'], 'dataset')} in DataHub.")
    for notice in (*publish.warnings(receipts), *report.notices):
        console.warn(plain(notice))


@contextmanager
def _never_failing(what: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        console.warn(f"{what}: it was interrupted.")
    except Exception as error:
        console.warn(plain(f"{what}: {error}"))
