import json

from benchmarks import answers_claims
from dbt_grounded.answers import verify_data_grounding
from tests.shared_data import shared


def test_business_answers_with_their_checks():
    lines = (shared("business-answers") / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    for case in filter(lambda case: "checks" in case, map(json.loads, lines)):
        data = {"columns": case["columns"], "rows": case["rows"]}
        result = verify_data_grounding(case["answer"], data, question=case["question"], checks=case["checks"])
        assert (result.verdict == "contradicted") == (case["label"] == "false"), case["id"]


def test_true_statements_raise_no_alarm_without_a_model():
    alarms, total = answers_claims.measure(shared("claims") / "claims.jsonl")["True answers contradicted"]
    assert alarms / total <= 0.005
