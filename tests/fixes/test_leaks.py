"""Unsafe fixes: masking and dropping."""

import pytest

STAGING = "select id, lower(email) as email_address from raw.customers"
UNSAFE = "--unsafe-fixes"


@pytest.fixture
def staged(shop):
    shop.settings["masking_functions"] = ["mask_email"]
    shop.model("stg", STAGING, folder="staging")
    shop.model("a", "select id, email_address as contact from {{ ref('stg') }}")
    return shop


def test_a_leak_is_left_without_the_option_and_the_policy_is_never_edited(staged, fix):
    status, shown, files = fix()
    assert (status, files["stg"]) == (2, STAGING) and "mask_email" not in files["a"]
    assert "{classification: pii, models: [a], columns: [contact]" in shown
    assert "`mask_email()`" in shown


def test_one_leak_is_fixed_where_it_is_reported(staged, fix):
    status, _, files = fix(UNSAFE)
    assert (status, files["stg"]) == (0, STAGING)
    assert files["a"] == "select id, mask_email(email_address) as contact from {{ ref('stg') }}"


def test_several_leaks_are_fixed_once(staged, fix):
    staged.model("b", "select * from {{ ref('stg') }}")
    staged.model("c", "with x as (select trim(contact) as c from {{ ref('a') }}) select c from x")
    status, shown, files = fix(UNSAFE)
    assert status == 0 and "clears 3 findings" in shown
    assert [name for name in files if "mask_email" in files[name]] == ["stg"]
    assert files["stg"] == "select id, mask_email(lower(email)) as email_address from raw.customers"


@pytest.mark.parametrize(
    "reader",
    [
        "select id from {{ ref('stg') }} where email_address like '%.de'",
        "select count(distinct email_address) as n from {{ ref('stg') }}",
        "with x as (select email_address as e from {{ ref('stg') }}) select count(distinct e) as n from x",
        "select count(*) as n from (select distinct email_address from {{ ref('stg') }})",
        "select count(*) as n from (select distinct * from {{ ref('stg') }})",
        "select a.id from {{ ref('stg') }} a join {{ ref('stg') }} b using (email_address)",
        "select mask_email(email_address) as masked from shop.main.stg",
        "select email_address as allowed from {{ ref('stg') }}",
    ],
)
def test_a_value_that_a_reader_needs_is_masked_further_down(staged, fix, reader):
    staged.settings["allow"].append({"classification": "pii", "columns": ["allowed"]})
    staged.model("b", "select email_address from {{ ref('stg') }}")
    staged.model("needs", reader)
    status, shown, files = fix(UNSAFE)
    assert (status, files["stg"], files["needs"]) == (0, STAGING, reader), shown
    assert "mask_email(email_address) as email_address" in files["b"]


def test_a_model_that_is_allowed_by_name_keeps_the_value(staged, fix):
    staged.settings["allow"] = [{"classification": "pii", "models": ["stg"]}]
    staged.model("b", "select email_address from {{ ref('stg') }}")
    status, _, files = fix(UNSAFE)
    assert (status, files["stg"]) == (0, STAGING)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select\n  id,\n  phone,\n  tier\nfrom", "select\n  id,\n  tier\nfrom"),
        ("select\n  id, -- key\n  phone\nfrom", "select\n  id -- key\nfrom"),
        ("select id\n  , phone p\nfrom", "select id\nfrom"),
        ("select phone, id from", "select id from"),
        ("select id, phone, email from", "select id from"),
    ],
)
def test_a_column_is_dropped_if_no_function_suits_it(shop, fix, before, after):
    shop.settings["masking_functions"] = ["mask_ssn"]
    shop.model("m", f"{before} raw.customers where phone is not null")
    status, shown, files = fix(UNSAFE)
    assert (status, files["m"]) == (0, f"{after} raw.customers where phone is not null"), shown


def test_the_packages_mask_is_used_if_it_is_installed(shop, fix):
    shop.model("audit", "select 1 as n", package_name="grounded")
    shop.model("m", "select c.phone from raw.customers c")
    assert fix(UNSAFE)[2]["m"] == "select {{ grounded.mask('c.phone') }} as phone from raw.customers c"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select email, count(*) as n from raw.customers group by 1", "groups, orders or deduplicates"),
        ("select distinct id, email from raw.customers", "groups, orders or deduplicates"),
        ("select id, email as e from raw.customers order by e limit 3", "the rest of the query uses"),
        (
            "with x as (select id, email from raw.customers) select * from x where email like 'a%'",
            "the rest of the query uses",
        ),
        ("select * from raw.customers", "no select item of its own"),
        ("select phone from raw.customers", "it is the only column"),
        ("select id, phone from raw.customers union all select 1, 'x'", "by position"),
    ],
)
def test_an_edit_that_would_change_other_values_is_not_made(shop, fix, sql, reason):
    shop.settings["masking_functions"] = ["mask_email"]
    shop.model("m", sql)
    status, shown, files = fix(UNSAFE)
    assert (status, files["m"]) == (2, sql)
    assert reason in shown


def test_a_column_that_datahub_traces_elsewhere_is_kept(staged, fix):
    staged.catalog.table("shop.main.a", "id, contact")
    staged.catalog.table("crm.sync.people", "mail", lineage={"mail": ["shop.main.a.contact"]})
    status, shown, files = fix(UNSAFE)
    assert status == 2 and "crm.sync.people reads `a.contact`" in shown
    assert not any("mask_email" in text for text in files.values())
