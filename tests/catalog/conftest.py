import os

import pytest

from dbt_grounded.catalog.catalog import open_catalog
from dbt_grounded.catalog.source import CatalogSource
from tests.catalog_files import CatalogFile
from tests.standin.fixtures import datahub  # noqa: F401
from tests.standin.quickstart import Quickstart


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may find the ~/.datahubenv of whoever runs it."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("DATAHUB_GMS_HOST", "DATAHUB_GMS_PORT", "DATAHUB_SKIP_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def files():
    return CatalogFile()


@pytest.fixture
def server(request):
    """The real DataHub that DATAHUB_GMS_URL names, else the stand-in."""
    if url := os.environ.get("DATAHUB_GMS_URL"):
        with Quickstart(url, os.environ.get("DATAHUB_GMS_TOKEN")) as real:
            yield real
    else:
        yield request.getfixturevalue("datahub")


@pytest.fixture(params=["file", "server"])
def opened(request, tmp_path):
    """Opens a `CatalogFile`, once from disk and once over HTTP."""

    def open_(files, **settings):
        settings = {"platform": files.platform, "platform_instance": files.instance} | settings
        if request.param == "file":
            return open_catalog(CatalogSource(file=files.write(tmp_path / "catalog.json"), **settings))
        request.getfixturevalue("server").load(files)
        return open_catalog(CatalogSource(**settings))

    return open_
