"""`allow`, severities and the baseline."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from tests.manifests import findings, verdict

EMAIL = "select id, email from {{ ref('stg') }}"
GIVEN = {"+tags": "care", "+schema": "locked", "+group": "support", "+access": "private"}
BY_CONFIG = [{"tags": ["car*"]}, {"schemas": ["locked"]}, {"groups": ["support"]}, {"access": ["private"]}]


def allow(shop, **entry):
    shop.settings["allow"].append({"classification": "pii", **entry})


def configured_model(shop):
    config = {"tags": ["care"], "schema": "locked"}
    shop.model("tickets", EMAIL, folder="care", config=config, group="support", access="private")


@pytest.mark.parametrize(
    ("selector", "covers"),
    [
        ({"paths": ["models/care/"]}, True),
        ({"paths": ["models\\care"]}, True),
        ({"paths": ["models/care/**/*.sql"]}, True),
        ({"paths": ["models/car"]}, False),
        ({"models": "tick*"}, True),
        ({"models": []}, False),
        ({"models": ["tickets"], "columns": ["EMAIL"]}, True),
        ({"models": ["tickets"], "columns": ["phone"]}, False),
        ({"packages": ["shop"]}, True),
        ({"packages": ["other"]}, False),
        *((selector, True) for selector in BY_CONFIG),
    ],
)
def test_selectors(shop, selector, covers):
    shop.project["models"] = {"shop": {"care": GIVEN}}
    configured_model(shop)
    allow(shop, **selector)
    assert shop.verify().blocked != covers


@pytest.mark.parametrize("selector", BY_CONFIG)
def test_a_models_own_config_cannot_widen_policy(shop, selector):
    configured_model(shop)
    allow(shop, **selector)
    [finding] = verdict(shop.verify(), "tickets").findings
    assert "that dbt_project.yml gives a model" in finding.message


def test_a_model_that_moves_to_another_database_leaves_its_schemas_entry(shop):
    shop.project["models"] = {"shop": {"care": GIVEN}}
    shop.model("tickets", EMAIL, folder="care", config={"schema": "locked", "database": "public"})
    allow(shop, schemas=["locked"])
    assert shop.verify().blocked


def test_a_packages_folder_is_not_the_projects(shop):
    shop.model("theirs", EMAIL, folder="staging", package_name="vendor")
    assert findings(shop.verify()) == {("theirs", "sensitive-output", "email")}
    allow(shop, packages=["vendor"], paths=["models/staging"])
    assert shop.verify().status == "pass"


def test_an_entry_covers_through_its_last_day_and_then_names_its_owner(shop):
    shop.model("tickets", EMAIL)
    allow(shop, models=["tickets"], owner="care", expires=date(2027, 6, 30))
    assert shop.verify(today=date(2027, 1, 1)).notices == ()
    last_day = shop.verify(today=date(2027, 6, 30))
    assert (last_day.status, last_day.notices) == ("pass", ("allow[1] expires on 2027-06-30 (owner: care).",))
    [finding] = verdict(shop.verify(today=date(2027, 7, 1)), "tickets").findings
    assert "expired on 2027-06-30 (owner: care)" in finding.message


def test_only_a_whole_run_says_that_an_entry_matches_nothing(shop):
    shop.model("mart", "select 1 as one")
    allow(shop, models=["gone"], reason="Old")
    assert shop.verify().notices == ("allow[1] (Old) matches nothing, and can be removed.",)
    assert shop.verify("mart").notices == ()


@pytest.mark.parametrize(("severity", "status"), [("warn", "warn"), (False, "pass"), ("error", "fail")])
def test_a_rules_severity(shop, severity, status):
    shop.settings["rules"] = {"unknown-column": severity}
    shop.model("mart", "select nope from {{ ref('stg') }}")
    assert shop.verify().status == status


def test_the_emergency_switch_is_loud(shop, monkeypatch, capsys):
    monkeypatch.setenv("DBT_GROUNDED", "warn")
    shop.model("mart", EMAIL)
    assert shop.command("verify") == 0
    assert "NOTHING IS STOPPED" in capsys.readouterr().out


class TestBaseline:
    @pytest.fixture
    def file(self, shop):
        shop.model("mart", "select email as contact, nope from {{ ref('stg') }}")
        assert shop.command("baseline") == 0
        return shop.directory / "grounded_baseline.jsonl"

    def test_later_runs_pick_it_up_in_any_target(self, shop, file):
        shop.nodes["model.shop.stg"]["schema"] = "dev"
        assert shop.verify().status == "pass"

    def test_a_new_origin_in_an_old_column_fails(self, shop, file):
        shop.model("mart", "select email || address.street as contact, nope from {{ ref('stg') }}")
        [finding] = verdict(shop.verify(), "mart").findings
        assert finding.origins == ["shop.raw.customers.address.street"]

    def test_a_label_newly_set_fails(self, shop, file):
        shop.model("tiers", "select tier from {{ ref('stg') }}")
        assert shop.verify().status == "pass"
        shop.source("customers", "id, email #pii, tier #pii")
        assert findings(shop.verify()) == {("tiers", "sensitive-output", "tier")}

    def test_pruning_drops_what_is_fixed_and_accepts_nothing_new(self, shop, file):
        shop.model("mart", "select email as contact, email from {{ ref('stg') }}")
        assert "1 fixed in the baseline" in shop.verify().notices[0]
        assert shop.command("baseline", "--prune") == 0
        assert "nope" not in file.read_text()
        assert findings(shop.verify()) == {("mart", "sensitive-output", "email")}

    def test_it_never_accepts_an_outage(self, shop, file, capsys):
        before = file.read_bytes()
        shop.model("mart", "select 1", compiled_code=None)
        assert shop.command("baseline") == shop.command("baseline", "--prune") == 1
        assert "unchecked" in capsys.readouterr().err
        assert file.read_bytes() == before

    def test_it_does_not_hide_an_expired_waiver(self, shop):
        shop.model("tickets", EMAIL)
        allow(shop, models=["tickets"], expires=date(2020, 1, 1))
        shop.command("baseline")
        assert findings(shop.verify()) == {("tickets", "sensitive-output", "email")}

    def test_unreadable_sql_is_accepted_with_todays_origins_only(self, shop):
        shop.model("garbled", "select id from {{ ref('stg') }} where (((")
        shop.command("baseline")
        assert shop.verify().status == "pass"
        shop.source("customers", "id, email #pii, tier #pii")
        assert verdict(shop.verify(), "garbled").findings[0].origins == ["shop.raw.customers.tier"]

    def test_version_1_opens_also_as_windows_saves_it(self, shop, file):
        stored = Path(__file__).with_name("baseline_v1.jsonl")
        shutil.copy(stored, file)
        assert shop.verify().status == "pass"
        file.write_text(stored.read_text(), "utf-16")
        assert shop.verify().status == "pass"
        file.write_bytes(b"\xef\xbb\xbf" + stored.read_bytes().replace(b"\n", b"\r\n\r\n"))
        assert shop.verify().status == "pass"

    @pytest.mark.parametrize(
        ("content", "error"),
        [
            ('{"dbt_grounded_baseline": 1}\n<<<<<<< HEAD\n', "grounded_baseline.jsonl:2 is not a line"),
            ('{"dbt_grounded_baseline": 3}\n', "later dbt-grounded"),
        ],
    )
    def test_a_damaged_one_is_named(self, shop, file, capsys, content, error):
        file.write_text(content)
        assert shop.command("verify") == 1
        assert error in capsys.readouterr().err
