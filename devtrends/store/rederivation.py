"""The pass over all entries that follows a change in how data is derived from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from devtrends.store.postgres.database import Connection


@dataclass(frozen=True, slots=True)
class Progress:
    done: int  # entries
    total: int


async def begin(conn: Connection, versions: Mapping[str, int]) -> None:
    """Start from the newest entry, unless the last pass was for these versions.

    The mentions so far become old, but for those that the watches have yet to look at.
    """
    await conn.execute(
        """WITH outdated AS (DELETE FROM rederivation WHERE versions <> $1)
           INSERT INTO rederivation (versions, below_id, done, total, last_old_mention)
           SELECT $1, (SELECT max(id) + 1 FROM entries), 0, (SELECT count(*) FROM entries),
                  coalesce((SELECT min((SELECT max(id) FROM mentions WHERE entry_id = u.entry_id))
                            FROM unwatched_entries u) - 1, (SELECT max(id) FROM mentions), 0)
           WHERE NOT EXISTS (SELECT FROM rederivation WHERE versions = $1)""",
        versions,
    )


async def progress(conn: Connection) -> Progress | None:
    """None unless a pass is under way."""
    row = await conn.fetchrow("SELECT done, total FROM rederivation WHERE below_id IS NOT NULL")
    return Progress(**row) if row else None


async def queue_next(conn: Connection, count: int) -> list[int]:
    """Queue the next entries, and return them.

    Their stories' other entries come too: new fingerprints beside old ones would part a story.
    """
    rows = await conn.fetch(
        """WITH next AS (
               SELECT id, story_id FROM entries WHERE id < (SELECT below_id FROM rederivation)
               ORDER BY id DESC LIMIT $1),
           advanced AS (
               UPDATE rederivation SET below_id = (SELECT min(id) FROM next),
                                       done = done + (SELECT count(*) FROM next)),
           whole AS (
               SELECT id FROM next
               UNION
               SELECT unnest(ARRAY(SELECT id FROM entries e WHERE e.story_id = s.story_id LIMIT $1))
               FROM (SELECT DISTINCT story_id FROM next) s),
           queued AS (
               INSERT INTO stale_entries (entry_id, is_rederived) SELECT id, true FROM whole
               ON CONFLICT DO NOTHING)
           SELECT id FROM whole""",
        count,
    )
    return [entry_id for (entry_id,) in rows]


async def displaced(conn: Connection) -> list[int]:
    """The entries that found their new hash taken."""
    rows = await conn.fetch("SELECT id FROM entries WHERE length(url_hash) = 8 AND is_keyed_by_url")
    return [entry_id for (entry_id,) in rows]


async def keyed_urls(conn: Connection, entry_ids: Sequence[int]) -> list[tuple[int, str, bytes]]:
    """The id, link and hash of those that are keyed by their link."""
    rows = await conn.fetch(
        """SELECT id, url, url_hash FROM entries
           WHERE id = ANY($1) AND is_keyed_by_url AND url IS NOT NULL""",
        entry_ids,
    )
    return [(entry_id, url, url_hash) for entry_id, url, url_hash in rows]


async def move(conn: Connection, hashes: Mapping[int, bytes]) -> None:
    """Give entries their new hashes.

    An entry whose new hash is taken gets one that no URL has, since its old one may now belong to
    another address. Dedup joins it to the holder.
    """
    ids = list(hashes)
    await conn.execute("UPDATE entries SET url_hash = int8send(id) WHERE id = ANY($1)", ids)
    await conn.execute(
        """UPDATE entries e SET url_hash = first.hash
           FROM (
               SELECT min(id) AS id, hash FROM unnest($1::bigint[], $2::bytea[]) AS given (id, hash)
               WHERE (SELECT count(*) FROM entries WHERE url_hash = hash) = 0 GROUP BY hash
           ) first
           WHERE e.id = first.id AND e.id = ANY($1)""",
        ids,
        list(hashes.values()),
    )
