import tomllib
from pathlib import Path

import pytest

from benchmarks.answers_business import choose
from dbt_grounded.answers import verify_data_grounding

SCENES = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text(encoding="utf-8"))


def cases(kind):
    return [
        pytest.param(scene["data"], wording, id=f"{name}-{index}")
        for name, scene in SCENES.items()
        for index, wording in enumerate(scene.get(kind, []))
    ]


@pytest.mark.parametrize(("data", "wording"), cases("pairs"))
def test_an_answer_is_told_from_its_false_twin(data, wording):
    verdicts = [verify_data_grounding(choose(wording, is_true), data).verdict for is_true in (True, False)]
    assert verdicts == ["supported", "contradicted"], wording


@pytest.mark.parametrize(("data", "answer"), cases("abstains"))
def test_what_the_rows_cannot_refute_is_not_contradicted(data, answer):
    assert verify_data_grounding(answer, data).verdict != "contradicted", answer


@pytest.mark.parametrize(
    ("question", "wording"),
    [
        ("Which store had the highest sales?", "[Downtown/Airport]."),
        ("Which store had the highest sales?", "That would be [Downtown, at $840K/Airport, at $610K]."),
        ("What were sales at Airport?", "Sales were [$610K/$840K]."),
    ],
)
def test_the_question_completes_a_short_answer(question, wording):
    data = SCENES["shops"]["data"]
    results = [
        verify_data_grounding(choose(wording, truth), data, question=question) for truth in (True, False)
    ]
    assert [result.verdict for result in results] == ["supported", "contradicted"]
