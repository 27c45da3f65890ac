"""Verifies a project, and records each verdict with fingerprints of what it depends on.

A node's entry in the lock has its `status` and these fields, which macros/lock/problems.sql compares:

    own     a digest of its code, configuration and labels
    facts   a digest of its columns and labels, which its children's verdicts depend on
    uses    the keys of the macros, packages and variables that it may depend on
    seal    a digest of those, of the policy, and of its parents' `facts`

Grants differ by target, so they are listed instead, for macros/lock/grants.sql:

    everyone   the names for everyone, such as `public`, that it is granted to
    readers    if `allow` limits who may read it, the roles that may
"""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_grounded.commands.lock.file import VERSION, Lock
from dbt_grounded.commands.lock.fingerprint import GraphNode, digest, listed, node_digest, policy_digest, seal
from dbt_grounded.commands.lock.inputs import LockInputs
from dbt_grounded.commands.lock.uses import Uses
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report, Verdict
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.loading import catalog_for
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.access import is_everyone
from dbt_grounded.project.config import project_vars
from dbt_grounded.project.manifest.engine import is_our_hook
from dbt_grounded.project.model import OUR_PACKAGE, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Allow, Declassify, Settings
from dbt_grounded.reports.outages import refuse_outages
from dbt_grounded.rules.sensitive_output import holding
from dbt_grounded.sql.facts import Column

_OUR_TEST = f"test.{OUR_PACKAGE}.grounded_lock"
_HIDES_LABELS = ("unknown-table", "unverifiable")
"""A model with one of these errors passes on unknown labels, so its children cannot pass either."""


def make_lock(
    inputs: LockInputs, progress: Callable[[list[Node]], Iterable[Node]] = iter
) -> tuple[Lock, Report]:
    """DBT_GROUNDED is ignored, because the lock is still in use after the emergency is over."""
    project, settings, config = inputs.project, inputs.settings, inputs.config
    today = datetime.now(UTC).date()
    gated = _gated(project)
    catalog = catalog_for(settings, project.directory, project.dialect)
    seeds = [id_ for id_, node in project.nodes.items() if node.kind == "seed"]
    verifier = Verifier(project, catalog, settings, selected={*gated, *seeds}, today=today)
    report = verifier.verify(progress)
    refuse_outages(report, "the lock was not changed")

    policy = project_vars(config)["grounded"] or {}
    selectors = {key for entry in listed(policy.get("allow")) for key in entry}
    uses = Uses(inputs.macros, project.name, project.dialect, config["vars"])
    read = (table.node.id for id_ in gated for table in verifier.trace(id_).inputs if table.node)
    deadlines = _deadlines(verifier)
    # A seed without hooks needs an entry of its own only if it fails, now or later.
    failing = (id_ for id_ in seeds if verifier.verdict(id_).blocked or id_ in deadlines)
    granted = (id_ for id_ in seeds if _grant_fields(verifier, id_))
    nodes = _with_ancestors([*gated, *read, *failing, *granted], inputs)
    unusable: dict[str, str] = {}
    lines: dict[str, dict[str, Any]] = {}
    for node in nodes:
        own = node_digest(inputs.graph[node.id], selectors, project.name, inputs.graph)
        line: dict[str, Any] = {"status": "pass", "own": own, "facts": own}
        if node.kind != "source":
            verdict = verifier.verdict(node.id)
            line |= _verdict_fields(verdict, verifier.trace(node.id), unusable)
            line["reads"] = sorted(_read_by(verifier.trace(node.id)) - {*_parents(inputs.graph[node.id])})
            days = filter(None, (_allowed_until(verdict, settings), deadlines.get(node.id)))
            line["expires"] = str(min(days, default=""))
        if node.kind == "seed":
            line["checksums"] = _checksums(project.directory / node.file, inputs.graph[node.id]["checksum"])
        line["uses"] = uses.of(inputs.graph[node.id])
        lines[node.id] = {key: value for key, value in line.items() if value}
        if node.kind != "source":
            lines[node.id] |= _grant_fields(verifier, node.id)

    used = {*uses.everywhere, *(key for line in lines.values() for key in line.get("uses", ()))}
    lock: Lock = {
        "version": VERSION,
        "policy": policy_digest(policy),
        "dispatch": digest(config.get("dispatch") or []),
        "everywhere": uses.everywhere,
        **uses.lines(used),
        **lines,
    }
    if settings.lock.max_age_days:  # A date causes merge conflicts, so it is written only if needed.
        lock["checked"] = today.isoformat()
    for node in nodes:
        parents = (*_parents(inputs.graph[node.id]), *lines[node.id].get("reads", ()))
        lines[node.id]["seal"] = seal(lines[node.id], parents, lock)
    if inputs.manifest and any(key.startswith("variable.") for key in used):
        _refuse_stale_variables(project.directory, inputs.manifest)
    return lock, replace(report, notices=(*report.notices, *_setup_warnings(inputs)))


