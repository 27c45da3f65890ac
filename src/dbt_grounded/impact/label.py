"""Previews a label: compares the project as it would be with the label to the project as it is."""

from collections.abc import Iterable

from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.errors import GroundedError
from dbt_grounded.impact.assess import compare
from dbt_grounded.impact.model import Impact
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.model import DeclaredColumn, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import RuleName, Settings, Severity
from dbt_grounded.reports.explain.target import find_target, require_column


def with_labels(
    project: Project, catalog: Catalog, settings: Settings, columns: Iterable[str], classification: str
) -> Impact:
    """`columns` are named as `explain` takes them."""
    known = settings.all_classifications()
    if classification not in known:
        raise GroundedError(f"`{classification}` is not one of the classifications: {', '.join(known)}.")
    wanted = known[classification]
    tag = f"{classification} (preview)"
    if wanted.listed:
        classifications = settings.classifications | {
            classification: replace(wanted, tags=(*wanted.tags, tag))
        }
        settings = replace(settings, classifications=classifications)
    # The label is not in DataHub yet, so what the warnings say of DataHub would be wrong.
    quiet: dict[RuleName, Severity] = dict.fromkeys(
        ("unlabelled-output", "stale-label", "suspected-pii"), "off"
    )
    settings = replace(settings, rules=settings.rules | quiet)
    before = Verifier(project, catalog, settings)
    before.prefetch()
    nodes = dict(project.nodes)
    for text in columns:
        table, path = find_target(project, catalog, text)
        if not path:
            raise GroundedError(f"--label takes a column, such as `{text}.email`.")
        require_column(
            before.graph.table(table) if isinstance(table, Node) else before.graph.named(table), path
        )
        if not isinstance(table, Node):
            table = Node(
                id=str(table.folded()), name=table.name, kind="source", relation=table, declared=table
            )
        node = nodes.get(table.id, table)
        nodes[node.id] = replace(node, columns=(*node.columns, DeclaredColumn(".".join(path), (tag,))))
    after = Verifier(replace(project, nodes=nodes), catalog, settings)
    report = after.verify()
    before.graph.classifier.matched |= after.graph.classifier.matched
    return compare(before, after, report, list(project.nodes), {})
