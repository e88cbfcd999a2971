"""Topics that the operator has given to a story or taken from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from devtrends.store.postgres.database import Connection


async def save(
    conn: Connection, entry_id: int, topics: Mapping[str, bool], now: datetime
) -> int | None:
    """Returns the entry's story, if there is one.

    Every entry of the story is marked, so that the correction outlives any of them.
    """
    story_id: int | None = await conn.fetchval(
        "SELECT story_id FROM entries WHERE id = $1", entry_id
    )
    await conn.executemany(
        """INSERT INTO topic_corrections (entry_id, topic, is_added, made_at)
           SELECT id, $2, $3, $4 FROM entries WHERE story_id = $1
           ON CONFLICT (entry_id, topic) DO UPDATE SET is_added = $3, made_at = $4""",
        [(story_id, topic, is_added, now) for topic, is_added in topics.items()],
    )
    return story_id


async def of_stories(conn: Connection, story_ids: Sequence[int]) -> dict[int, dict[str, bool]]:
    """Each corrected topic, and whether it was added."""
    found: dict[int, dict[str, bool]] = defaultdict(dict)
    for story_id, topic, is_added in await conn.fetch(
        """SELECT e.story_id, c.topic, c.is_added
           FROM topic_corrections c JOIN entries e ON e.id = c.entry_id
           WHERE e.story_id = ANY ($1::bigint[]) ORDER BY c.made_at, c.topic""",
        story_ids,
    ):
        found[story_id][topic] = is_added
    return found
