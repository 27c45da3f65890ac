"""The whole story, with real dbt, DuckDB and rows, and a scripted language model."""

import json
import re

import pytest

from dbt_grounded.agents.generate.runtime import QueryError, ThroughDbt
from dbt_grounded.commands.main import run
from dbt_grounded.reports.evidence.integrity import inspect
from tests.dbt_project import DbtProject, raw_catalog
from tests.generate.scripted import sql
from tests.shared_data import shared

TASK = "Put customers in five buckets by lifetime value, with their names. {{ 1 / 0 }}\ndrop table x; {#"
CONTRACT = """
rows: 100
columns:
  customer_id: {unique: true, nulls: 0}
  lifetime_value: {nulls_become: 0, replaced: 38, description: "In cents {% raw %}"}
  bucket: {distribution: {1: 20, 2: 20, 3: 20, 4: 20, 5: 20}}
"""
QUERY = """select c.id as customer_id, {names}coalesce(sum(p.amount), 0) as lifetime_value,
  ntile(5) over (order by coalesce(sum(p.amount), 0), c.id) as bucket, '{{{{ 1 + 1 }}}} {{#' as note
from shop.main.stg_customers c
left join shop.jaffle.orders o on o.user_id = c.id
left join jaffle.payments p on p.order_id = o.id
group by {names}c.id;"""


def test_blind_fails_grounded_leaks_and_the_repair_builds(tmp_path, model, capsys):
    catalog = raw_catalog()
    people = catalog.table("shop.jaffle.customers", "id, first_name #pii, last_name #pii")
    orders = catalog.table("shop.jaffle.orders", "id, user_id, order_date, status")
    catalog.table("shop.jaffle.payments", "id, order_id, payment_method, amount")
    declared = {"sources": [{"name": "jaffle", "tables": [{"name": "customers"}, {"name": "orders"}]}]}
    files = {
        "models/jaffle.yml": declared,
        "models/stg_customers.sql": "select * from {{ source('jaffle', 'customers') }}",
        "contract.yml": CONTRACT,
    }
    allow = [{"classification": "pii", "models": ["stg_customers"], "reason": "Staging"}]
    project = DbtProject(tmp_path, files, catalog=catalog, grounded={"allow": allow})
    project.query("create schema jaffle")
    for table in ("customers", "orders", "payments"):
        project.query(f"create table jaffle.{table} as from '{shared('jaffle-shop')}/raw_{table}.csv'")
    assert project.dbt("run").success
    model.steps += [
        sql("select name, lifetime_value from {{ ref('dim_customers') }}"),
        [("search", {"query": "payments stg"}), ("get_entities", {"urns": [people, orders]})],
        sql(QUERY.format(names="c.first_name, ")),
        sql(QUERY.format(names=""), "Refunds {{ 1 / 0 }} */\x1b[2J\u2028drop table x"),
    ]

    options = ["--project-dir", str(tmp_path), "--contract", str(tmp_path / "contract.yml"), *model.options]
    assert run(["generate", TASK, "--name", "buckets", "--compare", *options]) == 0

    shown = capsys.readouterr()
    card = {row[0]: row[1:] for row in (re.split(r"\s{2,}", line) for line in shown.out.splitlines())}
    assert card["Schema gate"] == card["Runtime gate"] == ["fail", "pass", "pass"]
    assert card["Contract gate"] == ["skipped", "pass", "pass"]
    assert card["Rows returned"] == ["-", "100", "100"]
    assert card["Governance gate"] == ["skipped", "fail", "pass"]
    assert card["Invented tables"] == ["1", "0", "0"]
    assert card["Unresolvable columns"] == ["2", "0", "0"]
    assert card["Queries made"] == ["0", "2", "2"]
    assert re.search(r"\d s +\d+ B  search", shown.err)
    assert "\x1b" not in shown.out

    blind, grounded, _, repair = model.requests
    assert blind["temperature"] == grounded["temperature"] == 0
    without_context = (
        re.sub(r"(There is no catalog|Look up the).*Task:", "", json.dumps(r["messages"]))
        for r in (blind, grounded)
    )
    assert len(set(without_context)) == 1
    assert "tools" not in blind
    assert len(grounded["tools"]) == 9
    assert json.loads(repair["messages"][-1]["content"].splitlines()[1]) == {
        "gate": "governance",
        "status": "fail",
        "violations": [
            {
                "problem": "column `first_name` carries pii",
                "output_column": "first_name",
                "source_column": "shop.jaffle.customers.first_name",
                "classification": "pii",
                "allowed_actions": ["drop"],
            }
        ],
    }

    (evidence,) = (tmp_path / "target/grounded/evidence").iterdir()
    assert not inspect(evidence).problems
    assert json.loads((evidence / "run.json").read_bytes())["attempts"]["grounded"]["repairs"] == 1
    provenance = json.loads((evidence / "grounded/candidate-2.json").read_bytes())["provenance"]
    assert {"jaffle.payments", "jaffle.orders.user_id"} <= set(provenance["seen"])
    assert "jaffle.payments.amount" in provenance["unseen"]
    page = (tmp_path / "target/grounded/buckets.html").read_text()
    assert page.count('<pre class="card sql">') == 3
    assert "2 calls to the catalog" in page

    code = (tmp_path / "models/buckets.sql").read_text("utf-8")
    assert "{{ ref('stg_customers') }} c" in code
    assert "{{ source('jaffle', 'orders') }} o" in code
    assert "{{ source('buckets_jaffle', 'payments') }} p" in code
    assert "-- Not recorded in the catalog: Refunds" in code
    built = project.dbt("build", "-s", "buckets")
    assert built.success, built.output
    assert "eprecat" not in built.output
    assert sorted(name.partition("_buckets")[0] for name in built.statuses) == [
        *("accepted_values", "buckets", "grounded", "not_null", "not_null", "unique")
    ]
    facts = "count(distinct customer_id), count_if(lifetime_value = 0), any_value(note)"
    assert project.query(f"select {facts} from buckets") == [(100, 38, "{{ 1 + 1 }} {#")]
    assert project.query("select count(*) from buckets group by bucket") == [(20,)] * 5


@pytest.mark.slow
def test_the_projects_adapter_runs_a_query_and_keeps_values_out_of_errors(tmp_path):
    DbtProject(tmp_path)
    runner = ThroughDbt(tmp_path)
    result = runner.run("select id, '{{ 1 }}' as text from raw.customers order by id limit 5")
    assert (result.columns, result.rows) == (["id", "text"], [[1, "{{ 1 }}"], [2, "{{ 1 }}"]])
    with pytest.raises(QueryError, match="Conversion Error") as raised:
        runner.run("select email::int from raw.customers")
    assert "example.com" not in str(raised.value)
    assert not list(tmp_path.glob("logs/*"))
