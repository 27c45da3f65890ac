"""Check an answer in plain language against the rows that it came from."""

from dbt_grounded.answers.checks.check import AnswerCheck
from dbt_grounded.answers.result import AnswerVerdict, Cell, Claim, TableSummary, Verification
from dbt_grounded.answers.verify import verify_data_grounding

__all__ = [
    "AnswerCheck",
    "AnswerVerdict",
    "Cell",
    "Claim",
    "TableSummary",
    "Verification",
    "verify_data_grounding",
]
