"""Judges what `dbt clone` is about to copy, and carries its record to the clone."""

from functools import cached_property
from typing import Any

from msgspec.structs import replace

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.record import write_of
from dbt_grounded.pipeline import Verifier
from dbt_grounded.plugin.warehouse.warehouse import AdapterWarehouse
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.warehouse import Write

_LEAKS = ("sensitive-output", "unverifiable")
"""The other rules have been applied to the model's own SQL."""


class CloneWarehouse(AdapterWarehouse):
    """dbt clones a model that the state has, unless its table exists and --full-refresh is not set."""

    def builds(self, node: Node) -> bool:
        if (
            not super().builds(node)
            or not node.production
            or node.production.folded() == node.relation.folded()
        ):
            return False
        return bool(self._flags.FULL_REFRESH) or not self._schemas.find(node.relation)

    def replaces(self, node: Node) -> bool:
        # A node with a sender stands for the copy itself.
        return bool(node.sender) or self.builds(node)

    @cached_property
    def can_clone_tables(self) -> bool:
        return bool(
            self._schemas.ask(
                "ask the adapter", lambda: self._schemas.adapter.execute_macro("can_clone_table")
            )
        )


def judge_copy(
    verifier: Verifier, node: Node, running: Any, can_clone_tables: bool
) -> tuple[list[Finding], Write]:
    """The findings for what the source table holds, and the clone's record."""
    query = f"select * from {running.defer_relation.relation_name}"
    copy = replace(
        node,
        id=f"{node.id} (cloned)",
        sender=node.id,
        kind="model",
        parents=(node.id,),
        code="",
        python=False,
        columns=(),
        added_columns=(),
        production=None,
        materialized="table",
    )
    verdict, trace = verifier.try_out(copy, Compiled((query,)), lambda finding, _: finding.rule in _LEAKS)
    note = f"It would be cloned from {node.production}."
    findings = [
        replace(each, notes=(note, *each.notes), spot=None, line=0, column=0, width=0, excerpt="")
        for each in (*verdict.findings, *verdict.waived)
    ]
    write = replace(write_of(trace, {}, complete=True), node=node.id)
    if node.production and not (
        can_clone_tables and verifier.project.warehouse.kind(node.production) == "table"
    ):
        # dbt makes a view instead, which also follows later changes to the source.
        write = replace(write, sql=query, reads=(node.production.folded(),))
    return findings, write
