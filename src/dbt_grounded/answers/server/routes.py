"""The server's paths."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dbt_grounded.answers.server import limits, metrics, openapi
from dbt_grounded.answers.server.access import Gatekeeper
from dbt_grounded.answers.server.auditor import Auditor
from dbt_grounded.answers.server.checks import verify_request
from dbt_grounded.answers.server.contract import BASE_PATH, Failure, Problem, Refusal, TrailQuery
from dbt_grounded.answers.server.logs import log
from dbt_grounded.answers.server.proxy import Proxy, drop_added_headers
from dbt_grounded.answers.server.settings import ServerSettings
from dbt_grounded.answers.server.trail import TrailError
from dbt_grounded.answers.server.workers import Workers


def application(settings: ServerSettings, auditor: Auditor | None) -> web.Application:
    app = web.Application(middlewares=[_failures_as_json], client_max_size=limits.REQUEST_BYTES)
    access, document = Gatekeeper(settings), openapi.document()

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def describe(_: web.Request) -> web.Response:
        return _json(document)

    async def measure(request: web.Request) -> web.Response:
        access.admit_operator(request)
        return web.Response(
            body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    app.router.add_get("/healthz", health)
    app.router.add_get("/metrics", measure)
    app.router.add_get("/openapi.json", describe)
    app.router.add_post(f"{BASE_PATH}/verify", _Verifier(settings, access).verify)
    if auditor:
        gateway = _Gateway(settings, access, auditor)
        app.router.add_get(f"{BASE_PATH}/checks", gateway.checks)
        app.router.add_get(f"{BASE_PATH}/status", gateway.status)
        app.router.add_route(
            "*", f"/{{provider:{'|'.join(settings.upstreams)}}}/{{rest:.*}}", gateway.forward
        )
        app.on_response_prepare.append(drop_added_headers)
        app.on_cleanup.append(gateway.close)
    return app


class _Verifier:
    def __init__(self, settings: ServerSettings, access: Gatekeeper) -> None:
        self._access = access
        self._model = (settings.model, settings.model_url)
        self._workers = Workers(settings.workers, low_priority=bool(settings.upstreams))
        self._waiting: list[int] = []

    async def verify(self, request: web.Request) -> web.Response:
        self._access.admit(request)
        body = await _body(request)
        if len(self._waiting) >= limits.WAITING_API_CALLS or sum(self._waiting) > limits.WAITING_API_BYTES:
            raise Refusal(503, "Too many checks are waiting. Try again shortly.")
        self._waiting.append(len(body))
        try:
            encoding = request.headers.get("Content-Encoding", "")
            with metrics.VERIFY_SECONDS.time():
                future = self._workers.submit(verify_request, body, encoding, self._model)
                return _json(await asyncio.wrap_future(future))
        finally:
            self._waiting.remove(len(body))


class _Gateway:
    def __init__(self, settings: ServerSettings, access: Gatekeeper, auditor: Auditor) -> None:
        self._access = access
        self._auditor = auditor
        self._proxy = Proxy(settings, auditor)
        # Not the loop's own threads: those resolve the upstream's name, and a dead database would hold them.
        self._readers = ThreadPoolExecutor(2)

    async def forward(self, request: web.Request) -> web.StreamResponse:
        return await self._proxy.forward(request, self._access.admit(request).client, await _body(request))

    async def checks(self, request: web.Request) -> web.Response:
        caller = self._access.admit(request)
        try:
            query = msgspec.convert(dict(request.query), TrailQuery, strict=False)
        except msgspec.ValidationError as error:
            raise Refusal(400, f"The query is not valid: {error}") from None
        if not caller.is_operator:
            if query.client not in (None, caller.client):
                raise Refusal(403, "A client's key reads only that client's checks.")
            query.client = caller.client
        try:
            page = await asyncio.wrap_future(self._readers.submit(self._auditor.trail.find, query))
        except TrailError:
            raise Refusal(503, "The trail's database is not answering.") from None
        return _json(msgspec.json.encode(page))

    async def status(self, request: web.Request) -> web.Response:
        self._access.admit_operator(request)
        return _json(msgspec.json.encode(self._auditor.status()))

    async def close(self, _: web.Application) -> None:
        await self._proxy.session.close()


async def _body(request: web.Request) -> bytes:
    if (request.content_length or 0) > limits.REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(limits.REQUEST_BYTES, request.content_length or 0)
    return await request.read()


@web.middleware
async def _failures_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        status, message = refusal.status, refusal.message
    except web.HTTPRequestEntityTooLarge:
        status, message = 413, f"The body is over {limits.REQUEST_BYTES // limits.MIB} MiB."
    except web.HTTPError as error:
        status = error.status
        message = f"{error.reason}. See /openapi.json; a gateway's paths start with /openai/ or /anthropic/."
    except Exception:
        log.exception("A request failed.")
        status, message = 500, "The request failed inside the server. Its log says where."
    metrics.ERROR_RESPONSES.labels(status).inc()
    return _json(msgspec.json.encode(Failure(Problem(message))), status)


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")
