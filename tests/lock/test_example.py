"""The example, from its committed lock: through `dbt deps`, a build with macros alone, and `cloud`."""

import shutil

import duckdb
import pytest

from dbt_grounded.commands.main import run
from tests.cloud.conftest import cloud  # noqa: F401
from tests.cloud.standin import HEAD, Job
from tests.package.install import REPOSITORY
from tests.standin.fixtures import datahub  # noqa: F401


@pytest.fixture
def example(tmp_path):
    leftovers = shutil.ignore_patterns("target", "logs", "dbt_packages", "*.duckdb")
    return shutil.copytree(REPOSITORY / "examples/shop", tmp_path / "shop", ignore=leftovers)


def test_the_committed_lock_is_current(example, lock, capsys):
    assert lock(example, "--check") == 0, capsys.readouterr().out


def test_it_builds_from_its_lock_and_goes_through_cloud(example, dbt, lock, cloud, datahub, capsys):  # noqa: F811
    (example / "packages.yml").write_text(f"packages: [{{local: '{REPOSITORY}'}}]", "utf-8")
    assert dbt(example, "deps").success
    mistaken = dbt(example, "build", "--vars", "mistakes: true")
    assert "newsletter: it is not in the lock" in mistaken.output
    with duckdb.connect(example / "shop.duckdb") as warehouse:
        assert not warehouse.execute("from information_schema.tables where table_schema != 'raw'").fetchall()
    built = dbt(example, "build")
    assert built.success, built.output
    manifest = example / "target/manifest.json"
    assert lock(example, "--check", "--manifest", manifest) == 0, capsys.readouterr().out

    files = {name: (example / "target" / name).read_bytes() for name in ("manifest.json", "run_results.json")}
    cloud.jobs = {1: Job([("dbt build", files)]), 2: Job()}
    project_file = example / "dbt_project.yml"
    project_file.write_text(project_file.read_text("utf-8").replace("catalog_file:", "#"), "utf-8")
    datahub.load(example / "catalog.json")
    options = ["--poll-interval", "0.001", "--project-dir", str(example)]
    assert run(["cloud", "--job", "1", "--then-job", "2", *options]) == 0
    ((url, label),) = datahub.links("urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.main.customers,PROD)")
    assert label == f"dbt-grounded: pass, score 1.00, commit {HEAD[:7]}"
    assert url == cloud.runs[1]["href"]
    assert [job for job, _ in cloud.triggers] == [1, 2]
