"""Import a fixture into a test module or a conftest.py to use it."""

import pytest

from tests.standin.server import StandIn


@pytest.fixture
def datahub(monkeypatch):
    """An empty stand-in, which DATAHUB_GMS_URL and DATAHUB_GMS_TOKEN point to."""
    with StandIn() as standin:
        for name, value in standin.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("DATAHUB_AUTH_TYPE", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield standin
