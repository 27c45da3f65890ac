import uuid

import pytest

from tests.postgres import postgres  # noqa: F401
from tests.serve.harness import Peer, Server


@pytest.fixture(scope="session")
def upstream():
    with Peer() as peer:
        yield peer


@pytest.fixture(scope="session")
def webhook():
    with Peer() as peer:
        yield peer


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, upstream, webhook):
    """Keyless, and checks every client."""
    options = [f"--openai={upstream.url}/v1", f"--anthropic={upstream.url}", "--check-all", "--workers=1"]
    with Server(tmp_path_factory.mktemp("gateway"), *options, WEBHOOK=f"{webhook.url}/hook-secret") as server:
        yield server


@pytest.fixture
def client():
    """A name that no other test uses."""
    return uuid.uuid4().hex
