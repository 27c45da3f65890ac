import pytest

from benchmarks import answers_business, answers_claims
from tests.shared_data import shared


def shares(figures):
    return {name: hits / total for name, (hits, total) in figures.items()}


@pytest.mark.parametrize("part", ["seen", "unseen"])
def test_business_answers(part):
    found = shares(answers_business.measure(part, rounds=8))
    assert found["caught"] >= 0.95
    assert found["false alarms"] <= 0.01


def test_labelled_statements():
    path = shared("claims") / "claims.jsonl"
    found = shares(
        answers_claims.measure(answers_claims.load(path, "development") + answers_claims.load(path, "unread"))
    )
    assert found["TabFact decided"] >= 0.35
    assert found["TabFact right"] >= 0.85
    assert found["true answers contradicted"] <= 0.03
