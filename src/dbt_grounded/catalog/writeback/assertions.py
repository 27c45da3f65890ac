"""The verdict as the result of a custom assertion, which shows on a dataset's Quality tab."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.parallel import batches, halves, in_parallel
from dbt_grounded.catalog.server.connection import Connection, RefusedError
from dbt_grounded.catalog.server.store import ServerStore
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
_FIRST_PAUSE = 0.25


class _Mutation(NamedTuple):
    name: str
    input_type: str
    field: str


_DEFINE = _Mutation(
    "groundedDefineAssertions",
    "UpsertCustomAssertionInput",
    "upsertCustomAssertion(urn: $urn{n}, input: $input{n}) {{ urn }}",
)
_REPORT = _Mutation(
    "groundedReportAssertions",
    "AssertionResultInput",
    "reportAssertionResult(urn: $urn{n}, result: $input{n})",
)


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
    definitions = {
        urn: {"entityUrn": urn, "type": _TYPE, "description": _DESCRIPTION, "platform": {"urn": _PLATFORM}}
        for urn in verdicts
    }
    undefined = _mutate_all(connection, _DEFINE, definitions)
    results = {urn: _result(verdict, now) for urn, verdict in verdicts.items() if urn not in undefined}
    # Up to 1.6.0, DataHub looks a result's assertion up in its graph index, which trails the definition.
    deadline, pause = time.monotonic() + connection.patience, _FIRST_PAUSE
    unreported = _mutate_all(connection, _REPORT, results)
    while (
        late := [urn for urn in unreported if _may_lag(unreported[urn])]
    ) and time.monotonic() + pause < deadline:
        time.sleep(pause)
        pause *= 2
        unreported = {urn: error for urn, error in unreported.items() if urn not in late}
        unreported |= _mutate_all(connection, _REPORT, {urn: results[urn] for urn in late})
    failures = undefined | unreported
    return {
        urn: ("failed", str(failures[urn])) if urn in failures else ("written", assertion_urn(urn))
        for urn in verdicts
    }


def _may_lag(error: CatalogError) -> bool:
    """The message depends on the release, so every error of the server's own making counts."""
    return isinstance(error, RefusedError) and error.status == 500


def _mutate_all(
    connection: Connection, mutation: _Mutation, inputs: Mapping[str, object]
) -> dict[str, CatalogError]:
    """The failures, by dataset. Repeating either mutation changes nothing."""

    def send(urns: Sequence[str]) -> dict[str, CatalogError]:
        numbers = range(len(urns))
        parameters = ", ".join(f"$urn{n}: String!, $input{n}: {mutation.input_type}!" for n in numbers)
        fields = " ".join(f"m{n}: {mutation.field.format(n=n)}" for n in numbers)
        variables = {f"urn{n}": assertion_urn(urn) for n, urn in enumerate(urns)} | {
            f"input{n}": inputs[urn] for n, urn in enumerate(urns)
        }
        try:
            connection.graphql(f"mutation {mutation.name}({parameters}) {{ {fields} }}", variables, object)
        except CatalogError as error:
            if len(urns) == 1 or not (isinstance(error, RefusedError) and error.status == 403):
                return dict.fromkeys(urns, error)
            # One denied dataset hides how the others went.
            return {urn: failure for half in halves(urns) for urn, failure in send(half).items()}
        return {}

    outcomes = in_parallel(partial(send, batch) for batch in batches(list(inputs), _BATCH))
    return {urn: error for failures in outcomes for urn, error in failures.items()}


def _result(verdict: AssertionResult, now: int) -> dict[str, object]:
    properties = [{"key": key, "value": value} for key, value in verdict.properties.items()]
    link = {"externalUrl": verdict.url} if is_web_url(verdict.url) else {}
    return {"type": verdict.result, "timestampMillis": now, "properties": properties, **link}


def _proposals(dataset: str, verdict: AssertionResult, now: int) -> list[object]:
    from datahub.emitter.mcp import MetadataChangeProposalWrapper
    from datahub.metadata import schema_classes as models

    urn = assertion_urn(dataset)
    info = models.AssertionInfoClass(
        type="CUSTOM",
        customAssertion=models.CustomAssertionInfoClass(_TYPE, dataset),
        description=_DESCRIPTION,
        source=models.AssertionSourceClass("EXTERNAL"),
    )
    result = models.AssertionResultClass(
        verdict.result,
        nativeResults=verdict.properties,
        externalUrl=verdict.url if is_web_url(verdict.url) else None,
    )
    event = models.AssertionRunEventClass(
        timestampMillis=now,
        runId=str(now),
        assertionUrn=urn,
        asserteeUrn=dataset,
        status="COMPLETE",
        result=result,
    )
    proposals = MetadataChangeProposalWrapper.construct_many(
        urn, [info, models.DataPlatformInstanceClass(_PLATFORM), event]
    )
    return [each.to_obj(simplified_structure=True) for each in proposals]
