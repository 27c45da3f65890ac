"""Requests to a DataHub server. Each one ends in time, and names the cause if it fails."""

import logging
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from dbt_grounded.catalog.parallel import in_background
from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.errors import CatalogError

if TYPE_CHECKING:
    from requests import Response, Session

Reply = TypeVar("Reply")

WRITE_PATH = "/openapi/v3/entity/dataset?async=false"
_MOST_IN_FLIGHT = 10
_TIMEOUTS_OF_PATIENCE = 3
_log = logging.getLogger("dbt_grounded")


class RefusedError(CatalogError):
    """The server is up and turned this request down. Another may succeed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RequestTimeoutError(CatalogError):
    """This request took too long. A smaller one may not."""


class _GraphQLReply(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


@dataclass
class _Attempt:
    deadline: float
    timeout: float
    abandoned: bool = False


class Connection:
    """Waits for an outage to pass. Once it has given up, every request fails at once with the same cause."""

    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.server = credentials.server
        self.anonymous = credentials.anonymous
        self.timeout = timeout
        self.patience = timeout * _TIMEOUTS_OF_PATIENCE
        """For how many seconds a failing server is asked again."""
        self._credentials = credentials
        self._lock = threading.Lock()
        self._in_flight = threading.Semaphore(_MOST_IN_FLIGHT)
        self._local = threading.local()
        self._opened: Session | None = None
        self._outage: Future[str] = Future()
        self._last_reply = 0.0
        self._slow_since = 0.0
        self._first_trouble = ""

    def request(self, method: str, path: str, body: object, shape: type[Reply], timeout: float = 0) -> Reply:
        with self._in_flight:
            content = b"" if body is None else msgspec.json.encode(body)
            response = self._send(method, path, content, timeout or self.timeout)
        self._last_reply = time.monotonic()
        if response.status_code != 200:
            raise self._failure(response, is_write=path == WRITE_PATH)
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise self._give_up(
                f"sent a reply that is cut short or is not DataHub's ({error}). "
                "Behind the web interface, the address ends in /api/gms"
            ) from None

    def graphql(
        self, document: str, variables: dict[str, Any], shape: type[Reply], timeout: float = 0
    ) -> Reply:
        """The first field of a named operation's data. GraphQL reports its failures under HTTP 200."""
        name = document.split()[1].partition("(")[0]
        body = {"operationName": name, "query": document, "variables": variables}
        try:
            reply = self.request("POST", "/api/graphql", body, _GraphQLReply, timeout)
        except RefusedError as error:
            raise RefusedError(f"{error} That was a request to /api/graphql.", error.status) from None
        if reply.errors:
            message = self._sentence(f"failed {name}: {reply.errors[0].get('message')}")
            raise RefusedError(message, (reply.errors[0].get("extensions") or {}).get("code", 500))
        try:
            return msgspec.convert(next(iter((reply.data or {}).values()), None), shape)
        except msgspec.ValidationError as error:
            raise CatalogError(self._sentence(f"sent an unexpected answer to {name}: {error}")) from None

    def allow_retry(self) -> None:
        """Call this before repeating a request that timed out. It raises once patience has run out."""
        now = time.monotonic()
        if self._slow_since <= self._last_reply:
            self._slow_since = max(now - self.timeout, self._last_reply + 1e-6)
        if now - self._slow_since >= self.patience:
            raise self._give_up(self._timed_out)
        self._note_trouble("a timeout")

    def interrupt(self) -> None:
        self._give_up("was not asked: the run was interrupted")

    def notices(self) -> list[str]:
        recovered = self._first_trouble and not self._outage.done()
        return (
            [self._sentence(f"was asked again after {self._first_trouble}, and recovered")]
            if recovered
            else []
        )

    @property
    def _timed_out(self) -> str:
        return f"timed out: no whole reply came within {self.timeout:g} s (`datahub.timeout`)"

    def _send(self, method: str, path: str, body: bytes, timeout: float) -> "Response":
        """It runs in a thread, because a socket's timeout restarts with each byte of a slow reply."""
        if self._outage.done():
            raise CatalogError(self._outage.result())
        session = self._session()
        attempt = _Attempt(time.monotonic() + timeout, timeout)

        def send() -> "Response":
            self._local.attempt = attempt
            # Unless `verify` is passed, REQUESTS_CA_BUNDLE overrides the session's own setting.
            return session.request(
                method,
                self.server + path,
                data=body,
                timeout=2 * timeout,
                allow_redirects=False,
                verify=session.verify,
            )

        reply = in_background(send)
        either: list[Future[Any]] = [reply, self._outage]
        while not wait(either, attempt.deadline - time.monotonic(), FIRST_COMPLETED).done:
            if time.monotonic() >= attempt.deadline:
                attempt.abandoned = True
                raise RequestTimeoutError(self._sentence(self._timed_out))
        if not reply.done():
            raise CatalogError(self._outage.result())
        if error := reply.exception():
            raise self._give_up(_transport_cause(error)) from None
        return reply.result()

    def _before_retry(self, cause: str, pause: float) -> None:
        attempt: _Attempt = self._local.attempt
        if attempt.abandoned or self._outage.done():
            raise CatalogError("Nobody waits for this request any more.")
        attempt.deadline = time.monotonic() + pause + attempt.timeout
        self._note_trouble(cause)

    def _note_trouble(self, cause: str) -> None:
        with self._lock:
            is_first, self._first_trouble = not self._first_trouble, self._first_trouble or cause
        if is_first:
            trouble = self._sentence(f"failed with {cause}")
            _log.warning("dbt-grounded: %s Trying again for up to %g s.", trouble, self.patience)

    def _session(self) -> "Session":
        from dbt_grounded.common.http import RetryingAdapter, retrying_session

        with self._lock:
            if not self._opened:
                # Every request that we send is safe to repeat.
                methods = ("GET", "POST", "PATCH")
                session = retrying_session(self.patience, methods=methods, on_retry=self._before_retry)
                # To a write, HTTP 500 is how DataHub says that it cannot apply it.
                writes = RetryingAdapter(
                    self.patience, methods=methods, statuses=(502, 503, 504), on_retry=self._before_retry
                )
                session.mount(self.server + WRITE_PATH, writes)
                self._credentials.apply_to(session)
                self._opened = session
            return self._opened

    def _failure(self, response: "Response", is_write: bool) -> CatalogError:
        status = response.status_code
        if status == 401:
            return self._give_up(
                "needs a token (HTTP 401). Set DATAHUB_GMS_TOKEN"
                if self.anonymous
                else "refused the token (HTTP 401). Check DATAHUB_GMS_TOKEN or ~/.datahubenv"
            )
        if status == 429:
            seconds = response.headers.get("Retry-After", "")
            asked = f" and asks to wait {seconds} s" if seconds.isdecimal() else ""
            return self._give_up(f"is limiting the rate of requests (HTTP 429){asked}")
        if response.is_redirect:
            return self._give_up(
                f"redirects (HTTP {status}), as a sign-in page does. Give the API's own address"
            )
        cause = f"answered HTTP {status}{self._reason(response)}"
        if status > 500 or (status == 500 and not is_write):
            return self._give_up(cause)
        return RefusedError(self._sentence(cause), status)

    def _reason(self, response: "Response") -> str:
        try:
            body = msgspec.json.decode(response.content, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError):
            return f" {response.reason}"
        said = ": ".join(str(body[key]) for key in ("error", "message") if body.get(key))
        return f": {self._credentials.redact(said)[:300]}" if said else ""

    def _sentence(self, cause: str) -> str:
        return self._credentials.redact(f"DataHub at {self.server} {cause.rstrip('.')}.")

    def _give_up(self, cause: str) -> CatalogError:
        with self._lock:
            if not self._outage.done():
                self._outage.set_result(self._sentence(cause))
        return CatalogError(self._outage.result())


def _transport_cause(error: BaseException) -> str:
    from requests.exceptions import ChunkedEncodingError, RequestException

    if isinstance(error, ChunkedEncodingError):
        return "broke off in the middle of its reply"
    if not isinstance(error, RequestException):  # A certificate file or an OAuth provider can raise anything.
        return f"could not be asked: {error}"
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"cannot be reached: {getattr(error, 'strerror', None) or error}"
