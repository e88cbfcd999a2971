"""The queue of entries that wait to be settled into stories."""

from collections.abc import Sequence
from dataclasses import dataclass

from devtrends.store.postgres.database import Connection


@dataclass(frozen=True, slots=True)
class Queued:
    entry_id: int
    crashes: int
    text_bytes: int


@dataclass(frozen=True, slots=True)
class StaleEntry:
    id: int
    is_rederived: bool
    is_orphan: bool  # its last mention has gone


async def has_work(conn: Connection) -> bool:
    """Whether an entry waits for its story, or a story for its event."""
    return bool(
        await conn.fetchval(
            "SELECT EXISTS (SELECT FROM stale_entries) OR EXISTS (SELECT FROM ungrouped_stories)"
        )
    )


async def first_in_line(conn: Connection, limit: int) -> list[Queued]:
    """Fresh changes come before rederivation."""
    rows = await conn.fetch(
        """SELECT entry_id, crashes, coalesce((
               SELECT coalesce(octet_length(e.page_text), 0) + coalesce(octet_length(m.text), 0)
               FROM entries e LEFT JOIN mentions m ON m.id = e.text_mention_id
               WHERE e.id = s.entry_id), 0) AS text_bytes
           FROM stale_entries s ORDER BY is_rederived, entry_id LIMIT $1""",
        limit,
    )
    return [Queued(**row) for row in rows]


async def count_crash(conn: Connection, entry_ids: Sequence[int]) -> None:
    await conn.execute(
        "UPDATE stale_entries SET crashes = crashes + 1 WHERE entry_id = ANY($1)", entry_ids
    )


async def take(conn: Connection, entry_ids: Sequence[int]) -> list[StaleEntry]:
    """Take entries off the queue, inside the transaction that deals with them."""
    rows = await conn.fetch(
        """WITH tried_again AS (DELETE FROM set_aside WHERE entry_id = ANY($1))
           DELETE FROM stale_entries s WHERE entry_id = ANY($1)
           RETURNING entry_id AS id, is_rederived,
               NOT EXISTS (SELECT FROM mentions m WHERE m.entry_id = s.entry_id) AS is_orphan""",
        entry_ids,
    )
    return [StaleEntry(**row) for row in rows]
