"""A query reads a table or a column that is deprecated in DataHub.

The finding gives DataHub's note and the replacement. A column counts when it is named, or when a star
carries it to an output.

To make it an error:
    rules: {deprecated-input: error}
"""

from collections.abc import Iterator

from dbt_grounded.catalog.model import DeprecationNotice
from dbt_grounded.common.names import FieldPath
from dbt_grounded.findings import Finding, Spot
from dbt_grounded.lineage.trace import AnalysedScript
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    for index, script in enumerate(subject.trace.scripts):
        for number, table in enumerate(script.inputs):
            for dataset in table.datasets if table.node is not subject.trace.node else ():
                if dataset.deprecation:
                    spot = _first_read(index, script, number, ())
                    yield _finding(table.relation.name, f"table `{table.title}`", dataset.deprecation, spot)
                for field in dataset.fields:
                    if field.deprecation and (spot := _first_read(index, script, number, field.path)):
                        name = ".".join(field.path)
                        yield _finding(name, f"column `{name}` of `{table.title}`", field.deprecation, spot)


def _first_read(index: int, script: AnalysedScript, table: int, path: FieldPath) -> Spot | None:
    analysis = script.analysis
    for reference in analysis.references:
        if reference.table == table and (
            reference.path[: len(path)] == path if path else reference.kind == "table"
        ):
            return Spot(index, reference.offset, reference.end)
    outputs = (output for result in analysis.results for output in result.columns)
    carried = [(output.offset, flow) for output in outputs for flow in output.flows]
    for offset, flow in carried + [(use.offset, use.flow) for use in analysis.uses]:
        if flow.table == table and flow.path[: len(path)] == path:
            return Spot(index, offset)
    return None


def _finding(name: str, what: str, deprecation: DeprecationNotice, spot: Spot | None) -> Finding:
    note = " ".join(deprecation.note.split())
    return Finding(
        rule="deprecated-input",
        name=name,
        summary=f"{what} is deprecated" + (f": {note}" if note else ""),
        fix=f"Use `{deprecation.replacement}`."
        if deprecation.replacement
        else "Ask its owners what replaces it.",
        severity="warn",
        suggestions=(deprecation.replacement,) if deprecation.replacement else (),
        spot=spot,
    )
