"""The tool that checks an answer against its rows. Its docstring is what an agent reads."""

from typing import Any

from dbt_grounded import answers

_MOST_CLAIMS = 10


def verify_data_grounding(
    answer: str,
    data: str | list[Any] | dict[str, Any],
    question: str = "",
    checks: list[dict[str, Any]] | None = None,
) -> str:
    """Check an answer against the rows that it came from, before you give it.

    `data` is a list of records, {"columns": [...], "rows": [[...]]}, or CSV or a Markdown table as text.
    Give `checks`: one DuckDB query over the table `t` for each figure and each other claim. Without them
    only the plainest sentences can be checked.

    {"stated": "$19.34M", "sql": "select sum(revenue) from t where year = 2025"} returns the number that a
    figure should be, unrounded (18 for 18%). Add "approx": true if the figure is hedged.
    {"quote": "Ben is the slowest", "sql": "select arg_max(agent, minutes) = 'Ben' from t"} returns whether
    a rank, direction, comparison or other claim is true.

    Copy `stated` and `quote` from the answer. Dates are text. Several results are `t1`, `t2` and so on.
    """
    result = answers.verify_data_grounding(answer, data, question=question or None, checks=checks)
    doubtful = sorted((c for c in result.claims if c.verdict != "supported"), key=lambda claim: claim.verdict)
    lines = [f"{result.verdict}: {len(result.claims) - len(doubtful)} of {len(result.claims)} claims hold"]
    for claim in doubtful[:_MOST_CLAIMS]:
        right = f"The rows say {claim.expected}: " if claim.expected else ""
        lines.append(f'{claim.verdict}: "{claim.text or claim.sql}" {right}{claim.calculation}')
    if len(doubtful) > _MOST_CLAIMS:
        lines.append(f"... and {len(doubtful) - _MOST_CLAIMS} more")
    return "\n".join(lines)
