"""Open alarms."""

from dataclasses import dataclass
from datetime import datetime

from devtrends.store.postgres.database import Connection


@dataclass(frozen=True)
class Alarm:
    kind: str
    message: str
    opened_at: datetime


@dataclass(frozen=True)
class SourceAlarm(Alarm):
    source: str | None  # None for the daemon's own


async def open_alarm(
    conn: Connection, source_id: int | None, kind: str, message: str, now: datetime
) -> bool:
    """Whether it is new."""
    status = await conn.execute(
        """INSERT INTO alarms (source_id, kind, message, opened_at) VALUES ($1, $2, $3, $4)
           ON CONFLICT DO NOTHING""",
        source_id,
        kind,
        message,
        now,
    )
    return status.endswith(" 1")


async def close_alarm(conn: Connection, source_id: int | None, kind: str) -> datetime | None:
    """When it was opened, if it was."""
    opened_at: datetime | None = await conn.fetchval(
        "DELETE FROM alarms WHERE coalesce(source_id, 0) = $1 AND kind = $2 RETURNING opened_at",
        source_id or 0,
        kind,
    )
    return opened_at


async def list_alarms(conn: Connection) -> list[SourceAlarm]:
    rows = await conn.fetch(
        """SELECT s.name AS source, kind, message, opened_at
           FROM alarms a LEFT JOIN sources s ON s.id = a.source_id ORDER BY opened_at, s.name"""
    )
    return [SourceAlarm(**row) for row in rows]
