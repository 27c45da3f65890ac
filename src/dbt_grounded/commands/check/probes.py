"""The probes, in order. Each takes the set-up and returns an outcome; a GroundedError is a failure."""

from collections import Counter
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import NamedTuple

from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.writeback import can_write
from dbt_grounded.commands.check import labels, resolution
from dbt_grounded.commands.check.outcome import ProbeOutcome, SkippedError
from dbt_grounded.commands.check.setup import Setup, has_dbt_core
from dbt_grounded.errors import GroundedError
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.project.config import emergency_switch, project_vars
from dbt_grounded.reports.wording import count


def dbt(_: Setup) -> ProbeOutcome:
    try:
        from dbt_grounded.plugin.internals import probe

        found = probe()
    except ImportError as error:
        if has_dbt_core():
            return ProbeOutcome("fail", f"dbt-core cannot be imported: {error}.")
        advice = "Install dbt-grounded where dbt Core runs. dbt Cloud and dbt 2 use `dbt-grounded lock`."
        return ProbeOutcome("warn", "dbt-core is not installed here, so no build is gated.", [advice])
    if found.moved:
        advice = "Upgrade dbt-grounded, or use dbt-core 1.9 to 1.12."
        return ProbeOutcome(
            "fail", f"dbt-core {found.version} has moved what the gate hooks.", [*found.moved, advice]
        )
    if not found.discovered:
        return ProbeOutcome(
            "fail", f"dbt-core {found.version} does not find the plugin. Install it again with pip."
        )
    return ProbeOutcome("ok", f"dbt-core {found.version} finds the plugin, and has all that it hooks.")


def settings(setup: Setup) -> ProbeOutcome:
    faults = setup.read_settings()
    if not setup.config:
        return ProbeOutcome("fail", f"There is no dbt_project.yml in {setup.options.project_dir.absolute()}.")
    if "grounded" not in project_vars(setup.config):
        return ProbeOutcome("fail", "The gate is off. Add `vars: {grounded: {}}` to dbt_project.yml.")
    if faults:
        return ProbeOutcome(
            "fail", f"{count(len(faults), 'fault')}. The probes below use the valid settings.", faults
        )
    if (switch := emergency_switch()) != "on":
        return ProbeOutcome("warn", f"DBT_GROUNDED is `{switch}`, so nothing is stopped.")
    known = Baseline.read(setup.options.project_dir / setup.settings.baseline).entries
    return ProbeOutcome(
        "ok", f"Valid. Entries: {len(setup.settings.allow):,} in `allow`, {len(known):,} in the baseline."
    )


def project(setup: Setup) -> ProbeOutcome:
    from dbt_grounded.sql.dialects import dialect_named

    origin = setup.read_project()
    kinds = Counter(node.kind for node in setup.project.nodes.values())
    dialect = dialect_named(setup.settings.dialect or setup.project.dialect)
    sizes = f"{count(kinds['model'], 'model')} and {count(kinds['source'], 'source')}"
    return ProbeOutcome("ok", f"{sizes} in {dialect} SQL, from {origin}.")


def server(setup: Setup) -> ProbeOutcome:
    if not isinstance(store := setup.open_catalog().store, ServerStore):
        return ProbeOutcome("skip", "a catalog file is used")
    with setup.needing_catalog():
        version = store.version()
    return ProbeOutcome(
        "ok", f"{store.description} answers" + (f", as DataHub {version}." if version else ".")
    )


def token(setup: Setup) -> ProbeOutcome:
    if not isinstance(store := setup.catalog.store, ServerStore):
        return ProbeOutcome("skip", "a catalog file is used")
    with setup.needing_catalog():
        store.try_token()
    return ProbeOutcome(
        "ok", "DataHub accepts it." if not store.connection.anonymous else "DataHub needs none."
    )


def catalog(setup: Setup) -> ProbeOutcome:
    opened = setup.catalog
    with setup.needing_catalog():
        total = opened.count_datasets()
    return ProbeOutcome(
        "ok" if total else "fail", f"{opened.description} has {count(total, 'dataset')}.", opened.notices()
    )


def writing(setup: Setup) -> ProbeOutcome:
    if not setup.settings.writes_back():
        return ProbeOutcome("skip", "`write_back` is off")
    built = [
        node.relation for node in setup.project.nodes.values() if node.kind == "model" and not node.ephemeral
    ]
    own = [relation for relation, urn in setup.catalog.own_urns(built).items() if isinstance(urn, str)]
    if not own:
        return ProbeOutcome(
            "skip", "no model of this target is a dataset in the catalog, so nothing is written"
        )
    allowed, reason = can_write(setup.catalog, own[0])
    advice = [] if allowed else ["Builds pass without it. Grant the privilege, or set `write_back: false`."]
    return ProbeOutcome("ok" if allowed else "warn", reason, advice)


PROBES: dict[str, Callable[[Setup], ProbeOutcome]] = {
    "dbt": dbt,
    "settings": settings,
    "project": project,
    "server": server,
    "token": token,
    "catalog": catalog,
    "labels": labels.labels,
    "sources": resolution.sources,
    "models": resolution.models,
    "coverage": labels.coverage,
    "writing": writing,
}


class ProbeResult(NamedTuple):
    name: str
    outcome: ProbeOutcome
    seconds: float


def examine(setup: Setup, **of_extras: Callable[[Setup], ProbeOutcome]) -> Iterator[ProbeResult]:
    for name, probe in (PROBES | of_extras).items():
        started = perf_counter()
        try:
            outcome = probe(setup)
        except SkippedError as skipped:
            outcome = ProbeOutcome("skip", str(skipped))
        except (GroundedError, OSError) as error:
            summary, *details = str(error).splitlines()
            # The gate does not depend on an extra.
            outcome = ProbeOutcome("warn" if name in of_extras else "fail", summary, details)
        yield ProbeResult(name, outcome, perf_counter() - started)
