"""Which server to ask and as whom, from the places that DataHub's own command line uses.

The SDK's loader is not called: on a bad file it prints the file, token and all, and exits the process.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from dbt_grounded.errors import CatalogError, SettingsError

if TYPE_CHECKING:
    from requests import PreparedRequest, Session


class _Gms(Struct):
    server: str
    token: str | None = None
    extra_headers: dict[str, str] | None = None
    ca_certificate_path: str | None = None
    client_certificate_path: str | None = None
    client_key_path: str | None = None
    disable_ssl_verification: bool = False
    auth: dict[str, Any] | None = None


class _Stored(Struct):
    gms: _Gms
    oauth: dict[str, Any] | None = None


class Credentials:
    def __init__(self, server: str = "") -> None:
        from_environment = _server_from_environment()
        token = os.environ.get("DATAHUB_GMS_TOKEN", "").strip()
        server = server or from_environment
        stored = None if server and (token or server == from_environment) else _read_stored()
        server = server or (stored.gms.server if stored else "")
        if not server:
            raise SettingsError(
                "There is no catalog to check against. Set DATAHUB_GMS_URL (and DATAHUB_GMS_TOKEN), "
                "or `datahub.server` or `catalog_file` under `vars.grounded`, or pass --catalog FILE."
            )
        self.server = _normalise(server)
        if not stored or _origin(_normalise(stored.gms.server)) != _origin(self.server):
            stored = _Stored(_Gms(self.server))
        self._stored = stored
        self._token = token or (stored.gms.token or "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise SettingsError("The DataHub token holds a line break or a character that no token has.")

    @property
    def anonymous(self) -> bool:
        return not self._token and not self._uses_oauth

    def redact(self, text: str) -> str:
        for secret in filter(None, (self._token, *(self._stored.gms.extra_headers or {}).values())):
            text = text.replace(secret, "***")
        return text

    def apply_to(self, session: "Session") -> None:
        """The SDK's own session is not used, because importing it starts telemetry inside dbt's process."""
        gms = self._stored.gms
        session.headers.update(
            {
                "User-Agent": "dbt-grounded",
                "Content-Type": "application/json",
                "X-RestLi-Protocol-Version": "2.0.0",
            }
        )
        session.headers.update(gms.extra_headers or {})
        session.verify = not gms.disable_ssl_verification and (gms.ca_certificate_path or True)
        if certificate := gms.client_certificate_path or os.environ.get("DATAHUB_CLIENT_CERT_PATH"):
            key = gms.client_key_path or os.environ.get("DATAHUB_CLIENT_KEY_PATH")
            session.cert = (certificate, key) if key else certificate
        # As `auth` and not as a header, which ~/.netrc would override.
        try:
            session.auth = self._oauth() if self._uses_oauth else self._bearer
        except ImportError:
            raise CatalogError("DataHub is set up for OAuth, which needs a newer acryl-datahub.") from None
        except Exception as error:  # Its message may quote a client secret.
            raise CatalogError(f"DataHub's OAuth settings are wrong ({type(error).__name__}).") from None

    def _bearer(self, request: "PreparedRequest") -> "PreparedRequest":
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    @property
    def _uses_oauth(self) -> bool:
        refreshable = (self._stored.oauth or {}).get("refresh_token")
        return bool(os.environ.get("DATAHUB_AUTH_TYPE") or self._stored.gms.auth or refreshable)

    def _oauth(self) -> Any:
        from datahub.emitter.token_provider import TokenProviderAuth
        from datahub.ingestion.auth.env import build_auth_config_from_env
        from datahub.ingestion.auth.oauth_session import OAUTH_SESSION_AUTH_TYPE
        from datahub.ingestion.auth.registry import AuthConfig, build_token_provider

        login = {"type": OAUTH_SESSION_AUTH_TYPE, "config": {"config_file": str(_stored_path())}}
        config = build_auth_config_from_env() or AuthConfig.model_validate(self._stored.gms.auth or login)
        return TokenProviderAuth(build_token_provider(config))


def has_server(setting: str) -> bool:
    return bool(setting or _server_from_environment() or _read_stored())


def _server_from_environment() -> str:
    host, port = os.environ.get("DATAHUB_GMS_HOST", ""), os.environ.get("DATAHUB_GMS_PORT")
    if host and port:
        host = f"{os.environ.get('DATAHUB_GMS_PROTOCOL', 'http')}://{host}:{port}"
    return os.environ.get("DATAHUB_GMS_URL") or host


def _stored_path() -> Path:
    return Path("~/.datahubenv").expanduser()


def _read_stored() -> _Stored | None:
    if os.environ.get("DATAHUB_SKIP_CONFIG", "").lower() in ("true", "1") or not _stored_path().is_file():
        return None
    import yaml

    try:
        return msgspec.convert(yaml.safe_load(_stored_path().read_bytes()), _Stored, strict=False)
    except (yaml.YAMLError, msgspec.ValidationError, OSError) as error:
        # YAML's own message quotes the line, which may be the token's.
        cause = "it is not valid YAML" if isinstance(error, yaml.YAMLError) else error
        raise SettingsError(
            f"~/.datahubenv cannot be used: {cause}. `datahub init` writes it anew."
        ) from None


def _normalise(server: str) -> str:
    """Without a user name, password or query, so that it can be shown."""
    try:
        url = urlsplit(server.strip())
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise SettingsError("DataHub's address must be a URL such as https://datahub.example.com/api/gms.")
    path = url.path.rstrip("/")
    if str(url.hostname).endswith(".acryl.io") and path in ("", "/gms", "/api/gms"):
        return f"https://{url.hostname}/gms"
    return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}{path}"


def _origin(server: str) -> tuple[str, str | None, int]:
    url = urlsplit(server)
    return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)
