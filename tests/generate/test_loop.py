"""Whatever the language model writes, nothing that fails a gate is admitted."""

import json
import re
import time

import duckdb
import pytest

from dbt_grounded.agents.generate import runtime
from dbt_grounded.agents.generate.prompts import read_reply
from tests.catalog_files import column
from tests.generate.scripted import sql

GOOD = sql("select id from shop.main.stg_orders")


def written(shop):
    return sorted(file.name for file in shop.directory.rglob("models/**/made.*"))


def test_gathered_context_has_columns_and_labels_and_a_pass_needs_no_repair(shop, model, generate, sealed):
    assert generate(GOOD)[0] == 0
    (request,) = model.requests
    assert "tools" not in request
    context = request["messages"][1]["content"]
    assert "{{ source('raw', 'customers') }}\n  id VARCHAR\n  email VARCHAR [pii]" in context
    assert "Table shop.main.stg_orders (model): {{ ref('stg_orders') }}" in context
    assert written(shop) == ["made.sql", "made.yml"]
    assert sealed("run.json")["attempts"]["grounded"] == {"outcome": "ready", "repairs": 0, "error": ""}


def test_there_is_one_repair_with_the_nearest_names_and_a_second_failure_blocks(shop, model, generate):
    status, _ = generate(sql("select totl from raw.orders"), sql("select id, email from raw.customers"), GOOD)
    assert (status, written(shop), model.steps) == (2, [], [GOOD])
    report = json.loads(model.requests[1]["messages"][-1]["content"].splitlines()[1])
    assert report["violations"][0]["nearest"] == ["total"]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "I cannot help with that.",
        "select 1 as id",
        "select id from raw.refunds",
        "select id from raw.orders; drop table raw.orders",
        "select id from raw.orders; /* dbt puts a bracket after this */",
        "select id, total as ID from raw.orders",
        "select total from raw.orders -- The contract's column is missing.",
        "create table copied as select id from raw.orders",
        "with gone as (delete from raw.orders returning id) select id from raw.orders",
        "select id, md5(email) as hashed from raw.customers",
        "select * from raw.orders, pragma_storage_info('raw.customers')",
        "select id from raw.orders, read_text('contract.yml')",
        "{{ config(post_hook='drop table raw.orders') }} select id from raw.orders",
    ],
)
def test_bad_sql_is_blocked_with_no_database_and_a_lax_policy(shop, generate, query):
    (shop.directory / "shop.duckdb").unlink()
    shop.settings["rules"] = {"unknown-table": "off", "unverifiable": "warn"}
    status, shown = generate(sql(query), sql(query))
    assert (status, written(shop)) == (2, []), shown


@pytest.mark.parametrize("steps", [[500] * 3, [sql("select nothing"), 400]])
def test_a_lasting_provider_error_blocks(shop, model, generate, sealed, steps):
    status, shown = generate(*steps, GOOD)
    assert (status, written(shop), model.steps) == (1, [], [GOOD])
    assert "Overloaded" in shown
    assert sealed("run.json")["attempts"]["grounded"]["outcome"] == "blocked"


def test_a_passing_provider_error_is_retried(generate):
    assert generate(429, 503, GOOD)[0] == 0


@pytest.mark.parametrize(
    ("name", "base_url", "path"),
    [("gpt-5.6", False, "responses"), ("gpt-5.6", True, "responses"), ("llama3", True, "chat/completions")],
)
@pytest.mark.filterwarnings("ignore:Sampling parameters")
def test_openai_gets_the_responses_api_and_a_local_server_does_not(
    model, generate, monkeypatch, name, base_url, path
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-test")
    monkeypatch.setenv("OPENAI_BASE_URL", model.options[3])
    model.options = ["--model", f"openai:{name}", *(model.options[2:] if base_url else ())]
    status, shown = generate([("search", {"query": "stg_orders"})], GOOD, options=())
    assert (status, model.paths) == (0, [f"/v1/{path}"] * 2), shown
    assert "ref('stg_orders')" in str(model.requests[1])
    assert not model.requests[0].get("store", path == "responses")


def test_a_key_that_the_provider_repeats_is_not_shown(generate, monkeypatch, sealed):
    monkeypatch.setenv("DBT_GROUNDED_MODEL_KEY", "Overloaded")
    assert "Overloaded" not in generate(401)[1] + str(sealed("run.json"))


def test_a_reply_that_is_not_unicode_blocks(generate, sealed):
    assert generate("select '\ud800'")[0] == 1
    assert sealed("run.json")["attempts"]["grounded"]["outcome"] == "blocked"


def test_a_provider_that_hangs_blocks(shop, generate, monkeypatch):
    monkeypatch.setattr(
        "openai.AsyncOpenAI.max_retries", property(lambda _: 0, lambda *_: None), raising=False
    )
    status, shown = generate(lambda _: time.sleep(1.5) or GOOD, options=("--gather", "--timeout", "1"))
    assert (status, written(shop)) == (1, [])
    assert "timed out" in shown


@pytest.mark.parametrize(("reason", "before"), [("content_filter", ""), ("length", f"{GOOD}\nOr better:\n")])
def test_a_query_that_was_cut_off_is_no_answer(shop, model, generate, reason, before):
    model.finish_reason = reason
    status, shown = generate(f"{before}```sql\nselect id from raw.orders")
    assert (status, written(shop)) == (1, [])
    assert "cut off" in shown


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [[("run_shell", {}), ("get_entities", {"urns": ["orders"]})]],
        [[("search", {"query": "unicorns"})]],
        [[("describe_table", {"table": "raw.customers"}), ("describe_table", {"table": "raw.orders"})]],
        [[("grep_documents", {"urns": ["main.stg_orders"], "pattern": "main.stg_orders"})]],
    ],
)
def test_a_correct_guess_at_a_table_is_discarded(shop, generate, calls):
    status, shown = generate(*calls, GOOD, options=())
    assert (status, written(shop)) == (2, [])
    assert "Never looked up: main.stg_orders" in shown


