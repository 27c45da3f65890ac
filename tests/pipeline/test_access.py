"""Who may read a column, and the settings that narrow or delay a permission."""

import shutil
from datetime import date, timedelta

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject
from tests.manifests import findings, verdict

LEAK, ACCESS = "sensitive-output", "sensitive-access"
STG = "{{ ref('stg') }}"


def allow(shop, **entry):
    shop.settings["allow"].append({"classification": "pii", "models": ["queue"], **entry})


class TestGrants:
    @pytest.mark.parametrize(
        ("grants", "readers", "refused"),
        [
            ({"select": ["PUBLIC"]}, None, ["PUBLIC"]),
            ({"roles/bigquery.dataViewer": "allUsers"}, ["*"], ["allUsers"]),
            ({"select": ["public"]}, ["public"], []),
            ({"select": ["support", "sales"]}, None, []),
            ({"select": ["support", "sales"]}, ["SUPPORT"], ["sales"]),
            ({"insert": ["public"]}, [], []),
        ],
    )
    def test_the_grants_config(self, shop, grants, readers, refused):
        allow(shop, **({} if readers is None else {"readers": readers}))
        shop.model("queue", f"select email from {STG}", config={"grants": grants})
        shop.model("open", f"select id from {STG}", config={"grants": grants})
        assert findings(shop.verify()) == {("queue", ACCESS, name) for name in refused}

    @pytest.mark.parametrize(
        ("hook", "passes"),
        [
            ("grant select on {{ this }} to public", False),
            ("grant all on all tables in schema main to public", False),
            ("grant select (email) on {{ this }} to public", False),
            ("grant select (id) on {{ this }} to public", True),
            ("grant usage on schema main to public", True),
        ],
    )
    def test_a_grant_in_a_hook(self, shop, hook, passes):
        allow(shop)
        shop.model("queue", f"select id, email from {STG}", config={"post-hook": [hook]})
        assert findings(shop.verify()) == (set() if passes else {("queue", ACCESS, "public")})

    def test_a_run_hook_answers_for_the_whole_schema(self, shop):
        shop.model("grants", "grant select on all tables in schema shop.main to public", kind="operation")
        [finding] = verdict(shop.verify(), "grants").findings
        assert finding.summary.startswith("`stg` is granted to everyone")

    def test_an_entry_with_readers_narrows_one_without(self, shop):
        allow(shop, readers=["support"])
        shop.model(
            "queue", f"select email from {STG}", folder="staging", config={"grants": {"select": ["sales"]}}
        )
        assert findings(shop.verify()) == {("queue", ACCESS, "sales")}


def test_an_entry_covers_only_its_origins(shop):
    allow(shop, origins=["*.customers.email"])
    shop.model("queue", f"select email, coalesce(address.street, email) as contact from {STG}")
    [finding] = verdict(shop.verify(), "queue").findings
    assert (finding.name, finding.origins) == ("contact", ["shop.raw.customers.address.street"])
    allow(shop, origins=["*.address.*"])
    assert shop.verify().status == "pass"


@pytest.mark.parametrize(
    ("adapter", "column", "config", "passes"),
    [
        ("snowflake", {}, {}, False),
        (
            "snowflake",
            {},
            {"post-hook": ["alter table {{ this }} modify column email set masking policy p"]},
            True,
        ),
        (
            "snowflake",
            {},
            {"post-hook": ["alter table shop.main.stg modify column email set masking policy p"]},
            False,
        ),
        ("snowflake", {"meta": {"masking_policy": "p"}}, {}, False),
        (
            "snowflake",
            {"constraints": [{"expression": "masking policy p"}]},
            {"contract": {"enforced": True}},
            True,
        ),
        ("bigquery", {"policy_tags": ["projects/p/policyTags/1"]}, {"persist_docs": {"columns": True}}, True),
        ("bigquery", {"policy_tags": ["projects/p/policyTags/1"]}, {}, False),
        ("databricks", {"column_mask": {"function": "f"}}, {}, True),
        ("databricks", {}, {"post-hook": ["alter table {{ this }} alter column email set mask f"]}, True),
    ],
)
def test_an_entry_may_ask_for_a_masking_policy(shop, adapter, column, config, passes):
    shop.adapter, shop.project["flags"] = adapter, {"use_materialization_v2": True}
    shop.settings |= {"datahub": {"platform": "duckdb"}, "allow": []}
    allow(shop, masking_policy=True)
    columns = {"email": {"name": "email", **column}}
    shop.model("queue", "select email from shop.raw.customers", columns=columns, config=config)
    assert findings(shop.verify("queue")) == (set() if passes else {("queue", LEAK, "email")})