def _gated(project: Project) -> list[str]:
    """Every node that runs SQL, except the dbt package's own test and hooks."""
    return [
        id_
        for id_, node in project.nodes.items()
        if node.runs_sql and id_ != _OUR_TEST and not (node.kind == "operation" and is_our_hook(node.code))
    ]


def _parents(node: GraphNode) -> list[str]:
    """As Jinja sees them. The pipeline reads another project's model as a source, without its parents."""
    return [id_ for id_ in (node.get("depends_on") or {}).get("nodes", ()) if not id_.startswith("function.")]


def _with_ancestors(ids: list[str], inputs: LockInputs) -> list[Node]:
    """Parents come first."""
    nodes = {node.id: node for node in inputs.project.ancestry(ids) if node.kind != "function"}
    above = {id_ for each in nodes for id_ in _parents(inputs.graph[each])} & inputs.project.nodes.keys()
    missing = sorted(above - nodes.keys())
    return _with_ancestors([*missing, *ids], inputs) if missing else list(nodes.values())


def _verdict_fields(verdict: Verdict, trace: Trace, unusable: dict[str, str]) -> dict[str, Any]:
    """`unusable` maps each node that children cannot build on to the node at fault. It is updated here."""
    node = trace.node
    errors = [finding for finding in verdict.findings if finding.severity == "error"]
    why = f"{errors[0].summary.rstrip('.')} ({errors[0].rule})" if errors else ""
    if culprit := next((unusable[parent] for parent in node.parents if parent in unusable), ""):
        unusable[node.id] = culprit
        why = why or f"its ancestor `{culprit}` failed"
    elif any(node.ephemeral or finding.rule in _HIDES_LABELS for finding in errors):
        unusable[node.id] = node.title
    from_catalog = (table for table in trace.inputs if not table.node or table.node.kind == "source")
    facts = [
        _facts(trace.table),
        node.id in unusable,
        sorted({digest(_facts(table)) for table in from_catalog}),
    ]
    return {
        "status": "fail" if why else "pass",
        "why": why,
        "expires": "",
        "facts": digest(facts),
    }


def _read_by(trace: Trace) -> set[str]:
    """This includes what dbt's graph lacks: models read by their table name, and joined semantic models."""
    nodes = (table.node for table in trace.inputs if table.node and table.node.kind != "function")
    return {node.id for node in nodes} - {trace.node.id}


def _grant_fields(verifier: Verifier, id_: str) -> dict[str, list[str]]:
    """A role in `readers` is listed even if this target does not grant to it, since another may."""
    trace, policy = verifier.trace(id_), verifier.policy
    node, fields = trace.node, {}
    if everyone := sorted({each.lower() for each in node.grantees if is_everyone(each)}):
        fields["everyone"] = everyone
    named = [entry.readers for entry in policy.entries_for(node).values() if entry.readers is not None]
    held = [holding(trace, each) for each in trace.arrivals if named and not each.target and not each.use]
    if held and not node.ephemeral and not node.is_semantic:
        roles = {each.lower() for each in chain(node.grantees, *named) if not is_everyone(each)}
        permitted = [role for role in roles if all(policy.may_read(node, each, role) for each in held)]
        # One that is granted without permission has been judged too, and the verdict says how.
        fields["readers"] = sorted({*permitted, *roles.intersection(map(str.lower, node.grantees))})
    return fields


