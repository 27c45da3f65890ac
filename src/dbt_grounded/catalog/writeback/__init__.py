"""Writing to DataHub. Nothing here raises: a failure is a receipt, because it must not fail a build."""

from dbt_grounded.catalog.writeback.assertions import AssertionResult, report_assertions
from dbt_grounded.catalog.writeback.column_labels import ColumnLabel, edit_labels, propose_labels
from dbt_grounded.catalog.writeback.links import LinkEntry, write_back
from dbt_grounded.catalog.writeback.permission import Permission, can_write
from dbt_grounded.catalog.writeback.receipts import Receipt

__all__ = [
    "AssertionResult",
    "ColumnLabel",
    "LinkEntry",
    "Permission",
    "Receipt",
    "can_write",
    "edit_labels",
    "propose_labels",
    "report_assertions",
    "write_back",
]
