"""The funnel from polls to stories, and what each source adds to it."""

from dataclasses import dataclass
from datetime import datetime

from devtrends.store.postgres.database import Connection


@dataclass(frozen=True)
class FunnelDay:
    day: str
    sources_polled: int
    polls: int
    items: int
    url_duplicates: int
    entries: int
    link_duplicates: int
    content_duplicates: int
    title_duplicates: int
    stories: int
    extraction_complete: int
    extraction_failed: int
    extraction_skipped: int
    extraction_waiting: int
    extraction_success: float | None
    pages_fetched: int  # which an item that came with its whole text does not need
    pages_read: int


@dataclass(frozen=True)
class Contribution:
    source: str
    items: int
    stories: int  # that those items are in
    exclusive: int  # stories that no other source has ever carried
    first: int  # shared stories that it was seen to carry before any other


async def funnel(conn: Connection, since: datetime) -> list[FunnelDay]:
    """A row for each UTC day with any activity, oldest first, from the day of `since`.

    Items and entries count on the day they were first seen, in the state they are in now.
    """
    rows = await conn.fetch(
        """WITH polled AS (
               SELECT day, count(DISTINCT source_id) AS sources, sum(polls) AS polls
               FROM poll_counts WHERE day >= $1::timestamptz::date AND outcome <> 'deferred'
               GROUP BY day
           ), items AS (
               SELECT first_seen_at::date AS day, count(*) AS items,
                      count(*) FILTER (WHERE EXISTS (
                          SELECT FROM mentions earlier WHERE earlier.entry_id = m.entry_id
                            AND (earlier.first_seen_at, earlier.id) < (m.first_seen_at, m.id)
                      )) AS repeats
               FROM mentions m
               WHERE source_id = ANY(ARRAY(SELECT id FROM sources))
                 AND first_seen_at >= date_trunc('day', $1::timestamptz)
               GROUP BY 1
           ), found AS (
               SELECT first_seen_at::date AS day, count(*) AS entries,
                      count(*) FILTER (WHERE NOT is_duplicate) AS stories,
                      count(*) FILTER (WHERE kind IN ('url', 'redirect', 'canonical')) AS links,
                      count(*) FILTER (WHERE kind IN ('content', 'similar')) AS texts,
                      count(*) FILTER (WHERE kind = 'title') AS titles,
                      count(*) FILTER (WHERE extraction_status = 'complete') AS complete,
                      count(*) FILTER (WHERE extraction_status = 'failed') AS failed,
                      count(*) FILTER (WHERE extraction_status = 'skipped') AS skipped,
                      count(*) FILTER (WHERE extraction_status IN ('failed', 'retrying')) AS unread,
                      count(*) FILTER (WHERE extraction_status = 'complete'
                                         AND page_text IS NOT NULL) AS read
               FROM entries e LEFT JOIN LATERAL (
                   -- Only duplicates have any. LIMIT keeps the planner from reading the table.
                   SELECT kind FROM evidence WHERE entry_id = e.id AND e.is_duplicate LIMIT 1
               ) v ON true
               WHERE first_seen_at >= date_trunc('day', $1::timestamptz) GROUP BY 1
           )
           SELECT to_char(day, 'YYYY-MM-DD') AS day,
                  coalesce(sources, 0) AS sources_polled, coalesce(polls, 0) AS polls,
                  coalesce(items, 0) AS items, coalesce(repeats, 0) AS url_duplicates,
                  coalesce(entries, 0) AS entries, coalesce(links, 0) AS link_duplicates,
                  coalesce(texts, 0) AS content_duplicates, coalesce(titles, 0) AS title_duplicates,
                  coalesce(stories, 0) AS stories, coalesce(complete, 0) AS extraction_complete,
                  coalesce(failed, 0) AS extraction_failed,
                  coalesce(skipped, 0) AS extraction_skipped,
                  coalesce(entries - complete - failed - skipped, 0) AS extraction_waiting,
                  round(complete::numeric / nullif(complete + failed, 0), 3)::float8
                      AS extraction_success,
                  coalesce(read + unread, 0) AS pages_fetched, coalesce(read, 0) AS pages_read
           FROM polled FULL JOIN items USING (day) FULL JOIN found USING (day) ORDER BY 1""",
        since,
    )
    return [FunnelDay(**row) for row in rows]


async def contributions(conn: Connection, since: datetime) -> list[Contribution]:
    """From the day of `since`, the source with the most exclusive stories first."""
    rows = await conn.fetch(
        """WITH carried AS (
               SELECT m.source_id, e.story_id, count(*) AS items
               FROM mentions m JOIN entries e ON e.id = m.entry_id
               WHERE m.source_id = ANY(ARRAY(SELECT id FROM sources))
                 AND m.first_seen_at >= date_trunc('day', $1::timestamptz)
               GROUP BY 1, 2
           ), carriers AS (
               SELECT e.story_id, min(m.source_id) = max(m.source_id) AS is_exclusive,
                      (array_agg(m.source_id ORDER BY m.first_seen_at, m.id))[1] AS first_id
               FROM entries e JOIN mentions m ON m.entry_id = e.id
               WHERE e.story_id IN (SELECT story_id FROM carried) GROUP BY 1
           )
           SELECT s.name AS source, coalesce(sum(items), 0)::bigint AS items,
                  count(story_id) AS stories, count(*) FILTER (WHERE is_exclusive) AS exclusive,
                  count(*) FILTER (WHERE NOT is_exclusive AND first_id = s.id) AS first
           FROM sources s LEFT JOIN (carried JOIN carriers USING (story_id)) ON source_id = s.id
           GROUP BY s.id HAVING s.is_configured OR count(story_id) > 0
           ORDER BY exclusive DESC, stories DESC, s.name""",
        since,
    )
    return [Contribution(**row) for row in rows]
