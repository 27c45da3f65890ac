"""The OpenAPI document. It is version 3.0, since not every client generator reads 3.1."""

from typing import Any

import msgspec

from dbt_grounded.answers import Verification
from dbt_grounded.answers.server.contract import (
    BASE_PATH,
    KEY_HEADER,
    Failure,
    GatewayStatus,
    TrailPage,
    TrailQuery,
    VerifyRequest,
)

_REFERENCE = "#/components/schemas/{name}"


def document() -> bytes:
    types = (VerifyRequest, Verification, TrailQuery, TrailPage, GatewayStatus, Failure)
    _, generated = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schemas = {name: _as_openapi(schema) for name, schema in generated.items()}
    filters = [
        {"name": name, "in": "query", "schema": {k: v for k, v in schema.items() if k != "nullable"}}
        for name, schema in schemas.pop(TrailQuery.__name__)["properties"].items()
    ]
    verify = _operation("verify", "Check an answer against its rows.", Verification)
    checks = _operation("listChecks", "Query the gateway's audit trail.", TrailPage)
    status = _operation("getStatus", "Count the gateway's checks.", GatewayStatus)
    whole = {
        "openapi": "3.0.3",
        "info": {"title": "dbt-grounded data verification", "version": "1"},
        "security": [{"key": []}, {}],
        "paths": {
            f"{BASE_PATH}/verify": {
                "post": verify | {"requestBody": _body(VerifyRequest) | {"required": True}}
            },
            f"{BASE_PATH}/checks": {"get": checks | {"parameters": filters}},
            f"{BASE_PATH}/status": {"get": status},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": KEY_HEADER}},
        },
    }
    return msgspec.json.format(msgspec.json.encode(whole))


def _operation(name: str, summary: str, result: type) -> dict[str, Any]:
    return {
        "operationId": name,
        "summary": summary,
        "tags": ["DataVerification"],
        "responses": {
            "200": {"description": "The result.", **_body(result)},
            "default": {"description": "The request was refused, or failed.", **_body(Failure)},
        },
    }


def _body(of: type) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _REFERENCE.format(name=of.__name__)}}}}


def _as_openapi(schema: dict[str, Any]) -> dict[str, Any]:
    """JSON Schema in OpenAPI 3.0's dialect, which has `nullable` for a null type, and types its enums."""
    schema = {key: value for key, value in schema.items() if value not in (None, [], ())}
    if "anyOf" in schema:
        kind, *_ = (option for option in schema.pop("anyOf") if option != {"type": "null"})
        schema |= {"allOf": [kind]} if "$ref" in kind else kind
        schema["nullable"] = True
    if "enum" in schema:
        schema["type"] = "string"
    if schema.get("items") == {"type": "object"}:  # Otherwise generators allow no fields in them.
        schema["items"] = {"type": "object", "additionalProperties": True}
    if "properties" in schema:
        schema["properties"] = {name: _as_openapi(field) for name, field in schema["properties"].items()}
    return schema
