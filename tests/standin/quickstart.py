"""A real DataHub on this machine, with the few methods of the stand-in that the shared tests use."""

import time
from urllib.parse import quote, urlsplit

import pytest
import requests

from dbt_grounded.catalog.server.store import open_server
from dbt_grounded.catalog.source import CatalogSource
from tests.standin.state import entity_type

_SEARCHED = ("dataset", "glossaryTerm", "tag")


class Quickstart:
    """What a test loads is deleted for good after it, so only a server on localhost is accepted."""

    def __init__(self, url, token):
        if urlsplit(url).hostname not in ("localhost", "127.0.0.1"):
            pytest.skip("DATAHUB_GMS_URL is not on localhost, and these tests write and delete")
        self.url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._loaded = set()

    def load(self, catalog):
        # Definitions first: a server refuses the value of a property that it does not know.
        for urn in sorted(catalog.entities, key=lambda urn: entity_type(urn) != "structuredProperty"):
            self._loaded.add(urn)
            aspects = {name: {"value": value} for name, value in catalog.entities[urn].items()}
            self._call("POST", f"{entity_type(urn)}?async=false", [{"urn": urn} | aspects])
        self._wait_for_search(
            {
                urn
                for urn, aspects in catalog.entities.items()
                if entity_type(urn) in _SEARCHED and not aspects.get("status", {}).get("removed")
            }
        )

    def links(self, urn):
        found = self._call("POST", "dataset/batchGet", [{"urn": urn, "institutionalMemory": {}}]).json()
        elements = found[0]["institutionalMemory"]["value"]["elements"] if found else []
        return [(link["url"], link["description"]) for link in elements]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for urn in self._loaded:
            self._call("DELETE", f"{entity_type(urn)}/{quote(urn, safe='')}")

    def _call(self, method, path, body=None):
        url = f"{self.url}/openapi/v3/entity/{path}"
        response = requests.request(method, url, json=body, headers=self._headers, timeout=30)
        assert response.ok, response.text
        return response

    def _wait_for_search(self, urns):
        store = open_server(CatalogSource(platform="", server=self.url))
        deadline = time.monotonic() + 60
        while missing := urns - {urn for each in _SEARCHED for urn in store.list_urns(each)[0]}:
            assert time.monotonic() < deadline, f"the search index still lacks {missing}"
            time.sleep(1)
