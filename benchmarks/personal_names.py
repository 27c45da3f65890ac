"""The precision of the column names that suggest personal data, on any schemas.

    python benchmarks/personal_names.py schemas.json path/to/dbt_package ...

A JSON file is `{database: {table: {column: type}}}`, or a `tables.json` as Spider and BIRD have. From a dbt
project's folder, the sources in its YAML files are read.
Each suggested column is looked up in the judgements. Those without one are printed, to be judged and added.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import yaml

from dbt_grounded.lineage.personal_names import PersonalNames
from dbt_grounded.project.settings import Settings

JUDGEMENTS = Path(__file__).with_name("personal_names.tsv")


def columns_in(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each column's database or source, table and name."""
    if path.is_file():
        yield from columns_in_json(json.loads(path.read_text(encoding="utf-8")))
    for file in sorted(path.glob("models/**/*.y*ml")):
        document = yaml.load(file.read_bytes(), yaml.CSafeLoader) or {}
        for source in document.get("sources") or ():
            for table in source.get("tables") or ():
                yield from (
                    (source["name"], table["name"], each["name"]) for each in table.get("columns") or ()
                )


def columns_in_json(databases: dict | list) -> Iterator[tuple[str, str, str]]:
    if isinstance(databases, dict):
        for database, tables in databases.items():
            yield from ((database, table, column) for table in tables for column in tables[table])
        return
    for each in databases:
        tables = each["table_names_original"]
        yield from ((each["db_id"], tables[n], name) for n, name in each["column_names_original"] if n >= 0)


def read_judgements(file: Path) -> dict[str, bool]:
    rows = (line.split("\t") for line in file.read_text(encoding="utf-8").splitlines() if line[:1] != "#")
    return {name: verdict == "personal" for verdict, name in rows}


@click.command(help=__doc__)
@click.argument("schemas", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--judgements", type=click.Path(exists=True, path_type=Path), default=JUDGEMENTS)
@click.option(
    "--without", type=click.Path(exists=True, path_type=Path), help="Leave out this file's databases."
)
def main(schemas: tuple[Path, ...], judgements: Path, without: Path | None) -> None:
    names, judged = PersonalNames(Settings()), read_judgements(judgements)
    seen = {database for database, _, _ in columns_in(without)} if without else set()
    columns = {path.name: {each for each in columns_in(path) if each[0] not in seen} for path in schemas}
    columns["all"] = set().union(*columns.values())
    suggested = {
        group: sorted(".".join(each) for each in found if names.suggests(each[2], each[1]))
        for group, found in columns.items()
    }
    if unjudged := [name for name in suggested["all"] if name not in judged]:
        click.echo("\n".join(unjudged))
        raise click.ClickException(f"{len(unjudged)} suggested columns have no judgement in {judgements}.")
    for group, found in suggested.items():
        right = sum(judged[name] for name in found)
        precision = f"{right / len(found):.1%}" if found else "-"
        click.echo(
            f"{group:24} {len(columns[group]):6} columns {len(found):5} found {right:5} right {precision}"
        )


if __name__ == "__main__":
    main()
