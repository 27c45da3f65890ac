"""The server's Prometheus metrics. No label holds a client's name, since clients choose their own."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from dbt_grounded.answers.server.contract import Outcome

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

VERIFY_SECONDS = Histogram(
    "grounded_verify_seconds",
    "How long calls of the verify API took.",
    buckets=(0.01, 0.05, 0.25, 1, 5, 15, 60, 300),
    registry=REGISTRY,
)
ERROR_RESPONSES = Counter(
    "grounded_error_responses", "Requests that the server refused or failed.", ["status"], registry=REGISTRY
)
REPLIES = Counter(
    "grounded_replies", "Replies through the gateway, by verdict.", ["verdict", "reason"], registry=REGISTRY
)
PENDING = Gauge("grounded_pending_checks", "Replies that are waiting to be checked.", registry=REGISTRY)
STALLED = Gauge(
    "grounded_stalled", "1 while the checks or the alerts are stalled.", ["job"], registry=REGISTRY
)

# An alert on `increase()` misses the first event of a series that did not exist before it.
for _verdict in get_args(Outcome):
    REPLIES.labels(_verdict, "")
REPLIES.labels("unchecked", "unknown-client")
