"""A Python file may be an Airflow DAG, a PySpark job, or both."""

import ast
import warnings
from collections.abc import Iterable

from dbt_grounded.project.files.airflow import Airflow
from dbt_grounded.project.files.constants import Constants, Names, Value
from dbt_grounded.project.files.embedded import EmbeddedScript, Source
from dbt_grounded.project.files.pyspark import PySpark
from dbt_grounded.project.files.text import UnknownError
from dbt_grounded.project.files.walk import Walk


def scripts(sources: Iterable[Source]) -> list[EmbeddedScript]:
    return [script for source in sources for script in _parsed(source)]


def _parsed(source: Source) -> list[EmbeddedScript]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes such as `\d`, which SQL is full of.
            return _scripts(source, ast.parse(source.code))
    except SyntaxError as error:
        offset = sum(len(line) + 1 for line in source.code.split("\n")[: (error.lineno or 1) - 1])
        problem = UnknownError(f"is in a file that is not valid Python: {error.msg}", offset)
    except (ValueError, RecursionError, MemoryError) as error:
        problem = UnknownError(f"is in a file that cannot be read as Python: {error}", 0)
    return [EmbeddedScript(source.path.stem, source, [problem])]


def _scripts(source: Source, tree: ast.Module) -> list[EmbeddedScript]:
    constants = Constants(source.code)
    walk = Walk(tree, constants, source.path)
    airflow, spark = Airflow(source, constants, walk), PySpark(source, tree, constants, walk)

    def visit(node: ast.AST, names: Names) -> Value | None:
        return spark.visit(node, names) or airflow.visit(node, names)

    walk.run(visit)
    return [*airflow.scripts(), *spark.scripts()]
