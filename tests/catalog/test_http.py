"""The retrying session that every HTTP client shares."""

import pytest
import requests

from dbt_grounded.common.http import retrying_session


@pytest.mark.parametrize(
    ("how", "cause"), [(503, "HTTP 503"), ("down", "a failed"), ("half-sent", "a failed")]
)
def test_a_request_that_is_safe_to_repeat_is_retried(datahub, how, cause):
    causes = []
    datahub.fail(how, times=1)
    session = retrying_session(5, on_retry=lambda said, pause: causes.append(said))
    assert session.get(f"{datahub.url}/config").json()["noCode"]
    assert [each[: len(cause)] for each in causes] == [cause]


@pytest.mark.parametrize("how", [503, "down", "half-sent"])
def test_another_request_is_sent_once(datahub, how):
    datahub.fail(how, times=1)
    with pytest.raises(requests.RequestException):
        retrying_session(5).post(f"{datahub.url}/config").raise_for_status()
    assert len(datahub.requests) == 1


@pytest.mark.parametrize(("status", "seconds"), [(503, 0.1), (429, 5)])
def test_the_last_response_is_returned_when_the_next_pause_would_be_too_long(datahub, status, seconds):
    datahub.fail(status)
    assert retrying_session(seconds).get(f"{datahub.url}/config").status_code == status
    assert len(datahub.requests) <= 2
