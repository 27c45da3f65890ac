"""What a rule is given."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Finding
from dbt_grounded.lineage.keys import Keys
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.trace import Arrival, Trace
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings


class Subject(Struct, frozen=True, kw_only=True):
    trace: Trace
    project: Project
    catalog: Catalog
    settings: Settings
    keys: Keys
    masking_functions: frozenset[str]
    uncertainties: tuple[Uncertainty, ...]
    """Why the node's labels may be incomplete."""
    allows: Callable[[Arrival], bool]
    """Whether `allow` lets the node's table hold this."""
    may_read: Callable[[Node, Finding, str], bool]
    """Whether a grantee may read what a node's table holds."""
    similar_tables: Callable[[Relation], list[str]]
    unnamed: Callable[[Table], Uncertainty | None]
    """Why an input's columns are not known, unless this run reports that elsewhere."""
    is_first_to_report: Callable[[str], bool]
    """Whether no other node has reported the origin with this key."""


def either(names: Iterable[str], word: str = "or") -> str:
    """`a`, `b` or `c`."""
    *others, last = [f"`{name}`" for name in names]
    return f"{', '.join(others)} {word} {last}" if others else last
