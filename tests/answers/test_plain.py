import re
import tomllib
from pathlib import Path

import pytest

from dbt_grounded.answers import verify_data_grounding

SCENES = tomllib.loads(Path(__file__).with_name("plain.toml").read_text(encoding="utf-8"))


def cases(kind):
    return [
        pytest.param(scene["data"], wording, id=f"{name}-{index}")
        for name, scene in SCENES.items()
        for index, wording in enumerate(scene[kind])
    ]


@pytest.mark.parametrize(("data", "wording"), cases("pairs"))
def test_an_answer_is_told_from_its_false_twin(data, wording):
    twins = [re.sub(r"\[(.*?)/(.*?)\]", side, wording) for side in (r"\1", r"\2")]
    verdicts = [verify_data_grounding(answer, data).verdict for answer in twins]
    assert verdicts == ["supported", "contradicted"], wording


@pytest.mark.parametrize(("data", "answer"), cases("abstains"))
def test_a_sentence_with_more_than_one_reading_is_left_open(data, answer):
    assert verify_data_grounding(answer, data).verdict == "unverifiable", answer


@pytest.mark.parametrize(
    ("question", "answer", "verdict"),
    [
        ("How many regions are there?", "There are 2 regions.", "contradicted"),
        ("How many regions missed their plan?", "There are 2 regions.", "unverifiable"),
        ("What is the total revenue?", "Total revenue was $834K.", "contradicted"),
        ("How did North and South do?", "Total revenue was $834K.", "unverifiable"),
        ("Who leads among the small ones?", "South had the most orders.", "unverifiable"),
    ],
)
def test_a_question_may_narrow_the_rows(question, answer, verdict):
    assert verify_data_grounding(answer, SCENES["regions"]["data"], question=question).verdict == verdict


def test_a_total_may_be_of_the_rows_just_named():
    answer = "North had 1,204 orders and South had 987. Total orders were 2,191."
    assert verify_data_grounding(answer, SCENES["regions"]["data"]).verdict == "unverifiable"


def test_an_undecided_sentence_says_how_to_add_a_model():
    (claim,) = verify_data_grounding("Der Norden führt.", SCENES["regions"]["data"]).claims
    assert "--model" in claim.calculation and "`checks`" in claim.calculation
