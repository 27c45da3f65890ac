"""Writes a dbt-duckdb project of any size that passes the gate, with its warehouse and its catalog file.

A tenth of the models stage a source each. The rest join two earlier models, in layers of that width.
"""

import random
import sys
from pathlib import Path

import click
import duckdb
import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.catalog_files import CatalogFile

MEASURES = [f"amount_{number}" for number in range(8)]
SETTINGS = {
    "catalog_file": "catalog.json",
    "allow": [{"classification": "pii", "paths": ["models/staging"], "reason": "Restricted schema"}],
}
STAGING = "select id, lower(email) as email, {measures} from {{{{ source('raw', '{source}') }}}}\n"
MART = """with totals as (
    select id, {sums}
    from {{{{ ref('{right}') }}}}
    group by id
)
select base.id, {added}
from {{{{ ref('{left}') }}}} as base
left join totals on totals.id = base.id
where base.amount_0 >= 0
"""


def generate(directory: Path, models: int, gated: bool = True, seed: int = 0) -> list[str]:
    """The models' names, parents first."""
    chance, width = random.Random(seed), max(2, models // 10)
    catalog, measures = CatalogFile(platform="duckdb"), ", ".join(MEASURES)
    sources = [f"source_{number}" for number in range(width)]
    names: list[str] = []
    for folder in ("staging", "marts"):
        (directory / "models" / folder).mkdir(parents=True)
    with duckdb.connect(str(directory / "shop.duckdb")) as warehouse:
        warehouse.execute("create schema raw")
        row = ", ".join(f"1.5::double as {measure}" for measure in MEASURES)
        for source in sources:
            warehouse.execute(f"create table raw.{source} as select 1 as id, 'a@example.com' as email, {row}")
            catalog.table(f"shop.raw.{source}", f"id, email #pii, {measures}")
            names.append(f"stg_{source}")
            catalog.table(f"shop.main.{names[-1]}", f"id, email #pii, {measures}")
            sql = STAGING.format(measures=measures, source=source)
            (directory / "models" / "staging" / f"{names[-1]}.sql").write_text(sql, "utf-8")
    for number in range(width, models):
        left, right = chance.sample(names[(number // width - 1) * width :][:width], 2)
        names.append(f"mart_{number}")
        catalog.table(f"shop.main.{names[-1]}", f"id, {measures}")
        sql = MART.format(
            left=left,
            right=right,
            sums=", ".join(f"sum({measure}) as {measure}" for measure in MEASURES),
            added=", ".join(f"base.{m} + coalesce(totals.{m}, 0) as {m}" for m in MEASURES),
        )
        (directory / "models" / "marts" / f"{names[-1]}.sql").write_text(sql, "utf-8")
    catalog.write(directory / "catalog.json")
    target = {"type": "duckdb", "path": str((directory / "shop.duckdb").absolute()), "threads": 2}
    files = {
        "profiles.yml": {"shop": {"target": "prod", "outputs": {"prod": target}}},
        "models/sources.yml": {"sources": [{"name": "raw", "tables": [{"name": name} for name in sources]}]},
        "dbt_project.yml": {
            "name": "shop",
            "profile": "shop",
            "flags": {"send_anonymous_usage_stats": False},
            "models": {"+materialized": "table"},
            "vars": {"grounded": SETTINGS} if gated else {},
        },
    }
    for name, content in files.items():
        (directory / name).write_text(yaml.safe_dump(content), "utf-8")
    return names


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--models", default=300, show_default=True)
def main(directory: Path, models: int) -> None:
    generate(directory, models)


if __name__ == "__main__":
    main()
