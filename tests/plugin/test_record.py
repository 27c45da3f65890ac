"""The table `grounded_record`: its format, and its upkeep by runs that overlap, fail or lack privileges."""

from itertools import combinations, product

import pytest

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.warehouse.entries import MAX_TEXT, RecordEntry, entries_in
from dbt_grounded.plugin.warehouse.record import SchemaRecord
from dbt_grounded.project.warehouse import WarehouseError, Write
from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject, PostgresProject
from tests.postgres import postgres  # noqa: F401

SENSITIVE, CLEAN = Write(node="t", sensitive=True), Write(node="t")
CUSTOMERS = "{{ source('raw', 'customers') }}"
ALLOW = {"allow": [{"classification": "pii", "models": ["stg_*"]}]}


class Rows:
    """A record table in memory, so that every order of two runs' steps can be tried."""

    relation = Relation("", "main", "grounded_record")

    def __init__(self, can_delete=True):
        self.rows, self.can_delete = [], can_delete

    def read(self):
        return list(entries_in(self.rows))

    def insert(self, entries):
        self.rows += [row for entry in entries for row in entry.rows()]

    def delete(self, groups):
        if not self.can_delete:
            raise WarehouseError("This table does not support DELETE.")
        ids = {id_ for group in groups for id_ in group}
        self.rows = [row for row in self.rows if row[1] not in ids]

    def says_sensitive(self):
        return any(write.sensitive for write in SchemaRecord(self, pytest.fail).of("t", existed=True))


def build(rows, data, write, rebuild):
    """A run, which pauses between its steps. `data` is what the table really holds."""
    record = SchemaRecord(rows, pytest.fail)
    yield
    record.begin("t", write)
    yield
    data[:] = [write] if rebuild else [*data, write]
    if rebuild:
        record.rebuilt("t")
    yield
    record.save()
    yield


@pytest.mark.parametrize("can_delete", [True, False])
def test_two_runs_in_any_order_leave_sensitive_data_on_record(can_delete):
    builds = list(product([SENSITIVE, CLEAN], [True, False]))
    for earlier, one, other, turns in product([SENSITIVE, CLEAN], builds, builds, combinations(range(8), 4)):
        rows, data = Rows(can_delete), []
        list(build(rows, data, earlier, True))
        runs = build(rows, data, *one), build(rows, data, *other)
        for step in range(8):
            next(runs[step in turns])
        assert rows.says_sensitive() or SENSITIVE not in data, (earlier, one, other, turns)
        list(build(rows, data, CLEAN, True))
        assert not rows.says_sensitive()
        assert len(rows.rows) == 1 or not can_delete


def test_a_run_that_is_killed_after_writing_has_recorded_it():
    rows = Rows()
    run = build(rows, [], SENSITIVE, True)
    next(run), next(run)
    assert rows.says_sensitive()


def test_an_entry_counts_once_all_its_parts_are_there():
    write = Write(node="t", sql="x" * 2 * MAX_TEXT)
    rows = list(RecordEntry.new("t", write).rows())
    assert [entry.write for entry in entries_in(rows[::-1] + rows[:1])] == [write]
    assert not list(entries_in(rows[1:]))


def test_version_1_opens():
    content = '{"node":"model.shop.v","complete":true,"sql":"select ~27~c3~a9~27","reads":[["","raw","t"]]}'
    [entry] = entries_in([(1, "00ff00ff00ff00ff", "v", "2027-01-04T00:00:00+00:00", "", 1, 1, content)])
    assert entry.write == Write(
        node="model.shop.v", complete=True, sql="select 'é'", reads=(Relation("", "raw", "t"),)
    )


def test_in_a_real_warehouse(tmp_path):
    text = "it''s \\ 100% ~41 $1 ? ; -- /* é \U0001f600 " * 300
    files = {
        "models/stg_table.sql": f"select id, email from {CUSTOMERS}",
        "models/plain.sql": f"select id from {CUSTOMERS}",
        "models/odd.sql": f"{{{{ config(materialized='view') }}}} select '{text}' as text",
        "models/stg_fails.sql": "select email, error('no') as x from {{ ref('stg_table') }}",
    }
    project = DbtProject(tmp_path, files, grounded=ALLOW)

    def record():
        return {entry.table: entry for entry in entries_in(project.query("from grounded_record"))}

    project.dbt("run", "--fail-fast", "--threads", "1")
    first = record()
    assert text in first["odd"].write.sql
    assert (first["stg_table"].write.complete, first["stg_fails"].write.complete) == (True, False)
    assert project.dbt("run", "--exclude", "stg_fails").success
    assert {name for name, entry in record().items() if entry.id != first[name].id} == {"stg_table"}
    assert project.query("select count(distinct write_id) from grounded_record") == [(4,)]

    project.query("update grounded_record set format_version = 2 where table_name = 'plain'")
    project.write({"models/reader.sql": "select id from {{ ref('plain') }}"})
    run = project.dbt("run", "-s", "reader")
    assert run.statuses == {"reader": "error"}
    assert "format version 2. Upgrade dbt-grounded" in run.output


def test_without_privileges_the_run_says_so(tmp_path, postgres):  # noqa: F811
    pytest.importorskip("dbt.adapters.postgres")
    files = {"models/stg_people.sql": f"select id, email from {CUSTOMERS}"}
    project = PostgresProject(postgres, tmp_path, files, grounded=ALLOW)
    catalog = CatalogFile(platform="postgres")
    catalog.table(f"{project.dbname}.raw.customers", "id, name, email #pii, country")
    catalog.write(tmp_path / "catalog.json")
    role = project.dbname
    project.query(
        f"create role {role} login; create schema main; create table main.grounded_record (n int);"
        f"grant all on schema main, raw to {role}; grant select on raw.customers to {role}"
    )
    run = project.dbt("build", env={"ROLE": role})
    assert run.success, run.output
    assert project.query("select count(*) from main.stg_people") == [(2,)]
    notices = " ".join(project.artifact("grounded/report.json")["notices"])
    for said in (run.output, notices):
        assert "NOT CHECKED" in said
        assert "NOT RECORDED" in said
