"""The auditor's question: where is every copy of a column, who can read it, and who approved it?"""

import os
import re
from unittest.mock import patch

import pytest

from dbt_grounded.reports import provenance, render
from dbt_grounded.reports.audit import column_rows
from tests.semantic.conftest import SemanticShop

CUSTOMERS = "{{ source('raw', 'customers') }}"
PII = {"classification": "pii"}


@pytest.fixture
def shop(tmp_path):
    shop = SemanticShop(tmp_path)
    shop.source("customers", "id, email #pii, phone #pii, day")
    shop.model("known", f"select email from {CUSTOMERS}")
    assert shop.command("baseline") == 0
    shop.settings["allow"] = [
        PII | {"models": ["customers"], "origins": ["*.email"], "reason": "Replies <b>", "owner": "care"},
        PII | {"models": ["customers"], "origins": ["*.phone"], "readers": ["support", "bi"]},
        PII | {"models": ["semantic_model:customers"], "reason": "Lookups", "expires": "2999-01-01"},
        PII | {"targets": ["open.contacts"], "owner": "growth"},
    ]
    shop.settings["declassify"] = [
        PII | {"models": ["domains"], "columns": ["domain"], "reason": "Not personal", "owner": "privacy"}
    ]
    mask = "alter table shop.main.customers modify column contact set masking policy hide"
    shop.adapter, shop.settings["datahub"] = "snowflake", {"platform": "duckdb"}
    shop.model(
        "customers",
        f"select id, day, coalesce(email, phone) as contact from {CUSTOMERS}",
        config={"grants": {"select": ["support"]}, "post-hook": [{"sql": mask}]},
        access="public",
    )
    grant = {"post-hook": [{"sql": "grant select on all tables in schema shop.main to role bi"}]}
    shop.model(
        "domains", "select split_part(contact, '@', 2) as domain from {{ ref('customers') }}", config=grant
    )
    shop.model("leak", "select contact from {{ ref('customers') }}")
    shop.semantic_model("customers", "customer=id", ["contact"], [("count", "people=1")])
    shop.metric("revenue", measure={"name": "people"})
    shop.saved_query("contacts", "Dimension('customer__contact')", schema="open")
    for name, parent in (("inbox", "model.shop.customers"), ("board", "metric.shop.revenue")):
        exposure = {"name": name, "owner": {"name": "Growth"}, "depends_on": {"nodes": [parent]}}
        shop.exposures[f"exposure.shop.{name}"] = exposure
    return shop


def test_explain_answers_all_three_questions(shop, capsys):
    capsys.readouterr()
    assert shop.command("explain", "raw.customers.email", "--downstream") == 0
    blocks = {each.split()[0]: each.splitlines()[2:] for each in capsys.readouterr().out.split("\n\n")}
    assert {name: [line.strip() for line in lines] for name, lines in blocks.items() if lines} == {
        "known": [
            "readers: granted to `bi`",
            "approved by: nobody; the baseline accepts it as a known finding",
        ],
        "customers": [
            "readers: granted to `support`, `bi`; other dbt projects (`access: public`); "
            "the exposure inbox (owner: Growth); the warehouse masks it",
            "approved by: allow[0]: Replies <b> (owner: care; origins: *.email)",
            "approved by: allow[1] (origins: *.phone; readers: support, bi)",
        ],
        "domains": [
            "readers: granted to `bi`",
            "declassified by: declassify[0]: Not personal (owner: privacy)",
        ],
        "leak": ["readers: granted to `bi`", "approved by: nobody; the gate refuses it"],
        "semantic_model:customers": [
            "readers: whoever may query the semantic layer; the exposure board (owner: Growth)",
            "approved by: allow[2]: Lookups (expires: 2999-01-01)",
        ],
        "saved_query:contacts": [
            "readers: whoever may query the semantic layer",
            "approved by: nobody needs to; it serves what its semantic models do",
            "exports it to shop.open.contacts",
            "readers: no grant in this project",
            "approved by: allow[3] (owner: growth)",
        ],
    }


def test_the_page_has_a_row_for_each_copy_under_its_origin(shop):
    page = render(shop.verify(), "html")
    (flow,) = (each for each in page.split("<details") if "<summary><code>shop.raw.customers.email" in each)
    rows = [re.sub(r"<[^>]+>", "", row) for row in flow.partition("</details>")[0].split("<tr><td>")[1:]]
    assert {row.split()[0] for row in rows} == {
        *("known", "customers", "domains", "leak", "shop.open.contacts"),
        *("semantic_model:customers", "saved_query:contacts"),
    }
    assert any("inbox (owner: Growth)" in row and "Replies &lt;b&gt; (owner: care" in row for row in rows)
    assert any(row.startswith("domains declassified") and "Not personal" in row for row in rows)


def test_the_audit_rows_name_an_export_by_its_own_table(shop):
    rows = {(row["relation_name"], row["column_name"]): row for row in column_rows(shop.verify())}
    assert rows["shop.open.contacts", "customer__contact"]["owner"] == "growth"
    held = rows["shop.main.customers", "contact"]
    assert (held["approved_by"], held["grantees"]) == (["allow[0]", "allow[1]"], ["support", "bi"])


@pytest.mark.parametrize(
    ("variables", "actor"),
    [
        ({"GITHUB_ACTOR": "first", "GITHUB_TRIGGERING_ACTOR": "rerun"}, "rerun"),
        ({"DBT_CLOUD_JOB_ID": "7", "DBT_CLOUD_RUN_ID": "9"}, "dbt Cloud job 7, run 9"),
        ({"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.email", "GIT_CONFIG_VALUE_0": "a@b.c"}, "a@b.c"),
        ({}, "login"),
    ],
)
def test_the_actor_comes_from_ci_then_git_then_the_login(tmp_path, variables, actor):
    plain = {"PATH": os.environ["PATH"], "LOGNAME": "login", "GIT_CONFIG_NOSYSTEM": "1"}
    with patch.dict(os.environ, plain | variables, clear=True):
        assert provenance.current_actor(tmp_path) == actor
