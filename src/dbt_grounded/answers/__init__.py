"""Check an answer in plain language against the rows that it came from."""

from dbt_grounded.answers.result import Cell, Claim, TableSummary, Verdict, Verification
from dbt_grounded.answers.verify import verify_data_grounding

__all__ = ["Cell", "Claim", "TableSummary", "Verdict", "Verification", "verify_data_grounding"]
