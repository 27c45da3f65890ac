"""Reads entities from DataHub's database through OpenAPI, in several moderate batches at once."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.parallel import batches, halves, in_parallel
from dbt_grounded.catalog.server.connection import Connection, RefusedError, RequestTimeoutError
from dbt_grounded.catalog.store import DeniedError
from dbt_grounded.errors import CatalogError

_BATCH = 200
_FIELD_BATCH = 500
"""Most columns are no entity of their own, so these replies are small."""
_MOST_SPLITS = 100
_ADVICE = {
    403: " The token needs the privilege `View Entity Page` or `Get Entity`.",
    404: " Behind the web interface, the address ends in /api/gms.",
}


class _Metadata(Struct):
    version: str | None = None


class _Envelope(Struct, rename="camel", gc=False):
    value: Raw
    system_metadata: _Metadata | None = None


class VersionedEntity(Entity):
    """With the time of reading and each aspect's version, for a write that must not undo someone else's."""

    __slots__ = ("read_at", "versions")

    def __init__(self, urn: str, envelopes: dict[str, _Envelope]) -> None:
        super().__init__(urn, {name: each.value for name, each in envelopes.items()})
        self.read_at = time.time()
        self.versions = {
            name: each.system_metadata.version for name, each in envelopes.items() if each.system_metadata
        }


Found = dict[str, VersionedEntity | CatalogError]


class BatchReader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sizes: dict[str, int] = defaultdict(lambda: _BATCH, schemaField=_FIELD_BATCH)
        """By entity type. A size that was too much for the server is not tried again."""
        self._broken: dict[str, CatalogError] = {}
        """By entity type, a failure that no single URN caused."""

    def read(
        self,
        entity_type: str,
        urns: Sequence[str],
        aspects: Sequence[str],
        *,
        versions: bool = False,
        split: bool = True,
    ) -> Found:
        """One denied or malformed URN fails its whole batch. With `split`, the batch is halved to find it."""
        path = f"/openapi/v3/entity/{entity_type}/batchGet" + ("?systemMetadata=true" if versions else "")
        # A token may be limited to a platform, and then must not lose the rest of a batch.
        by_platform = defaultdict(list)
        for urn in urns:
            by_platform[urn.partition(",")[0] if entity_type == "dataset" else ""].append(urn)
        tasks = (
            partial(self._read_all, entity_type, path, each, aspects, _MOST_SPLITS if split else 0)
            for each in by_platform.values()
        )
        return {urn: outcome for found in in_parallel(tasks) for urn, outcome in found.items()}

    def _read_all(
        self, entity_type: str, path: str, urns: Sequence[str], aspects: Sequence[str], splits: int
    ) -> Found:
        found: Found = {}
        pending = [urns]
        while pending:
            sent = [batch for each in pending for batch in batches(each, self._sizes[entity_type])]
            replies = in_parallel(partial(self._attempt, entity_type, path, batch, aspects) for batch in sent)
            pending = []
            for batch, reply in zip(sent, replies, strict=True):
                if reply is None:
                    pending.append(batch)
                elif not isinstance(reply, RefusedError):
                    found |= reply
                elif len(batch) == 1:
                    found[batch[0]] = DeniedError(f"{batch[0]} cannot be read. {with_advice(reply)}")
                elif splits:
                    splits -= 1
                    pending += halves(batch)
                else:
                    found |= dict.fromkeys(
                        batch, CatalogError(f"Many entities cannot be read. {with_advice(reply)}")
                    )
        return found

    def _attempt(
        self, entity_type: str, path: str, batch: Sequence[str], aspects: Sequence[str]
    ) -> Found | RefusedError | None:
        """None means that the batch must be sent again, in the size that now applies."""
        if entity_type in self._broken:
            return dict.fromkeys(batch, self._broken[entity_type])
        if len(batch) > self._sizes[entity_type]:
            return None
        wanted: dict[str, object] = {name: {} for name in aspects}
        try:
            try:
                body = [{"urn": urn} | wanted for urn in batch]
                return _entities(self._connection.request("POST", path, body, list[dict[str, Raw]]))
            except RequestTimeoutError:
                self._connection.allow_retry()
        except RefusedError as error:
            if error.status in (400, 403):
                return error
            if error.status != 413 or len(batch) == 1:  # With 413, a proxy limits the size of a request.
                self._broken[entity_type] = with_advice(error)
        except CatalogError as error:
            return dict.fromkeys(batch, error)
        self._sizes[entity_type] = min(self._sizes[entity_type], (len(batch) + 1) // 2)
        return None


def with_advice(error: RefusedError) -> CatalogError:
    return CatalogError(f"{error}{_ADVICE.get(error.status, '')}")


def _entities(reply: list[dict[str, Raw]]) -> Found:
    found: Found = {}
    try:
        for item in reply:
            urn = msgspec.json.decode(item.pop("urn"), type=str)
            envelopes = {name: msgspec.json.decode(raw, type=_Envelope) for name, raw in item.items()}
            found[urn] = VersionedEntity(urn, envelopes)
    except (KeyError, msgspec.DecodeError) as error:
        raise CatalogError(f"DataHub sent entities in an unexpected shape: {error}.") from None
    return found
