"""Alerts for contradictions. They quote no data, because logs and chat rooms outlive the trail."""

from datetime import timedelta
from urllib.parse import unquote

import msgspec
import urllib3

from dbt_grounded.answers.server.contract import BASE_PATH, TrailEntry
from dbt_grounded.answers.server.trail import AuditTrail
from dbt_grounded.errors import GroundedError

_RETRY_AFTER = timedelta(minutes=1)


def describe(check: TrailEntry) -> str:
    errors = ", ".join(_errors(check))
    return f"An answer to `{check.client}` contradicts its data ({errors}): {BASE_PATH}/checks?id={check.id}"


def send_due(trail: AuditTrail, webhook: str) -> None:
    """The trail remembers what is unsent, so alerts outlast a restart and a webhook that is down."""
    while check := trail.claim_alert(_RETRY_AFTER):
        alert = {
            "event": "answer.contradicted",
            "text": describe(check),
            "errors": _errors(check),
            **{name: getattr(check, name) for name in ("id", "at", "client", "reply_id")},
        }
        headers = {"Content-Type": "application/json"}
        if credentials := urllib3.util.parse_url(webhook).auth:
            headers |= urllib3.make_headers(basic_auth=unquote(credentials))
        try:
            body = msgspec.json.encode(alert)
            status = urllib3.request(
                "POST", webhook, body=body, headers=headers, retries=False, timeout=10
            ).status
        except urllib3.exceptions.HTTPError as error:
            # The error's own text has the URL, which is often the webhook's only secret.
            raise GroundedError(f"The webhook could not be reached ({type(error).__name__}).") from None
        if status >= 300:
            raise GroundedError(f"The webhook answered with status {status}.")
        trail.settle_alert(check)


def _errors(check: TrailEntry) -> list[str]:
    claims = check.verification.claims if check.verification else ()
    return sorted({claim.error for claim in claims if claim.error})
