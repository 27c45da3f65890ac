"""What the operator configures. All of it is validated before the port is opened."""

import ipaddress
import math
import re
from pathlib import Path

from msgspec import Struct
from yarl import URL

from dbt_grounded.errors import SettingsError

CLIENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
CLIENT_NAME_RULE = (
    "A client's name has up to 64 letters, digits, `_`, `.` and `-`, and starts with a letter or digit."
)
KEY_VARIABLE = "DBT_GROUNDED_SERVE_KEY"
CLIENT_KEYS_VARIABLE = "DBT_GROUNDED_SERVE_CLIENT_KEYS"
_KEY = re.compile(r"[!-~]{16,}")


class ServerSettings(Struct, frozen=True, kw_only=True):
    """The options of `dbt-grounded serve`, and its keys."""

    host: str
    port: int
    key: str | None
    client_keys: dict[str, str]
    upstreams: dict[str, str]
    checked_clients: frozenset[str]
    check_all: bool
    state_dir: Path
    trail: str | None
    retention_days: float
    max_pending: int
    webhook: str | None
    workers: int
    model: str | None
    model_url: str | None

    def __post_init__(self) -> None:
        keys = [*self.client_keys.values(), *([self.key] if self.key else [])]
        if not keys and not is_loopback(self.host):
            raise SettingsError(
                f"`{self.host}` is not a loopback address. Set {KEY_VARIABLE} to listen there."
            )
        if not all(map(_KEY.fullmatch, keys)):
            raise SettingsError(
                "A key needs at least 16 ASCII characters and no spaces. Try `openssl rand -hex 24`."
            )
        if len(set(keys)) < len(keys):
            raise SettingsError("Two keys are the same. Each client needs its own.")
        if not all(map(CLIENT_NAME.fullmatch, [*self.checked_clients, *self.client_keys])):
            raise SettingsError(CLIENT_NAME_RULE)
        for provider, upstream in self.upstreams.items():
            url = _http_url(upstream, f"--{provider}")
            if url.user or url.password or url.query_string or url.fragment:
                raise SettingsError(f"--{provider} takes no credentials or query: clients send their own.")
        if self.webhook:
            _http_url(self.webhook, "--webhook")
        if not self.upstreams and (self.checked_clients or self.check_all or self.trail or self.webhook):
            raise SettingsError("--check, --check-all, --trail and --webhook need --openai or --anthropic.")
        if math.isnan(self.retention_days):
            raise SettingsError("--retention-days must be a number.")
        if self.model_url and not self.model:
            raise SettingsError("--model-url needs --model.")

    def checks(self, client: str) -> bool:
        return self.check_all or client in self.checked_clients


def read_client_keys(text: str) -> dict[str, str]:
    """`sales-bot=KEY,support=KEY`."""
    pairs = [entry.strip().partition("=") for entry in text.split(",") if entry.strip()]
    keys = {name: key for name, _, key in pairs if key}
    if len(keys) < len(pairs):
        raise SettingsError(f"Write {CLIENT_KEYS_VARIABLE} as `NAME=KEY,NAME=KEY`, with each name once.")
    return keys


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _http_url(text: str, option: str) -> URL:
    # The message leaves the value out, since a URL can hold a secret.
    problem = SettingsError(f"{option} must be a URL that starts with http:// or https://.")
    try:
        url = URL(text)
    except ValueError:
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host:
        raise problem
    return url
