"""The audit trail, in SQLite or Postgres. Every method blocks, and raises `TrailError`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dbt_grounded.answers.server.contract import TrailEntry, TrailPage, TrailQuery
from dbt_grounded.errors import GroundedError, MissingExtraError, SettingsError

FORMAT = 1
_SCHEMA_LOCK = 0x67726F756E646564
_POSTGRES_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}

_tables = sa.MetaData()
_format = sa.Table("grounded_format", _tables, sa.Column("version", sa.Integer, nullable=False))
_checks = sa.Table(
    "grounded_checks",
    _tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", sa.DateTime(timezone=True), nullable=False, index=True),
    sa.Column("client", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("replies", sa.Integer, nullable=False),
    sa.Column("reply_id", sa.Text, index=True),
    sa.Column("alert_due", sa.DateTime(timezone=True), index=True),
    sa.Column("entry", sa.Text, nullable=False),
    sa.Index("ix_grounded_checks_client", "client", "id"),
    sa.Index("ix_grounded_checks_verdict", "verdict", "id"),
)


class TrailError(GroundedError):
    """The database rejected an operation."""


class TrailDownError(TrailError):
    """The database is unavailable, and may come back."""


class AuditTrail:
    def __init__(self, url: str | None, state_dir: Path, retention: timedelta) -> None:
        self._engine = _postgres(url) if url else _sqlite(state_dir / "trail.db")
        self._insert = postgresql.insert if url else sqlite.insert
        self._retention = retention

    def prepare(self) -> None:
        """Create the tables, or make sure that this release can read them."""
        with self._transaction() as connection:
            if connection.dialect.name == "postgresql":  # Gateways may start at the same moment.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            _tables.create_all(connection)
            version = connection.scalar(sa.select(_format.c.version))
            if version is None:
                connection.execute(_format.insert().values(version=FORMAT))
            elif version > FORMAT:
                raise TrailError(
                    f"The trail has format {version}, from a later release. Upgrade dbt-grounded."
                )

    def add(self, checks: Sequence[TrailEntry], *, alert: bool) -> list[TrailEntry]:
        """Store the entries and return the new ones. A check that is repeated after a kill keeps its id."""
        if not checks:
            return []
        rows = [
            {name: getattr(check, name) for name in ("id", "at", "client", "verdict", "replies", "reply_id")}
            | {"entry": msgspec.json.encode(check).decode()}
            | {"alert_due": check.at if alert and check.verdict == "contradicted" else None}
            for check in checks
        ]
        with self._transaction() as connection:
            statement = self._insert(_checks).on_conflict_do_nothing().returning(_checks.c.id)
            added = set(connection.scalars(statement, rows))
        return [check for check in checks if check.id in added]

    def find(self, query: TrailQuery) -> TrailPage:
        cutoff = self._cutoff()
        select = sa.select(_checks.c.entry).where(_checks.c.at >= cutoff)

        def utc(bound: datetime) -> datetime:
            """SQLite drops the zone. The year 1 or 9999, which clients send for "any", may not convert."""
            return max(cutoff, min(bound, datetime(9000, 1, 1, tzinfo=UTC))).astimezone(UTC)

        for name in ("id", "client", "verdict", "reply_id"):
            if value := getattr(query, name):
                select = select.where(_checks.c[name] == value)
        if query.since:
            select = select.where(_checks.c.at >= utc(query.since))
        if query.until:
            select = select.where(_checks.c.at < utc(query.until))
        if query.before:
            select = select.where(_checks.c.id < query.before)
        with self._transaction() as connection:
            entries: Sequence[str] = connection.scalars(
                select.order_by(_checks.c.id.desc()).limit(query.limit + 1)
            ).all()
        checks = [msgspec.json.decode(entry, type=TrailEntry) for entry in entries[: query.limit]]
        return TrailPage(checks, checks[-1].id if len(entries) > query.limit else None)

    def purge(self) -> bool:
        """Delete some entries that are past the retention period. True if there may be more."""
        old = sa.select(_checks.c.id).where(_checks.c.at < self._cutoff()).limit(5000)
        with self._transaction() as connection:
            return connection.execute(_checks.delete().where(_checks.c.id.in_(old))).rowcount > 0

    def claim_alert(self, lease: timedelta) -> TrailEntry | None:
        """An alert that is due. No other gateway gets it, unless it is still unsent after `lease`."""
        now = datetime.now(UTC)
        due = sa.select(_checks).where(_checks.c.alert_due <= now).order_by(_checks.c.alert_due).limit(1)
        with self._transaction() as connection:
            row = connection.execute(due.with_for_update(skip_locked=True)).first()
            if row is None:
                return None
            connection.execute(_checks.update().where(_checks.c.id == row.id).values(alert_due=now + lease))
        return msgspec.json.decode(row.entry, type=TrailEntry)

    def settle_alert(self, check: TrailEntry) -> None:
        with self._transaction() as connection:
            connection.execute(_checks.update().where(_checks.c.id == check.id).values(alert_due=None))

    def _cutoff(self) -> datetime:
        return datetime.now(UTC) - self._retention

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            kind = TrailDownError if isinstance(error, sa.exc.OperationalError) else TrailError
            cause = str(error.orig).partition("\n")[0]  # Later lines can quote the row.
            raise kind(f"The trail's database failed: {cause}") from None


def _sqlite(file: Path) -> sa.Engine:
    if not file.exists():
        file.touch(0o600)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(file)))

    @sa.event.listens_for(engine, "connect")
    def overwrite_deleted(connection: Any, _: object) -> None:
        # For the same reason there is no write-ahead log, which would keep old pages.
        connection.execute("pragma secure_delete = on")

    return engine


def _postgres(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise SettingsError(
            "--trail must look like postgresql://USER@HOST/DATABASE. Leave it out for SQLite."
        )
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **url.query})
    try:
        return sa.create_engine(url, pool_pre_ping=True)
    except ImportError as error:
        raise MissingExtraError("postgres") from error
