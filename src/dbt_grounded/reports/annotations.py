"""GitHub's workflow commands, which put findings on a pull request's diff."""

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import MOST_SHOWN_PATHS, count, most_severe_first

_MOST_OF_A_LEVEL = 10
"""GitHub shows 10 errors and 10 warnings for a step, and drops the rest without saying so."""
_LEVELS = {"error": "error", "warn": "warning"}


def render(report: Report) -> str:
    findings = [(model, finding) for model, finding, _ in most_severe_first(report)]
    lines, left_out = [], []
    for severity, level in _LEVELS.items():
        of_level = [(model, finding) for model, finding in findings if finding.severity == severity]
        lines += [_annotation(model, finding) for model, finding in of_level[:_MOST_OF_A_LEVEL]]
        if rest := of_level[_MOST_OF_A_LEVEL:]:
            left_out.append(count(len(rest), f"more {level}"))
    if left_out:
        message = f"GitHub has no room to annotate {' and '.join(left_out)}. See the job's summary or log."
        lines.append(workflow_command("notice", message, title="dbt-grounded"))
    return "".join(lines)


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
        "\n".join(map(plain, (finding.summary, *finding.details(MOST_SHOWN_PATHS)))),
        title=f"{finding.rule} in {model.name}",
        file=model.file,
        line=finding.line or 1,
        col=finding.column,
        endColumn=finding.column and finding.column + max(finding.width, 1) - 1,
    )


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
