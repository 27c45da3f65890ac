"""The work after a reply: pending checks go to a worker, verdicts to the trail, contradictions to alerts."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import get_args

from dbt_grounded.answers.server import alerts, limits, metrics
from dbt_grounded.answers.server.checks import check_pending
from dbt_grounded.answers.server.contract import GatewayStatus, Outcome, Reason, TrailEntry, new_id, time_of
from dbt_grounded.answers.server.logs import log
from dbt_grounded.answers.server.settings import ServerSettings
from dbt_grounded.answers.server.spool import Spool, identify
from dbt_grounded.answers.server.trail import AuditTrail, TrailDownError
from dbt_grounded.answers.server.workers import Workers
from dbt_grounded.errors import GroundedError

_BATCH = 200
_GATHER_SECONDS = 0.05
_SHED_REPORT_SECONDS = 1
_PURGE_SECONDS = 60
_STOP_SECONDS = 5
_UNKNOWN_CLIENT_LOG_SECONDS = 60
_MOST_LOGGED_CLIENTS = 20


class Auditor:
    def __init__(self, settings: ServerSettings) -> None:
        retention = timedelta(days=settings.retention_days)
        settings.state_dir.mkdir(0o700, parents=True, exist_ok=True)
        self.trail = AuditTrail(settings.trail, settings.state_dir, retention)
        self.spool = Spool(settings.state_dir, settings.max_pending)
        self._settings = settings
        self._patience = min(retention, timedelta(seconds=limits.PENDING_SECONDS))
        self._worker = Workers(1, low_priority=True)
        self._verdicts: Counter[str] = Counter(dict.fromkeys(get_args(Outcome), 0))
        self._unrecorded: Counter[tuple[str, Reason]] = Counter()
        self._problems = {"checks": "", "alerts": ""}
        self._next_report = self._next_purge = self._next_client_log = 0.0
        self._unknown_client_replies = 0
        self._logged_clients: set[str] = set()
        metrics.PENDING.set_function(lambda: len(self.spool))
        self._stopping, self._contradicted = threading.Event(), threading.Event()
        try:
            self.trail.prepare()
        except TrailDownError as error:
            self._note("checks", str(error))
        self._checking = self._keep("checks", self._check, self.spool.arrived)
        if webhook := settings.webhook:
            self._keep("alerts", lambda: alerts.send_due(self.trail, webhook), self._contradicted)

    def status(self) -> GatewayStatus:
        problems = list(filter(None, self._problems.values()))
        return GatewayStatus(len(self.spool), dict(self._verdicts), problems, self._unknown_client_replies)

    def count_unknown_client(self, client: str) -> None:
        """Count a reply to a client that `--check` does not name. Each name is logged once a minute."""
        self._unknown_client_replies += 1
        metrics.REPLIES.labels("unchecked", "unknown-client").inc()
        if time.monotonic() > self._next_client_log:
            self._next_client_log = time.monotonic() + _UNKNOWN_CLIENT_LOG_SECONDS
            self._logged_clients.clear()
        if client not in self._logged_clients and len(self._logged_clients) < _MOST_LOGGED_CLIENTS:
            self._logged_clients.add(client)
            log.warning("Replies to `%s` go unchecked, because --check does not name that client.", client)

    def stop(self) -> None:
        """Give the pending checks a few seconds. The rest wait on disk for the next start."""
        self.spool.flush(_STOP_SECONDS)
        self._stopping.set()
        self.spool.arrived.set()
        self._checking.join(_STOP_SECONDS)
        if left := len(self.spool):
            log.warning("%d checks are pending in %s.", left, self.spool.folder)

    def _keep(self, job: str, step: Callable[[], None], wake: threading.Event) -> threading.Thread:
        """Run `step` when there is work, and each second. After a failure, wait longer and longer."""

        def loop() -> None:
            pause, last = _GATHER_SECONDS, False
            while not last:
                last = self._stopping.is_set()
                wake.clear()
                try:
                    step()
                    self._note(job, "")
                    pause = _GATHER_SECONDS
                    wake.wait(0 if last else 1)
                except Exception as error:
                    known = isinstance(error, GroundedError | OSError)
                    self._note(job, str(error) if known else f"Unexpected {type(error).__name__}.")
                    pause = min(pause * 2, 10)
                self._stopping.wait(pause)

        thread = threading.Thread(target=loop, name=job, daemon=True)
        thread.start()
        return thread

    def _note(self, job: str, problem: str) -> None:
        if problem and problem != self._problems[job]:
            log.error("The %s are waiting. %s", job, problem)
        elif self._problems[job] and not problem:
            log.info("The %s have resumed.", job)
        self._problems[job] = problem
        metrics.STALLED.labels(job).set(bool(problem))

    def _check(self) -> None:
        self._expire()
        self._count_shed()
        if self._problems["checks"]:
            self.trail.prepare()  # Run no checks while their results cannot be stored.
        if time.monotonic() > self._next_purge and not self.trail.purge():
            self._next_purge = time.monotonic() + _PURGE_SECONDS
        while True:
            self._check_batch(self.spool.oldest(_BATCH))
            if not (self._stopping.is_set() and self.spool.oldest(1)):
                break
        self._count_shed()
        self._record_shed()
        if self.spool.oldest(1):
            self.spool.arrived.set()

    def _check_batch(self, names: list[str], *, retry: bool = False) -> None:
        if not names:
            return
        model = (self._settings.model, self._settings.model_url)
        future = self._worker.submit(check_pending, self.spool.folder, names, model)
        if failure := future.exception():
            if self._stopping.is_set():
                raise GroundedError("The server is stopping.")
            if self._worker.submit(os.getpid).exception():  # No file is to blame, so keep them all.
                raise GroundedError("The worker process does not start.")
            if retry:
                log.error("The check %s crashed.", identify(names[0])[0], exc_info=failure)
                self.spool.remove(names[0], "crashed")
            else:  # Find the one at fault, if any: the worker may just have been killed.
                for name in names:
                    self._check_batch([name], retry=True)
            return
        done = future.result()
        entries = [check for checks in done.values() for check in checks]
        for check in self.trail.add(entries, alert=bool(self._settings.webhook)):
            self._verdicts[check.verdict] += 1
            metrics.REPLIES.labels(check.verdict, check.reason or "").inc()
            if check.verdict == "contradicted":
                log.warning("%s", alerts.describe(check))
                self._contradicted.set()
        for name in done:
            self.spool.remove(name)

    def _expire(self) -> None:
        cutoff = datetime.now(UTC) - self._patience
        while (names := self.spool.oldest(1)) and time_of(identify(names[0])[0]) < cutoff:
            self.spool.remove(names[0], "expired")

    def _count_shed(self) -> None:
        if time.monotonic() < self._next_report and not self._stopping.is_set():
            return
        for (client, reason), count in self.spool.take_shed().items():
            log.warning("Replies to `%s` went unchecked (%s): %d.", client, reason, count)
            self._unrecorded[client, reason] += count
            self._verdicts["unchecked"] += count
            metrics.REPLIES.labels("unchecked", reason).inc(count)
            self._next_report = time.monotonic() + _SHED_REPORT_SECONDS

    def _record_shed(self) -> None:
        now = datetime.now(UTC)
        entries = [
            TrailEntry(id=new_id(), at=now, client=client, verdict="unchecked", reason=reason, replies=count)
            for (client, reason), count in self._unrecorded.items()
        ]
        self.trail.add(entries, alert=False)
        self._unrecorded.clear()
