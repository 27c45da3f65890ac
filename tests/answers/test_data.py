import json
from datetime import date
from decimal import Decimal

import duckdb
import pytest

from dbt_grounded.answers import verify_data_grounding

RECORDS = [{"region": "North", "revenue": 1200.5}, {"region": "South", "revenue": 800}]
SQL = "select region, revenue from sales"
HEADER = [{"name": "region"}, {"name": "revenue"}]
TEXTS = [["North", "1200.5"], ["South", "800"]]
FORMS = {
    "records": RECORDS,
    "columns and rows": {
        "columns": [{"name": "region"}, {"name": "revenue"}],
        "rows": [["North", 1200.5], ["South", 800]],
    },
    "lists by column": {"region": ["North", "South"], "revenue": [1200.5, 800]},
    "wrapped": json.dumps({"status": "ok", "result": {"data": RECORDS}}),
    "json after prose": f"Query returned 2 rows:\n{json.dumps(RECORDS, indent=2)}",
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "python": repr([{**row, "revenue": Decimal(str(row["revenue"]))} for row in RECORDS]),
    "python with dates": repr([{**row, "day": date(2024, 1, 5)} for row in RECORDS]),
    "json with NaN": json.dumps([{**row, "growth": float("nan")} for row in RECORDS]),
    "json before a note": f"Took 0.2 s [ok]\n{json.dumps(RECORDS)}\n(2 rows) [cached]",
    "json in a tag": f"<result>{json.dumps(RECORDS)}</result>",
    "json encoded twice": json.dumps(json.dumps(RECORDS)),
    "records by name": {"North": {"revenue": 1200.5}, "South": {"revenue": 800}},
    "pandas json": {"region": {"0": "North", "1": "South"}, "revenue": {"0": 1200.5, "1": 800}},
    "bigquery": {
        "schema": {"fields": HEADER},
        "rows": [{"f": [{"v": cell} for cell in row]} for row in TEXTS],
    },
    "snowflake": {"resultSetMetaData": {"rowType": HEADER}, "data": TEXTS},
    "databricks": {"manifest": {"schema": {"columns": HEADER}}, "result": {"data_array": TEXTS}},
    "clickhouse": {"meta": HEADER, "data": TEXTS, "rows": 2},
    "tuples named by their query": {
        "sql": "with t as (select 1, 2, 3) select t.region, coalesce(sum(a), 0) as revenue from t",
        "rows": [("North", 1200.5), ("South", 800)],
    },
    "full-width digits": "region,revenue\nNorth,\uff11\uff1200\uff0e5\nSouth,\uff1800",
    "csv": 'region,revenue\nNorth,"$1,200.50"\nSouth,$800\n',
    "spreadsheet": "\ufeffSales report;\r\n;\r\nRegion;Revenue\r\nNorth;1.200,50\r\n\r\nSouth;800\r\n",
    "tabs": "region\trevenue\nNorth\t1200.5\nSouth\t800",
    "markdown": "Results:\n\n| region | revenue |\n|:--|--:|\n| North | 1,200.50 |\n| South | 800 |",
    "psql": " region | revenue\n--------+---------\n North  |  1200.5\n South  |     800\n(2 rows)",
    "mysql": "+---+---+\n| region | revenue |\n+---+---+\n| North | 1200.5 |\n| South | 800 |\n+---+---+",
    "pandas": "  region  revenue\n0  North   1200.5\n1  South    800.0",
    "duckdb": str(duckdb.sql("from (values ('North', 1200.5), ('South', 800)) t(region, revenue)")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_result_reads_alike(form):
    result = verify_data_grounding("Total revenue was $3,000.", FORMS[form])
    assert [table.row_count for table in result.tables] == [2]
    assert [(claim.verdict, claim.expected) for claim in result.claims] == [("contradicted", "$2,000.5")]


@pytest.mark.parametrize(
    "log",
    ['Done.\n<r>[{"region": "North", "revenue": 12', "Sent.\nThe job is queued for later, so try again"],
)
def test_a_tool_that_prints_no_table_refutes_nothing(log):
    messages = [{"role": "tool", "content": log}]
    assert verify_data_grounding("Total revenue was $3,000.", messages=messages).verdict == "unverifiable"


def test_dates_that_could_be_read_two_ways_are_not_guessed():
    data = "day,orders\n01/02/2024,5\n02/01/2024,9"
    assert verify_data_grounding("There were 700 orders on February 1, 2024.", data).verdict == "unverifiable"


def openai(*results):
    messages = [{"role": "user", "content": "How are sales?"}]
    for index, (sql, content) in enumerate(results):
        call = {
            "id": f"c{index}",
            "type": "function",
            "function": {"name": "run", "arguments": json.dumps({"q": sql})},
        }
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{index}", "content": json.dumps(content)})
    return messages


CONVERSATIONS = {
    "chat completions": openai((SQL, RECORDS)),
    "responses": [
        {"type": "function_call", "call_id": "c", "arguments": json.dumps({"sql": SQL})},
        {"type": "function_call_output", "call_id": "c", "output": json.dumps(RECORDS)},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "t", "name": "run", "input": {"sql": SQL}}],
        },
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": "t",
                    "content": [{"type": "text", "text": FORMS["csv"]}],
                }
            ],
        },
    ],
    "pasted": [{"role": "user", "content": f"```sql\n{SQL}\n```\n{FORMS['markdown']}"}],
}


@pytest.mark.parametrize("form", CONVERSATIONS)
def test_a_conversation_gives_the_rows_the_sql_and_the_answer(form):
    result = verify_data_grounding(
        messages=[*CONVERSATIONS[form], {"role": "assistant", "content": "South made $900."}]
    )
    assert [table.sql for table in result.tables] == [SQL]
    assert [(claim.verdict, claim.expected) for claim in result.claims] == [("contradicted", "$800")]


def test_each_claim_is_held_to_the_result_that_it_is_about():
    messages = openai((SQL, RECORDS), ("select count(*) as customers from c", [{"customers": 42}]))
    result = verify_data_grounding("South made $800. We have 45 customers.", messages=messages)
    assert [(claim.error, claim.cells[0].table) for claim in result.claims] == [(None, 0), ("wrong-value", 1)]


@pytest.mark.parametrize("failure", [{"error": "timeout"}, "Error: no table `sales`, did you mean `sale`?"])
@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("Revenue was $3,000.", "contradicted"),
        ("The query failed, but revenue was about $3M.", "contradicted"),
        (FORMS["markdown"], "contradicted"),
        ("The query failed with error 504. The timeout is 30 seconds.", "unverifiable"),
        ("Sorry, I could not get the figures for 2024.", "unverifiable"),
    ],
)
def test_a_figure_after_a_failed_query_is_invented(failure, answer, verdict):
    messages = openai((SQL, failure))
    messages[-1]["content"] = failure if isinstance(failure, str) else json.dumps(failure)
    result = verify_data_grounding(messages=[*messages, {"role": "assistant", "content": answer}])
    assert (result.verdict, result.tables) == (verdict, ())


def test_a_failure_does_not_count_once_a_retry_has_worked():
    messages = openai((SQL, {"error": "timeout"}), (SQL, RECORDS))
    assert verify_data_grounding("Average takings were $1,000.", messages=messages).verdict == "unverifiable"


def test_a_failure_for_a_later_question_leaves_the_earlier_rows_usable():
    messages = openai((SQL, RECORDS)) + openai(("select refunds from r", {"error": "timeout"}))
    result = verify_data_grounding("South's takings were $800. Refunds were $55.", messages=messages)
    assert [claim.error for claim in result.claims] == [None, "no-data"]
