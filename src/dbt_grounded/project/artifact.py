"""The parts of dbt's manifest.json that we read. Decoding skips the rest, which is most of it."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.semantic.definitions import SemanticLayer


class Hook(Struct, gc=False):
    sql: str = ""


class MaterializationOptions(Struct, gc=False):
    """The config keys that change what an adapter's materialization reads or writes."""

    connection_overrides: Any = None
    copy_materialization: Any = None
    engine: Any = None
    fields: Any = None
    parameters: Any = None
    source_type: Any = None
    table: Any = None


class Config(MaterializationOptions, gc=False):
    materialized: str | None = None
    database: str | None = None
    schema: str | None = None
    sql_header: str | None = None
    pre_hook: list[Hook | str] | None = field(default=None, name="pre-hook")
    post_hook: list[Hook | str] | None = field(default=None, name="post-hook")
    delimiter: str | None = None
    store_failures: bool | None = None
    unique_key: str | list[str] | None = None
    updated_at: str | None = None
    hard_deletes: str | None = None
    grants: dict[str, Any] | None = None
    persist_docs: dict[str, Any] | None = None
    contract: dict[str, Any] | None = None
    incremental_strategy: str | None = None
    snapshot_meta_column_names: dict[str, str | None] | None = None


class UnrenderedConfig(Struct, gc=False):
    schema: Any = None
    database: Any = None


class Labelled(Struct, gc=False):
    tags: list[str] | str | None = None
    meta: dict[str, Any] | None = None


class Constraint(Struct, gc=False):
    expression: str | None = None


class ManifestColumn(Labelled, gc=False):
    name: str = ""
    description: str | None = None
    data_type: str | None = None
    config: Labelled | None = None
    policy_tags: list[str] | None = None
    column_mask: Any = None
    constraints: list[Constraint] | None = None


class DependsOn(Struct, gc=False):
    nodes: list[str] = []


class InjectedCte(Struct, gc=False):
    sql: str | None = None


class DeferRelation(Struct, gc=False):
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    compiled_code: str | None = None


class GenericTest(Struct, gc=False):
    name: str = ""
    kwargs: dict[str, Any] = {}


class ManifestNode(Struct, kw_only=True, gc=False):
    """An entry of `nodes` or of `sources`."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str = ""
    original_file_path: str = ""
    patch_path: str | None = None
    fqn: list[str] = []
    tags: list[str] = []
    description: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    unrendered_database: str | None = None
    unrendered_schema: str | None = None
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    language: str | None = None
    group: str | None = None
    access: str | None = None
    config: Config = field(default_factory=Config)
    unrendered_config: UnrenderedConfig | None = None
    columns: dict[str, ManifestColumn] | None = None
    depends_on: DependsOn | None = None
    defer_relation: DeferRelation | None = None
    raw_code: str | None = None
    compiled_code: str | None = None
    extra_ctes: list[InjectedCte] | None = None
    test_metadata: GenericTest | None = None
    attached_node: str | None = None
    created_at: float = 0
    """When dbt last parsed it."""


class ExposureOwner(Struct, gc=False):
    name: str | None = None
    email: str | list[str] | None = None


class ManifestExposure(Struct, gc=False):
    name: str
    owner: ExposureOwner = field(default_factory=ExposureOwner)
    depends_on: DependsOn = field(default_factory=DependsOn)


class Metadata(Struct):
    dbt_schema_version: str = ""
    dbt_version: str = ""
    adapter_type: str | None = None
    project_name: str | None = None


class Manifest(SemanticLayer, Struct):
    metadata: Metadata
    nodes: dict[str, ManifestNode]
    sources: dict[str, ManifestNode] = {}
    functions: dict[str, ManifestNode] = {}
    """Decoding adds these to `nodes`."""
    exposures: dict[str, ManifestExposure] = {}
    macros: Raw = Raw(b"{}")
    """Only hooks need them, and few projects have hooks."""
    content: bytes = b"{}"
    """The whole file, for Jinja that reads `graph`, `model` or `config`."""


def decode_manifest(content: bytes, name: object) -> Manifest:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GroundedError(f"{name} is not a dbt manifest: {error}. Run `dbt compile`.") from None
    manifest.content = content
    manifest.nodes |= manifest.functions
    if manifest.metadata.dbt_version.startswith("2."):
        _as_dbt_1_has_it(manifest)
    return manifest


def _as_dbt_1_has_it(manifest: Manifest) -> None:
    ephemeral = {id_ for id_, node in manifest.nodes.items() if node.config.materialized == "ephemeral"}
    for node in (*manifest.nodes.values(), *manifest.sources.values()):
        # dbt 2 copies a table's tags to its columns. A column's own are in its `config`.
        for column in (node.columns or {}).values():
            column.tags = None
        # It also wraps a model in its ephemeral parents, and does not list them.
        if node.compiled_code and node.depends_on and not ephemeral.isdisjoint(node.depends_on.nodes):
            wrapped = node.compiled_code.partition("\n--EPHEMERAL-SELECT-WRAPPER-START\nselect * from (\n")[2]
            query, found, rest = wrapped.rpartition("\n--EPHEMERAL-SELECT-WRAPPER-END\n)")
            if found and not rest.strip():
                node.compiled_code = query


def read_manifest(file: Path) -> Manifest:
    if not file.is_file():
        raise GroundedError(f"There is no manifest at {file}. Run `dbt compile`, or pass --manifest.")
    return decode_manifest(file.read_bytes(), file)
