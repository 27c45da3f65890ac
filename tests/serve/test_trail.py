import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from dbt_grounded.answers.server import alerts
from dbt_grounded.answers.server.checks import check_pending
from dbt_grounded.answers.server.contract import TrailEntry, TrailQuery, new_id
from dbt_grounded.answers.server.trail import AuditTrail, TrailError
from dbt_grounded.errors import GroundedError
from tests.serve.harness import Peer

STORED = Path(__file__).with_name("stored")
CENTURY = timedelta(days=36500)


@pytest.fixture(params=["sqlite", "postgres"])
def trail(request, tmp_path):
    url = None
    if request.param == "postgres":
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create_database())
    trail = AuditTrail(url, tmp_path, timedelta(days=30))
    trail.prepare()
    return trail


def entry(client="bot", verdict="contradicted", days_old=0, **fields):
    return TrailEntry(
        id=new_id(), at=datetime.now(UTC) - timedelta(days_old), client=client, verdict=verdict, **fields
    )


def test_filters_and_pages(trail):
    old, other, new = entry(days_old=2), entry("other", "supported", reply_id="r1"), entry(model="a\0b")
    assert trail.add([old, other], alert=False) == [old, other]
    assert trail.add([other, new], alert=False) == [new]

    def find(**query):
        return trail.find(TrailQuery(**query)).checks

    assert find(client="bot") == find(verdict="contradicted") == [new, old]
    assert find(reply_id="r1") == find(id=other.id) == [other]
    hour_ago = datetime.now(timezone(timedelta(hours=9))) - timedelta(hours=1)
    assert (find(since=hour_ago), find(until=hour_ago)) == ([new, other], [old])
    assert find(since=datetime.min.replace(tzinfo=hour_ago.tzinfo)) == [new, other, old]
    first = trail.find(TrailQuery(limit=2))
    second = trail.find(TrailQuery(limit=2, before=first.next))
    assert (first.checks, second.checks, second.next) == ([new, other], [old], None)


def test_old_entries_are_hidden_then_erased(trail, tmp_path):
    kept = entry(days_old=29)
    trail.add([entry(days_old=31, model="long-gone"), kept], alert=False)
    assert trail.find(TrailQuery()).checks == [kept]
    assert (trail.purge(), trail.purge()) == (True, False)
    assert trail.find(TrailQuery()).checks == [kept]
    assert not any(b"long-gone" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_claimed_alert_is_nobody_elses(trail):
    wrong = entry()
    trail.add([entry(verdict="supported"), wrong], alert=True)
    assert trail.claim_alert(CENTURY) == wrong
    assert trail.claim_alert(CENTURY) is None


def test_an_alert_is_sent_until_the_webhook_takes_it(trail, monkeypatch):
    monkeypatch.setattr(alerts, "_RETRY_AFTER", timedelta(0))
    trail.add([entry()], alert=True)
    with Peer() as webhook:
        url = webhook.url.replace("//", "//me:p%40ss@")
        webhook.answer(b"", status=500)
        with pytest.raises(GroundedError, match="status 500"):
            alerts.send_due(trail, url)
        webhook.answer(b"")
        alerts.send_due(trail, url)
        alerts.send_due(trail, url)
    failed, delivered = webhook.received
    assert failed == delivered
    assert ("authorization", "Basic bWU6cEBzcw==") in delivered.headers


def restored(folder, change=""):
    with closing(sqlite3.connect(folder / "trail.db")) as database:
        database.executescript((STORED / "trail-1.sql").read_text(encoding="utf-8") + change)
    trail = AuditTrail(None, folder, CENTURY)
    trail.prepare()
    return trail


def test_a_trail_in_format_1_opens(tmp_path):
    trail = restored(tmp_path)
    shed, wrong = trail.find(TrailQuery()).checks
    assert (shed.verdict, shed.reason, shed.replies) == ("unchecked", "overload", 7)
    assert "1200" in [cell.value for cell in wrong.verification.claims[0].cells]
    assert trail.add([entry()], alert=True)


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(TrailError, match="Upgrade"):
        restored(tmp_path, "update grounded_format set version = 2;")


def test_a_pending_check_in_format_1_opens():
    (file,) = STORED.glob("*.pending")
    (check,) = check_pending(STORED, [file.name], (None, None))[file.name]
    assert (check.client, check.verdict) == ("sales-bot", "contradicted")
