"""Evidence from real dbt, and DataHub as its witness."""

import json
import shutil
from unittest.mock import patch

import pytest

from dbt_grounded.commands.main import run as command
from dbt_grounded.reports.evidence import seal
from dbt_grounded.reports.evidence.integrity import inspect
from tests.dbt_project import DbtProject, raw_catalog
from tests.standin.fixtures import datahub  # noqa: F401

CUSTOMERS = "{{ source('raw', 'customers') }}"
FILES = {
    "seeds/codes.csv": "id,code\n1,a\n",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('codes') }}",
    "models/clean.sql": "select code from {{ ref('inlined') }}",
    "models/leak.sql": f"select email from {CUSTOMERS}",
    "models/fetches.sql": "{% set rows = run_query('select email from shop.raw.customers') %}"
    "select '{{ rows[0][0] if execute }}' as id",
}
CLEAN = "urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.main.clean,PROD)"


@pytest.fixture
def project(tmp_path, datahub):  # noqa: F811
    catalog = raw_catalog()
    catalog.table("shop.main.clean", "code")
    datahub.load(catalog)
    return DbtProject(tmp_path / "shop", FILES, grounded={"catalog_file": "", "evidence": "../evidence"})


def test_builds_are_sealed_and_datahub_vouches_for_them(project, datahub, tmp_path, capsys):  # noqa: F811
    folder = tmp_path / "evidence"

    def evidence(action, path, *options):
        return command(["evidence", action, str(path), *options]), capsys.readouterr().out

    output = project.dbt("build", env={"GITHUB_TRIGGERING_ACTOR": "ada", "DBT_CLOUD_GIT_SHA": "1a2b"}).output
    assert "Sealed" in output, output
    (first,) = (inspect(path).run for path in folder.iterdir())
    assert first.sha256 in output
    assert datahub.links(CLEAN)[0][1].endswith(first.stamp)
    assert {"written", "skipped"} == {
        r["status"] for r in json.loads((first.path / "receipts.json").read_text())
    }
    assert not any(datahub.token.encode() in f.read_bytes() for f in folder.rglob("*") if f.is_file())
    status, said = evidence("replay", first.path)
    assert (status, "4 verdicts, with 1 finding from while dbt ran" in said) == (0, True)
    assert "(commit 1a2b, run by ada)" in said

    assert project.dbt("run", "-s", "clean").success
    (second,) = (inspect(path).run for path in folder.iterdir() if path != first.path)
    shutil.rmtree(project.directory)
    assert evidence("replay", folder)[0] == evidence("verify", folder, "--datahub")[0] == 0
    status, said = evidence("verify", first.path, "--datahub")
    assert (status, f"DataHub now names the run {second.id}" in said) == (2, True)

    rewrite(first, "report.json", lambda content: content.replace(b'"fail"', b'"pass"'))
    assert evidence("verify", folder)[0] == 0
    status, said = evidence("verify", folder, "--datahub")
    assert (status, f"rewritten: DataHub was given sha256:{first.sha256}" in said) == (2, True)
    assert f"{second.id}: intact, confirmed" in said
    datahub.fail(401)
    assert evidence("verify", folder, "--datahub")[0] == 1


def test_an_interrupted_build_is_not_sealed(project, tmp_path):
    from dbt.task.run import RunTask

    with patch.object(RunTask, "after_run", side_effect=KeyboardInterrupt):
        assert "No evidence was sealed: the run was interrupted" in project.dbt("run", "-s", "leak").output
    assert not (tmp_path / "evidence").exists()


def test_a_build_that_cannot_be_sealed_fails(project):
    with patch.object(seal, "finish", side_effect=OSError("No space left on device")):
        run = project.dbt("build", "-s", "+clean")
    assert not run.success
    assert "No space left on device" in run.output
    assert "its evidence was not sealed" in run.output


def rewrite(run, name, change):
    """Change a file, and make the run's own listings agree."""
    for listing in ("manifest.json", "seal.json"):
        (run.path / name).write_bytes(content := change((run.path / name).read_bytes()))
        listed = json.loads((run.path / listing).read_text())
        listed["files"][name] = seal.digest_of(content)
        name, change = listing, lambda _, listed=listed: seal.to_json(listed)
    (run.path / name).write_bytes(change(b""))
