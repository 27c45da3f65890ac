"""Writes a report's verdicts to DataHub."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

from dbt_grounded.catalog import writeback
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.writeback import ColumnLabel, LinkEntry, Receipt
from dbt_grounded.errors import CatalogError
from dbt_grounded.findings import Report, Status, Verdict
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.project.settings import Settings
from dbt_grounded.reports.provenance import current_commit, git
from dbt_grounded.reports.wording import count

_RUN_PAGES = (
    "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
    "{CI_JOB_URL}",  # GitLab
    "{CIRCLE_BUILD_URL}",
    "{BUILDKITE_BUILD_URL}",
    "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",  # Azure Pipelines
    "https://bitbucket.org/{BITBUCKET_REPO_FULL_NAME}/pipelines/results/{BITBUCKET_BUILD_NUMBER}",
    "{BUILD_URL}",  # Jenkins
)
_FILE_PAGES = {"github": "blob", "gitlab": "-/blob", "bitbucket.org": "src"}
_RESULTS: dict[Status, Literal["SUCCESS", "FAILURE", "ERROR"]] = {
    "pass": "SUCCESS",
    "warn": "SUCCESS",
    "fail": "FAILURE",
    "unverified": "ERROR",
}


def publish(
    report: Report,
    catalog: Catalog,
    settings: Settings,
    directory: Path,
    proposals_dir: Path,
    url: str = "",
    commit: str = "",
    evidence: str = "",
) -> list[Receipt]:
    """Mark each model and snapshot of the report that is a dataset. A failure is a receipt.

    `url` and `commit` are for a run that happened elsewhere: by default they are this process's.
    `evidence` is the stamp of the run that is being sealed.
    """
    wanted = settings.writes_back()
    tables = [v for v in report.models if v.kind in ("model", "snapshot") and v.relation.schema]
    if not wanted or not tables:
        return []
    commit = commit or current_commit(directory)
    url = wanted.url or url or _run_page()
    files = "" if url else _files_page(directory, commit)
    # An installed package's files are not in the repository.
    tracked = set(git(directory, "ls-files", "-z").split("\0")) if files else set()
    urls = {v.id: files + quote(v.file) if v.file in tracked else url for v in tables}
    entries = [LinkEntry(v.relation, label(v, commit, evidence), urls[v.id]) for v in tables]
    receipts = writeback.write_back(catalog, entries, proposals_dir)
    if wanted.labels:
        receipts += writeback.edit_labels(catalog, _label_changes(tables, catalog, settings), proposals_dir)
    if wanted.assertions:
        results = [
            writeback.AssertionResult(v.relation, _RESULTS[v.status], _properties(v, commit), urls[v.id])
            for v in tables
        ]
        receipts += writeback.report_assertions(catalog, results, proposals_dir)
    return receipts


def label(verdict: Verdict, commit: str, evidence: str = "") -> str:
    """`dbt-grounded: fail (sensitive-output), score 1.00, commit 1a2b3c4`."""
    rules = ", ".join(sorted({finding.rule for finding in verdict.findings}))
    # Rounding down keeps 1.00 for the models that earned it.
    parts = [
        verdict.status + (f" ({rules})" if rules else ""),
        f"score {verdict.score * 1000 // 10 / 100:.2f}",
        commit and f"commit {commit[:7]}",
        evidence,
    ]
    return "dbt-grounded: " + ", ".join(filter(None, parts))


def warnings(receipts: Iterable[Receipt]) -> list[str]:
    """A line for each cause of failure."""
    failed: dict[str, set[str]] = {}
    for receipt in receipts:
        if receipt.status == "failed":
            failed.setdefault(receipt.detail, set()).add(str(receipt.relation))
    return [
        f"Write-back failed for {min(names) if len(names) == 1 else count(len(names), 'dataset')}: {cause}"
        for cause, names in failed.items()
    ]


def _run_page() -> str:
    for page in _RUN_PAGES:
        if all(os.environ.get(name) for name in re.findall(r"{(\w+)}", page)):
            return page.format_map(os.environ)
    return ""


def _files_page(directory: Path, commit: str) -> str:
    """The project's folder on the git host, without any password that the remote's URL holds."""
    remote = git(directory, "remote", "get-url", "origin") if commit else ""
    try:
        parts = urlsplit(remote if "://" in remote else "ssh://" + remote.replace(":", "/", 1))
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2] if parts.scheme == "https" else parts.hostname or ""
    for known, route in _FILE_PAGES.items():
        if known in host:
            repository = parts.path.strip("/").removesuffix(".git")
            folder = quote(git(directory, "rev-parse", "--show-prefix"))
            return f"https://{host}/{repository}/{route}/{commit}/{folder}"
    return ""


def _label_changes(tables: Iterable[Verdict], catalog: Catalog, settings: Settings) -> Iterator[ColumnLabel]:
    """The labels that columns lack, and those that they no longer need. A refused model was not written."""
    classifier = Classifier(settings)
    for verdict in (each for each in tables if not each.blocked):
        try:
            dataset = catalog.dataset(verdict.relation)
        except CatalogError:  # The receipt of its link has the cause.
            continue
        fields = {field.path: field for field in (*dataset.stray_labels, *dataset.fields)} if dataset else {}
        stored = {(each.column.lower(), each.classification) for each in verdict.sensitive_columns}
        # The baseline accepts a finding for now. That does not change what the column holds.
        for finding in (*verdict.findings, *(each for each in verdict.waived if each.waiver == "baseline")):
            path = tuple(finding.name.lower().split("."))
            if path not in fields or finding.target:
                continue
            present = [
                each for each in fields[path].labels if finding.classification in classifier.classify(each)
            ]
            rule: str = finding.rule
            is_stored = (
                rule == "sensitive-output" and (finding.name.lower(), finding.classification) in stored
            )
            if rule == "stale-label":
                yield from (ColumnLabel(verdict.relation, path, each, remove=True) for each in present)
            elif rule == "unlabelled-output" or (is_stored and not present):
                missing = {each.urn or each.name: each for origin in finding.paths for each in origin.labels}
                yield from (ColumnLabel(verdict.relation, path, each) for each in missing.values())


def _properties(verdict: Verdict, commit: str) -> dict[str, str]:
    facts = {"status": verdict.status, "score": f"{verdict.score:.3f}", "commit": commit}
    facts["findings"] = "; ".join(finding.summary for finding in verdict.findings[:10])
    return {name: value for name, value in facts.items() if value}