def _facts(table: Table) -> list[object]:
    """What children's verdicts depend on. While this is unchanged, so are their entries."""
    taints = sorted(table.taints.pairs())
    shape = table.shape and [_outline(table.shape.columns), table.shape.open]
    return [shape, taints, bool(table.uncertainties), *map(_facts, table.created.values())]


def _outline(columns: Iterable[Column]) -> list[object]:
    """Only names are used, so that adding a field to our column type does not make every lock stale."""
    return [[column.name, _outline(column.fields)] for column in columns]


def _deadlines(verifier: Verifier) -> dict[str, date]:
    """The last day on which each node passes, for those that fail once an entry or a grace period ends."""
    project, catalog, settings = verifier.project, verifier.catalog, verifier.settings
    # Several entries with `origins` may cover one finding together, and its waiver names only the last.
    entries: tuple[Allow | Declassify, ...] = (
        *settings.declassify,
        *(entry for entry in settings.allow if entry.origins or entry.readers),
    )
    findings = (finding for id_ in verifier.selected for finding in verifier.verdict(id_).findings)
    days = set(filter(None, (*(each.expires for each in entries), *(each.grace_until for each in findings))))
    passing = [id_ for id_ in verifier.selected if not verifier.verdict(id_).blocked]
    deadlines: dict[str, date] = {}
    for day in sorted(day for day in days if verifier.today <= day < date.max):
        later = Verifier(
            project, catalog, settings, selected=verifier.selected, today=day + timedelta(days=1)
        )
        deadlines |= {id_: day for id_ in passing if id_ not in deadlines and later.verdict(id_).blocked}
    return deadlines


def _allowed_until(verdict: Verdict, settings: Settings) -> date | None:
    waivers = {finding.waiver for finding in verdict.waived if finding.severity == "error"}
    entries = (entry for index, entry in enumerate(settings.allow) if f"allow[{index}]" in waivers)
    return min((entry.expires for entry in entries if entry.expires), default=None)


def _checksums(file: Path, reported: dict[str, str]) -> list[str]:
    """Jinja sees a seed's header only through dbt's checksum of the file, which depends on line endings."""
    if reported["name"] != "sha256":  # dbt does not hash a large seed.
        return []
    text = file.read_bytes().strip().replace(b"\r\n", b"\n") if file.is_file() else b""
    checksums = [sha256(form).hexdigest() for form in (text, text.replace(b"\n", b"\r\n"))]
    return checksums if reported["checksum"] in checksums else [reported["checksum"]]


def _refuse_stale_variables(directory: Path, manifest: Path) -> None:
    """Otherwise the lock would pair the variables' new values with SQL compiled from the old ones."""
    if (directory / "dbt_project.yml").stat().st_mtime > manifest.stat().st_mtime:
        raise GroundedError(f"dbt_project.yml has changed since {manifest} was compiled. Run `dbt compile`.")


def _setup_warnings(inputs: LockInputs) -> list[str]:
    if not any(macro.package == OUR_PACKAGE for macro in inputs.macros):
        return [
            "NOTHING ENFORCES THIS LOCK YET. Add the package `grounded` to packages.yml, and run `dbt deps`."
        ]
    if (hooks := listed(inputs.config.get("on-run-start"))) and not is_our_hook(str(hooks[0])):
        return [
            "Without the plugin, dbt runs this project's `on-run-start` before the lock is checked. "
            'To gate that too, make "{{ grounded.enforce_lock() }}" its first entry.'
        ]
    return []
