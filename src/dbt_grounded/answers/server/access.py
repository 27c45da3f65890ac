"""Who is calling, and whether they may."""

from hashlib import sha256

from aiohttp import web
from msgspec import Struct

from dbt_grounded.answers.server.contract import BASE_PATH, CLIENT_HEADER, KEY_HEADER, Refusal
from dbt_grounded.answers.server.settings import CLIENT_NAME, CLIENT_NAME_RULE, ServerSettings, is_loopback


class Caller(Struct, frozen=True):
    client: str
    is_operator: bool


class Gatekeeper:
    def __init__(self, settings: ServerSettings) -> None:
        # Keys are looked up by digest, so that timing reveals nothing about them.
        self._clients = {_digest(key): name for name, key in settings.client_keys.items()}
        self._operator = _digest(settings.key) if settings.key else None

    def admit(self, request: web.Request) -> Caller:
        """A client's key fixes its name. Anyone else who is admitted may give any name."""
        if self._operator or self._clients:
            digest = _digest(_key(request))
            if digest in self._clients:
                return Caller(self._clients[digest], is_operator=False)
            if digest != self._operator:
                raise Refusal(401, f"Send a valid key in the {KEY_HEADER} header.")
        else:
            _refuse_web_pages(request)
        client = request.headers.get(CLIENT_HEADER, "default")
        if not CLIENT_NAME.fullmatch(client):
            raise Refusal(400, CLIENT_NAME_RULE)
        return Caller(client, is_operator=True)

    def admit_operator(self, request: web.Request) -> None:
        if not self.admit(request).is_operator:
            raise Refusal(403, "This needs the operator's key.")


def _key(request: web.Request) -> str:
    if KEY_HEADER in request.headers:
        return request.headers[KEY_HEADER]
    # On the gateway's paths, Authorization is the provider's and is sent on.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" and request.path.startswith((BASE_PATH, "/metrics")) else ""


def _digest(key: str) -> bytes:
    return sha256(key.encode(errors="replace")).digest()


def _refuse_web_pages(request: web.Request) -> None:
    """Refuse cross-site requests and DNS rebinding, by which any web page could reach loopback."""
    host = request.headers.get("Host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        raise Refusal(403, "Without a key, this server answers only to `localhost` or a loopback address.")
    if "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
        raise Refusal(403, "Without a key, this server takes no requests from web pages.")
