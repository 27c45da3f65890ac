"""Relay a request and its reply. Nothing here waits for a check, a disk or a database."""

import re

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.auditor import Auditor
from dbt_grounded.answers.server.contract import CLIENT_HEADER, KEY_HEADER, Refusal
from dbt_grounded.answers.server.logs import log
from dbt_grounded.answers.server.replies import api_of
from dbt_grounded.answers.server.settings import ServerSettings
from dbt_grounded.answers.server.spool import Exchange

_HOP_BY_HOP = frozenset(
    (
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    )
)
_NOT_SENT_ON = _HOP_BY_HOP | {"host", "expect", "content-length", KEY_HEADER.lower(), CLIENT_HEADER.lower()}
_RELAYED = web.RequestKey("relayed", CIMultiDict[str])
_DOT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;]|$)")


class Proxy:
    def __init__(self, settings: ServerSettings, auditor: Auditor) -> None:
        self._settings = settings
        self._auditor = auditor
        self._spool = auditor.spool
        self._bases = {provider: str(URL(url)).rstrip("/") for provider, url in settings.upstreams.items()}
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # One client's cookies must not reach another.
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_field_size=limits.HEADER_BYTES,
            timeout=aiohttp.ClientTimeout(
                sock_connect=limits.UPSTREAM_CONNECT_SECONDS, sock_read=limits.UPSTREAM_SILENCE_SECONDS
            ),
        )

    async def forward(self, request: web.Request, client: str, body: bytes) -> web.StreamResponse:
        async with await self._call(request, body) as upstream:
            api = api_of(request.path) if request.method == "POST" and upstream.status == 200 else None
            if api and not self._settings.checks(client):
                self._auditor.count_unknown_client(client)
                api = None
            copy = bytearray()
            try:
                return await _relay(request, upstream, copy if api else None)
            finally:  # Also when the client hangs up, as many do on a stream's last event.
                if api and max(len(body), len(copy)) > limits.CHECKED_BYTES:
                    self._spool.shed(client, "too-large")
                elif api:
                    sent, received = (m.headers.get("Content-Encoding", "") for m in (request, upstream))
                    self._spool.offer(Exchange(client, api, body, sent, bytes(copy), received))

    async def _call(self, request: web.Request, body: bytes) -> aiohttp.ClientResponse:
        if _DOT_SEGMENT.search(request.path):
            raise Refusal(400, "A path may not contain `..`.")
        provider = request.match_info["provider"]
        rest = request.rel_url.raw_path_qs.split("/", 2)[2]
        try:
            return await self.session.request(
                request.method,
                URL(f"{self._bases[provider]}/{rest}", encoded=True),
                headers=_without(request.headers, _NOT_SENT_ON),
                data=body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            # Other errors quote the URL, whose query can hold a key.
            cause = str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            log.error("The %s upstream did not answer: %s", provider, cause)
            status = 504 if isinstance(error, TimeoutError) else 502
            raise Refusal(
                status, f"The {provider} upstream did not answer. The gateway's log says why."
            ) from None


async def drop_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    """aiohttp fills these in where the upstream left them out."""
    if (relayed := request.get(_RELAYED)) is not None:
        for name in ("Server", "Content-Type"):
            if name not in relayed:
                response.headers.pop(name, None)


async def _relay(
    request: web.Request, upstream: aiohttp.ClientResponse, copy: bytearray | None
) -> web.StreamResponse:
    headers = request[_RELAYED] = _without(upstream.headers, _HOP_BY_HOP)
    if upstream.content.is_eof():  # All of it is here, so head and body can leave in one write.
        body = upstream.content.read_nowait()
        if copy is not None:
            copy += body
        return web.Response(status=upstream.status, reason=upstream.reason, headers=headers, body=body)
    response = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
    try:
        await response.prepare(request)
        async for chunk in upstream.content.iter_any():
            if copy is not None and len(copy) <= limits.CHECKED_BYTES:
                copy += chunk
            await response.write(chunk)
    except (aiohttp.ClientError, OSError):
        # Close without the last chunk, so that half a reply does not look whole.
        if request.transport:
            request.transport.close()
    return response


def _without(headers: CIMultiDictProxy[str], names: frozenset[str]) -> CIMultiDict[str]:
    if listed := headers.get("Connection"):
        names = names.union(listed.lower().replace(",", " ").split())
    return CIMultiDict([pair for pair in headers.items() if pair[0].lower() not in names])
