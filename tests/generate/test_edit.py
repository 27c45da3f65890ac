"""`generate --edit`."""

import pytest

from tests.generate.scripted import sql

HEAD = "{{ config(materialized='table') }}\n-- Caf\u00e9 orders\n"
ORIGINAL = HEAD + "select id, total\nfrom {{ source('raw', 'orders') }}\n"


@pytest.fixture
def edit(shop, model, capsys):
    shop.model("stg_orders", ORIGINAL, compiled_code="select id, total from shop.raw.orders")
    shop.model("revenue", "select sum(total) as revenue from {{ ref('stg_orders') }}")
    file = shop.directory / "models/stg_orders.sql"
    file.write_bytes(ORIGINAL.replace("\n", "\r\n").encode())

    def run(code):
        model.steps += [sql(code)] * 2
        options = ["--edit", "stg_orders", "--gather", "--contract", str(shop.directory / "contract.yml")]
        status = shop.command("generate", "Add the customer", *options, *model.options)
        return status, "".join(capsys.readouterr()), file.read_bytes().decode()

    return run


def test_the_file_is_changed_in_place_and_the_diff_is_shown(edit, model):
    status, shown, code = edit(HEAD + "select id, total, customer_id\nfrom shop.raw.orders")
    assert status == 0, shown
    assert code == ORIGINAL.replace("total", "total, customer_id").replace("\n", "\r\n")
    assert "-select id, total\n+select id, total, customer_id\n" in shown
    assert ORIGINAL.strip() in model.requests[0]["messages"][1]["content"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (ORIGINAL.replace("total", "total as amount"), "it breaks `revenue`: column `total` is not in"),
        (HEAD + "select id, email as total from {{ source('raw', 'customers') }}", "`revenue` carries pii"),
        (ORIGINAL.replace("total", "total, {{ env_var('HOME') }} as h"), "it adds the Jinja {{ env_var("),
        (ORIGINAL.removeprefix(HEAD), "it leaves out {{ config("),
        (ORIGINAL + "{% if", "end of template"),
        (HEAD + "select id from {{ ref('revenu') }}", "did you mean `revenue`"),
        (HEAD + "select 1 as id, revenue as total from {{ ref('revenue') }}", "a model that depends on it"),
        (ORIGINAL, "the model is unchanged"),
    ],
)
def test_an_edit_that_fails_a_gate_leaves_the_file_alone(shop, edit, code, cause):
    shop.settings["allow"] = [{"classification": "pii", "models": ["stg_orders"]}]
    status, shown, after = edit(code)
    assert (status, after) == (2, ORIGINAL.replace("\n", "\r\n")), shown
    assert cause in shown, shown


def test_an_ephemeral_parent_is_inlined_to_run_it(shop, edit):
    shop.model("base", "select * from {{ source('raw', 'orders') }}", config={"materialized": "ephemeral"})
    shop.model("stg_orders", "select id, total from {{ ref('base') }}")
    status, shown, code = edit("select id, total, customer_id from {{ ref('base') }}")
    assert status == 0 and "customer_id" in code, shown
