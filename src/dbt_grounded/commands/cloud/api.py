"""The part of dbt Cloud's Administrative API (v2) that we use."""

import math
import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import msgspec
import requests
from msgspec import Struct

from dbt_grounded.common.http import retrying_session
from dbt_grounded.errors import GroundedError, SettingsError
from dbt_grounded.reports.text import plain

Data = TypeVar("Data")

TOKEN_VARIABLE = "DBT_CLOUD_API_TOKEN"
SUCCESS, ERROR, CANCELLED = 10, 20, 30
_STATUSES = {
    1: "queued",
    2: "starting",
    3: "running",
    SUCCESS: "done",
    ERROR: "failed",
    CANCELLED: "cancelled",
}
_PAGE, _MOST_RUNS = 100, 1000
_ARTIFACT_POLLS = 24
_LONGEST_OUTAGE = _READ_TIMEOUT = 60
"""Seconds."""


class RunStep(Struct):
    index: int
    name: str = ""
    status: int = 0


class CloudRun(Struct):
    id: int
    status: int
    status_message: str | None = None
    git_sha: str | None = None
    git_branch: str | None = None
    href: str | None = None
    artifacts_saved: bool | None = None
    run_steps: list[RunStep] | None = None

    @property
    def state(self) -> str:
        return _STATUSES.get(self.status, f"in status {self.status}")

    def is_of(self, commit: str, branch: str) -> bool:
        """An empty argument matches any run, and the commit may be abbreviated."""
        return (self.git_sha or "").startswith(commit.lower()) and branch in ("", self.git_branch)


class _CloudReply(Struct, Generic[Data]):
    data: Data


class CloudClient:
    """A client for one account. All waiting, for runs and for retries, ends `timeout` seconds from now."""

    def __init__(self, host: str, account: int, timeout: float, interval: float) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise SettingsError(f"Set {TOKEN_VARIABLE} to a dbt Cloud service token or personal token.")
        self._host = _origin(host)
        self._base = f"{self._host}/api/v2/accounts/{account}"
        self._deadline, self._interval = time.monotonic() + timeout, interval
        self._asked_at = 0.0
        self._session = retrying_session(math.inf, on_retry=self._before_retry)
        self._session.auth = self._sign  # ~/.netrc would replace a plain Authorization header.

    def trigger(self, job: int, cause: str, commit: str = "", branch: str = "") -> CloudRun:
        body = {"cause": cause, "git_sha": commit, "git_branch": branch}
        reply = self._request("POST", f"jobs/{job}/run/", json={k: v for k, v in body.items() if v})
        return self._data(reply, CloudRun)

    def newest(self, job: int, commit: str, branch: str) -> CloudRun:
        for offset in range(0, _MOST_RUNS, _PAGE):
            query = {"job_definition_id": job, "order_by": "-id", "limit": _PAGE, "offset": offset}
            page = self._data(self._request("GET", "runs/", params=query), list[CloudRun])
            if found := next((run for run in page if run.is_of(commit, branch)), None):
                return found
            if len(page) < _PAGE:
                break
        wanted = f" of {commit or branch}" if commit or branch else ""
        raise GroundedError(f"Job {job} has no recent run{wanted}.")

    def wait(self, id_: int, changed: Callable[[CloudRun], None]) -> CloudRun:
        """Wait for the run to end, and return it with its steps."""
        last = None
        while (run := self._run(id_)).status not in (SUCCESS, ERROR, CANCELLED):
            if run.status != last:
                changed(run)
            last = run.status
            self._pause(self._interval, f"run {id_} is still {run.state}, and is left to finish")
        # Artifacts are saved a moment later, or never when the run made none.
        for _ in range(_ARTIFACT_POLLS):
            if run.status != SUCCESS or run.artifacts_saved is not False:
                break
            self._pause(self._interval, f"run {id_} has not saved its artifacts")
            run = self._run(id_)
        # Steps come with their logs, so they are asked for only once.
        return self._run(id_, {"include_related": '["run_steps"]'})

    def artifact(self, run: int, path: str, step: int | None) -> bytes | None:
        """None when the step wrote no such file. Without `step`, the API uses the last step."""
        reply = self._request("GET", f"runs/{run}/artifacts/{path}", params={"step": step})
        return None if reply.status_code == 404 else self._content(reply)

    def _run(self, id_: int, query: Mapping[str, str] | None = None) -> CloudRun:
        return self._data(self._request("GET", f"runs/{id_}/", params=query), CloudRun)

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        """The session never repeats a POST that may have arrived, since that could deploy twice."""
        self._asked_at = time.monotonic()
        try:
            reply = self._session.request(
                method,
                f"{self._base}/{path}",
                timeout=_READ_TIMEOUT,
                allow_redirects=method == "GET",
                **options,
            )
        except requests.RequestException as error:
            cause = f"dbt Cloud at {self._host} did not answer ({type(error).__name__})."
        else:
            if reply.status_code < 500:
                return reply
            cause = f"dbt Cloud answered {reply.status_code}."
        warning = "" if method == "GET" else " The job may have started anyway, so check before you retry."
        raise GroundedError(cause + warning)

    def _before_retry(self, cause: str, pause: float) -> None:
        """A rate limit is waited out until --timeout. An outage gets less time."""
        if cause != "HTTP 429" and time.monotonic() - self._asked_at > _LONGEST_OUTAGE:
            raise GroundedError(
                f"dbt Cloud at {self._host} still fails after {_LONGEST_OUTAGE} s, with {cause}."
            )
        why = "its rate limit still applies" if cause == "HTTP 429" else f"it still fails with {cause}"
        self._require_time(pause, why)

    def _pause(self, seconds: float, why: str) -> None:
        self._require_time(seconds, why)
        time.sleep(seconds)

    def _require_time(self, seconds: float, why: str) -> None:
        if time.monotonic() + seconds > self._deadline:
            raise GroundedError(f"Gave up waiting for dbt Cloud: {why}. Raise --timeout to wait longer.")

    def _content(self, reply: requests.Response) -> bytes:
        if reply.status_code == 200:
            return reply.content
        try:
            detail = str(reply.json()["status"]["user_message"]).replace(self._token, "***")
        except (ValueError, KeyError, TypeError):
            detail = ""
        hint = {
            401: f"Check {TOKEN_VARIABLE} and --host.",
            403: "The token needs the right to run jobs and read their artifacts.",
            404: "Check --account, --host and the id.",
        }.get(reply.status_code, "")
        where = urlsplit(reply.url).path
        raise GroundedError(
            plain(f"dbt Cloud answered {reply.status_code} to {where}. {detail[:300]} {hint}").strip()
        )

    def _data(self, reply: requests.Response, kind: type[Data]) -> Data:
        try:
            return msgspec.json.decode(self._content(reply), type=_CloudReply[kind]).data  # type: ignore[valid-type]
        except msgspec.DecodeError as error:
            raise GroundedError(f"{self._host} does not answer as dbt Cloud does: {error}.") from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _origin(host: str) -> str:
    """Accept a host name, or the URL of any page on it."""
    try:
        parts = urlsplit(host if "://" in host else f"https://{host}")
    except ValueError:
        raise SettingsError("--host is not an address.") from None
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if parts.scheme != "https" and not (local and parts.scheme == "http"):
        raise SettingsError("--host must be https, since the token is sent to it.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
