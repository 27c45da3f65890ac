"""One module for each rule, named after it. `check` takes the facts about a node and yields findings.

A module's docstring is what `dbt-grounded explain <rule>` prints.
"""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import get_args

from dbt_grounded.findings import Finding
from dbt_grounded.project.settings import RuleName
from dbt_grounded.rules.subject import Subject

RULES: dict[str, ModuleType] = {
    name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in get_args(RuleName)
}


def check(subject: Subject) -> Iterator[Finding]:
    """Every rule's findings. A repeated one, as in both branches of a model, is given once."""
    seen = set()
    for rule in RULES.values():
        for finding in rule.check(subject):
            key = (finding.rule, finding.summary.lower())
            if key not in seen:
                seen.add(key)
                yield finding
