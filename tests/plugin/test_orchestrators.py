"""dbt as Cosmos runs it, and several builds in one folder."""

import json
import shutil

from tests.dbt_project import DbtProject

FILES = {f"models/{name}.sql": "select id from {{ source('raw', 'orders') }}" for name in ("a", "b")}


def test_evidence_and_reports_outlive_a_temporary_copy(tmp_path):
    """Cosmos links each file of the project into a temporary folder, except these."""
    home = tmp_path / "repository/project"
    project = DbtProject(home, FILES, grounded={"evidence": "evidence", "catalog_file": "../catalog.json"})
    (home / "catalog.json").rename(home.parent / "catalog.json")
    for model in ("a", "b"):
        project.directory = copy = tmp_path / "temporary"
        copy.mkdir()
        for file in home.iterdir():
            if file.name not in ("target", "logs", "evidence"):
                (copy / file.name).symlink_to(file)
        run = project.dbt("run", "-s", model)
        assert f"Sealed {home / 'evidence'}" in run.output
        assert project.artifact("grounded/report.json")["models"][0]["name"] == model
        shutil.rmtree(copy)
    assert len(list(home.glob("evidence/*/seal.json"))) == 2
    reports = [json.loads(file.read_bytes()) for file in home.glob("target/grounded/runs/*.json")]
    assert sorted(report["models"][0]["name"] for report in reports) == ["a", "b"]
