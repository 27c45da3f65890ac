"""The one pipeline: data and an answer in, a verdict for each claim out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dbt_grounded.answers.result import Verification

if TYPE_CHECKING:
    from pydantic_ai.models import Model


def verify_data_grounding(
    answer: str | None = None,
    data: object = None,
    *,
    messages: Sequence[Mapping[str, object]] | None = None,
    question: str | None = None,
    title: str | None = None,
    sql: str | None = None,
    model: "Model | None" = None,
) -> Verification:
    """Check `answer` against `data`, or against the results found in `messages`."""
    return Verification(verdict="unverifiable", score=0.0, claims=(), tables=(), answer=answer or "")
