"""The reports that people read group findings, and begin with the decisions that clear the most."""

import pytest

from tests.manifests import Shop

COLUMNS = ["email", "phone", "street", "city"]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.source("customers", ["id", *(f"{name} #pii" for name in COLUMNS)])
    for number in range(3):
        shop.model(f"stg_{number}", "select * from {{ source('raw', 'customers') }}", folder="staging")
        shop.catalog.table(f"shop.main.stg_{number}", ["id", *COLUMNS])
    return shop


def text(shop, capsys, *arguments):
    shop.command("verify", *arguments)
    return capsys.readouterr().out


def test_a_models_columns_are_one_block(shop, capsys):
    assert text(shop, capsys).count("column `email` carries pii, and so do 3 more: `phone`, `street`") == 3


def test_the_decisions_come_first(shop, capsys):
    shop.model("contacts", "select lower(email) as contact from {{ ref('stg_0') }}")
    for number in range(3):
        shop.model(f"mart_{number}", "select contact from {{ ref('contacts') }}")
    assert text(shop, capsys).splitlines()[1:3] == [
        "  12 errors in 3 models: if they may hold it, add to `allow`: "
        "{classification: pii, paths: [models/staging], reason: ...}",
        "  4 errors in 4 models: drop, mask or declassify `contacts.contact`",
    ]


@pytest.mark.parametrize("format_", ["text", "markdown"])
def test_warnings_about_labels_are_one_block_for_the_run(shop, capsys, format_):
    shop.settings["allow"] = [{"classification": "pii", "paths": ["models/staging"]}]
    report = text(shop, capsys, "--format", format_)
    assert report.count("unlabelled-output") == 1
    assert "12 columns in 3 tables are allowed and sensitive, but not labelled in DataHub" in report


def test_a_package_is_not_told_to_edit_its_model(shop):
    shop.model("theirs", "select email from {{ source('raw', 'customers') }}", package_name="vendor")
    [finding] = shop.verify("theirs").models[0].findings
    assert finding.fix.startswith("It is in the package `vendor`, so disable it")


def test_a_finding_points_at_the_select_and_not_at_a_hook(shop):
    code = "{{ config(post_hook='create index on t (email)') }}\nselect {{ columns() }} from raw.customers"
    shop.model("hooked", code, compiled_code="\nselect email from raw.customers")
    assert shop.verify("hooked").models[0].findings[0].line == 2
