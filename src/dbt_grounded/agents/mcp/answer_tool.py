"""The tool that checks an answer against its rows. Its docstring is what an agent reads."""

from typing import Any

from dbt_grounded import answers

_MOST_CLAIMS = 10


def verify_data_grounding(answer: str, data: str | list[Any] | dict[str, Any], question: str = "") -> str:
    """Check the numbers and comparisons in an answer against the rows that it came from, by arithmetic.

    `data` is a list of records, {"columns": [...], "rows": [[...]]}, or CSV or a Markdown table as text.
    """
    result = answers.verify_data_grounding(answer, data, question=question or None)
    doubtful = sorted((c for c in result.claims if c.verdict != "supported"), key=lambda claim: claim.verdict)
    lines = [f"{result.verdict}: {len(result.claims) - len(doubtful)} of {len(result.claims)} claims hold"]
    for claim in doubtful[:_MOST_CLAIMS]:
        right = f" The rows say {claim.expected}: {claim.calculation}" if claim.expected else ""
        lines.append(f'{claim.verdict}: "{claim.text}"{right}')
    return "\n".join(lines)
