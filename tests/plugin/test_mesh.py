"""A project that reads another project's public models through dbt-loom."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.dbt_project import QUIET, DbtProject, raw_catalog

pytestmark = pytest.mark.skipif(not find_spec("dbt_loom"), reason="dbt-loom is not installed")

PUBLIC = "{{ config(access='public') }} select id, email as x from {{ source('raw', 'customers') }}"


def test_labels_reach_a_consumer_by_the_record_or_by_datahub(tmp_path):
    """`recorded` is labelled only at its source, and `labelled` only on its own dataset."""
    catalog = raw_catalog()
    catalog.table("shop.main.recorded", "id, x")
    catalog.table("shop.main.labelled", "id, x #pii")
    files = {f"models/{name}.sql": PUBLIC for name in ("recorded", "labelled", "uncatalogued")}
    allow = {"allow": [{"classification": "pii"}]}
    producer = DbtProject(tmp_path / "producer", files, name="producer", grounded=allow, catalog=catalog)
    assert producer.dbt("run").success
    producer.query("delete from grounded_record where table_name = 'labelled'")

    manifest = {
        "name": "producer",
        "type": "file",
        "config": {"path": str(producer.directory / "target/manifest.json")},
    }
    models = {
        f"models/{name}_{column}.sql": f"select {column} from {{{{ ref('producer', '{name}') }}}}"
        for name in ("recorded", "labelled", "uncatalogued")
        for column in ("id", "x")
    }
    consumer = DbtProject(
        tmp_path / "consumer", models | {"dbt_loom.config.yml": {"manifests": [manifest]}}, catalog=catalog
    )
    command = [
        sys.executable,
        "-m",
        "dbt.cli.main",
        "build",
        "--target",
        "dev",
        "--profiles-dir",
        producer.directory,
    ]
    run = subprocess.run(
        command, cwd=consumer.directory, env=os.environ | QUIET, capture_output=True, text=True
    )
    assert producer.tables("dev") == {"recorded_id", "labelled_id", "uncatalogued_id"}, run.stdout
    report = consumer.artifact("grounded/report.json")
    rules = {model["name"]: {finding["rule"] for finding in model["findings"]} for model in report["models"]}
    assert all(("sensitive-output" in found) == name.endswith("_x") for name, found in rules.items()), rules
