"""Stops a lock or a baseline from being written after an outage."""

from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report


def refuse_outages(report: Report, consequence: str) -> None:
    """`consequence` is such as `the lock is as it was`."""
    for model in report.models:
        for finding in model.findings:
            if finding.outage:
                raise GroundedError(f"`{model.name}` went unchecked, so {consequence}: {finding.summary}")
