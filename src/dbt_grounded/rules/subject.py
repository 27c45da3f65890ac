"""What a rule is given."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.keys import Keys
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import Project


class Subject(Struct, frozen=True):
    trace: Trace
    project: Project
    catalog: Catalog
    allows: Callable[[str, str], bool]
    """Whether `allow` lets this column hold this classification."""
    similar_tables: Callable[[Relation], list[str]]
    keys: Keys
    masking_functions: frozenset[str]


def either(names: Iterable[str], word: str = "or") -> str:
    """`a`, `b` or `c`."""
    *others, last = [f"`{name}`" for name in names]
    return f"{', '.join(others)} {word} {last}" if others else last
