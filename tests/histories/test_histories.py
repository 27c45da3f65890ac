"""A few histories. `python -m tests.histories` plays as many as you like."""

from contextlib import closing

import pytest

from tests.histories.play import history, play
from tests.histories.stage import Stage


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with closing(Stage(tmp_path_factory.mktemp("histories"))) as stage:
        yield stage


@pytest.mark.parametrize("seed", [106, 113, 10114, 10168])
def test_no_build_leaks_and_no_refusal_lacks_a_reason(stage, seed):
    outcome = play(stage, history(seed))
    assert not outcome.fault, str(outcome)


def test_a_history_leaks_without_the_gate(stage, monkeypatch):
    monkeypatch.setenv("DBT_GROUNDED", "off")
    assert play(stage, history(111)).fault == "leaks"
