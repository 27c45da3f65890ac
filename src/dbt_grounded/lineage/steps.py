"""The expressions that a model's columns pass through."""

from dataclasses import replace

import msgspec

from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.sql.facts import Context


def with_steps(trace: Trace, context: Context) -> Trace:
    """Cached analyses hold no expressions, so the model's SQL is analysed again."""
    context = msgspec.structs.replace(context, keep_steps=True)

    def again(script: AnalysedScript) -> AnalysedScript:
        from dbt_grounded.sql.analyse import analyse

        shapes = {
            name: table.shape for name, table in zip(script.analysis.tables, script.inputs, strict=True)
        }
        return msgspec.structs.replace(script, analysis=analyse(script.sql, context, shapes.__getitem__))

    return replace(trace, scripts=tuple(map(again, trace.scripts)))
