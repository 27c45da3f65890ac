"""`dbt-grounded explain`, as a person runs it."""

import re

import pytest

from dbt_grounded.commands.main import run
from dbt_grounded.rules import RULES
from tests.manifests import Shop
from tests.standin.fixtures import datahub  # noqa: F401

CUSTOMERS = "urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.raw.customers,PROD)"


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, allow=[{"classification": "pii", "models": ["stg"]}], masking_functions=["hide"])
    shop.source("customers", "id, name, email, address.city, address.street #pii", edited="email @PII")
    shop.model(
        "stg",
        "with c as (select *, trim(email) as mail from {{ source('raw', 'customers') }})\n"
        "select id, name, lower(mail) as mail, address from c",
    )
    shop.model("contacts", "select id, name || mail as contact, address.city from {{ ref('stg') }}")
    return shop


@pytest.fixture
def explain(shop, capsys):
    def output(*arguments, status=0):
        assert shop.command("explain", *arguments) == status
        return capsys.readouterr()[bool(status)]

    return output


@pytest.mark.parametrize("store", ["file", "server"])
def test_a_column_is_followed_to_its_origins(shop, explain, store, request):
    if store == "server":
        del shop.settings["catalog_file"]
        request.getfixturevalue("datahub").load(shop.catalog)
    path, finding = explain("contacts.contact").split("\n\nerror")
    assert re.sub(r"\b(AS|TRIM|LOWER)\b", lambda word: word[0].lower(), path).split("\n\n") == [
        "contacts.contact carries pii\n  in models/contacts.sql\n  from stg.name, stg.mail\n"
        "    name || mail as contact",
        "stg.mail carries pii\n  in models/stg.sql\n  from shop.raw.customers.email\n"
        "    trim(email) as mail\n    lower(mail) as mail",
        f"shop.raw.customers.email carries pii\n  in {CUSTOMERS}\n"
        f"  pii: term `PII`, set in editableSchemaMetadata of {CUSTOMERS}",
        "stg.name\n  in models/stg.sql\n  from shop.raw.customers.name",
        f"shop.raw.customers.name\n  in {CUSTOMERS}",
    ]
    assert "shop.raw.customers.email -> stg.mail -> contacts.contact" in finding


def test_a_warm_cache_gives_the_same_expressions(shop, explain):
    cold = explain("contacts.contact")
    assert (shop.directory / "target/grounded/analyses.cache").is_file()
    assert explain("CONTACTS.Contact") == cold


def test_struct_fields_are_followed_one_by_one(explain):
    assert "pii" not in explain("contacts.city")
    assert "from shop.raw.customers.address.street" in explain("stg.address.street")
    assert "accepted[sensitive-output] by allow[0]" in explain("stg.address")


def test_masks_yaml_labels_and_unreadable_models_are_said(shop, explain):
    labelled = {"token": {"name": "token", "tags": ["pii"]}}
    shop.model("hidden", "select hide(mail) as mail, 1 as token from {{ ref('stg') }}", columns=labelled)
    shop.model("odd", "select from where {{ ref('stg') }} ((")
    assert "from stg.mail (masked by hide)" in explain("hidden.mail")
    assert "pii: tag `pii`, set in dbt's YAML" in explain("hidden.token")
    assert "cannot be analysed" in explain("odd.x")
    assert "pii: term `PII`" in explain("odd.x")


def test_a_model_that_reads_itself_ends(shop, explain):
    shop.model("log", "select mail from {{ ref('stg') }} union all select mail from {{ this }}")
    assert explain("log.mail").count("log.mail carries pii") == 1


def test_a_model_shows_each_reference_and_its_urn(shop, explain):
    shop.model("wrong", "select c.id, c.emial from {{ source('raw', 'customers') }} c, raw.refunds")
    text = explain("wrong")
    assert f"Reads shop.raw.customers\n  {CUSTOMERS}\n  verified: id" in text
    assert "hallucinated: emial" in text
    assert "Tried:\n    urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.raw.refunds,PROD)" in text
    assert "error[unknown-column]" in text


@pytest.mark.parametrize("name", ["raw.customers.email", "shop.raw.customers.email", "customers.email"])
def test_downstream_lists_values_uses_and_assets(shop, explain, name):
    shop.model("counted", "select count(*) as n from {{ ref('contacts') }} where contact like 'a%'")
    shop.model("copied", "select * from shop.main.contacts")
    shop.model("unrelated", "select id from {{ ref('stg') }}")
    shop.catalog.table("shop.main.contacts", "id, contact")
    shop.catalog.table(
        "crm.leads.all", "to", lineage={"to": ["shop.main.contacts.contact"]}, owners=["sales"]
    )
    shop.catalog.dashboard("Reach", ["shop.main.contacts"])
    text = explain(name, "--downstream")
    assert "stg.mail carries pii, from shop.raw.customers.email" in text
    assert "counted (models/counted.sql)\n  filters by contacts.contact" in text
    assert "copied.contact carries pii" in text
    assert "traces it to\n  dataset crm.leads.all (duckdb), owned by sales" in text
    assert "dashboard Reach (looker)" in text
    assert "unrelated" not in text


def test_downstream_goes_through_hooks_and_unreadable_models(shop, explain):
    hook = "insert into shop.main.log select mail from shop.main.stg"
    shop.model("logged", "select id from {{ ref('stg') }}", config={"post-hook": [{"sql": hook}]})
    shop.model("garbled", "select ( from {{ ref('stg') }}")
    text = explain("stg.mail", "--downstream")
    assert "logged (models/logged.sql)\n  fills shop.main.log from stg.mail" in text
    assert "garbled (models/garbled.sql)" in text
    assert "No model reads it." in explain("contacts.contact", "--downstream")


def test_an_outage_is_not_shown_as_a_clean_column(shop, explain, datahub):  # noqa: F811
    del shop.settings["catalog_file"]
    datahub.fail(401)
    assert "refused the token" in explain("contacts.contact")
    assert "are unverified, so it may reach more" in explain("stg.mail", "--downstream")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("contacs.id", "Did you mean `contacts`"),
        ("contacs.address.city", "Did you mean `contacts`"),
        ("contacts.contcat", "`contacts` has no column `contcat`. Did you mean `contact`"),
        ("stg.address.stret", "Did you mean `street`"),
        ("sensitive_output", "Did you mean `sensitive-output`"),
        ("shop.raw.nothing.id", "names no model, table or rule"),
        ("", "names no model"),
    ],
)
def test_a_wrong_name_gets_the_nearest(explain, name, message):
    assert message in explain(name, status=1)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_needs_no_project(rule, tmp_path, capsys):
    assert run(["explain", rule, "--project-dir", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith(f"{rule}\n\n{RULES[rule].__doc__.splitlines()[0]}")
