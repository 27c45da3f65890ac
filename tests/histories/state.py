"""The sources, the models and DataHub's view of both, at one moment of a history."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.catalog_files import CatalogFile
from tests.histories.queries import Query, markers_in

INCREMENTAL = ("ignore", "append_new_columns", "sync_all_columns", "fail")
SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
PERSONAL_NAMES = ("email", "phone")


def is_open(name):
    """Whether policy keeps personal data out of a table. Models named stg_ are in the allowed folders."""
    return name.startswith("mart_")


class Model(NamedTuple):
    query: Query
    kind: str
    """A materialization, or for an incremental model its `on_schema_change`."""

    @property
    def keeps_rows(self):
        return self.kind in (*INCREMENTAL, "snapshot")


@dataclass
class State:
    sources: dict = field(default_factory=dict)
    """Each source table's columns in order, with the marker that each holds."""
    models: dict = field(default_factory=dict)
    ingested: dict = field(default_factory=dict)
    """The columns that DataHub lists for each table."""
    labels: dict = field(default_factory=dict)
    """Where each labelled (table, column) has its label: in `schema`, `edited` or `yaml`."""
    personal: set = field(default_factory=set)
    """The markers that no build may put in an open table."""
    doubtful: set = field(default_factory=set)
    """The markers that the gate may either stop or let through."""
    labelled_late: set = field(default_factory=set)
    """The markers that builds may have copied before they had a label."""
    used_names: set = field(default_factory=set)
    """Every (table, column) that a source has gained."""
    tables: dict = field(default_factory=dict)
    """The contents of every table and view that a build has made, as last read."""
    views: dict = field(default_factory=dict)
    """The query that each existing view was created from."""

    def source_contents(self, name):
        return {column: {marker} for column, marker in self.sources[name].items()}

    def carries_personal_data(self, contents):
        return bool(markers_in(contents) & self.personal)

    def relation(self, name):
        if name in self.sources:
            return f"{{{{ source('raw', '{name}') }}}}"
        # The readers of a deleted model name the table that it left behind.
        return f"{{{{ ref('{name}') }}}}" if name in self.models else f"main.{name}"

    def files(self):
        tables = [
            {
                "name": table,
                "columns": [{"name": name, "tags": ["pii"]} for name in self._labelled(table, "yaml")],
            }
            for table in self.sources
        ]
        files = {"models/sources.yml": {"version": 2, "sources": [{"name": "raw", "tables": tables}]}}
        for name, model in self.models.items():
            folder, sql = "marts" if is_open(name) else "staging", model.query.sql(self.relation)
            if model.kind == "snapshot":
                config = "{{ config(unique_key='id', strategy='check', check_cols='all') }}"
                block = f"{{% snapshot {name} %}}\n{config}\n{sql}\n{{% endsnapshot %}}"
                files[f"snapshots/{folder}/{name}.sql"] = block
            else:
                config = (
                    f"'incremental', on_schema_change='{model.kind}'"
                    if model.keeps_rows
                    else repr(model.kind)
                )
                files[f"models/{folder}/{name}.sql"] = f"{{{{ config(materialized={config}) }}}}\n{sql}"
        return files

    def catalog(self, platform, database):
        catalog = CatalogFile(platform=platform)
        for table, columns in self.ingested.items():
            tagged = self._labelled(table, "schema")
            catalog.table(
                f"{database}.{'raw' if table in self.sources else 'main'}.{table}",
                ", ".join(f"{column} #pii" if column in tagged else column for column in columns),
                edited=", ".join(f"{column} #pii" for column in self._labelled(table, "edited")),
            )
        return catalog

    def _labelled(self, table, place):
        return [column for (owner, column), where in self.labels.items() if (owner, where) == (table, place)]
