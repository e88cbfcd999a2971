"""The number behind a story's id in feeds: the lowest id of any entry that it has ever had."""

from collections.abc import Sequence

from devtrends.store.postgres.database import Connection

_NUMBER = "min(coalesce((SELECT number FROM feed_ids WHERE entry_id = e.id), e.id))"


async def pass_on_feed_ids(conn: Connection, entry_ids: Sequence[int]) -> None:
    """Before these entries are deleted, give each story's number to an entry that stays."""
    await conn.execute(
        f"""INSERT INTO feed_ids (entry_id, number)
            SELECT * FROM (
                SELECT min(id) FILTER (WHERE id <> ALL ($1::bigint[])) AS heir, {_NUMBER} AS number
                FROM entries e
                WHERE story_id = ANY (ARRAY(SELECT story_id FROM entries WHERE id = ANY ($1)))
                GROUP BY story_id) kept
            WHERE number < heir
            ON CONFLICT (entry_id) DO UPDATE SET number = excluded.number""",
        entry_ids,
    )


async def feed_numbers(conn: Connection, story_ids: Sequence[int]) -> dict[int, int]:
    rows = await conn.fetch(
        f"SELECT story_id, {_NUMBER} FROM entries e WHERE story_id = ANY ($1::bigint[]) GROUP BY 1",
        story_ids,
    )
    return {story_id: number for story_id, number in rows}
