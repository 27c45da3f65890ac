"""The materialized views that insert their rows into another model's table, as ClickHouse's can."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.project.materializations.clickhouse import TARGET_MACRO
from dbt_grounded.project.materializations.known import materialization_named
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project


class Feeders:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._candidates: dict[str, list[Node]] = {}
        for node in project.nodes.values():
            known = node.is_view and materialization_named(project.dialect, node.materialized)
            for parent in node.parents if known and known.may_feed else ():
                self._candidates.setdefault(parent, []).append(node)

    def of(self, table: Node) -> Iterator[tuple[Node, tuple[str, ...]]]:
        """Each view, without its dependency on the table, and its queries."""
        for view in self._candidates.get(table.id, ()):
            compiled = self._project.compile(view)
            # Without its SQL, all that is known is that it names a target.
            may_feed_it = compiled.missing and TARGET_MACRO in view.code
            if may_feed_it or fed_model(self._project, view, compiled) == table:
                others = tuple(parent for parent in view.parents if parent != table.id)
                yield replace(view, id=f"{view.id} (feeding)", parents=others), compiled.queries


def fed_model(project: Project, view: Node, compiled: Compiled) -> Node | None:
    """The parent whose table the view inserts into."""
    target = compiled.feeds and compiled.feeds.folded()
    parents = filter(None, map(project.nodes.get, view.parents if target else ()))
    return next((each for each in parents if each.kind == "model" and each.relation.folded() == target), None)
