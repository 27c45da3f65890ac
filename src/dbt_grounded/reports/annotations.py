"""GitHub's workflow commands, which put findings on a pull request's diff."""

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import MOST_TRAILS, gravest_first

_MOST = 50  # GitHub shows no more for one job.
_LEVELS = {"error": "error", "warn": "warning"}


def render(report: Report) -> str:
    return "".join(_annotation(model, finding) for model, finding, _ in gravest_first(report)[:_MOST])


def workflow_command(name: str, message: str, **properties: object) -> str:
    escaped = (
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{name} {','.join(escaped)}".rstrip() + f"::{_escaped(message)}\n"


def _annotation(model: Verdict, finding: Finding) -> str:
    return workflow_command(
        _LEVELS[finding.severity],
        "\n".join(map(plain, (finding.summary, *finding.details(MOST_TRAILS)))),
        title=f"{finding.rule} in {model.name}",
        file=model.file,
        line=finding.line or 1,
        col=finding.column,
        endColumn=finding.column and finding.column + max(finding.width, 1) - 1,
    )


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
