"""One gated build, from dbt's options to the report, the write-back and the exit status."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from dbt_grounded.commands.build.arguments import DbtArguments
from dbt_grounded.commands.build.compiled import CompiledSoFar
from dbt_grounded.commands.build.dbt import Dbt, find_dbt, run_dbt
from dbt_grounded.commands.build.stages import StagedBuild
from dbt_grounded.commands.build.watch import ProjectFiles
from dbt_grounded.common.files import write_whole
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.loading import ARTIFACTS
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.config import emergency_switch, parse_settings, project_vars, read_project_file
from dbt_grounded.project.manifest.reader import target_folder
from dbt_grounded.project.model import PLUGIN_TEST_CODE
from dbt_grounded.reports import publish, render
from dbt_grounded.reports.evidence import bundle
from dbt_grounded.reports.text import plain
from dbt_grounded.reports.wording import count, listed


def gated_build(program: str, given: Sequence[str]) -> int:
    arguments = DbtArguments(given)
    plain_build = [find_dbt(program), "build", *given]
    if emergency_switch() == "off":
        _say("DBT_GROUNDED=off: NOTHING IS CHECKED, and every model is written.")
        return 1 if run_dbt(plain_build)[0] else 0
    directory = arguments.project_dir
    config = _project_config(arguments)
    named = arguments.value("--target-path")
    target = (directory / named if named else target_folder(directory, config)).absolute()
    folder = target / ARTIFACTS
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").unlink(missing_ok=True)  # The last run's report must not pass for this one's.
    files = ProjectFiles(directory, arguments.value("--packages-install-path"))
    with TemporaryDirectory(prefix="build-", dir=folder) as scratch:
        dbt = Dbt(program, arguments, target, Path(scratch))
        selected = dbt.selected()
        if _has_plugin(dbt.scratch / "manifest.json"):
            return _exit_status_of_plugin(run_dbt(plain_build)[0], folder / "report.json")
        if not selected:
            _say("Nothing is selected.")
            return 1 if arguments.is_on("--warn-error") else 0
        if "grounded" in arguments.variables:
            _say("--vars replaces the project's `grounded` settings in this run.")
        files.watch_packages()
        settings = parse_settings(project_vars(config).get("grounded"))
        compiled = CompiledSoFar(dbt, arguments, config, settings)
        build = StagedBuild(dbt, arguments, compiled, files, selected, config["vars"], _say)
        try:
            build.run()
        except GroundedError as error:  # Earlier stages are still reported and written back.
            click.echo(f"Error: {error}", err=True)
            build.dbt_failed = True
        report = _conclude(build, compiled.verifier(build.verified), folder)
    return 2 if build.refused or any(each.blocked for each in report.models) else 1 if build.dbt_failed else 0


def _project_config(arguments: DbtArguments) -> dict[str, Any]:
    """dbt_project.yml, with --vars applied to every scope, as dbt applies them."""
    config = read_project_file(arguments.project_dir)
    if not config:
        raise GroundedError(f"There is no dbt_project.yml in {arguments.project_dir.absolute()}.")
    overrides = arguments.variables
    declared = {
        name: {key: inner for key, inner in value.items() if key not in overrides}
        if isinstance(value, dict) and name != "grounded"
        else value
        for name, value in (config.get("vars") or {}).items()
    }
    return config | {"vars": declared | overrides}


def _has_plugin(manifest: Path) -> bool:
    """Only an active plugin puts its tests in the manifest."""
    return PLUGIN_TEST_CODE.encode() in manifest.read_bytes()


def _exit_status_of_plugin(dbt_status: int, report: Path) -> int:
    if not dbt_status:
        return 0
    refused = report.exists() and msgspec.json.decode(report.read_bytes())["status"] in ("fail", "unverified")
    return 2 if refused else 1


def _conclude(build: StagedBuild, verifier: Verifier, folder: Path) -> Report:
    project, settings = verifier.project, verifier.settings
    report = verifier.report(verifier.verdict(id_) for id_ in verifier.selected)
    if report.models:
        click.echo("\n" + render(report, "text"), nl=False)
        write_whole(folder / "report.json", render(report, "json").encode())

    def names(ids: set[str]) -> str:
        return plain(listed(sorted(project.nodes[id_].title for id_ in ids if id_ in project.nodes), 10))

    if refused := names(build.refused - build.built):
        _say(f"Refused: {refused}.")
    if skipped := names(build.schedule.skipped | build.schedule.pending):
        _say(f"Skipped: {skipped}.")
    if written := names(build.refused & build.built):
        _say(f"ALREADY WRITTEN, from SQL that differs from what was verified: {written}. Drop or rebuild it.")

    draft = None
    if settings.evidence and report.models:
        draft = bundle.begin(project.directory / settings.evidence, verifier, report)
    marked = tuple(each for each in report.models if each.id in build.built or each.id in build.refused)
    receipts = publish.publish(
        replace(report, models=marked),
        verifier.catalog,
        settings,
        project.directory,
        folder,
        evidence=draft.stamp if draft else "",
    )
    if datasets := {receipt.urn for receipt in receipts if receipt.status == "written"}:
        _say(f"Wrote to {count(len(datasets), 'dataset')} in DataHub.")
    for warning in publish.warnings(receipts):
        _say(plain(warning))
    if draft:
        _say(bundle.finish(draft, receipts).announcement)
    return report


def _say(message: str) -> None:
    click.echo(f"dbt-grounded: {message}")
