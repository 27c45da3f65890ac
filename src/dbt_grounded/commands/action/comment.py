"""Keeps one comment on a pull request for each dbt project."""

import os
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
import requests
from msgspec import Struct

from dbt_grounded.common.http import retrying_session
from dbt_grounded.errors import GroundedError

_PAGE = 100
_RETRY_SECONDS = 15


class _PullRequest(Struct):
    number: int


class _Event(Struct):
    pull_request: _PullRequest | None = None


class _User(Struct):
    login: str
    type: str


class _Comment(Struct):
    id: int
    body: str = ""
    user: _User | None = None


def upsert_comment(body: str, project_dir: Path, token: str) -> None:
    """Does nothing outside a pull request. Raises GroundedError when GitHub refuses."""
    event = os.environ.get("GITHUB_EVENT_PATH")
    pull_request = msgspec.json.decode(Path(event).read_bytes(), type=_Event).pull_request if event else None
    if not pull_request:
        return
    if not token:
        raise GroundedError("`github-token` is empty.")
    marker = f"<!-- dbt-grounded {quote(project_dir.as_posix())} -->\n"
    try:
        _GitHub(token).upsert(pull_request.number, marker, marker + body)
    except requests.HTTPError as error:
        status = error.response.status_code
        needs = " The token needs `pull-requests: write`, which a fork's does not get."
        raise GroundedError(f"GitHub answered {status}.{needs if status in (403, 404) else ''}") from None
    except (requests.RequestException, msgspec.DecodeError) as error:
        raise GroundedError(f"GitHub gave no usable answer ({type(error).__name__}).") from None


class _GitHub:
    def __init__(self, token: str) -> None:
        self._api = os.environ["GITHUB_API_URL"].rstrip("/")
        self._issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
        # A POST that failed may have been applied, and repeating it would make a second comment.
        self._session = retrying_session(_RETRY_SECONDS, methods=("GET", "PATCH"))
        self._session.headers.update(
            {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        )

    def upsert(self, number: int, marker: str, body: str) -> None:
        comments = f"{self._issues}/{number}/comments"
        ours = self._find(comments, marker)
        if not ours:
            self._request("POST", comments, json={"body": body})
        elif ours.body != body:
            self._request("PATCH", f"{self._issues}/comments/{ours.id}", json={"body": body})

    def _find(self, comments: str, marker: str) -> _Comment | None:
        """The author must match too. Anyone can paste the marker into a comment, and edit it after we do."""
        for page in count(1):
            reply = self._request("GET", comments, params={"per_page": _PAGE, "page": page})
            for comment in msgspec.json.decode(reply.content, type=list[_Comment]):
                if comment.body.startswith(marker) and comment.user and self._is_us(comment.user):
                    return comment
            if "next" not in reply.links:
                break
        return None

    def _is_us(self, user: _User) -> bool:
        try:
            return msgspec.json.decode(self._request("GET", "/user").content, type=_User).login == user.login
        except requests.HTTPError:  # A workflow's or an app's token has no user.
            return user.type == "Bot"

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        reply = self._session.request(method, self._api + path, timeout=20, **options)
        reply.raise_for_status()
        return reply
