import json

from benchmarks import answers_claims, answers_pairs
from dbt_grounded.answers import verify_data_grounding
from tests.shared_data import shared


def test_the_recorded_replies_still_answer_the_prompts():
    recording = answers_pairs.Recording(answers_pairs.PAIRS.with_name("replies.jsonl"))
    for case in answers_pairs.read_lines(answers_pairs.PAIRS)[::7]:
        result = verify_data_grounding(case["answer"], case, question=case["question"], model=recording.model)
        assert not recording.missing, "A prompt has changed, so the published scores need new replies."
        assert (result.verdict == "contradicted") == (case["label"] == "false"), case["id"]


def test_business_answers_with_their_checks():
    lines = (shared("business-answers") / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    for case in filter(lambda case: "checks" in case, map(json.loads, lines)):
        data = {"columns": case["columns"], "rows": case["rows"]}
        result = verify_data_grounding(case["answer"], data, question=case["question"], checks=case["checks"])
        assert (result.verdict == "contradicted") == (case["label"] == "false"), case["id"]


def test_true_statements_raise_no_alarm_without_a_model():
    alarms, total = answers_claims.measure(shared("claims") / "claims.jsonl")["True answers contradicted"]
    assert alarms / total <= 0.005
