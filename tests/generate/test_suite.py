import json

import yaml

from dbt_grounded.agents.generate.suite import Suite, open_jobs
from dbt_grounded.agents.generate.yaml_file import read_as
from dbt_grounded.commands.main import run
from tests.generate.scripted import sql
from tests.shared_data import REPOSITORY

FOLDER = REPOSITORY / "examples" / "suite"
WORLD = {"catalog": str(FOLDER / "governed.json"), "data": str(FOLDER / "governed.sql")}


def test_every_task_of_our_suite_has_a_reference_that_passes_all_four_gates():
    worlds = read_as(FOLDER / "suite.yml", Suite).worlds.values()
    assert [sum(bool(task.reference) for task in world.tasks.values()) for world in worlds] == [10, 10, 10]
    with open_jobs(FOLDER / "suite.yml") as jobs:
        assert len(jobs) == 30


def test_a_faulty_task_is_refused_before_a_model_is_asked(tmp_path, model, capsys):
    sound = {"task": "Count", "contract": {"columns": {"n": {"sum": 1}}}}
    tasks = {"a": sound, "b": sound | {"reference": "select count(*) as n from visits;"}}
    (tmp_path / "suite.yml").write_text(yaml.safe_dump({"worlds": {"governed": WORLD | {"tasks": tasks}}}))
    assert run(["generate", "--suite", str(tmp_path / "suite.yml"), *model.options]) == 1
    assert "governed.b does not pass the contract gate" in capsys.readouterr().err
    assert not model.requests


def test_every_failure_counts_and_the_history_grows(tmp_path, model, capsys):
    task = {"task": "Count the visits", "contract": {"columns": {"n": {"sum": 150}}}}
    tasks = dict.fromkeys(["a_repaired", "b_refused", "c_right"], task)
    (tmp_path / "suite.yml").write_text(yaml.safe_dump({"worlds": {"governed": WORLD | {"tasks": tasks}}}))
    history = tmp_path / "suite.history.jsonl"
    history.write_text('{"version": 1}\n')
    right, wrong = sql("select count(*) as n from visits"), sql("select count(*) as n from members")
    model.steps += [400, wrong, right, 400, 400, 400, right]

    assert run(["generate", "--suite", str(tmp_path / "suite.yml"), "--gather", *model.options]) == 0

    assert " ".join(capsys.readouterr().out.split()).endswith("scripted all 0/3 (0%) 1/3 (33%) 2/3 (67%) 3")
    _, repaired, refused, _ = map(json.loads, history.read_text().splitlines())
    assert repaired["passed"]["context"] == ["schema", "runtime", "governance"]
    assert len(refused["errors"]) == 2
