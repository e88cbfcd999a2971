"""Entries and payloads that could not be processed, kept until they are tried again."""

from collections.abc import Sequence
from dataclasses import dataclass

from devtrends import __version__
from devtrends.store.postgres.database import Connection

# Work is done alone after a crash, and takes milliseconds. No unrelated crash hits it this often.
MAX_CRASHES = 5


@dataclass(frozen=True, slots=True)
class SetAside:
    entry: int | None
    payload: int | None
    error: str

    @property
    def name(self) -> str:
        return f"entry {self.entry}" if self.entry else f"payload {self.payload}"


async def add(conn: Connection, item: SetAside) -> None:
    await conn.execute(
        """INSERT INTO set_aside (entry_id, fetch_id, error, release)
           SELECT $1, $2, $3, $4
           WHERE EXISTS (SELECT FROM entries WHERE id = $1)
              OR EXISTS (SELECT FROM fetches WHERE id = $2)
           ON CONFLICT DO NOTHING""",
        item.entry,
        item.payload,
        item.error,
        __version__,
    )


async def first(conn: Connection, limit: int) -> list[SetAside]:
    rows = await conn.fetch(
        """SELECT entry_id AS entry, fetch_id AS payload, error FROM set_aside
           ORDER BY entry_id, fetch_id LIMIT $1""",
        limit,
    )
    return [SetAside(**row) for row in rows]


async def try_again(
    conn: Connection, *, only_entries: bool = False, only_upgraded: bool = False
) -> int:
    """Queue them again, inside `Database.write`. Returns how many there were."""
    count: int = await conn.fetchval(
        """WITH taken AS (
               DELETE FROM set_aside
               WHERE (entry_id IS NOT NULL OR NOT $1) AND (release <> $3 OR NOT $2)
               RETURNING entry_id, fetch_id),
           queued AS (
               INSERT INTO stale_entries SELECT entry_id FROM taken WHERE entry_id IS NOT NULL
               ON CONFLICT DO NOTHING),
           unread AS (
               UPDATE fetches SET outcome = NULL, error = NULL, crashes = 0
               WHERE id = ANY(ARRAY(SELECT fetch_id FROM taken)))
           SELECT count(*) FROM taken""",
        only_entries,
        only_upgraded,
        __version__,
    )
    return count


async def forget_payloads(conn: Connection, fetch_ids: Sequence[int]) -> None:
    await conn.execute("DELETE FROM set_aside WHERE fetch_id = ANY($1)", fetch_ids)
