"""Changes one aspect of many datasets on a server, without undoing what others write meanwhile."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from msgspec import Raw, json

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.parallel import batches, halves, in_parallel
from dbt_grounded.catalog.patch import apply_patch
from dbt_grounded.catalog.server.batch_get import VersionedEntity
from dbt_grounded.catalog.server.connection import WRITE_PATH, Connection, RefusedError, RequestTimeoutError
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.writeback.receipts import Outcomes
from dbt_grounded.errors import CatalogError

Plan = Callable[[VersionedEntity], Any]
"""Gives the patch that a dataset needs as it now stands, or None when it needs none."""
ScopedWrite = Callable[[Connection, VersionedEntity, Any], None]
"""Applies a patch to one dataset by a route that checks the token's rights on that dataset alone."""
_Change = tuple[VersionedEntity, Any]

_BATCH = 100
_ROUNDS = 6
_RECENT_SECONDS = 60
"""A write creates a dataset that was deleted for good, so an older reading is repeated first."""
_NO_PATCH_ROUTE = {400, 404, 405, 415, 500}
_CONFLICT = {412, 422}


def stamp() -> dict[str, Any]:
    return {"time": int(time.time() * 1000), "actor": "urn:li:corpuser:unknown"}


def replacement(dataset: VersionedEntity, aspect: str, patch: Any) -> dict[str, Any]:
    """The whole patched aspect, to be written only if its version is still the one that was read."""
    exists = aspect in dataset.aspects
    value = json.decode(dataset.aspects[aspect]) if exists else {}
    apply_patch(value, patch)
    version = (dataset.versions.get(aspect) or "1") if exists else "-1"
    return {"value": value, "headers": {"If-Version-Match": version}}


class Editor:
    """Reads, writes what the plan asks for and reads back, until the plan asks for nothing."""

    def __init__(
        self,
        store: ServerStore,
        aspect: str,
        scoped_write: ScopedWrite,
        *,
        server_patches: bool,
        also: Sequence[str] = (),
    ) -> None:
        self._store, self._connection = store, store.connection
        self._aspect = aspect
        self._names = ["datasetKey", "status", aspect, *also]
        self._scoped_write = scoped_write
        self._server_patches = server_patches
        self._token_is_scoped = False
        """Up to 1.7.0, OpenAPI refuses a token whose rights are limited by owner, domain or URN."""
        self._before_write: dict[str, object] = {}
        """By URN, how the aspect stood before a write that the server accepted."""
        self._has_read = False
        self._outcomes: Outcomes = {}

    def edit(self, urns: Sequence[str], plan: Plan, known: Iterable[Entity] = ()) -> Outcomes:
        """`known` are the datasets as this run read them earlier. A recent reading saves a request."""
        since = time.time() - _RECENT_SECONDS
        recent = [each for each in known if isinstance(each, VersionedEntity) and each.read_at > since]
        self._write_all([(dataset, patch) for dataset in recent if (patch := plan(dataset))])
        for attempt in range(_ROUNDS + 1):
            if not (urns := [urn for urn in urns if urn not in self._outcomes]):
                break
            found = self._store.reader.read("dataset", urns, self._names, versions=True)
            self._has_read = True
            changes = [change for urn in urns if (change := self._consider(urn, found.get(urn), plan))]
            self._write_all(changes if attempt < _ROUNDS else [])
        return dict.fromkeys(urns, ("failed", "Others kept changing it at the same time.")) | self._outcomes

    def _consider(
        self, urn: str, dataset: VersionedEntity | CatalogError | None, plan: Plan
    ) -> _Change | None:
        try:
            if isinstance(dataset, CatalogError):
                raise dataset
            if not dataset or not dataset.live:
                self._outcomes[urn] = ("skipped", "It was deleted during the run.")
            elif not (patch := plan(dataset)):
                self._outcomes[urn] = ("written" if urn in self._before_write else "unchanged", "")
            elif self._before_write.get(urn) == self._state(dataset):
                self._outcomes[urn] = (
                    "failed",
                    "DataHub accepted the write and did not keep it: is it read-only?",
                )
            else:
                return dataset, patch
        except CatalogError as error:
            self._outcomes[urn] = ("failed", str(error))
        return None

    def _write_all(self, changes: Sequence[_Change]) -> None:
        in_parallel(partial(self._write, batch) for batch in batches(changes, _BATCH))

    def _write(self, changes: Sequence[_Change]) -> None:
        """A change that is neither accepted nor failed here is planned again in the next round."""
        try:
            if not self._token_is_scoped:
                self._write_batch(changes)
            elif len(changes) == 1:
                self._write_scoped(changes[0])
            else:
                self._write_halves(changes)
        except RefusedError as error:
            if error.status not in _CONFLICT:
                advice = " The token needs the privilege `Edit Entity` on it." if error.status == 403 else ""
                self._outcomes.update({dataset.urn: ("failed", f"{error}{advice}") for dataset, _ in changes})
        except CatalogError as error:
            self._outcomes.update({dataset.urn: ("failed", str(error)) for dataset, _ in changes})

    def _write_batch(self, changes: Sequence[_Change]) -> None:
        patches = self._server_patches
        if not patches and not self._has_read:
            return  # A replacement needs the versions, which only our own reading has.
        body = [
            {
                "urn": dataset.urn,
                self._aspect: {"value": patch} if patches else replacement(dataset, self._aspect, patch),
            }
            for dataset, patch in changes
        ]
        try:
            self._connection.request("PATCH" if patches else "POST", WRITE_PATH, body, Raw)
            self._accept(changes)
        except RequestTimeoutError:
            self._connection.allow_retry()
            self._write_halves(changes)
        except RefusedError as error:
            if patches and error.status in _NO_PATCH_ROUTE:
                self._server_patches = False
            elif error.status != 500 and len(changes) > 1:
                # A request is one transaction, so one dataset's refusal undid the others.
                self._write_halves(changes)
            elif error.status == 403:
                self._write_scoped(changes[0])
            else:
                raise

    def _write_scoped(self, change: _Change) -> None:
        self._scoped_write(self._connection, *change)
        self._token_is_scoped = True
        self._accept([change])

    def _write_halves(self, changes: Sequence[_Change]) -> None:
        for half in halves(changes):
            self._write(half)

    def _accept(self, changes: Sequence[_Change]) -> None:
        for dataset, _ in changes:
            self._before_write[dataset.urn] = self._state(dataset)

    def _state(self, dataset: VersionedEntity) -> object:
        return dataset.versions.get(self._aspect), bytes(dataset.aspects.get(self._aspect, b""))
