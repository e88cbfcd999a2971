"""The lists that commands, routes and feeds share."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from devtrends.analysis.ranking import Ranked, freshness
from devtrends.analysis.search.lexemes import MAX_BYTES
from devtrends.analysis.search.query import Query, parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.analysis.search.snippets import highlights, snippet
from devtrends.model import ExtractionStatus
from devtrends.store.postgres.database import Connection, Row
from devtrends.store.queries import ranking
from devtrends.store.queries.filters import (
    MAX_ID,
    Arguments,
    BadParameter,
    Filter,
    Page,
    all_of,
    check_count,
    read_cursor,
    read_transaction,
    time_conditions,
    write_cursor,
)
from devtrends.store.queries.matching import muted_by
from devtrends.store.queries.search import START, Grade, Place, find_horizon, matches
from devtrends.store.queries.selection import Selection, select
from devtrends.store.queries.story_entries import (
    WHOLE_TEXT,
    StoredEntry,
    load_entries,
    load_stories,
    main_text,
    offered,
    public_entries,
)
from devtrends.store.queries.values import (
    CountedVote,
    Entry,
    EntryWithText,
    FoundStory,
    Join,
    ListedEntry,
    ListedStory,
    MatchedTitle,
    RankedStory,
    Ranking,
    Story,
    StoryMention,
    WholeStory,
    recast,
)

_SUMMARY_LENGTH = 1_000  # more than enough to cut a snippet from


async def top(
    conn: Connection, wanted: Filter, now: datetime, *, limit: int = 20, cursor: str | None = None
) -> Page[RankedStory]:
    """Best first. `since` and `until` go by a story's latest mention, unless searching."""
    check_count("limit", limit)
    last = horizon = None
    if cursor is not None:
        # Later pages are scored at the first one's time, or every story would have slipped down.
        now, *last = read_cursor(cursor, "top", datetime, int, int)
    async with read_transaction(conn):
        chosen = await select(conn, wanted)
        if not chosen.query.exact:
            ids = await ranking.contenders(conn, chosen, now, at_least=limit)
        else:
            most = max(ranking.LATEST // 2, limit)
            horizon = await find_horizon(conn, chosen, most)
            found = await matches(conn, chosen, horizon=horizon, after=START, limit=most)
            ids = [place.story for place in found]
        ranked = await ranking.ranked(conn, ids, now, public=wanted.public)
        rest = [story for story in ranked if last is None or _position(story) < last]
        page = rest[:limit]
        listed = await listed_stories(conn, [story.story for story in page], wanted)
    items = [
        recast(listed[r.story], RankedStory, score=_rounded(r.score))
        for r in page
        if r.story in listed
    ]
    if len(rest) <= limit:
        return Page(items, searched_since=horizon.since if horizon else None)
    return Page(items, write_cursor("top", now, *_position(page[-1])))


async def search(
    conn: Connection, wanted: Filter, now: datetime, *, limit: int = 20, cursor: str | None = None
) -> Page[FoundStory]:
    """Stories that match `wanted.search`: by grade of match, then newest first."""
    check_count("limit", limit)
    query = parse_query(wanted.search or "")
    # Without words that every match must have, all are of one grade.
    grades = (
        list(reversed(Grade)) if query.exact else [Grade.TITLE if query.asks_title else Grade.TEXT]
    )
    best, after = grades[0], START
    if cursor is not None:
        reached, *last = read_cursor(cursor, "search", int, datetime, int)
        best, after = min(best, reached), Place(*last)
    found: list[tuple[Grade, Place]] = []
    async with read_transaction(conn):
        chosen = await select(conn, replace(wanted, search=wanted.search or ""))
        horizon = await find_horizon(conn, chosen, limit)
        for grade in grades:
            if grade <= best and len(found) <= limit:
                room = limit + 1 - len(found)
                places = await matches(
                    conn, chosen, horizon=horizon, after=after, limit=room, grade=grade
                )
                found += ((grade, place) for place in places)
                after = START
        page = found[:limit]
        listed = await listed_stories(conn, [place.story for _, place in page], wanted)
    items = []
    for grade, place in page:
        score = round(grade + freshness(min(place.dated_at, now), now), 6)
        if story := listed.get(place.story):  # none while its entries await the next rebuild
            items.append(recast(story, FoundStory, score=score, matched=grade.name.lower()))
    if len(found) <= limit:
        return Page(items, searched_since=horizon.since if horizon else None)
    return Page(items, write_cursor("search", page[-1][0], *page[-1][1]))


async def newest(
    conn: Connection, wanted: Filter, *, limit: int = 50, cursor: str | None = None
) -> Page[ListedStory]:
    """Every story that passes the filter, newest first."""
    check_count("limit", limit)
    after = START if cursor is None else Place(*read_cursor(cursor, "newest", datetime, int))
    horizon = None
    async with read_transaction(conn):
        chosen = await select(conn, wanted)
        if wanted.search is None:
            bind = Arguments([*after, limit + 1])
            conditions = chosen.conditions(bind)
            conditions += time_conditions(wanted, "s.dated_at", bind)
            rows = await conn.fetch(
                f"""SELECT dated_at, id FROM stories s
                    WHERE (dated_at, id) < ($1, $2) AND {all_of(conditions)}
                    ORDER BY dated_at DESC, id DESC LIMIT $3""",
                *bind,
            )
            found = [Place(*row) for row in rows]
        else:
            horizon = await find_horizon(conn, chosen, limit)
            found = await matches(conn, chosen, horizon=horizon, after=after, limit=limit + 1)
        listed = await listed_stories(conn, [place.story for place in found[:limit]], wanted)
    items = list(listed.values())
    if len(found) <= limit:
        return Page(items, searched_since=horizon.since if horizon else None)
    return Page(items, write_cursor("newest", *found[limit - 1]))


async def story(
    conn: Connection,
    entry_id: int,
    now: datetime,
    *,
    public: bool = False,
    rules: Rules | None = None,
) -> WholeStory | None:
    """The whole story that an entry belongs to, and why it was joined, tagged and ranked."""
    if not 0 <= entry_id <= MAX_ID:
        return None
    wanted = Filter(public=public, rules=rules or Rules())
    async with read_transaction(conn):
        story_id = await conn.fetchval(
            """SELECT s.id FROM entries e JOIN stories s ON s.id = e.story_id
               WHERE e.id = $1 AND (s.is_public OR NOT $2)""",
            entry_id,
            public,
        )
        if story_id is None:
            return None
        row = await conn.fetchrow("SELECT * FROM stories WHERE id = $1", story_id)
        assert row is not None
        everything = await load_entries(conn, "story_id", [story_id], text_length=WHOLE_TEXT)
        reasons = await joins(conn, story_id)
        rivals = await ranking.contenders(conn, await select(conn, wanted), now)
        muted = {} if public else await muted_by(conn, [story_id], wanted.rules)
        ranked = await ranking.ranked(conn, [*rivals, story_id], now, public=public)
    members = public_entries(everything) if public else everything
    if not members:
        return None
    if public:
        whole = {entry.id for entry in members if entry in everything}
        reasons = [join for join in reasons if {join.entry, join.other} <= whole]
    scored = next((r for r in ranked if r.story == story_id), Ranked(story_id, 0, 1, []))
    return recast(
        _story(row, members),
        WholeStory,
        score=_rounded(scored.score),
        text=main_text(members),
        entries=[offered(entry, Entry) for entry in members],
        joins=reasons,
        muted=muted.get(story_id, []),
        topic_evidence={topic: row["evidence"][topic] for topic in row["topics"]},
        ranking=_explanation(scored, ranked.index(scored) + 1 if story_id in rivals else None),
    )


async def joins(conn: Connection, story_id: int) -> list[Join]:
    rows = await conn.fetch(
        """SELECT v.entry_id, v.other_id, v.kind, v.detail
           FROM entries e JOIN evidence v ON v.entry_id = e.id
           WHERE e.story_id = $1 ORDER BY e.id""",
        story_id,
    )
    return [Join(*row) for row in rows]


async def entries(
    conn: Connection,
    wanted: Filter,
    *,
    status: str | None = None,
    text: bool = False,
    newest_first: bool = False,
    limit: int = 100,
    cursor: str | None = None,
) -> Page[ListedEntry]:
    """Entries in the order that they were stored. Topic and `min_sources` go by their story."""
    check_count("limit", limit)
    if wanted.search is not None:
        raise BadParameter("q", "finds stories, not entries")
    async with read_transaction(conn):
        bind = Arguments([limit + 1])
        conditions = _entry_conditions(await select(conn, wanted), status, bind)
        if cursor is not None:
            (last,) = read_cursor(cursor, "entries", int)
            conditions.append(f"e.id {'<' if newest_first else '>'} {bind(last)}")
        rows = await conn.fetch(
            f"""SELECT e.id, s.topics FROM entries e LEFT JOIN stories s ON s.id = e.story_id
                WHERE {all_of(conditions)}
                ORDER BY e.id {"DESC" if newest_first else "ASC"} LIMIT $1""",
            *bind,
        )
        topics = {row["id"]: row["topics"] or [] for row in rows[:limit]}
        found = await load_entries(conn, "id", list(topics), text_length=WHOLE_TEXT if text else 0)
    items = [
        offered(entry, EntryWithText if text else ListedEntry, topics=topics[entry.id])
        for entry in (public_entries(found) if wanted.public else found)
    ]
    items.sort(key=lambda item: item.id, reverse=newest_first)
    return Page(items, write_cursor("entries", rows[limit - 1]["id"]) if rows[limit:] else None)


def _entry_conditions(chosen: Selection, status: str | None, bind: Arguments) -> list[str]:
    wanted = chosen.wanted
    conditions = replace(chosen, source_ids=()).options(bind)
    conditions += time_conditions(wanted, "e.dated_at", bind)
    if status is not None:
        if status not in list(ExtractionStatus):
            raise BadParameter("status", f"must be one of {', '.join(ExtractionStatus)}")
        conditions.append(f"e.extraction_status = {bind(status)}")
    if chosen.source_ids:
        ids = bind(chosen.source_ids)
        conditions.append(f"e.id IN (SELECT entry_id FROM mentions WHERE source_id = ANY ({ids}))")
    elif wanted.public:
        conditions.append(
            """EXISTS (SELECT FROM mentions m JOIN sources o ON o.id = m.source_id
                       WHERE m.entry_id = e.id AND NOT o.is_private)"""
        )
    return conditions


async def listed_stories(
    conn: Connection, story_ids: Sequence[int], wanted: Filter
) -> dict[int, ListedStory]:
    """These stories as a list shows them, in this order."""
    query = parse_query(wanted.search or "")
    length = MAX_BYTES if query.wanted_words else _SUMMARY_LENGTH
    listed = {}
    batch = 25 if query.wanted_words else 100  # whole texts take memory, and hold up the loop
    for start in range(0, len(story_ids), batch):
        ids = story_ids[start : start + batch]
        rows = await conn.fetch("SELECT * FROM stories WHERE id = ANY ($1::bigint[])", ids)
        members = await load_stories(conn, ids, public=wanted.public, text_length=length)
        for row in rows:
            if own := members.get(row["id"]):
                listed[row["id"]] = _with_matches(_story(row, own), own, query)
    return {i: listed[i] for i in story_ids if i in listed}


def _story(row: Row, members: Sequence[StoredEntry]) -> Story:
    mentions = sorted((m for entry in members for m in entry.mentions), key=lambda m: m.dated_at)
    return Story(
        story=row["id"],
        title=row["title"],
        url=row["url"],
        dated_at=row["dated_at"],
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
    text, spans = snippet(main_text(members), query)
    if query.wanted_words and not spans and len(members) > 1:
        others = (snippet(entry.text, query) for entry in members)
        return next((found for found in others if found[1]), (text, []))
    return text, spans


def _explanation(scored: Ranked, rank: int | None) -> Ranking:
    votes = []
    for vote in sorted(scored.votes, key=lambda vote: -vote.value):
        seen, factors = vote.mention, map(_rounded, (vote.weight, vote.freshness, vote.value))
        votes.append(CountedVote(seen.source, seen.dated_at, seen.engagement, vote.usual, *factors))
    return Ranking(rank, votes, _rounded(scored.crowding))


def _position(story: Ranked) -> list[int]:
    # The bits of a float that is not negative sort as the float does.
    return [int.from_bytes(struct.pack(">d", story.score)), MAX_ID - story.story]


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")
