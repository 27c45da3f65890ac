"""A compiled dbt project made by hand, for tests of the pipeline that have no need of dbt itself.

    shop = Shop(tmp_path)
    shop.source("customers", "id, email #pii")
    shop.model("stg", "select id, email from {{ source('raw', 'customers') }}")
    assert findings(shop.verify()) == {("stg", "sensitive-output", "email")}

Sources are in `shop.raw` and models in `shop.main`. `shop.catalog` is the CatalogFile.
"""

import json
import re

import yaml

from dbt_grounded.commands.main import run
from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.selection import select
from tests.catalog_files import CatalogFile

CALL = re.compile(r"\{\{ (?:ref\('(\w+)'\)|source\('raw', '(\w+)'\)|this) \}\}")


class Shop:
    def __init__(self, directory, **settings):
        self.directory = directory
        self.settings = {"catalog_file": "catalog.json", **settings}
        self.project, self.adapter = {"name": "shop"}, "duckdb"
        self.catalog = CatalogFile()
        self.catalog.tag("pii")
        self.nodes, self.sources, self.macros, self.exposures = {}, {}, {}, {}
        self.semantic_layer = {}

    def source(self, name, columns=None, *, entry=None, **dataset):
        """With no `columns`, the catalog does not have it."""
        if columns is not None:
            self.catalog.table(f"shop.raw.{name}", columns, **dataset)
        id_ = f"source.shop.raw.{name}"
        self.sources[id_] = self._entry(id_, "source", name, "raw", "models/sources.yml") | (entry or {})
        return id_

    def model(self, name, sql, *, folder="", kind="model", config=None, **entry):
        id_ = f"{kind}.{entry.get('package_name', 'shop')}.{name}"
        path = "/".join(filter(None, (f"{kind}s", folder, f"{name}.{'csv' if kind == 'seed' else 'sql'}")))
        node = self._entry(id_, kind, name, "main", path)
        node |= {"raw_code": sql, "config": config or {}, "fqn": ["shop", *filter(None, [folder]), name]}
        self.nodes[id_] = node | entry
        file = self.directory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(sql, encoding="utf-8")
        return id_

    def macro(self, name, sql):
        self.macros[f"macro.shop.{name}"] = {"name": name, "package_name": "shop", "macro_sql": sql}

    def write(self):
        self.catalog.write(self.directory / "catalog.json")
        project = self.project | {"vars": {"grounded": self.settings}}
        (self.directory / "dbt_project.yml").write_text(yaml.safe_dump(project), encoding="utf-8")
        by_name = {node["name"]: node for node in self.nodes.values()}
        manifest = {
            "metadata": {"adapter_type": self.adapter, "project_name": "shop"},
            "nodes": {id_: self._compiled(node, by_name) | node for id_, node in self.nodes.items()},
            "sources": self.sources,
            "macros": self.macros,
            "exposures": self.exposures,
            **self.semantic_layer,
        }
        (self.directory / "target").mkdir(exist_ok=True)
        (self.directory / "target" / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
        return self.directory

    def verifier(self, *selected, **options):
        project, catalog, settings = open_project(ProjectOptions(project_dir=self.write()))
        ids = select(project, selected) if selected else None
        return Verifier(project, catalog, settings, selected=ids, **options)

    def verify(self, *selected, **options):
        return self.verifier(*selected, **options).verify()

    def command(self, *arguments):
        """The exit status of a `dbt-grounded` command in this project."""
        return run([*arguments, "--project-dir", str(self.write())])

    def _entry(self, id_, kind, name, schema, path):
        return {
            "unique_id": id_,
            "resource_type": kind,
            "name": name,
            "package_name": "shop",
            "original_file_path": path,
            "database": "shop",
            "schema": schema,
        }

    def _compiled(self, node, by_name):
        parents = []

        def render(call):
            model, source = call.groups()
            target = (
                by_name[model] if model else self.sources[f"source.shop.raw.{source}"] if source else node
            )
            if target is not node:
                parents.append(target["unique_id"])
            if target.get("config", {}).get("materialized") == "ephemeral":
                return f"__dbt__cte__{model}"
            return f'"shop"."{target["schema"]}"."{target.get("identifier", target["name"])}"'

        return {"compiled_code": CALL.sub(render, node["raw_code"]), "depends_on": {"nodes": parents}}


def findings(report):
    return {(model.name, finding.rule, finding.name) for model in report.models for finding in model.findings}


def verdict(report, name):
    return next(model for model in report.models if model.name == name)
