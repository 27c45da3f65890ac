"""The four gates. They read the catalog directly: nothing that a tool or a language model said counts."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.agents.generate.contract import Contract, Rows, violations
from dbt_grounded.agents.generate.draft_project import Draft, DraftProject
from dbt_grounded.agents.generate.results import GateResult, Violation
from dbt_grounded.agents.generate.runtime import MOST_ROWS, QueryError, Runner
from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.impact.admission import BREAKING
from dbt_grounded.sql.dialects import DIALECTS
from dbt_grounded.sql.effects import only_reads
from dbt_grounded.sql.parsing.tokens import tokenize, word

_SCHEMA_RULES = (*BREAKING, "unverifiable")
_MORE_THAN_A_QUERY = re.compile(r";|\( (delete|insert|merge|update) (?!\()")


def judge(
    draft_project: DraftProject, draft: Draft, runner: Runner | None, contract: Contract | None
) -> tuple[GateResult, ...]:
    sql = next(iter(draft.trace.compiled.queries), "")
    schema = GateResult.of("schema", list(_unresolved(draft_project, draft, sql)))
    governance = GateResult.of("governance", list(_forbidden(draft_project, draft.verdict)))
    if schema.violations and not governance.violations:
        governance = GateResult(
            "governance", "skipped", reason="labels cannot be followed until the schema passes"
        )
    runtime, result = _run(draft_project, runner, sql, schema.status == governance.status == "pass")
    if not result and schema.status == "pass":  # The columns' names can be judged without running.
        result = Rows([], [], partial=True)
    return schema, runtime, _kept(contract, result, draft.verdict), governance


def _kept(contract: Contract | None, result: Rows | None, verdict: Verdict) -> GateResult:
    if not contract:
        return GateResult("contract", "skipped", reason="no --contract was given")
    if result:
        found = list(violations(contract, replace(result, columns=result.columns or list(verdict.columns))))
        if found or not result.partial:
            return GateResult.of("contract", found)
    reason = (
        f"the result has more than {MOST_ROWS:,} rows" if result and result.rows else "the query did not run"
    )
    return GateResult("contract", "skipped", reason=reason)


def _unresolved(draft_project: DraftProject, draft: Draft, sql: str) -> Iterator[Violation]:
    """Waivers and severities are for people's models: an invented name fails here whatever they say."""
    verdict, own = draft.verdict, draft.trace.node.relation
    if findings := [each for each in (*verdict.findings, *verdict.waived) if each.rule in _SCHEMA_RULES]:
        for finding in findings:
            yield Violation(problem=finding.summary, nearest=finding.suggestions)
    elif verdict.score < 1:
        yield Violation(problem="not every name could be verified")
    elif not _is_one_query(draft_project, draft, sql):
        yield Violation(problem="it is not one read-only query")
    elif any(script.result and script.result.open for script in draft.trace.scripts):
        yield Violation(problem="not every output column can be named")
    elif not verdict.references.get("verified"):
        yield Violation(problem="it reads no table of the catalog")
    elif any(own.folded() in table.names for script in draft.trace.scripts for table in script.inputs):
        yield Violation(problem=f"it reads `{own}`, which building it would replace")
    else:
        # DuckDB renames a repeated column, and other warehouses refuse to store it.
        for name, times in Counter(map(str.lower, verdict.columns)).items():
            if times > 1:
                yield Violation(problem="several columns have this name", output_column=name)


def _is_one_query(draft_project: DraftProject, draft: Draft, sql: str) -> bool:
    tokens = tokenize(sql, DIALECTS[draft_project.verifier.context.dialect].grammar)
    returns_rows = any(script.result for script in draft.trace.scripts)
    return returns_rows and not _MORE_THAN_A_QUERY.search(" ".join(map(word, tokens)))


def _forbidden(draft_project: DraftProject, verdict: Verdict) -> Iterator[Violation]:
    for finding in verdict.findings:
        if finding.severity != "error" or finding.rule in _SCHEMA_RULES:
            continue
        for origin in finding.origins or [""]:
            yield Violation(
                problem=finding.summary,
                output_column=finding.name if origin else "",
                source_column=origin,
                classification=finding.classification,
                allowed_actions=_actions(draft_project, finding),
            )


def _actions(draft_project: DraftProject, finding: Finding) -> tuple[str, ...]:
    if finding.rule != "sensitive-output":
        return (finding.fix,)
    own = draft_project.settings.all_classifications()[finding.classification].masking_functions
    return ("drop", *(f"mask with {name}()" for name in (*draft_project.settings.masking_functions, *own)))


def _run(
    draft_project: DraftProject, runner: Runner | None, sql: str, passed: bool
) -> tuple[GateResult, Rows | None]:
    if not runner:
        reason = "there is no database: pass --duckdb or --run-with-dbt"
    elif not (runner.sandboxed or passed):
        reason = "SQL that failed a gate is not sent to the warehouse"
    elif not (runner.sandboxed or _surely_reads(draft_project, sql)):
        reason = "it calls a function that may write, so it is not sent to the warehouse"
    else:
        try:
            return GateResult("runtime", "pass"), runner.run(sql)
        except QueryError as error:
            return GateResult.of("runtime", [Violation(problem=str(error))]), None
    return GateResult("runtime", "skipped", reason=reason), None


def _surely_reads(draft_project: DraftProject, sql: str) -> bool:
    """The project vouches for its masking functions, so they count as a built-in one."""
    context = draft_project.verifier.context
    for name in context.masking_functions:
        sql = re.sub(rf"(?<![\w.$]){re.escape(name)}\(", "coalesce(", sql, flags=re.IGNORECASE)
    return only_reads(sql, context.dialect)
