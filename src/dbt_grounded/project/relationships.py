"""What dbt's generic tests say about columns. A `relationships` test is read as a foreign key."""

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
        column, field = (tested_column(test.kwargs.get(key)) for key in ("column_name", "field"))
        tested = node.attached_node or _tested_source(node)
        targets = [id_ for id_ in node.depends_on.nodes if id_ != tested]
        if not targets and re.search(r"\b(ref|source)\s*\(", str(test.kwargs.get("to"))):
            targets = [tested]
        if column and field and tested and len(targets) == 1:
            relationship = Relationship((column,), targets[0], (field,))
            found.setdefault(tested, []).append(relationship)
    return found


def column_tests_in(nodes: Iterable[Any]) -> dict[str, dict[str, list[str]]]:
    """The names of the tests on each column, by the id of the tested table and the column's name."""
    found: dict[str, dict[str, list[str]]] = {}
    for node in nodes:
        test = getattr(node, "test_metadata", None)
        if test and node.depends_on and (column := tested_column(test.kwargs.get("column_name"))):
            tested = node.attached_node or _tested_source(node)
            found.setdefault(tested, {}).setdefault(column, []).append(test.name)
    return found


def tested_column(argument: object) -> str:
    """The column that a test's argument names, in lower case. Empty if it is an expression."""
    column = _COLUMN.fullmatch(str(argument or ""))
    return column[1].lower() if column else ""


def _tested_source(node: Any) -> str:
    """dbt attaches no test to a source."""
    call = _SOURCE.search(str(node.test_metadata.kwargs.get("model")))
    ids: list[str] = node.depends_on.nodes
    return next((id_ for id_ in ids if call and id_.endswith(f".{call[1]}.{call[2]}")), "")
