"""An HTTP session that retries temporary failures for a limited time."""

import time
from collections.abc import Callable, Collection
from typing import Any, Self

from requests import PreparedRequest, Response, Session
from requests.adapters import HTTPAdapter
from requests.exceptions import ChunkedEncodingError
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import (
    HTTPError,
    InvalidHeader,
    MaxRetryError,
    NameResolutionError,
    ProtocolError,
    ReadTimeoutError,
    SSLError,
)

TEMPORARY_STATUSES = (500, 502, 503, 504)
MAX_CONNECTIONS = 10

OnRetry = Callable[[str, float], object]
"""Called before each pause with the cause, such as `HTTP 503`, and the pause in seconds. It may raise."""


def retrying_session(
    seconds: float, *, methods: Collection[str] = ("GET",), on_retry: OnRetry | None = None
) -> Session:
    """A session that repeats a failed request until `seconds` have passed since it first failed.

    A refused connection and HTTP 429 are always retried, because the server did nothing. A 5xx status or
    a broken reply is retried only for `methods`, which must be safe to repeat. A read timeout, an unknown
    host and a bad certificate are not retried. When time is up, the caller gets the last response or error.
    """
    session = Session()
    adapter = RetryingAdapter(seconds, methods=methods, on_retry=on_retry)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


class RetryingAdapter(HTTPAdapter):
    def __init__(
        self,
        seconds: float,
        *,
        methods: Collection[str],
        statuses: Collection[int] = TEMPORARY_STATUSES,
        on_retry: OnRetry | None = None,
    ) -> None:
        retry = _TimedRetry(
            total=None,
            allowed_methods=methods,
            status_forcelist=statuses,
            backoff_factor=0.1,
            backoff_max=2,
            raise_on_status=False,
        )
        retry.seconds, retry.on_retry = seconds, on_retry
        super().__init__(pool_maxsize=MAX_CONNECTIONS, max_retries=retry)

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        """requests reads the body after urllib3 has finished retrying, so a broken body is retried here."""
        retry = self.max_retries
        while True:
            response = super().send(request, *args, **kwargs)
            try:
                _ = response.content
                return response
            except ChunkedEncodingError as broken:
                try:
                    retry = retry.increment(request.method, request.path_url, error=ProtocolError())
                except HTTPError:
                    raise broken from None
            retry.sleep()


class _TimedRetry(Retry):
    """urllib3 limits the number of attempts. This limits their time instead."""

    seconds: float = 0
    on_retry: OnRetry | None = None
    _deadline: float | None = None
    _pause: float = 0

    def new(self, **changes: Any) -> Self:
        following = super().new(**changes)
        following.seconds, following.on_retry = self.seconds, self.on_retry
        following._deadline = self._deadline or time.monotonic() + self.seconds
        return following

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code == 429 or super().is_retry(method, status_code)

    def increment(
        self,
        method: str | None = None,
        url: str | None = None,
        response: BaseHTTPResponse | None = None,
        error: Exception | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Self:
        if isinstance(error, ReadTimeoutError):
            raise error
        following = super().increment(method, url, response, error, *args, **kwargs)
        following._pause = max(following.get_backoff_time(), self._requested_pause(response))
        too_late = time.monotonic() + following._pause >= (following._deadline or 0)
        if too_late or isinstance(error, NameResolutionError | SSLError):
            raise MaxRetryError(kwargs.get("_pool"), url, error)  # type: ignore[arg-type]
        if self.on_retry:
            self.on_retry(f"HTTP {response.status}" if response else "a failed connection", following._pause)
        return following

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        time.sleep(self._pause)

    def _requested_pause(self, response: BaseHTTPResponse | None) -> float:
        try:
            return (self.get_retry_after(response) if response else None) or 0
        except InvalidHeader:
            return 0
