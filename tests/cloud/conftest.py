import pytest

from tests.cloud.standin import ACCOUNT, TOKEN, DbtCloud


@pytest.fixture
def cloud(monkeypatch):
    with DbtCloud() as server:
        monkeypatch.setenv("DBT_CLOUD_HOST", server.url)
        monkeypatch.setenv("DBT_CLOUD_ACCOUNT_ID", str(ACCOUNT))
        monkeypatch.setenv("DBT_CLOUD_API_TOKEN", TOKEN)
        yield server
