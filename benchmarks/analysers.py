"""Each tool that is compared, set up the way that suits it best. Only `run` is timed."""

import logging
import os
from typing import Any, NamedTuple

import sqlglot
from workloads import Workload

from dbt_grounded.common.names import FieldPath


class Outcome(NamedTuple):
    origins: dict[str, set[FieldPath]] | None
    """The inputs of each output column, in order. None when the tool gave up."""
    alarm: bool = False
    """It says that a name does not resolve."""


class Parser:
    """The floor: `sqlglot.parse_one` as it comes."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        logging.disable()

    def run(self, sql: str) -> Any:
        return sqlglot.parse_one(sql, dialect=self.workload.dialect)

    def read(self, result: Any) -> Outcome:
        return Outcome(None)

    def failed(self, error: Exception) -> Outcome:
        return Outcome(None)


class Grounded(Parser):
    def __init__(self, workload: Workload) -> None:
        from dbt_grounded.sql.analyse import analyse
        from dbt_grounded.sql.facts import Column, Context, Shape

        def columns(paths: dict[str, str], prefix: str = "") -> tuple[Column, ...]:
            nested = {path: type_ for path, type_ in paths.items() if path.count(".") > prefix.count(".")}
            return tuple(
                Column(path.removeprefix(prefix), columns(nested, f"{path}."))
                for path in paths
                if path.startswith(prefix) and path not in nested
            )

        super().__init__(workload)
        self.analyse = analyse
        self.context = Context(workload.dialect, workload.database, workload.schema)
        self.shapes = {relation: Shape(columns(paths)) for relation, paths in workload.tables.items()}

    def run(self, sql: str) -> Any:
        return self.analyse(sql, self.context, lambda relation: self.shapes.get(relation.folded()))

    def read(self, result: Any) -> Outcome:
        def origins(output: Any) -> set[FieldPath]:
            own = {(result.tables[flow.table].name.lower(), *flow.path) for flow in output.flows}
            return own.union(*map(origins, output.fields))

        if result.failure or result.gaps:
            return Outcome(None, bool(result.mistakes))
        outputs = result.results[-1].columns
        return Outcome({output.name.lower(): origins(output) for output in outputs}, bool(result.mistakes))


class Lineage(Parser):
    """sqlglot's `qualify`, then `lineage` of all columns at once, with one scope and no copies."""

    def __init__(self, workload: Workload) -> None:
        from sqlglot.lineage import lineage
        from sqlglot.optimizer.qualify import qualify
        from sqlglot.optimizer.scope import build_scope
        from sqlglot.schema import MappingSchema

        super().__init__(workload)
        self.steps = qualify, build_scope, lineage
        tables: dict[str, Any] = {}
        for (database, schema, name), paths in workload.tables.items():
            columns = {path: type_ for path, type_ in paths.items() if "." not in path}
            tables.setdefault(database, {}).setdefault(schema, {})[name] = columns
        self.known = {"schema": MappingSchema(tables, dialect=workload.dialect), "dialect": workload.dialect}

    def run(self, sql: str) -> Any:
        qualify, build_scope, lineage = self.steps
        place = {"catalog": self.workload.database, "db": self.workload.schema}
        tree = qualify(super().run(sql), quote_identifiers=False, **place, **self.known)
        return lineage(None, tree, scope=build_scope(tree), trim_selects=False, copy=False, **self.known)

    def read(self, result: Any) -> Outcome:
        def origins(root: Any) -> set[FieldPath]:
            leaves = (node for node in root.walk() if isinstance(node.source, sqlglot.exp.Table))
            return {(leaf.source.name, leaf.name.rpartition(".")[2].strip('"')) for leaf in leaves}

        return Outcome({name.lower(): origins(node) for name, node in result.items()})

    def failed(self, error: Exception) -> Outcome:
        return Outcome(None, alarm=isinstance(error, sqlglot.errors.OptimizeError))


class DataHub(Parser):
    """DataHub's `sqlglot_lineage`. It does not check names, so it raises no alarms."""

    def __init__(self, workload: Workload) -> None:
        os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
        from datahub.sql_parsing.schema_resolver import SchemaResolver
        from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage

        super().__init__(workload)
        self.lineage = sqlglot_lineage
        self.resolver = SchemaResolver(platform=workload.dialect)
        for relation, paths in workload.tables.items():
            urn = f"urn:li:dataset:(urn:li:dataPlatform:{workload.dialect},{relation},PROD)"
            columns = {path: type_ for path, type_ in paths.items() if "." not in path}
            self.resolver.add_raw_schema_info(urn, columns)

    def run(self, sql: str) -> Any:
        return self.lineage(sql, self.resolver, self.workload.database, self.workload.schema)

    def read(self, result: Any) -> Outcome:
        def origin(upstream: Any) -> FieldPath:
            return (upstream.table.split(",")[1].rpartition(".")[2], *upstream.column.lower().split("."))

        if result.debug_info.error or result.column_lineage is None:
            return Outcome(None)
        lineage = result.column_lineage
        return Outcome({edge.downstream.column.lower(): set(map(origin, edge.upstreams)) for edge in lineage})


TOOLS = {"parse": Parser, "grounded": Grounded, "lineage": Lineage, "datahub": DataHub}
