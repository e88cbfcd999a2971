"""What ranking reads: the stories in the running, their mentions, and each source's usual."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from devtrends.analysis.ranking import Ranked, VotingMention, rank
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import (
    Arguments,
    all_of,
    time_conditions,
)
from devtrends.store.queries.selection import Selection
from devtrends.store.queries.story_entries import MENTION_DATE, SITE

# Age soon outweighs everything else, so only these stories are scored:
LATEST = 1_000  # the most recently mentioned, and of the past week...
PER_SOURCE = 20  # each source's latest, so that a flood displaces nobody, and its most engaging
WIDELY_CARRIED = 300  # those with the most independent sources
WEEK = timedelta(days=7)
MOST_IN_A_WEEK = 50_000
USUAL_OF = 200  # a source's latest mentions, whose median is its usual

_ENGAGEMENT = """CASE WHEN coalesce(m.score, m.comments) IS NOT NULL
                 THEN coalesce(m.score, 0)::float8 + coalesce(m.comments, 0) END"""


async def contenders(
    conn: Connection, chosen: Selection, now: datetime, at_least: int = 0
) -> list[int]:
    bind, wanted = Arguments(), chosen.wanted
    conditions = chosen.conditions(bind)
    passes = all_of(conditions + time_conditions(wanted, "s.mentioned_at", bind))
    end = min(now, wanted.until or now)
    week_ago = bind(end - WEEK)
    sites = "public_sites" if wanted.public else "sites"
    rows = await conn.fetch(
        f"""WITH week AS MATERIALIZED (
                SELECT id, mentioned_at, source_ids[1] AS source_id, {sites} AS sites
                FROM stories s WHERE {passes} AND mentioned_at > {week_ago}
                ORDER BY mentioned_at DESC LIMIT {MOST_IN_A_WEEK}
            ), by_source AS MATERIALIZED (
                SELECT source_id,
                       (array_agg(id ORDER BY mentioned_at DESC, id))[:{PER_SOURCE}] AS latest
                FROM week GROUP BY source_id
            )
            (SELECT id FROM stories s WHERE {passes}
             ORDER BY mentioned_at DESC, id LIMIT {bind(max(LATEST, at_least))})
            UNION
            (SELECT id FROM by_source, unnest(latest) WITH ORDINALITY AS each (id, turn)
             ORDER BY turn, id DESC LIMIT {LATEST // 2})
            UNION
            (SELECT id FROM week WHERE sites > 1
             ORDER BY sites DESC, mentioned_at DESC, id LIMIT {WIDELY_CARRIED})
            UNION
            (SELECT id FROM week INTERSECT
             SELECT (SELECT story_id FROM entries WHERE id = entry_id) FROM by_source b, LATERAL (
                 SELECT entry_id FROM mentions m
                 WHERE m.source_id = b.source_id AND m.first_seen_at > {week_ago}
                   AND m.first_seen_at <= {bind(end)} AND {_ENGAGEMENT} > 0
                 ORDER BY {_ENGAGEMENT} DESC, id LIMIT {PER_SOURCE}
             ) best)""",
        *bind,
    )
    return [row["id"] for row in rows]


async def ranked(
    conn: Connection, story_ids: Sequence[int], now: datetime, *, public: bool
) -> list[Ranked]:
    """Scores and comments change without the story being rebuilt, so they are read here."""
    rows = await conn.fetch(
        f"""SELECT e.story_id, s.name, {SITE}, {_ENGAGEMENT}, {MENTION_DATE}
            FROM entries e
            JOIN mentions m ON m.entry_id = e.id
            JOIN sources s ON s.id = m.source_id
            WHERE e.story_id = ANY ($1::bigint[]) AND NOT (s.is_private AND $2)""",
        story_ids,
        public,
    )
    mentions = [VotingMention(*row) for row in rows]
    usual = await conn.fetch(
        f"""SELECT s.name, (
                SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY engagement) FROM (
                    SELECT {_ENGAGEMENT} AS engagement FROM mentions m WHERE m.source_id = s.id
                    ORDER BY m.first_seen_at DESC LIMIT {USUAL_OF}
                ) latest
            ) FROM sources s WHERE s.name = ANY ($1::text[])""",
        list({mention.source for mention in mentions if mention.engagement is not None}),
    )
    return rank(mentions, {row[0]: row[1] for row in usual}, now)
