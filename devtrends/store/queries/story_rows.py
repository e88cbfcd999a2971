"""Stories as the rows of a list."""

from collections.abc import Sequence
from datetime import datetime

from devtrends.analysis.search.lexemes import MAX_BYTES
from devtrends.analysis.search.query import Query, parse_query
from devtrends.analysis.search.snippets import highlights, snippet
from devtrends.store.postgres.database import Connection, Row
from devtrends.store.queries.filters import (
    Filter,
)
from devtrends.store.queries.story_entries import (
    StoredEntry,
    load_stories,
    main_entry,
    public_entries,
    title_and_date,
)
from devtrends.store.queries.values import (
    ListedStory,
    MatchedTitle,
    Story,
    StoryMention,
    recast,
)

_SUMMARY_LENGTH = 1_000  # more than enough to cut a snippet from
_TEXT_AT_ONCE = 4_000_000  # characters; whole texts take memory, and hold up the loop


async def listed_stories(
    conn: Connection, story_ids: Sequence[int], wanted: Filter, max_bytes: int | None = None
) -> dict[int, ListedStory]:
    """In this order, each with its snippet and with what in it matches the search."""
    query = parse_query(wanted.search or "")
    listed = {}
    batch = 25 if query.wanted_words else 100
    for start in range(0, len(story_ids), batch):
        ids = story_ids[start : start + batch]
        count = await conn.fetchval("SELECT count(*) FROM entries WHERE story_id = ANY ($1)", ids)
        length = min(
            MAX_BYTES if query.wanted_words else _SUMMARY_LENGTH, _TEXT_AT_ONCE // (count or 1)
        )
        for story, members in await _load(conn, ids, wanted, length, max_bytes):
            listed[story.story] = _with_matches(story, members, query)
    return listed


async def plain_stories(
    conn: Connection, story_ids: Sequence[int], wanted: Filter, max_bytes: int | None = None
) -> dict[int, Story]:
    """In this order."""
    found = await _load(conn, story_ids, wanted, 0, max_bytes) if story_ids else []
    return {story.story: story for story, _ in found}


async def _load(
    conn: Connection, ids: Sequence[int], wanted: Filter, text_length: int, max_bytes: int | None
) -> list[tuple[Story, list[StoredEntry]]]:
    found = await conn.fetch("SELECT id, url, topics FROM stories WHERE id = ANY ($1)", ids)
    rows = {row["id"]: row for row in found}
    events = await events_of_stories(conn, ids, public=wanted.public)
    members = await load_stories(
        conn, ids, public=wanted.public, text_length=text_length, max_bytes=max_bytes
    )
    return [
        (story_of(rows[i], members[i], events.get(i), wanted.until), members[i])
        for i in ids
        if i in rows and i in members
    ]


async def events_of_stories(
    conn: Connection, story_ids: Sequence[int], *, public: bool
) -> dict[int, int]:
    """To the public, a story whose only company is private stands alone."""
    rows = await conn.fetch(
        """SELECT story_id, event_id FROM story_events own WHERE story_id = ANY ($1) AND (
               SELECT count(*) FROM story_events JOIN stories s ON s.id = story_id
               WHERE event_id = own.event_id AND (s.is_public OR NOT $2)) > 1""",
        story_ids,
        public,
    )
    return {story: event for story, event in rows}


def story_of(
    row: Row, members: Sequence[StoredEntry], event: int | None, until: datetime | None = None
) -> Story:
    mentions = sorted((m for entry in members for m in entry.mentions), key=lambda m: m.dated_at)
    described = public_entries(members) or members
    title, dated_at = title_and_date(described, until)
    first = min(entry.dated_at for entry in described)
    return Story(
        story=row["id"],
        event=event,
        title=title,
        url=row["url"],
        dated_at=dated_at,
        first_dated_at=first if first < dated_at else None,
        sources=list(dict.fromkeys(mention.source for mention in mentions)),
        independent_sources=len({mention.site for mention in mentions}),
        topics=row["topics"],
        mentions=[recast(mention, StoryMention) for mention in mentions],
    )


def _with_matches(story: Story, members: Sequence[StoredEntry], query: Query) -> ListedStory:
    text, in_text = _snippet(members, query)
    in_title = highlights(story.title, query)
    marked = (MatchedTitle(m.source, m.title, highlights(m.title, query)) for m in story.mentions)
    other = max(marked, key=lambda each: len(each.highlights), default=None)
    return recast(
        story,
        ListedStory,
        snippet=text,
        highlights=in_text,
        title_highlights=in_title,
        other_title=other if other and len(other.highlights) > len(in_title) else None,
    )


def _snippet(members: Sequence[StoredEntry], query: Query) -> tuple[str, list[tuple[int, int]]]:
    """From the main text, unless only a duplicate has the words."""
    text, spans = snippet(main_entry(members).text, query)
    if query.wanted_words and not spans and len(members) > 1:
        others = (snippet(entry.text, query) for entry in members)
        return next((found for found in others if found[1]), (text, []))
    return text, spans
