"""`dbt-grounded catalog`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbt_grounded.commands.options import progress, project_options

if TYPE_CHECKING:
    from dbt_grounded.loading import ProjectOptions


@click.command()
@click.option("--search", "text", metavar="WORD", help="Search table names, column names and descriptions.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="Matches to show.")
@click.option(
    "--snapshot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save what the project needs from the server, for use as `catalog_file`.",
)
@project_options
def command(text: str | None, limit: int, snapshot: Path | None, **options: Any) -> None:
    """Search the catalog, or save a snapshot of it."""
    from dbt_grounded.loading import ProjectOptions

    if text and text.strip() and not snapshot:
        _search(ProjectOptions(**options), text, limit)
    elif snapshot and text is None:
        _save(ProjectOptions(**options), snapshot)
    else:
        raise click.UsageError("Give either --search WORD or --snapshot FILE.")


def _search(options: "ProjectOptions", text: str, limit: int) -> None:
    from dbt_grounded.loading import catalog_for, load_settings
    from dbt_grounded.reports.explain.search import describe_search

    settings, _ = load_settings(options)
    catalog = catalog_for(settings, options.project_dir, settings.dialect)
    click.echo("\n".join(describe_search(text, catalog.search(text), limit)))
    for notice in catalog.notices():
        click.echo(notice, err=True)


def _save(options: "ProjectOptions", file: Path) -> None:
    from msgspec.structs import replace

    from dbt_grounded.catalog.server.credentials import has_server
    from dbt_grounded.common.files import write_whole
    from dbt_grounded.lineage.prefetch import mentioned_relations, prefetch, project_datasets, table_nodes
    from dbt_grounded.loading import catalog_for, load_project, load_settings
    from dbt_grounded.pipeline import Verifier
    from dbt_grounded.reports.outages import refuse_outages
    from dbt_grounded.reports.wording import count

    settings, config = load_settings(options)
    project = load_project(options, config)
    # The project's `catalog_file` may be the snapshot that is being renewed, so a server comes first.
    if not options.catalog and has_server(settings.datahub.server):
        settings = replace(settings, catalog_file="")
    catalog = catalog_for(settings, project.directory, project.dialect)
    prefetch(catalog, project.nodes.values())
    named = mentioned_relations(project)
    catalog.fetch(named, upstream_of=named)
    tables = [project_datasets(catalog, node) for node in table_nodes(project.nodes.values())]
    catalog.vocabulary()
    # Only a whole run shows every table that the SQL names.
    refuse_outages(Verifier(project, catalog, settings).verify(progress), "no snapshot was saved")
    write_whole(file, catalog.snapshot())
    known = f"{sum(map(bool, tables)):,} of the project's {count(len(tables), 'table')}"
    click.echo(f"Saved {file} from {catalog.description}, which knows {known}.")
