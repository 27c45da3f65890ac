"""Check many answers, one JSON object a line."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from dbt_grounded.answers.checks.check import AnswerCheck
from dbt_grounded.answers.result import Verification
from dbt_grounded.answers.verify import verify_data_grounding
from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class _LineId(msgspec.Struct):
    id: Any = None


class _BatchLine(msgspec.Struct):
    columns: list[Any]
    rows: list[Any]
    answer: str
    title: str | None = None
    question: str | None = None
    sql: str | None = None
    checks: list[AnswerCheck] | None = None


class BatchOutcome(msgspec.Struct):
    """A line's result, or the reason that it has none."""

    id: Any
    line: int
    result: Verification | str


def verify_batch(lines: Iterable[str], model: "Model | None" = None) -> Iterator[BatchOutcome]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        name = None
        try:
            name = msgspec.json.decode(line, type=_LineId).id
            case = msgspec.json.decode(line, type=_BatchLine)
            data = {"columns": case.columns, "rows": case.rows}
            result = verify_data_grounding(
                case.answer,
                data,
                title=case.title,
                question=case.question,
                sql=case.sql,
                checks=case.checks,
                model=model,
            )
            yield BatchOutcome(name, number, result)
        except (msgspec.DecodeError, RecursionError, GroundedError) as error:
            yield BatchOutcome(name, number, str(error))