def test_the_budget_ends_exploring(model, generate, sealed):
    status, shown = generate(*[[("search", {})]] * 9, options=("--budget", "2"))
    assert (status, len(sealed("grounded/calls.json")), len(model.requests)) == (1, 2, 4)
    assert "budget" in shown


@pytest.mark.parametrize(
    "reply",
    [
        "select 1;",
        "```sql select 1```",
        "```SQL\r\nselect 1; -- one\r\n```\r\n**NOT RECORDED**: None.",
        "Here, in a ```sql block:\n```sql\nselect 1\n```",
        "```duckdb\nselect 1\n```",
        "```sql\nselect 1\n```\nIt gives:\n```\n1\n```",
    ],
)
def test_the_query_is_found_in_a_reply(reply):
    assert read_reply(reply) == ("select 1", ())


def test_a_result_too_large_to_read_still_fails_a_contract_that_it_breaks(shop, generate):
    huge = sql("select id from raw.orders, range(150000)")
    status, shown = generate(huge, huge)
    assert (status, written(shop)) == (2, [])
    assert "rows: 200001 or more, expected 2" in shown


def test_a_database_that_cannot_be_opened_costs_no_tokens(shop, model, generate):
    (shop.directory / "shop.duckdb").write_text("broken")
    assert (generate(GOOD)[0], model.requests) == (1, [])


def test_a_project_that_is_partly_compiled_costs_no_tokens(shop, model, generate):
    shop.nodes["model.shop.stg_orders"]["compiled_code"] = None
    status, shown = generate(GOOD)
    assert (status, model.requests) == (1, [])
    assert "run `dbt compile`" in shown


def test_a_database_that_is_lost_meanwhile_blocks_and_the_run_is_sealed(shop, generate, sealed):
    assert generate(lambda _: (shop.directory / "shop.duckdb").unlink() or GOOD)[0] == 1
    assert "cannot be opened" in sealed("run.json")["attempts"]["grounded"]["error"]


def test_productions_name_for_a_model_becomes_a_ref(shop, generate):
    shop.catalog.table("prod.analytics.stg_orders", "id, total", unique_id="model.shop.stg_orders")
    assert generate(sql("select analytics.stg_orders.id from prod.analytics.stg_orders"))[0] == 0
    code = (shop.directory / "models/made.sql").read_text()
    assert "select {{ ref('stg_orders') }}.id from {{ ref('stg_orders') }}" in code


def test_a_model_may_not_replace_the_table_that_it_reads(shop, generate):
    shop.catalog.table("shop.main.made", "id")
    status, shown = generate(*[sql("select id from made")] * 2)
    assert (status, written(shop)) == (2, [])
    assert "building it would replace" in shown, shown[-900:]


def test_a_column_of_a_namesake_table_was_not_seen(shop, generate, sealed):
    shop.catalog.table("shop.old.orders", "order_id")
    generate(sql("select order_id from raw.orders"), GOOD)
    assert sealed("grounded/candidate-1.json")["provenance"]["unseen"] == ["raw.orders.order_id"]


def test_buckets_of_any_type_are_sealed_and_become_a_test(shop, generate):
    (shop.directory / "contract.yml").write_text("columns: {big: {distribution: {true: 1, false: 1}}}")
    assert generate(sql("select id > 1 as big from raw.orders"))[0] == 0
    assert "accepted_values" in (shop.directory / "models/made.yml").read_text()


