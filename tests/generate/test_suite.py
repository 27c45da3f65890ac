import json

import pytest
import yaml

from dbt_grounded.cli.main import run
from dbt_grounded.generate.contract import Rows, read_as
from dbt_grounded.generate.gates import judge
from dbt_grounded.generate.sandbox import execute
from dbt_grounded.generate.suite import Suite, jobs_of
from tests.generate.scripted import sql
from tests.shared_data import REPOSITORY

FOLDER = REPOSITORY / "examples" / "suite"


class InProcess:
    """Our own queries need no process of their own."""

    sandboxed = True

    def __init__(self, file):
        self.file = str(file)

    def run(self, query):
        return Rows(**execute(self.file, "main", query, 1000, 2**28))


@pytest.mark.parametrize("name", ["familiar", "legacy", "governed"])
def test_every_reference_query_passes_all_four_gates(name):
    world = read_as(FOLDER / "suite.yml", Suite).worlds[name]
    assert len(world.tasks) >= 10
    with jobs_of(name, world, FOLDER) as jobs:
        for job in jobs:
            draft = job.bench.draft(job.path, world.tasks[job.name].reference)
            gates = judge(job.bench, draft, InProcess(job.runner.file), job.contract)
            assert [gate.status for gate in gates] == ["pass"] * 4, (job.name, gates)


def test_every_failure_counts_and_the_history_grows(tmp_path, model, capsys):
    task = {"task": "Count the visits", "contract": {"columns": {"n": {"sum": 150}}}}
    world = {"catalog": str(FOLDER / "governed.json"), "data": str(FOLDER / "governed.sql")}
    tasks = dict.fromkeys(["a_repaired", "b_refused", "c_right"], task)
    (tmp_path / "suite.yml").write_text(yaml.safe_dump({"worlds": {"governed": world | {"tasks": tasks}}}))
    history = tmp_path / "suite.history.jsonl"
    history.write_text('{"version": 1}\n')
    right, wrong = sql("select count(*) as n from visits"), sql("select count(*) as n from members")
    model.steps += [500, wrong, right, 500, 500, 500, right]

    assert run(["generate", "--suite", str(tmp_path / "suite.yml"), "--gather", *model.options]) == 0

    assert " ".join(capsys.readouterr().out.split()).endswith("scripted all 0/3 (0%) 1/3 (33%) 2/3 (67%)")
    _, repaired, refused, _ = map(json.loads, history.read_text().splitlines())
    assert repaired["passed"]["context"] == ["schema", "runtime", "governance"]
    assert len(refused["errors"]) == 2
