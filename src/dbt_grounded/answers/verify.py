"""The one pipeline: data and an answer in, a verdict for each claim out."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.conversation import Conversation, read_conversation
from dbt_grounded.answers.data.find import find_tables
from dbt_grounded.answers.discourse import read_claims
from dbt_grounded.answers.model_judge import ask_model
from dbt_grounded.answers.result import TableSummary, Verification
from dbt_grounded.answers.verdict import overall
from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_SURROGATE = re.compile("[\ud800-\udfff]")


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
    """Check `answer` against `data`, or against the results found in `messages`.

    >>> verify_data_grounding("North sold 23 units.", [{"region": "North", "units": 18}]).verdict
    'contradicted'

    Without `answer`, the conversation's last reply is checked. `question`, `title` and `sql` say
    what the data is about. `model` judges only the claims that hold no arithmetic.
    """
    if messages is None and (data is None or answer is None):
        raise GroundedError("Give an answer and its data, or a conversation as `messages`.")
    conversation = Conversation() if messages is None else read_conversation(messages)
    answer = conversation.answer if answer is None else answer
    answer = _SURROGATE.sub("\ufffd", answer)  # Bytes that a terminal could not decode
    limits.require(len(answer), limits.ANSWER_CHARACTERS, "characters in the answer")
    given = [] if data is None else find_tables(data)
    if data is not None and not given:
        raise GroundedError(
            "The data holds no table. Give JSON records, `columns` and `rows`, CSV or a drawn table."
        )
    for table in given:
        table.comes_from(sql or table.sql)
    tables = conversation.tables + given
    question = question or conversation.question

    claims = list(read_claims(answer, tables, question, title or "")) if tables else []
    if model is not None:
        claims = ask_model(model, claims, tables, question)
    verdict, score = overall(claims)
    summaries = (
        TableSummary(tuple(c.name for c in table.columns), table.row_count, table.sql) for table in tables
    )
    return Verification(
        verdict=verdict, score=score, claims=tuple(claims), tables=tuple(summaries), answer=answer
    )
