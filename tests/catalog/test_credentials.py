import subprocess
import sys

import pytest

from dbt_grounded.errors import CatalogError, SettingsError
from tests.catalog.helpers import CUSTOMERS, connect
from tests.standin.server import StandIn


@pytest.fixture
def stored(datahub, home, monkeypatch):
    """The stand-in, known only from ~/.datahubenv."""
    for name in datahub.environment:
        monkeypatch.delenv(name)
    path = home / ".datahubenv"
    path.write_text(f"gms:\n  server: {datahub.url}\n  token: {datahub.token}\n")
    return path


def test_no_catalog_at_all_says_how_to_set_one(stored):
    stored.unlink()
    with pytest.raises(SettingsError, match=r"DATAHUB_GMS_URL.*catalog_file"):
        connect()


def test_the_stored_token_goes_to_the_stored_server(stored, datahub):
    assert connect().dataset(CUSTOMERS) is None
    assert connect(server=f"{datahub.url}/api/gms/").dataset(CUSTOMERS) is None


def test_the_stored_token_goes_to_no_other_server(stored, monkeypatch):
    with StandIn() as other:
        catalogs = [connect(server=other.url)]
        monkeypatch.setenv("DATAHUB_GMS_URL", other.url)
        for catalog in (*catalogs, connect()):
            with pytest.raises(CatalogError, match="needs a token"):
                catalog.dataset(CUSTOMERS)
        assert {request.authorization for request in other.requests} == {None}


def test_a_broken_datahubenv_does_not_show_its_token(stored):
    stored.write_text("gms:\n  token: 'secret-value\n server")
    with pytest.raises(SettingsError, match="not valid YAML") as raised:
        connect()
    assert "secret-value" not in str(raised.value)


def test_netrc_and_a_trailing_line_break_do_not_spoil_the_token(datahub, home, monkeypatch):
    (home / ".netrc").write_text("default login someone password other\n")
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", f"{datahub.token}\n")
    assert connect().dataset(CUSTOMERS) is None


def test_the_description_has_no_credentials(datahub):
    assert (
        connect(server=datahub.url.replace("//", "//user:password@") + "/?key=1").description == datahub.url
    )


@pytest.mark.parametrize("server", ["datahub:8080", "ftp://datahub", "http://datahub:port", "http://"])
def test_an_address_that_is_no_url(datahub, server):
    with pytest.raises(SettingsError, match="must be a URL"):
        connect(server=server)


def test_the_sdk_supplies_tokens_without_starting_its_telemetry(stored, datahub):
    stored.write_text(
        f"gms:\n  server: {datahub.url}\n  auth: {{type: pat, config: {{token: {datahub.token}}}}}\n"
    )
    program = (
        "import sys; from dbt_grounded.catalog.catalog import *;"
        "assert open_catalog(CatalogSource(platform='duckdb')).dataset(Relation('a', 'b', 'c')) is None;"
        "assert not {'datahub.telemetry.telemetry', 'sentry_sdk', 'mixpanel'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
