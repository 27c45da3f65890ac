"""A run's JSON report on disk."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dbt_common.invocation import get_invocation_id

from dbt_grounded.common.files import write_whole
from dbt_grounded.findings import Report
from dbt_grounded.plugin.folders import lasting_folder, target_folder
from dbt_grounded.reports import json

_KEPT_RUNS = 1000
_KEPT_BYTES = 200 * 2**20


def remove_latest(config: Any) -> None:
    """The last run's report must not be taken for this one's."""
    with suppress(OSError):
        _latest(config).unlink()


def write_report(config: Any, report: Report) -> None:
    """Builds that share a target path overwrite report.json, so each also has a file of its own."""
    content = json.encoded(report)
    write_whole(_latest(config), content)
    runs = lasting_folder(config) / "runs"
    write_whole(runs / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{get_invocation_id()}.json", content)
    _prune(runs, len(content))


def _latest(config: Any) -> Path:
    return target_folder(config) / "report.json"


def _prune(runs: Path, newest_size: int) -> None:
    size = 0
    for count, file in enumerate(sorted(runs.glob("*.json"), reverse=True), 1):
        with suppress(OSError):  # Another run may be pruning too.
            size += file.stat().st_size
            if count > _KEPT_RUNS or size > _KEPT_BYTES + newest_size:
                file.unlink()
