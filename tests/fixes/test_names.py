"""Safe fixes: misspelt columns and tables."""

import json
import subprocess

import pytest

from dbt_grounded.commands.main import run

CUSTOMERS = "{{ source('raw', 'customers') }}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            f"-- contry\nselect 'contry' as a, contry /* contry */ from {CUSTOMERS} where contry > ''",
            f"-- contry\nselect 'contry' as a, country /* contry */ from {CUSTOMERS} where country > ''",
        ),
        ('select c."TEIR", c.Contry from raw.customers c', 'select c."TIER", c.country from raw.customers c'),
        (
            "with a as (select teir from raw.customers) select teir as t from a",
            "with a as (select tier from raw.customers) select tier as t from a",
        ),
        ("select customerid, orderd_on from raw.orders", "select customer_id, ordered_on from raw.orders"),
        ("select custmers.id from raw.custmers", "select customers.id from raw.customers"),
        ("select id from rwa.orders", "select id from raw.orders"),
        (
            "with spend as (select 1 as n) select n from spned",
            "with spend as (select 1 as n) select n from spend",
        ),
    ],
)
def test_only_the_reference_changes(shop, fix, before, after):
    shop.model("m", before)
    status, shown, files = fix()
    assert (status, files["m"]) == (0, after), shown


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select totalz from raw.orders", "it could be `total` or `totals`"),
        ("select min_price from raw.customers", "not clearly a misspelling"),
        ("select address_2 from raw.customers", "not clearly a misspelling"),
        ("select ordered_at from raw.orders", "not clearly a misspelling"),
        ("select id from dev.orders", "not clearly a misspelling"),
        ("select emial from raw.customers", "would add: column `email` carries pii"),
    ],
)
def test_a_doubtful_or_harmful_edit_is_not_made(shop, fix, sql, reason):
    shop.model("m", sql)
    status, shown, files = fix()
    assert (status, files["m"]) == (2, sql)
    assert reason in shown


@pytest.mark.parametrize(
    ("source", "compiled", "after"),
    [
        (
            "select {{ col('teir') }} from raw.customers -- teir",
            "select teir from raw.customers -- teir",
            None,
        ),
        (
            "select teir, {{ col() }} as b from raw.customers",
            "select teir, teir as b from raw.customers",
            None,
        ),
        ("select t{{ 'eir' }} from raw.customers", "select teir from raw.customers", None),
        (
            "{# teir #}select {% for n in teir %}teir as {{ n }}, {% endfor %}id from raw.customers",
            "select teir as a, teir as b, id from raw.customers",
            "{# teir #}select {% for n in teir %}tier as {{ n }}, {% endfor %}id from raw.customers",
        ),
        (
            "{% if no %}select teir from old{% else %}select teir from raw.customers{% endif %}",
            "select teir from raw.customers",
            "{% if no %}select teir from old{% else %}select tier from raw.customers{% endif %}",
        ),
    ],
)
def test_jinja_and_what_it_produces_are_left_alone(shop, fix, source, compiled, after):
    shop.model("m", source, compiled_code=compiled)
    _, shown, files = fix()
    assert files["m"] == (after or source)
    assert after or "comes from a macro" in shown


def test_readers_still_pass(shop, fix):
    shop.model("a", "select teir, contry from raw.customers")
    shop.model("b", "select teir, country from {{ ref('a') }}")
    status, _, files = fix()
    assert (status, files["a"]) == (0, "select tier as teir, country from raw.customers")
    assert files["b"] == "select teir, country from {{ ref('a') }}"


def test_a_misspelling_that_another_one_hid_is_fixed_too(shop, fix):
    shop.model("a", "select teir, country from raw.customers")
    shop.model("b", "select tier, contry from {{ ref('a') }}")
    status, _, files = fix()
    assert (status, files["b"]) == (0, "select tier, country from {{ ref('a') }}")


def test_a_reader_is_not_changed_to_match_a_misspelling(shop, fix):
    shop.model("a", "select emial from raw.customers")
    shop.model("b", "select count(email) as n from {{ ref('a') }}")
    assert "count(email)" in fix()[2]["b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("endings", [("\n", "\n"), ("\r\n", "\r\n"), ("\r\n", "\n"), ("\r", "\r")])
def test_a_file_keeps_its_encoding_line_endings_and_mode(shop, encoding, endings):
    text = "-- Caf\u00e9 \u20ac{}select '\u00e9' as e, teir{}from shop.raw.customers".format(*endings)
    file = shop.write() / "query.sql"
    file.write_bytes(text.encode(encoding))
    file.chmod(0o750)
    mode = file.stat().st_mode
    assert (
        run(["verify", str(file), "--fix", "--dialect", "duckdb", "--project-dir", str(shop.directory)]) == 0
    )
    assert (file.read_bytes(), file.stat().st_mode) == (text.replace("teir", "tier").encode(encoding), mode)


def test_the_diff_changes_nothing_and_git_can_apply_it(shop, capsysbinary):
    code = "select id,\r\n  teir\r\nfrom raw.customers"
    shop.model("m", code)
    file = shop.directory / "models/m.sql"
    file.write_bytes(code.encode())
    assert (shop.command("verify", "--diff"), file.read_bytes()) == (2, code.encode())
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, cwd=shop.directory, check=True)
    assert file.read_bytes() == code.replace("teir", "tier").encode()


def test_the_reports_carry_the_edits_in_the_files_own_positions(shop, capsys):
    shop.model("m", "select\n  contry, teir, email\nfrom raw.customers")
    shop.command("verify", "--format", "json")
    edits = [
        edit
        for each in json.loads(capsys.readouterr().out)["models"][0]["findings"]
        for edit in each["edits"]
    ]
    assert [tuple(edit.values()) for edit in edits] == [
        ("models/m.sql", 2, 3, 2, 9, "contry", "country", True),
        ("models/m.sql", 2, 11, 2, 15, "teir", "tier", True),
        ("models/m.sql", 2, 15, 2, 22, ", email", "", False),
    ]
    shop.command("verify", "--format", "sarif")
    (change,) = json.loads(capsys.readouterr().out)["runs"][0]["results"][1]["fixes"][0]["artifactChanges"]
    assert change["replacements"] == [
        {
            "deletedRegion": {"startLine": 2, "startColumn": 11, "endLine": 2, "endColumn": 15},
            "insertedContent": {"text": "tier"},
        }
    ]
    shop.command("verify")
    assert "--fix` can correct 2 misspelt names" in capsys.readouterr().out


def test_packages_and_unselected_models_are_not_edited(shop, fix):
    shop.model("theirs", "select teir from raw.customers", package_name="vendor")
    shop.model("other", "select teir from raw.customers")
    _, shown, files = fix("--select", "theirs")
    assert "installed package" in shown and set(files.values()) == {"select teir from raw.customers"}
