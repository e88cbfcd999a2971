"""The number behind a story's id in feeds: the lowest id of any entry that it has ever had.

A story that is made of items which readers were given before keeps the number that they had then,
so two stories can share one.
"""

from collections.abc import Mapping, Sequence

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


async def follow_mentions(conn: Connection, origins: Mapping[int, int]) -> None:
    """Before mentions move, give each entry made for them the number that they had."""
    await _inherit(conn, origins, "NOT EXISTS (SELECT FROM mentions WHERE entry_id = heir)")


async def follow_parted(conn: Connection, entry_ids: Sequence[int], *, only_old: bool) -> None:
    """Before these entries begin stories of their own, give each the number of the one it leaves.

    Old entries are those that were there before the last upgrade.
    """
    is_old = """(SELECT min(id) FROM mentions WHERE entry_id = heir)
                <= ALL (SELECT last_old_mention FROM rederivation)"""
    await _inherit(conn, {id_: id_ for id_ in entry_ids}, is_old if only_old else "true")


async def _inherit(conn: Connection, origins: Mapping[int, int], condition: str) -> None:
    await conn.execute(
        f"""INSERT INTO feed_ids (entry_id, number)
            SELECT heir, number FROM unnest($1::bigint[], $2::bigint[]) AS given (heir, origin),
                LATERAL (SELECT {_NUMBER} AS number FROM entries e
                         WHERE story_id = (SELECT story_id FROM entries WHERE id = origin)) was
            WHERE number < heir AND {condition}
            ON CONFLICT (entry_id) DO UPDATE SET number = excluded.number""",
        list(origins),
        list(origins.values()),
    )


async def feed_numbers(conn: Connection, story_ids: Sequence[int]) -> dict[int, int]:
    rows = await conn.fetch(
        f"SELECT story_id, {_NUMBER} FROM entries e WHERE story_id = ANY ($1::bigint[]) GROUP BY 1",
        story_ids,
    )
    return {story_id: number for story_id, number in rows}
