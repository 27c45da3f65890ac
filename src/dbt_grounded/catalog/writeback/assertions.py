"""The verdict as the result of a custom assertion, which shows on a dataset's Quality tab."""

import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.file.snapshot import proposal
from dbt_grounded.catalog.server.connection import Connection
from dbt_grounded.catalog.server.store import ServerStore, Urn, batches
from dbt_grounded.catalog.writeback.editor import stamp
from dbt_grounded.catalog.writeback.links import is_web_url
from dbt_grounded.catalog.writeback.proposals import save_proposals
from dbt_grounded.catalog.writeback.receipts import Outcomes, Receipt, deliver
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

_TYPE = "dbt-grounded"
_DESCRIPTION = "The model's SQL names only what exists, and exposes sensitive columns only where allowed."
_PLATFORM = "urn:li:dataPlatform:dbt"
_BATCH = 20


class AssertionResult(Struct, frozen=True):
    relation: Relation
    result: Literal["SUCCESS", "FAILURE", "ERROR"]
    properties: dict[str, str] = {}
    url: str = ""


def report_assertions(
    catalog: Catalog, verdicts: Iterable[AssertionResult], proposals_dir: Path
) -> list[Receipt]:
    """Each dataset has one assertion of ours, and each call adds a result to it."""

    def write(by_urn: dict[str, AssertionResult]) -> Outcomes:
        now = stamp()["time"]
        if not isinstance(catalog.store, ServerStore):
            path = proposals_dir / "assertions.json"
            save_proposals(path, [each for urn in by_urn for each in _proposals(urn, by_urn[urn], now)])
            return {urn: ("proposed", str(path)) for urn in by_urn}
        return _send(catalog.store.connection, by_urn, now)

    return deliver(catalog, {verdict.relation: verdict for verdict in verdicts}, write)


def assertion_urn(dataset: str) -> str:
    return f"urn:li:assertion:dbt-grounded-{sha256(dataset.encode()).hexdigest()[:32]}"


def _send(connection: Connection, verdicts: dict[str, AssertionResult], now: int) -> Outcomes:
    outcomes: Outcomes = {}
    pending = list(batches(list(verdicts.items()), _BATCH))
    wasted = 0.0
    while pending:
        batch, started = pending.pop(), time.monotonic()
        try:
            connection.graphql(*_mutation(batch, now), Urn)
            outcomes |= {urn: ("written", assertion_urn(urn)) for urn, _ in batch}
        except CatalogError as error:
            wasted += time.monotonic() - started
            if len(batch) > 1 and wasted < connection.timeout:
                # One failure hides how the others went. A result sent again with its time replaces itself.
                pending += batches(batch, (len(batch) + 1) // 2)
            else:
                outcomes |= {urn: ("failed", str(error)) for urn, _ in batch}
    return outcomes


def _mutation(batch: Sequence[tuple[str, AssertionResult]], now: int) -> tuple[str, dict[str, Any]]:
    parameters, fields = [], []
    variables: dict[str, Any] = {}
    for n, (urn, verdict) in enumerate(batch):
        parameters.append(
            f"$urn{n}: String!, $input{n}: UpsertCustomAssertionInput!, $result{n}: AssertionResultInput!"
        )
        fields.append(f"define{n}: upsertCustomAssertion(urn: $urn{n}, input: $input{n}) {{ urn }}")
        fields.append(f"report{n}: reportAssertionResult(urn: $urn{n}, result: $result{n})")
        properties = [{"key": key, "value": value} for key, value in verdict.properties.items()]
        definition = {
            "entityUrn": urn,
            "type": _TYPE,
            "description": _DESCRIPTION,
            "platform": {"urn": _PLATFORM},
        }
        result = {"type": verdict.result, "timestampMillis": now, "properties": properties} | _url(verdict)
        variables |= {f"urn{n}": assertion_urn(urn), f"input{n}": definition, f"result{n}": result}
    return f"mutation groundedAssertions({', '.join(parameters)}) {{ {' '.join(fields)} }}", variables


def _proposals(dataset: str, verdict: AssertionResult, now: int) -> list[dict[str, object]]:
    urn = assertion_urn(dataset)
    info = {
        "type": "CUSTOM",
        "customAssertion": {"type": _TYPE, "entity": dataset},
        "description": _DESCRIPTION,
        "source": {"type": "EXTERNAL"},
    }
    event = {
        "timestampMillis": now,
        "runId": str(now),
        "assertionUrn": urn,
        "asserteeUrn": dataset,
        "status": "COMPLETE",
        "result": {"type": verdict.result, "nativeResults": verdict.properties} | _url(verdict),
    }
    return [
        proposal(urn, "assertionInfo", info),
        proposal(urn, "dataPlatformInstance", {"platform": _PLATFORM}),
        proposal(urn, "assertionRunEvent", event),
    ]


def _url(verdict: AssertionResult) -> dict[str, str]:
    return {"externalUrl": verdict.url} if is_web_url(verdict.url) else {}
