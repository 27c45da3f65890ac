"""When the gate is on, when it is not, and what it leaves behind."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from dbt.task.base import ConfiguredTask
from dbt.task.run import RunTask

from dbt_grounded.errors import GroundedError
from dbt_grounded.pipeline import Verifier
from dbt_grounded.plugin.internals import probe
from dbt_grounded.plugin.offline import compile_project
from tests.dbt_project import QUIET, DbtProject

LEAK = {"models/leak.sql": "select email from {{ source('raw', 'customers') }}"}
REFUSED = {"leak": "error", "grounded_leak": "fail"}


def test_projects_and_manifests_in_one_process_stay_apart(tmp_path):
    untouched = ConfiguredTask.__init__
    gated, plain = DbtProject(tmp_path / "a", LEAK), DbtProject(tmp_path / "b", LEAK, grounded=False)
    manifest = gated.dbt("parse").result
    assert "test.shop.grounded_leak" in gated.artifact("manifest.json")["nodes"]
    assert gated.dbt("build", manifest=manifest).statuses == REFUSED
    assert list(manifest.nodes) == ["model.shop.leak"]
    assert ConfiguredTask.__init__ is untouched
    assert plain.dbt("build").statuses == {"leak": "success"}
    assert gated.dbt("build", manifest=manifest).statuses == REFUSED

    assert b"grounded_leak" not in (tmp_path / "a/target/partial_parse.msgpack").read_bytes()
    gated.configure(grounded=False)
    assert gated.dbt("build").statuses == {"leak": "success"}
    assert list(gated.artifact("manifest.json")["nodes"]) == ["model.shop.leak"]


def test_a_project_without_settings_loads_almost_nothing(tmp_path):
    project = DbtProject(tmp_path, grounded=False)
    script = (
        "import sys; from dbt.cli.main import dbtRunner; dbtRunner().invoke(sys.argv[1:]);"
        "print(sorted(m for m in sys.modules if m.startswith(('dbt_grounded', 'datahub'))))"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, value in QUIET.items():
            patch.setenv(name, value)
        shown = subprocess.check_output(
            [sys.executable, "-c", script, "clean", "-q", *project.options], text=True
        )
    assert shown.splitlines()[-1] == str(
        [
            "dbt_grounded",
            "dbt_grounded.plugin",
            "dbt_grounded.plugin.activation",
            "dbt_grounded.plugin.variables",
        ]
    )


def test_the_emergency_switch_is_loud(tmp_path):
    project = DbtProject(tmp_path, LEAK)
    assert not project.dbt("build").success
    run = project.dbt("retry", env={"DBT_GROUNDED": "off"})
    assert run.success
    assert run.output.count("NOTHING IS CHECKED") == 2
    assert project.dbt("build", env={"DBT_GROUNDED": "off"}).statuses == {"leak": "success"}
    run = project.dbt("build", env={"DBT_GROUNDED": "warn"})
    assert run.statuses == {"leak": "success", "grounded_leak": "warn"}
    run = project.dbt("build", "--warn-error", env={"DBT_GROUNDED": "warn"})
    assert run.success
    assert "carries pii" in run.output
    assert "NOTHING IS STOPPED" in run.output
    project.configure({"catalog_file": "gone.json"})
    assert project.dbt("build", env={"DBT_GROUNDED": "warn"}).success
    run = project.dbt("build", env={"DBT_GROUNDED": "of"})
    assert not run.success
    assert "on, warn or off" in run.output


def test_settings_come_from_where_dbt_finds_variables(tmp_path):
    project = DbtProject(tmp_path, LEAK)
    lenient = {"catalog_file": "catalog.json", "rules": {"sensitive-output": "warn"}}
    run = project.dbt("build", "--vars", {"grounded": lenient})
    assert run.statuses["grounded_leak"] == "warn"
    assert "--vars replaces" in project.artifact("grounded/report.json")["notices"][0]
    project.configure(vars={"shop": {"grounded": lenient}})
    assert project.dbt("build").statuses["grounded_leak"] == "warn"
    if not version("dbt-core").startswith(("1.9.", "1.10.", "1.11.")):
        project.configure(grounded=False)
        project.write({"vars.yml": {"vars": {"grounded": {"catalog_file": "catalog.json"}}}})
        assert project.dbt("build").statuses == REFUSED


def test_what_keeps_the_gate_from_working_stops_the_build(tmp_path, monkeypatch):
    project = DbtProject(tmp_path, {"models/fine.sql": "select id from {{ source('raw', 'orders') }}"})

    def stopped(cause):
        run = project.dbt("build")
        assert not run.success
        assert cause in run.output
        assert "Traceback" not in run.output
        assert not project.tables()

    with monkeypatch.context() as patch:
        patch.setattr(Verifier, "verdict", lambda *arguments: 1 / 0)
        stopped("ZeroDivisionError")
    with monkeypatch.context() as patch:
        patch.setattr(RunTask, "get_hook_sql", lambda self: "")
        stopped("has moved dbt.task.run:RunTask.get_hook_sql")
    project.configure({"catalog_file": "gone.json"})
    stopped("gone.json")
    project.configure(False, vars={"dbt_grounded": {}})
    stopped("not `vars.dbt_grounded`")
    project.configure({"evidence": "dbt_project.yml/runs"})
    stopped("Evidence cannot be written")
    project.configure({"alow": []})
    stopped("Did you mean `allow`?")
    for command in ("parse", "ls", "compile", "docs generate"):
        assert project.dbt(*command.split()).success
    assert "test.shop.grounded_fine" in project.artifact("manifest.json")["nodes"]


def test_jinja_can_read_the_report_and_sees_no_new_nodes(tmp_path):
    say = "{{{{ log('said: ' ~ ({}), true) if grounded_plugin is defined else '' }}}}"
    hooks = {
        "on-run-start": say.format("selected_resources ~ (graph.nodes | select('gt', 'test') | list)")
        + say.format("grounded_plugin.report(ahead=true).status ~ ' ahead'"),
        "on-run-end": say.format(
            "grounded_plugin.mode ~ ' ' ~ grounded_plugin.report().models[0].findings[0].name"
        ),
    }
    output = DbtProject(tmp_path, LEAK, **hooks).dbt("build").output
    said = [line.partition("said: ")[2] for line in output.splitlines() if "said: " in line]
    assert said == ["['model.shop.leak'][]", "fail ahead", "on email"]


def test_a_project_compiles_without_being_built(tmp_path):
    files = {
        "models/growing.sql": "{{ config(materialized='incremental', post_hook='analyze {{ this }}') }}"
        "select {{ 2 if is_incremental() else 1 }} as {{ 'n' if flags.WHICH == 'build' else 'stub' }}",
        "models/writes.sql": "{% if execute %}{% do run_query('create table main.t (n int)') %}"
        "{% endif %}select 1",
    }
    project = DbtProject(tmp_path, files, **{"on-run-end": "select '{{ target.name }}'"})
    compiled = compile_project(tmp_path, ["--profiles-dir", str(tmp_path), "--target", "dev"]).project
    sql = {node.name: compiled.compile(node) for node in compiled.nodes.values() if node.runs_sql}
    assert sql["growing"].queries == ("select 1 as n", "select 2 as n")
    assert sql["growing"].after == ('analyze "shop"."dev"."growing"',)
    assert sql["shop-on-run-end-0"].after == ("select 'dev'",)
    assert "may write" in sql["writes"].missing
    assert not project.tables()
    assert not (tmp_path / "target/manifest.json").exists()
    project.write({"models/broken.sql": "{{ ref('nothing') }}"})
    with pytest.raises(GroundedError, match="nothing"):
        compile_project(tmp_path, ["--profiles-dir", str(tmp_path)])


def test_the_probe_finds_all_that_we_wrap():
    assert probe() == (version("dbt-core"), [], True)
