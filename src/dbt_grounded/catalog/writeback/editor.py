"""Changing one aspect of many datasets on a server, without undoing what others write meanwhile."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Raw, json

from dbt_grounded.catalog.patch import apply_patch
from dbt_grounded.catalog.server.connection import RefusedError
from dbt_grounded.catalog.server.store import ServerStore, VersionedEntity, batches
from dbt_grounded.catalog.writeback.receipts import Outcomes
from dbt_grounded.errors import CatalogError

Plan = Callable[[VersionedEntity], Any]
"""Gives the patch that a dataset needs as it now stands, or None when it needs none."""

WRITE_PATH = "/openapi/v3/entity/dataset?async=false"
_BATCH = 200
"""As in DataHub's own client: a request is one transaction, and must end in time."""
_ROUNDS = 6
_NO_PATCH_ROUTE = {400, 404, 405, 415, 500}


def stamp() -> dict[str, Any]:
    return {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:unknown"}


class Editor:
    """Reads, writes what the plan asks for and reads back, until the plan asks for nothing."""

    def __init__(
        self, store: ServerStore, aspect: str, *, server_patches: bool, also: Sequence[str] = ()
    ) -> None:
        self._store = store
        self._aspect = aspect
        self._names = ["datasetKey", "status", aspect, *also]
        self._server_patches = server_patches
        self._accepted: dict[str, object] = {}
        """By URN: how the aspect stood before a write that the server accepted."""
        self._outcomes: Outcomes = {}
        self._splitting = 0.0

    def edit(self, urns: Sequence[str], plan: Plan) -> Outcomes:
        for attempt in range(_ROUNDS + 1):
            found = self._store.read_aspects("dataset", urns, self._names, versions=True)
            changes = [change for urn in urns if (change := self._consider(urn, found.get(urn), plan))]
            for batch in batches(changes, _BATCH) if attempt < _ROUNDS else ():
                self._write(batch)
            urns = [urn for urn in urns if urn not in self._outcomes]
        return self._outcomes | dict.fromkeys(urns, ("failed", "Others kept changing it at the same time."))

    def _consider(
        self, urn: str, dataset: VersionedEntity | CatalogError | None, plan: Plan
    ) -> tuple[VersionedEntity, Any] | None:
        try:
            if isinstance(dataset, CatalogError):
                raise dataset
            if not dataset or not dataset.live:
                self._outcomes[urn] = ("skipped", "It was deleted during the run.")
            elif not (patch := plan(dataset)):
                self._outcomes[urn] = ("written" if urn in self._accepted else "unchanged", "")
            elif self._accepted.get(urn) == self._state(dataset):
                self._outcomes[urn] = (
                    "failed",
                    "DataHub accepted the write and did not keep it: is it read-only?",
                )
            else:
                return dataset, patch
        except CatalogError as error:
            self._outcomes[urn] = ("failed", str(error))
        return None

    def _write(self, changes: Sequence[tuple[VersionedEntity, Any]]) -> None:
        connection = self._store.connection
        started = time.monotonic()
        try:
            body = [
                {"urn": dataset.urn, self._aspect: self._payload(dataset, patch)}
                for dataset, patch in changes
            ]
            connection.request("PATCH" if self._server_patches else "POST", WRITE_PATH, body, Raw)
            self._accepted |= {dataset.urn: self._state(dataset) for dataset, _ in changes}
        except RefusedError as error:
            self._splitting += time.monotonic() - started
            if self._server_patches and error.status in _NO_PATCH_ROUTE:
                self._server_patches = False
                self._write(changes)
            elif error.status != 500 and len(changes) > 1 and self._splitting < connection.timeout:
                # A request is one transaction, so one dataset's refusal undid the others.
                for half in batches(changes, (len(changes) + 1) // 2):
                    self._write(half)
            elif error.status != 412:
                hint = " The token needs the privilege `Edit Entity`." if error.status == 403 else ""
                self._outcomes |= {dataset.urn: ("failed", f"{error}{hint}") for dataset, _ in changes}
        except CatalogError as error:
            self._outcomes |= {dataset.urn: ("failed", str(error)) for dataset, _ in changes}

    def _payload(self, dataset: VersionedEntity, patch: Any) -> Mapping[str, Any]:
        if self._server_patches:
            return {"value": patch}
        exists = self._aspect in dataset.aspects
        value = json.decode(dataset.aspects[self._aspect]) if exists else {}
        apply_patch(value, patch)
        version = (dataset.versions.get(self._aspect) or "1") if exists else "-1"
        return {"value": value, "headers": {"If-Version-Match": version}}

    def _state(self, dataset: VersionedEntity) -> object:
        return dataset.versions.get(self._aspect), bytes(dataset.aspects.get(self._aspect, b""))
