"""Tells the renderer how dbt is going to materialize a model."""

from typing import Any

from dbt.adapters.factory import get_adapter_package_names, get_adapter_type_names

from dbt_grounded.project.materializations.macros import MacroAuthors
from dbt_grounded.project.materializations.model import MaterializedModel


def macro_authors(manifest: Any, adapter: str) -> MacroAuthors:
    builtin = frozenset(get_adapter_package_names(adapter))
    return MacroAuthors(manifest.macros.values(), builtin, get_adapter_type_names(adapter))


def materialized(model: Any, manifest: Any, adapter: str, authors: MacroAuthors) -> MaterializedModel:
    name, custom_macro = authors.materialization(model.config.materialized)
    parents = [manifest.expect(id_) for id_ in model.depends_on_nodes]
    # With `--defer`, a `ref()` may name either table.
    tables = (each for parent in parents for each in (parent, getattr(parent, "defer_relation", None)))
    return MaterializedModel(
        adapter=adapter,
        materialization=name,
        custom_macro=custom_macro,
        schema=model.schema,
        parents=tuple(filter(None, (getattr(table, "relation_name", None) for table in tables))),
        option=model.config.get,
    )
