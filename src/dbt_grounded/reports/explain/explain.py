"""Chooses the explanation that a name asks for."""

from inspect import cleandoc

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.table import Place
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.reports.explain.column import upstream
from dbt_grounded.reports.explain.downstream import downstream
from dbt_grounded.reports.explain.table import overview
from dbt_grounded.reports.explain.target import find_target, require_column
from dbt_grounded.reports.explain.wording import weighed
from dbt_grounded.reports.text import block, plain
from dbt_grounded.rules import RULES


def explain_rule(name: str) -> str:
    return f"{block(name)}\n\n{cleandoc(RULES[name].__doc__ or '')}\n"


def explain(
    project: Project, catalog: Catalog, settings: Settings, name: str, *, onward: bool = False
) -> str:
    """Explain where a table or a column comes from, or with `onward` where it goes."""
    subject = find_target(project, catalog, name).table
    ids = [] if isinstance(subject, Relation) else [subject.id]
    selected = None if onward else {node.id for node in project.ancestry(ids)}
    verifier = Verifier(project, catalog, settings, selected=selected)
    verifier.prefetch()
    text = explain_with(verifier, name, onward=onward)
    verifier.graph.save_analyses()
    return text


def explain_with(verifier: Verifier, name: str, *, onward: bool = False) -> str:
    subject, path = find_target(verifier.project, verifier.catalog, name)
    inputs = verifier.graph
    table = inputs.named(subject) if isinstance(subject, Relation) else inputs.table(subject)
    place = Place(table, path)
    if path or onward:
        require_column(table, path)
    if onward:
        blocks = list(downstream(verifier, place))
    else:
        blocks = list(upstream(verifier, place) if path else overview(verifier, table))
    blocks += _findings(verifier, place, onward)
    return "\n\n".join([*blocks, *map(plain, verifier.catalog.notices())]) + "\n"


def _findings(verifier: Verifier, place: Place, onward: bool) -> list[str]:
    """The findings about the column, and any that may make the explanation incomplete."""
    node = verifier.graph.builder(place.table)
    if onward:
        verdicts = (verifier.verdict(id_) for id_, each in verifier.project.nodes.items() if each.runs_sql)
        unverified = [v.name for v in verdicts if v.status == "unverified"]
        advice = [", ".join(unverified), "`dbt-grounded verify` says why."]
        return [block("These are unverified, so it may reach more", advice)] if unverified else []
    if not node:
        return []
    verdict = verifier.verdict(node.id)
    findings = [
        finding
        for finding in verdict.findings + verdict.waived
        if not place.path
        or finding.rule == "unverifiable"
        or finding.name.lower().split(".")[0] == place.path[0]
    ]
    return list(weighed(verdict, findings))
