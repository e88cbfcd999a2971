"""The editions of named digests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from devtrends.store.postgres.database import Connection
from devtrends.store.told import Sender, load_senders, start_sender


@dataclass(frozen=True, slots=True)
class Edition:
    id: int
    name: str
    since: datetime
    made_at: datetime
    story_ids: list[int]


async def sender(conn: Connection, name: str, now: datetime) -> Sender:
    """It begins now if it was not configured before. No change of its settings begins it anew."""
    known = (await load_senders(conn, "digest")).get(name)
    if known is None or known.settings_hash is None:
        return await start_sender(conn, "digest", name, 0, now, by_event=True)
    return known


async def take_turn(conn: Connection) -> None:
    """Until the transaction ends, no other process makes an edition: both would choose alike."""
    await conn.execute("LOCK TABLE digests IN SHARE ROW EXCLUSIVE MODE")


async def add_edition(
    conn: Connection,
    name: str,
    *,
    slot: date | None,
    slot_at: datetime | None,
    since: datetime,
    now: datetime,
    story_ids: Sequence[int],
) -> None:
    await conn.execute(
        """INSERT INTO digests (name, slot, slot_at, since, made_at, story_ids)
           VALUES ($1, $2, $3, $4, $5, $6)""",
        name,
        slot,
        slot_at,
        since,
        now,
        story_ids,
    )


async def last_slot(conn: Connection, name: str, today: date) -> tuple[date, datetime] | None:
    """A slot beyond `today` was left by a clock that ran ahead, and must not silence the digest."""
    row = await conn.fetchrow(
        "SELECT slot, slot_at FROM digests WHERE name = $1 AND slot <= $2 ORDER BY 1 DESC LIMIT 1",
        name,
        today,
    )
    return (row["slot"], row["slot_at"]) if row else None


async def latest_editions(
    conn: Connection, names: Collection[str], limit: int, *, only: int | None = None
) -> list[Edition]:
    """Those that were sent, the newest first."""
    rows = await conn.fetch(
        """SELECT id, name, since, made_at, ARRAY(
               SELECT DISTINCT story_id FROM entries WHERE id = ANY(d.story_ids)) AS story_ids
           FROM digests d
           WHERE name = ANY($1::text[]) AND story_ids <> '{}' AND id = coalesce($3, id)
           ORDER BY id DESC LIMIT $2""",
        list(names),
        limit,
        only,
    )
    return [Edition(**row) for row in rows]


async def prune(conn: Connection, before: datetime) -> None:
    await conn.execute("DELETE FROM digests WHERE made_at < $1", before)
