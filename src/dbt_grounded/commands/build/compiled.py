"""Collects the SQL from several runs of dbt into one manifest, and verifies it."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from dbt_grounded.commands.build.arguments import DbtArguments
from dbt_grounded.commands.build.dbt import Dbt
from dbt_grounded.loading import ProjectOptions, catalog_for, load_project
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.artifact import DeferRelation, Manifest, ManifestNode, read_manifest
from dbt_grounded.project.config import emergency_switch
from dbt_grounded.project.settings import Settings


class CompiledSoFar:
    """It starts from the manifest that `dbt ls` wrote, which has no SQL yet."""

    def __init__(self, dbt: Dbt, arguments: DbtArguments, config: dict[str, Any], settings: Settings) -> None:
        self.manifest = read_manifest(dbt.scratch / "manifest.json")
        # That file is not read. Naming it makes the loader look for catalog.json beside it.
        self._options = ProjectOptions(
            project_dir=arguments.project_dir, manifest=dbt.target / "manifest.json"
        )
        self._config, self._settings = config, settings
        self._store_failures = arguments.is_on("--store-failures")
        self._production = read_manifest(state).nodes if (state := arguments.state_manifest) else {}
        self.catalog = catalog_for(settings, arguments.project_dir, self.manifest.metadata.adapter_type or "")
        self.catalog.require_file()
        for id_, node in self.manifest.nodes.items():
            # For a deferred node, dbt 2 shows production's SQL as if it had compiled it.
            self.manifest.nodes[id_] = self._completed(replace(node, compiled_code=None))

    def add(self, manifest: Manifest, ids: Iterable[str]) -> None:
        for id_ in ids:
            if (node := manifest.nodes.get(id_)) and (node.compiled_code or id_ not in self.manifest.nodes):
                self.manifest.nodes[id_] = self._completed(node)

    def add_from_production(self, ids: Iterable[str]) -> None:
        """Use the SQL in the state manifest for those of these nodes that have not changed since."""
        for id_ in ids:
            node, production = self.manifest.nodes[id_], self._production.get(id_)
            if production and production.raw_code == node.raw_code:
                node.compiled_code, node.extra_ctes = production.compiled_code, production.extra_ctes

    def semantic_layer(self) -> dict[str, list[str]]:
        """The models that each semantic model, metric and saved query reads, also through the others."""
        if not self.manifest.semantic_models:
            return {}
        project = load_project(self._options, self._config, self.manifest)
        tables = {id_ for id_, node in project.nodes.items() if not node.is_semantic}
        return {
            id_: [p for node in project.ancestry([id_], tables) for p in node.parents if p in tables]
            for id_ in project.nodes.keys() - tables
        }

    def verifier(self, ids: Collection[str]) -> Verifier:
        project = load_project(self._options, self._config, self.manifest)
        warn_only = emergency_switch() != "on"
        return Verifier(project, self.catalog, self._settings, selected=ids, warn_only=warn_only)

    def _completed(self, node: ManifestNode) -> ManifestNode:
        """Add what the manifest leaves out: --store-failures, and on dbt 2 the deferred relation."""
        if node.resource_type == "test" and node.config.store_failures is None:
            node.config.store_failures = self._store_failures
        if (there := self._production.get(node.unique_id)) and there.relation_name:
            node.defer_relation = DeferRelation(
                there.database, there.schema, there.alias, there.compiled_code
            )
        return node
