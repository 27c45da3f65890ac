"""Turns the semantic layer's definitions into nodes."""

from collections.abc import Mapping
from typing import Any, cast

from dbt_grounded.common.names import Relation
from dbt_grounded.project.config import package_folder
from dbt_grounded.project.model import Export, Kind, Node
from dbt_grounded.project.semantic.definitions import (
    Definition,
    Metric,
    SavedQuery,
    SemanticLayer,
    SemanticModel,
)
from dbt_grounded.project.semantic.names import Names


def semantic_nodes(
    layer: SemanticLayer, nodes: Mapping[str, Node], root: str, project_config: Mapping[str, Any]
) -> dict[str, Node]:
    """`nodes` are the project's others. Each new one is named as dbt selects it, such as `metric:revenue`."""
    definitions: dict[str, Definition] = {**layer.semantic_models, **layer.metrics, **layer.saved_queries}
    if not definitions:
        return {}
    from dbt_grounded.project.semantic.queries import Query, table_name  # It loads Jinja.

    def model_of(model: SemanticModel) -> str:
        parent = next((nodes[id_] for id_ in model.depends_on.nodes if id_ in nodes), None)
        rendered = model.node_relation and model.node_relation.relation_name
        return rendered or (str(parent.relation) if parent else model.name)

    names, found = Names(layer), {}
    for id_, definition in definitions.items():
        query = Query(names, model_of)
        if isinstance(definition, SemanticModel):
            sql = query.of_semantic_model(definition)
        elif isinstance(definition, Metric):
            sql = query.of_metric(definition)
        else:
            sql = query.of_saved_query(cast(SavedQuery, definition))
        kind = id_.partition(".")[0]
        package = "" if definition.package_name == root else definition.package_name
        path = definition.original_file_path.replace("\\", "/").removeprefix("./")
        found[id_] = Node(
            id=id_,
            name=f"{kind}:{definition.name}",
            kind=cast(Kind, kind),
            relation=Relation("", "", table_name(definition)),
            package=package,
            path=path,
            file=f"{package_folder(project_config, package)}/{path}" if package else path,
            code=sql,
            parents=tuple(dict.fromkeys((*definition.depends_on.nodes, *query.parents))),
            fqn=tuple(definition.fqn),
            exports=_exports(definition) if isinstance(definition, SavedQuery) else (),
        )
    return found


def _exports(saved: SavedQuery) -> tuple[Export, ...]:
    exports = []
    for each in saved.exports or ():
        config, written = each.config, (saved.unrendered_config or {}) | (each.unrendered_config or {})
        relation = Relation(config.database or "", config.schema_name or "", config.alias or each.name)
        declared = (written.get("database"), written.get("schema_name") or written.get("schema"))
        name = written.get("alias") or each.name
        exports.append(Export(each.name, relation, ".".join(str(part) for part in (*declared, name) if part)))
    return tuple(exports)