def test_grace_covers_only_the_columns_that_already_hold_the_data(tmp_path):
    project = DbtProject(tmp_path, grounded={"grace_days": 3})
    people = "{{ source('raw', 'customers') }}"
    project.write({"models/held.sql": f"select id, country as notes from {people}"})
    project.write(
        {"models/below.sql": "{{ config(materialized='view') }} select notes from {{ ref('held') }}"}
    )
    assert project.dbt("build").success
    catalog = CatalogFile(platform="duckdb")
    catalog.table("shop.raw.customers", "id, name, email #pii, country #pii")
    catalog.write(tmp_path / "catalog.json")
    project.write({"models/new.sql": f"select country from {people}"})
    for _ in range(2):  # The second build has only the record's date to go by.
        run = project.dbt("build")
        assert [run.statuses[f"grounded_{name}"] for name in ("held", "below", "new")] == [
            "warn",
            "warn",
            "fail",
        ]
    assert f"an error after {date.today() + timedelta(3)}" in run.output
    project.write({"models/held.sql": f"select country as id, country as notes from {people}"})
    assert project.dbt("build", "-s", "held").statuses["grounded_held"] == "fail"


class TestImpact:
    def decide(self, shop, capsys, edit):
        shutil.copytree(shop.write() / "target", shop.directory / "state")
        edit()
        status = shop.command("impact", "--strict", "--state", str(shop.directory / "state"))
        return status, capsys.readouterr().out

    @pytest.mark.parametrize(
        ("entry", "reason"),
        [
            ({"config": {"grants": {"select": ["bi"]}}}, "open is granted to bi"),
            ({"access": "public"}, "open becomes public"),
        ],
    )
    def test_wider_access_needs_review(self, shop, capsys, entry, reason):
        shop.model("open", f"select id from {STG}")
        status, text = self.decide(shop, capsys, lambda: shop.model("open", f"select id from {STG}", **entry))
        assert status == 2
        assert f"Access widens: {reason}." in text

    def test_a_new_exposure_needs_review(self, shop, capsys):
        exposure = {"exposure.shop.board": {"name": "board", "depends_on": {"nodes": ["model.shop.stg"]}}}
        status, text = self.decide(shop, capsys, lambda: shop.exposures.update(exposure))
        assert status == 2
        assert "the exposure board is new" in text

    @pytest.mark.parametrize(
        ("above", "here", "status"),
        [
            ("email", "split_part(email,  '@', 2)", 0),
            ("email", "split_part(email, '@', 1)", 2),
            ("reverse(email)", "split_part(email, '@', 2)", 2),
            ("address.street", "split_part(email, '@', 2)", 2),
        ],
    )
    def test_a_declassified_column_needs_review_when_it_changes(self, shop, capsys, above, here, status):
        def models(above, here):
            shop.model("above", f"select {above} as email from {STG}", config={"materialized": "ephemeral"})
            shop.model("domains", f"select {here} as domain from {{{{ ref('above') }}}}")

        shop.settings["declassify"] = [
            {"classification": "pii", "models": ["domains"], "columns": ["domain"]}
        ]
        shop.catalog.table("shop.main.domains", "domain")
        models("email", "split_part(email, '@', 2)")
        found, text = self.decide(shop, capsys, lambda: models(above, here))
        assert (found, "Declassified columns change: domains.domain" in text) == (status, bool(status))

    def test_a_label_can_be_previewed(self, shop, capsys):
        shop.model("tiers", f"select tier as level from {STG}")
        shop.model("ids", f"select id from {STG}")
        assert shop.command("impact", "--label", "raw.customers.tier") == 2
        assert "1 model would fail: tiers." in capsys.readouterr().out
        assert shop.command("impact", "--label", "raw.customers.teir") == 1
        assert "Did you mean `tier`?" in capsys.readouterr().err
