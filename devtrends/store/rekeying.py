"""Moving entries to the hashes that new URL rules give them."""

from collections.abc import Mapping, Sequence

from devtrends.store.postgres.database import Connection, Row


async def entries_after(conn: Connection, entry_id: int, limit: int) -> list[Row]:
    """Entries that are keyed by URL. `has_hints` says that they also name other addresses."""
    return await conn.fetch(
        """SELECT id, url, url_hash,
                  coalesce(final_url, url) <> url OR coalesce(canonical_url, url) <> url OR (
                      SELECT count(canonical_url) > 0 FROM mentions WHERE entry_id = e.id
                  ) AS has_hints
           FROM entries e WHERE id > $1 AND is_keyed_by_url AND url IS NOT NULL
           ORDER BY id LIMIT $2""",
        entry_id,
        limit,
    )


async def move(conn: Connection, hashes: Mapping[int, bytes], stale: Sequence[int]) -> None:
    """Give entries their new hashes, and queue them, with `stale`, for dedup.

    An entry whose new hash is taken gets one that no URL has, since its old one may now belong to
    another address.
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
    await conn.execute(
        "INSERT INTO stale_entries SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING",
        [*ids, *stale],
    )


async def displaced(conn: Connection) -> list[Row]:
    """The entries that found their hash taken."""
    return await conn.fetch(
        "SELECT id, url FROM entries WHERE length(url_hash) = 8 AND is_keyed_by_url"
    )
