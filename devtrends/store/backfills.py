"""Backfills: a command asks for one, and the holder of the daemon's lock carries it out."""

from dataclasses import dataclass
from datetime import datetime

from devtrends.store.postgres.database import Connection

# Work goes on only while its command keeps asking, so that ending the command ends the spending.
_LEASE = "interval '2 seconds'"


@dataclass(frozen=True, slots=True, kw_only=True)
class Backfill:
    source_id: int
    since: datetime
    min_points: int
    position: str | None  # of the next page; None once it is done
    pages: int
    items: int  # new mentions
    reached: datetime | None  # the oldest date on the last page
    due_at: datetime | None  # it waits until then
    error: str | None  # why it waits; without `due_at`, why it stopped

    @property
    def is_over(self) -> bool:
        return self.position is None or bool(self.error and not self.due_at)


_COLUMNS = "source_id, since, min_points, position, pages, items, reached, due_at, error"


async def begin(conn: Connection, source_id: int, since: datetime, min_points: int) -> Backfill:
    """Take up an unfinished walk, unless it has passed over anything that is now wanted."""
    await conn.execute(
        """DELETE FROM backfills b USING sources s
           WHERE b.source_id = $1 AND s.id = $1
             AND (position IS NULL OR min_points > $2 OR reached < since
                  OR b.identity <> s.identity)""",
        source_id,
        min_points,
    )
    row = await conn.fetchrow(
        f"""INSERT INTO backfills (source_id, identity, since, min_points, wanted_until)
            SELECT id, identity, $2, $3, now() + {_LEASE} FROM sources WHERE id = $1
            ON CONFLICT (source_id) DO UPDATE SET since = $2, min_points = $3, due_at = NULL,
                error = NULL, wanted_until = excluded.wanted_until
            RETURNING {_COLUMNS}""",
        source_id,
        since,
        min_points,
    )
    assert row
    return Backfill(**row)


async def renew(conn: Connection, source_id: int) -> Backfill:
    """Say that it is still wanted, and see how far it is."""
    (row,) = await conn.fetch(
        f"""UPDATE backfills SET wanted_until = now() + {_LEASE} WHERE source_id = $1
            RETURNING {_COLUMNS}""",
        source_id,
    )
    return Backfill(**row)


async def due_backfills(conn: Connection, now: datetime) -> dict[int, Backfill]:
    rows = await conn.fetch(
        f"""SELECT {_COLUMNS} FROM backfills
            WHERE position IS NOT NULL AND wanted_until > now()
              AND (error IS NULL OR due_at <= $1)""",
        now,
    )
    return {row["source_id"]: Backfill(**row) for row in rows}


async def save_progress(conn: Connection, job: Backfill) -> None:
    await conn.execute(
        """UPDATE backfills SET position = $2, pages = $3, items = $4, reached = $5, due_at = $6,
                                error = $7
           WHERE source_id = $1""",
        *(job.source_id, job.position, job.pages, job.items, job.reached, job.due_at, job.error),
    )
