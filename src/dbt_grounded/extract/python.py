"""A Python file may be an Airflow DAG, a PySpark job, or both."""

import ast
import warnings
from collections.abc import Iterable

from dbt_grounded.extract.airflow import Airflow
from dbt_grounded.extract.constants import Constants, Names, Value
from dbt_grounded.extract.embedded import Script, Source
from dbt_grounded.extract.pyspark import PySpark
from dbt_grounded.extract.text import UnknownError
from dbt_grounded.extract.walk import Walk


def scripts(sources: Iterable[Source]) -> list[Script]:
    return [script for source in sources for script in _parsed(source)]


def _parsed(source: Source) -> list[Script]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes such as `\d`, which SQL is full of.
            return _scripts(source, ast.parse(source.code))
    except SyntaxError as error:
        offset = sum(len(line) + 1 for line in source.code.split("\n")[: (error.lineno or 1) - 1])
        problem = UnknownError(f"is in a file that is not valid Python: {error.msg}", offset)
    except (ValueError, RecursionError, MemoryError) as error:
        problem = UnknownError(f"is in a file that cannot be read as Python: {error}", 0)
    return [Script(source.path.stem, source, [problem])]


def _scripts(source: Source, tree: ast.Module) -> list[Script]:
    constants = Constants(source.code)
    walk = Walk(tree, constants, source.path)
    airflow, spark = Airflow(source, constants, walk), PySpark(source, tree, constants, walk)

    def visit(node: ast.AST, names: Names) -> Value | None:
        return spark.visit(node, names) or airflow.visit(node, names)

    walk.run(visit)
    return [*airflow.scripts(), *spark.scripts()]
