"""A file that outlasts its run, such as a lock or a baseline, must not be made from a check that failed."""

from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report


def refuse_outages(report: Report, consequence: str) -> None:
    """`consequence` is such as `the lock is as it was`."""
    for model in report.models:
        for finding in model.findings:
            if finding.outage:
                raise GroundedError(f"`{model.name}` went unchecked, so {consequence}: {finding.summary}")
