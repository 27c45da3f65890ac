"""The gates. They read the catalog directly, and trust nothing that a tool or a language model said."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.agents.generate.contract import Contract, QueryResult, violations
from dbt_grounded.agents.generate.draft_project import Draft, DraftProject
from dbt_grounded.agents.generate.empty_database import empty_database
from dbt_grounded.agents.generate.results import GateResult, Violation
from dbt_grounded.agents.generate.runtime import MOST_ROWS, QueryError, Runner
from dbt_grounded.agents.generate.statement import input_names, runnable_sql
from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.impact.admission import BREAKING
from dbt_grounded.impact.assess import assess_model
from dbt_grounded.sql.dialects import DIALECTS
from dbt_grounded.sql.effects import only_reads
from dbt_grounded.sql.parsing.tokens import tokenize, word

_SCHEMA_RULES = (*BREAKING, "unverifiable")
_MORE_THAN_A_QUERY = re.compile(r";|\( (delete|insert|merge|update) (?!\()")
_NO_DATABASE = "there is no database: pass --duckdb or --run-with-dbt"


def judge(
    draft_project: DraftProject, draft: Draft, runner: Runner | None, contract: Contract | None
) -> tuple[GateResult, ...]:
    """The schema, runtime, contract and governance gates, and for an edit the readers gate."""
    schema = GateResult.of("schema", list(_schema_violations(draft_project, draft)))
    resolves = schema.status == "pass"
    governance = GateResult.of("governance", list(_policy_violations(draft_project, draft.verdict)))
    if not resolves and not governance.violations:
        reason = "labels cannot be followed until the schema passes"
        governance = GateResult("governance", "skipped", reason=reason)
    if runner:
        runtime, result = _run(draft_project, draft, runner, resolves and not governance.violations)
        if result and not (contract and contract.expects_no_rows):
            runtime = _refuse_empty_result(draft_project, draft, runner, result) or runtime
    else:
        runtime, result = _bind(draft_project, draft, resolves), None
    others_failed = "fail" in (schema.status, runtime.status, governance.status)
    checked = _check_contract(contract, result, draft.verdict if resolves else None, others_failed)
    gates = (schema, runtime, checked, governance)
    is_edit = draft.trace.node.id in draft_project.project.nodes
    return (*gates, _check_readers(draft_project, draft, resolves)) if is_edit else gates


def _schema_violations(draft_project: DraftProject, draft: Draft) -> Iterator[Violation]:
    """An invented name fails here even if `allow` or `rules` would accept it in a person's model."""
    verdict, own = draft.verdict, draft.trace.node.relation
    # An incremental model reads its own table, but only in the branch after the first.
    first_build = draft.trace.scripts[:1]
    if draft.problems:
        yield from (Violation(problem=problem) for problem in draft.problems)
    elif findings := [each for each in (*verdict.findings, *verdict.waived) if each.rule in _SCHEMA_RULES]:
        for finding in findings:
            yield Violation(problem=finding.summary, nearest=finding.suggestions)
    elif verdict.score < 1:
        yield Violation(problem="not every name could be verified")
    elif not _is_one_query(draft_project, draft):
        yield Violation(problem="it is not one read-only query")
    elif any(script.result and script.result.open for script in draft.trace.scripts):
        yield Violation(problem="not every output column can be named")
    elif not verdict.references.get("verified"):
        yield Violation(problem="it reads no table of the catalog")
    elif any(own.folded() in table.names for script in first_build for table in script.inputs):
        yield Violation(problem=f"it reads `{own}`, which building it would replace")
    elif any(
        draft.trace.node.id in above.parents
        for above in draft_project.project.ancestry(draft.trace.node.parents)
    ):
        yield Violation(problem="it reads a model that depends on it")
    else:
        # DuckDB renames a repeated column, and other warehouses refuse to store it.
        for name, times in Counter(map(str.lower, verdict.columns)).items():
            if times > 1:
                yield Violation(problem="several columns have this name", output_column=name)


def _is_one_query(draft_project: DraftProject, draft: Draft) -> bool:
    grammar = DIALECTS[draft_project.verifier.graph.context.dialect].grammar
    keywords = (" ".join(map(word, tokenize(sql, grammar))) for sql in draft.trace.compiled.queries)
    returns_rows = any(script.result for script in draft.trace.scripts)
    return returns_rows and not any(map(_MORE_THAN_A_QUERY.search, keywords))


