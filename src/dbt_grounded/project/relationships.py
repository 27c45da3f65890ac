"""dbt's `relationships` tests, read as foreign keys."""

import re
from collections.abc import Iterable
from typing import Any

from dbt_grounded.project.model import Relationship

_TESTS = ("relationships", "relationships_where")
_SOURCE = re.compile(r"source\('([^']+)', '([^']+)'\)")
_COLUMN = re.compile(r'["`\[]?(\w+)["`\]]?')


def relationships_in(nodes: Iterable[Any]) -> dict[str, list[Relationship]]:
    """By the id of the tested table. `nodes` are dbt's own or a manifest's, which name these fields alike."""
    found: dict[str, list[Relationship]] = {}
    for node in nodes:
        test = getattr(node, "test_metadata", None)
        if not test or test.name not in _TESTS or not node.depends_on:
            continue
        column, field = (_COLUMN.fullmatch(str(test.kwargs.get(key, ""))) for key in ("column_name", "field"))
        tested = node.attached_node or _tested_source(node)
        targets = [id_ for id_ in node.depends_on.nodes if id_ != tested]
        if not targets and re.search(r"\b(ref|source)\s*\(", str(test.kwargs.get("to"))):
            targets = [tested]
        if column and field and tested and len(targets) == 1:
            relationship = Relationship((column[1].lower(),), targets[0], (field[1].lower(),))
            found.setdefault(tested, []).append(relationship)
    return found


def _tested_source(node: Any) -> str:
    """dbt attaches no test to a source."""
    call = _SOURCE.search(str(node.test_metadata.kwargs.get("model")))
    ids: list[str] = node.depends_on.nodes
    return next((id_ for id_ in ids if call and id_.endswith(f".{call[1]}.{call[2]}")), "")
