"""Requests to a DataHub server, each of which ends in time and names the cause if it fails."""

import time
from concurrent.futures import Future
from functools import cached_property
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.errors import CatalogError

if TYPE_CHECKING:
    from requests import Response, Session

Shape = TypeVar("Shape")

_PAUSES = (0.1, 0.5)
"""Seconds before each retry."""
_WORTH_RETRYING = {429, 500, 502, 503, 504}


class RefusedError(CatalogError):
    """The server is up and turned this request down. Another may succeed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _GraphQLReply(msgspec.Struct):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


class Connection:
    """After an outage or a refused token, every later request fails at once with the same cause."""

    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.server = credentials.server
        self.timeout = timeout
        self.anonymous = credentials.anonymous
        self._credentials = credentials
        self._outage = ""

    def request(self, method: str, path: str, body: object, shape: type[Shape]) -> Shape:
        if self._outage:
            raise CatalogError(self._outage)
        response = self._retry(method, path, b"" if body is None else msgspec.json.encode(body))
        status = response.status_code
        if status == 200:
            try:
                return msgspec.json.decode(response.content, type=shape)
            except (msgspec.DecodeError, UnicodeError) as error:
                raise self._give_up(
                    f"sent a reply that is cut short or is not DataHub's ({error}). "
                    "Behind the web interface, the address ends in /api/gms"
                ) from None
        if status == 401:
            raise self._give_up(
                "needs a token (HTTP 401). Set DATAHUB_GMS_TOKEN"
                if self.anonymous
                else "refused the token (HTTP 401). Check DATAHUB_GMS_TOKEN or ~/.datahubenv"
            )
        if status == 429:
            wait = f" and asks to wait {seconds:g} s" if (seconds := _retry_after(response)) else ""
            raise self._give_up(f"is limiting the rate of requests (HTTP 429){wait}")
        if response.is_redirect:
            raise self._give_up(
                f"redirects (HTTP {status}), as a sign-in page does. Give the API's own address"
            )
        cause = f"answered HTTP {status}{self._reason(response)}"
        if status > 500:
            raise self._give_up(cause)
        raise RefusedError(self._sentence(cause), status)

    def graphql(self, document: str, variables: dict[str, Any], shape: type[Shape]) -> Shape:
        """The first field of a named operation's data. GraphQL reports its failures under HTTP 200."""
        name = document.split()[1].partition("(")[0]
        body = {"operationName": name, "query": document, "variables": variables}
        try:
            reply = self.request("POST", "/api/graphql", body, _GraphQLReply)
        except RefusedError as error:
            raise RefusedError(f"{error} That was a search, at /api/graphql.", error.status) from None
        if reply.errors:
            raise CatalogError(self._sentence(f"failed {name}: {reply.errors[0].get('message')}"))
        try:
            return msgspec.convert(next(iter((reply.data or {}).values()), None), shape)
        except msgspec.ValidationError as error:
            raise CatalogError(self._sentence(f"sent an unexpected answer to {name}: {error}")) from None

    def interrupt(self) -> None:
        self._give_up("was not asked: the run was interrupted")

    def _retry(self, method: str, path: str, body: bytes) -> "Response":
        from requests import RequestException, Timeout

        session = self._session
        deadline = time.monotonic() + self.timeout
        pauses = iter(_PAUSES)
        while True:
            pause = next(pauses, self.timeout)
            try:
                response = _send(session, method, self.server + path, body, deadline - time.monotonic())
            except (TimeoutError, Timeout):
                raise self._give_up(
                    f"timed out: no whole reply came within {self.timeout:g} s (`datahub.timeout`)"
                ) from None
            except RequestException as error:
                if time.monotonic() + pause >= deadline:
                    raise self._give_up(_transport_cause(error)) from None
            except Exception as error:  # A certificate file or an OAuth provider can raise anything.
                raise self._give_up(f"could not be asked: {error}") from None
            else:
                pause = max(pause, _retry_after(response))
                if response.status_code not in _WORTH_RETRYING or time.monotonic() + pause >= deadline:
                    return response
            time.sleep(pause)

    @cached_property
    def _session(self) -> "Session":
        try:
            return self._credentials.session()
        except ImportError:
            raise self._give_up("is set up for OAuth, which needs a newer acryl-datahub") from None
        except Exception as error:  # Its message may quote a client secret.
            raise self._give_up(
                f"is set up for OAuth, with wrong settings ({type(error).__name__})"
            ) from None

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
        self._outage = self._sentence(cause)
        return CatalogError(self._outage)


def _send(session: "Session", method: str, url: str, body: bytes, seconds: float) -> "Response":
    """In a thread of its own, because a socket's timeout starts anew with each byte of a slow reply."""
    outcome: Future[Response] = Future()
    seconds = max(seconds, 0.01)

    def run() -> None:
        try:
            # Unless `verify` is passed, REQUESTS_CA_BUNDLE overrides the session's own setting.
            response = session.request(
                method, url, data=body, timeout=seconds, allow_redirects=False, verify=session.verify
            )
            outcome.set_result(response)
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, name="dbt-grounded-request", daemon=True).start()
    return outcome.result(seconds)


def _retry_after(response: "Response") -> float:
    value = response.headers.get("Retry-After", "")
    return float(value) if value.isdecimal() else 0


def _transport_cause(error: BaseException) -> str:
    from requests.exceptions import ChunkedEncodingError

    if isinstance(error, ChunkedEncodingError):
        return "broke off in the middle of its reply"
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"cannot be reached: {getattr(error, 'strerror', None) or error}"