def _policy_violations(draft_project: DraftProject, verdict: Verdict) -> Iterator[Violation]:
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
    draft_project: DraftProject, draft: Draft, runner: Runner, passed: bool
) -> tuple[GateResult, QueryResult | None]:
    sql = runnable_sql(draft_project.verifier, draft.trace)
    if not (runner.sandboxed or passed):
        reason = "SQL that failed a gate is not sent to the warehouse"
    elif not (runner.sandboxed or _is_read_only(draft_project, sql)):
        reason = "it calls a function that may write, so it is not sent to the warehouse"
    else:
        try:
            result = runner.run(sql)
        except QueryError as error:
            return GateResult.of("runtime", [Violation(problem=str(error))]), None
        return GateResult("runtime", "pass", rows=len(result.rows)), result
    return GateResult("runtime", "skipped", reason=reason), None


def _is_read_only(draft_project: DraftProject, sql: str) -> bool:
    """The project's masking functions are trusted like built-in ones."""
    context = draft_project.verifier.graph.context
    for name in context.masking_functions:
        sql = re.sub(rf"(?<![\w.$]){re.escape(name)}\(", "coalesce(", sql, flags=re.IGNORECASE)
    return only_reads(sql, context.dialect)


def _refuse_empty_result(
    draft_project: DraftProject, draft: Draft, runner: Runner, result: QueryResult
) -> GateResult | None:
    """A filter on a value that does not occur gives no rows, or one row of NULLs if the query aggregates."""
    if len(result.rows) > 1 or any(value is not None for row in result.rows for value in row):
        return None
    names = input_names(draft_project.verifier, draft.trace)
    probes = (
        f"select {n} as n from (select 1 as one from {name}) rows_{n} having count(*) = 0"
        for n, name in enumerate(names)
    )
    try:
        empty = [names[int(row[0])] for row in runner.run(" union all ".join(probes)).rows]
    except QueryError:
        empty = []
    problem = "it returns only NULLs" if result.rows else "it returns no rows"
    if empty:
        reason = f"{problem}, which proves nothing while {empty[0]} is empty"
        return GateResult("runtime", "skipped", reason=reason, rows=len(result.rows))
    violation = Violation(problem=f"{problem}, although its inputs have rows: check its filters and joins")
    return GateResult("runtime", "fail", (violation,), rows=len(result.rows))


def _bind(draft_project: DraftProject, draft: Draft, resolves: bool) -> GateResult:
    """With no database, DuckDB can still reject a wrong type, function or GROUP BY."""
    verifier = draft_project.verifier
    if not resolves or verifier.graph.context.dialect != "duckdb":
        return GateResult("runtime", "skipped", reason=_NO_DATABASE)
    database = empty_database(verifier, draft.trace)
    try:
        database.run(
            " union all ".join(f"select 1 from {each}" for each in input_names(verifier, draft.trace))
        )
    except QueryError:
        reason = f"its inputs' types are not all known, and {_NO_DATABASE}"
        return GateResult("runtime", "skipped", reason=reason)
    try:
        database.run(runnable_sql(verifier, draft.trace))
    except QueryError as error:
        return GateResult.of("runtime", [Violation(problem=str(error))])
    return GateResult("runtime", "skipped", reason=f"it runs on empty tables, but {_NO_DATABASE}")


def _check_contract(
    contract: Contract | None, result: QueryResult | None, verdict: Verdict | None, others_failed: bool
) -> GateResult:
    """`verdict` gives the column names, which can be checked without rows."""
    if not contract:
        return GateResult("contract", "skipped", reason="no --contract was given")
    known = result or QueryResult([], [], partial=True)
    if columns := known.columns or list(verdict.columns if verdict else ()):
        found = list(violations(contract, replace(known, columns=columns)))
        if found or not (known.partial and contract.needs_rows):
            return GateResult.of("contract", found)
    cause = f"the result has more than {MOST_ROWS:,} rows" if result else "the query did not run on data"
    if others_failed:
        return GateResult("contract", "skipped", reason=cause)
    return GateResult("contract", "fail", reason=f"it could not be checked, because {cause}")


def _check_readers(draft_project: DraftProject, draft: Draft, resolves: bool) -> GateResult:
    if not resolves:
        return GateResult("readers", "skipped", reason="readers cannot be checked until the schema passes")
    project, node = draft_project.project, draft.trace.node
    impact = assess_model(project, draft_project.catalog, draft_project.settings, node, draft.trace.compiled)
    problems = [f"it breaks `{model.name}`: {cause}" for model in impact.broken for cause in model.causes]
    problems += (
        f"it breaks `{reader.name}`: {finding.summary}"
        for reader in impact.new.models
        for finding in reader.findings
        if reader.id != node.id and finding.severity == "error"
    )
    gone = project.column_tests.get(node.id, {}).keys() - set(map(str.lower, draft.verdict.columns))
    problems += (f"it removes the column `{name}`, which has tests in YAML" for name in sorted(gone))
    return GateResult.of("readers", [Violation(problem=problem) for problem in problems])