def test_an_unproven_model_is_saved_but_is_no_success(shop, generate, sealed):
    status, shown = generate(GOOD, contract=False)
    assert status == 2
    assert "Unproven" in shown and "AUTO_PR" not in shown
    assert re.search(r"Rows returned +2", shown)
    assert sealed("admission.json")["decision"] == "REVIEW_REQUIRED"
    assert "-- The contract gate was skipped" in (shop.directory / "models/made.sql").read_text()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select sum(email) as n from raw.customers where false", "Binder Error"),
        ("select sum(id) as n from main.stg_orders", "Binder Error"),
        ("select id, count(*) as n from raw.orders", "GROUP BY"),
        (
            "select mask_email(email) as e, max(id) as id from raw.customers group by 1",
            "it runs on empty tables",
        ),
        ("select sum(n) as n from main.counted", "it runs on empty tables"),
        ("select shape from raw.odd", "types are not all known"),
    ],
)
def test_with_no_database_the_query_is_bound_against_empty_tables(shop, generate, query, cause):
    (shop.directory / "shop.duckdb").unlink()
    shop.model("counted", "select count(*) as n from {{ ref('stg_orders') }}")
    shop.source("odd", [column("shape", type="no_such_type")])
    status, shown = generate(sql(query), sql(query), contract=False)
    assert status == 2 and cause in shown, shown
    assert bool(written(shop)) == ("Unproven" in shown) == cause.startswith(("it runs", "types"))


def test_a_contract_that_cannot_be_checked_fails_and_gets_no_repair(shop, model, generate):
    (shop.directory / "shop.duckdb").unlink()
    status, shown = generate(GOOD)
    assert (status, written(shop), len(model.requests)) == (2, [], 1)
    assert "contract failed: it could not be checked" in shown


@pytest.mark.parametrize("selected", ["id", "max(id) as id"])
def test_an_empty_result_from_inputs_with_rows_fails(shop, generate, selected):
    empty = sql(f"select {selected} from raw.orders where total < 0")
    status, shown = generate(empty, empty, contract=False)
    assert (status, written(shop)) == (2, [])
    assert "although its inputs have rows" in shown


def test_an_empty_result_passes_if_the_contract_expects_it(shop, generate):
    (shop.directory / "contract.yml").write_text("columns: {id: }\nrows: 0")
    assert generate(sql("select id from raw.orders where total < 0"))[0] == 0


def test_an_empty_result_from_an_empty_input_is_unproven(shop, generate):
    with duckdb.connect(shop.directory / "shop.duckdb") as connection:
        connection.execute("delete from raw.orders")
    assert "proves nothing while" in generate(GOOD, contract=False)[1]


@pytest.mark.parametrize("query", ["select email from raw.customers", "select purge(id) from raw.orders"])
def test_doubtful_sql_is_not_sent_to_the_warehouse(generate, sealed, query, monkeypatch):
    sent = []
    monkeypatch.setattr(runtime.ThroughDbt, "run", lambda _, sql: sent.append(sql))
    generate(sql(query), sql(query), options=("--gather", "--run-with-dbt"))
    assert sent == ["select 1 as one"]
    assert "not sent to the warehouse" in sealed("grounded/candidate-1.json")["gates"][1]["reason"]


@pytest.mark.parametrize("taken", ["models/made.yml", "models/deep/made.sql"])
def test_a_taken_name_is_refused_before_the_model_is_asked(shop, model, generate, taken):
    (shop.directory / taken).parent.mkdir(exist_ok=True)
    (shop.directory / taken).write_text("mine")
    status, shown = generate(GOOD)
    assert (status, model.requests) == (1, [])
    assert "nothing is overwritten" in shown


def test_a_file_that_appears_meanwhile_is_kept(shop, generate):
    def late(_):
        (shop.directory / "models/made.yml").write_text("mine")
        return GOOD

    assert generate(late)[0] == 1
    assert written(shop) == ["made.yml"]
    assert (shop.directory / "models/made.yml").read_text() == "mine"


@pytest.mark.parametrize(("folder", "status"), [("models/safe", 0), ("models/safe/..", 2), ("../out", 1)])
def test_policy_sees_the_folder_that_the_model_really_goes_to(shop, generate, folder, status):
    shop.settings["allow"] = [{"classification": "pii", "paths": ["models/safe"]}]
    leak = sql("select id, email from raw.customers")
    assert generate(leak, leak, options=("--gather", "--folder", folder))[0] == status


def test_anthropics_format_explores_and_its_key_is_not_sealed(shop, model, generate, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-the-test")
    model.options[1] = "anthropic:scripted"
    status, shown = generate([("search", {"query": "orders"})], GOOD, options=(), task="a-key-for-the-test")
    assert status == 0, shown
    assert model.requests[0]["temperature"] == 0
    assert "shop.raw.orders" in str(model.requests[1]["messages"][-1])
    files = [file for file in shop.directory.glob("target/grounded/evidence/**/*") if file.is_file()]
    assert files
    assert not any(b"a-key-for-the-test" in file.read_bytes() for file in files)
