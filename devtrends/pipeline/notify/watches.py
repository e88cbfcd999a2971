"""Tells each watch's new matches, once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import structlog

from devtrends.analysis.search.query import parse_query
from devtrends.analysis.search.rules import Rules
from devtrends.config.settings import WatchSettings
from devtrends.notices import writing
from devtrends.notices.layout import Paragraph
from devtrends.notices.notice import Notice
from devtrends.pipeline.runtime import Runtime
from devtrends.store import outbox, told
from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.matching import match_many, muted_by
from devtrends.store.queries.notices import (
    Reach,
    excerpts,
    one_an_event,
    qualifying_stories,
    recent_stories,
)
from devtrends.store.queries.trends import RisingTerm, rising
from devtrends.store.queries.values import RankedStory
from devtrends.text.hashes import hash64

log = structlog.get_logger()

RECENT = timedelta(hours=48)
_OLDER_MATCHES = 2_000  # those that a new watch remembers, besides all the recent ones
_BATCH = 20_000  # entries
_MAX_STORIES = 1_000  # in one notice
_TERM_RESTS = timedelta(days=14)  # without rising, before a term can begin to rise again


@dataclass(frozen=True, slots=True)
class _Watch:
    id: int
    name: str
    settings: WatchSettings


async def register_watches(runtime: Runtime) -> None:
    """A watch that is new, or asks something new, counts what already matches as told."""
    config, now = runtime.config, runtime.clock.now()
    async with runtime.db.connect() as conn:
        started = await _started(conn, config.watches)
    for name in config.watches.keys() - {watch.name for watch in started}:
        settings = config.watches[name]
        async with runtime.db.write() as conn:
            sender = await told.start_sender(
                conn, "watch", name, _hash(settings), now, by_event=settings.by_event
            )
            turn = _Turn(conn, Rules.of(config), now)
            await turn.pass_over_the_past(_Watch(sender.id, name, settings))


async def post_matches(runtime: Runtime) -> None:
    """All that has changed since the last call makes one notice for each watch."""
    config, now = runtime.config, runtime.clock.now()
    async with runtime.db.connect() as conn:
        if not await told.has_unwatched(conn):
            return
    # As a writer, so that no story changes between leaving the queue and being read.
    async with runtime.db.write() as conn:
        turn = _Turn(conn, Rules.of(config), now)
        await turn.tell(await _started(conn, config.watches))


async def _started(conn: Connection, watches: Mapping[str, WatchSettings]) -> list[_Watch]:
    return [
        _Watch(sender.id, name, watches[name])
        for name, sender in (await told.load_senders(conn, "watch")).items()
        if name in watches and sender.settings_hash == _hash(watches[name])
    ]


def _hash(watch: WatchSettings) -> int:
    return hash64(watch.query, watch.rising, watch.min_sources, watch.min_points, watch.by_event)


@dataclass(frozen=True)
class _Turn:
    """One transaction's work."""

    conn: Connection
    rules: Rules
    now: datetime

    async def pass_over_the_past(self, watch: _Watch) -> None:
        if watch.settings.rising:
            await self._new_terms(watch, await self._rising())
            return
        everything, edge = Filter(rules=self.rules, muted=True), self.now - RECENT
        for wanted, limit in (
            (replace(everything, since=edge), None),
            (replace(everything, until=edge), _OLDER_MATCHES),
        ):
            stories = await qualifying_stories(self.conn, watch.settings, wanted, limit)
            await told.record(self.conn, ((watch.id, story) for story in stories), self.now)

    async def tell(self, watches: Sequence[_Watch]) -> None:
        found: dict[_Watch, list[int]] = {w: [] for w in watches if not w.settings.rising}
        recent: dict[int, Reach] = {}
        while (changed := await told.take_unwatched(self.conn, _BATCH)) is not None:
            batch = await recent_stories(self.conn, changed, self.now - RECENT) if watches else {}
            await self._match(found, changed, batch)
            recent |= batch
        # A watch that goes by event has passed these over, and gets them again at the next turn.
        await told.queue_for_watches(self.conn, [i for i in recent if not recent[i].is_grouped])

        wanted = Filter(rules=self.rules)
        matched = list({story for stories in found.values() for story in stories[:_MAX_STORIES]})
        rows = await listing.rows_of(self.conn, matched, wanted, self.now, by_event=False)
        await self._post_stories({w: set(ids) for w, ids in found.items() if ids}, rows)
        if recent and (on_terms := [watch for watch in watches if watch.settings.rising]):
            terms = await self._rising()
            for watch in on_terms:
                await self._post_terms(watch, await self._new_terms(watch, terms))

    async def _match(
        self, found: Mapping[_Watch, list[int]], changed: Sequence[int], recent: Mapping[int, Reach]
    ) -> None:
        """Add each watch's new stories to `found`, and record them as told."""
        known = await told.look_up(self.conn, changed)
        queries = {w.name: parse_query(w.settings.query) for w in found if w.settings.query}
        matches = await match_many(self.conn, queries, recent, self.rules)
        new = [
            (watch, story)
            for watch in found
            for story in matches.get(watch.name, recent)
            if (watch.id, story) not in known.pairs and _reaches(watch.settings, recent[story])
        ]
        muted = await muted_by(self.conn, {story for _, story in new}, self.rules)
        for watch, story in new:
            if story not in muted:
                found[watch].append(story)
                known.pairs.add((watch.id, story))
        # The known ones too: a copy that has joined a told story stays told if they are parted.
        await told.record(self.conn, known.pairs, self.now)

    async def _post_stories(
        self, found: Mapping[_Watch, set[int]], rows: Sequence[RankedStory]
    ) -> None:
        quotes: dict[int, str] = {}
        for watch, ids in found.items():
            stories, count = [row for row in rows if row.story in ids], len(ids)
            if watch.settings.by_event:
                leads = one_an_event(stories)
                stories, count = leads, count - len(stories) + len(leads)
            is_quoted = count <= writing.MATCHES_QUOTED
            if is_quoted and (unread := [row for row in stories if row.story not in quotes]):
                quotes |= await excerpts(self.conn, unread)
            paragraphs = writing.match_paragraphs(
                watch.name, stories, count, quotes if is_quoted else {}
            )
            await self._post(watch, paragraphs, count=count, stories=stories[:_MAX_STORIES])

    async def _rising(self) -> list[RisingTerm]:
        return await rising(self.conn, self.now, mutes=self.rules)

    async def _new_terms(self, watch: _Watch, terms: Sequence[RisingTerm]) -> list[RisingTerm]:
        """Record these as rising. One is not new if it rose lately, under any of its names."""
        seen = await told.load_terms(self.conn, watch.id)
        seen = {name: at for name, at in seen.items() if self.now - at < _TERM_RESTS}
        stories = [story.story for term in terms for story in term.stories]
        known = (await told.look_up(self.conn, stories)).pairs
        recent = await recent_stories(self.conn, stories, self.now - RECENT)
        new = []
        for term in terms:
            names = [term.term, *map(str.lower, term.related)]
            untold = [s.story for s in term.stories if (watch.id, s.story) not in known]
            is_mostly_untold = len(untold) * 2 > len(term.stories)
            if seen.keys().isdisjoint(names) and is_mostly_untold and recent.keys() & untold:
                new.append(term)
            seen |= dict.fromkeys(names, self.now)
        await told.save_terms(self.conn, watch.id, seen)
        await told.record(self.conn, ((watch.id, story) for story in stories), self.now)
        return new

    async def _post_terms(self, watch: _Watch, terms: Sequence[RisingTerm]) -> None:
        if terms:
            ids = list({story.story for term in terms for story in term.stories})
            wanted = Filter(rules=self.rules)
            stories = await listing.rows_of(self.conn, ids, wanted, self.now, by_event=False)
            paragraphs = writing.surge_paragraphs(watch.name, terms)
            await self._post(watch, paragraphs, count=len(stories), stories=stories, terms=terms)

    async def _post(
        self, watch: _Watch, paragraphs: Sequence[Paragraph], *, count: int, **fields: object
    ) -> None:
        notice = Notice.new("match", paragraphs, self.now, watch=watch.name, count=count, **fields)
        await outbox.add(self.conn, watch.settings.to, notice.body, notice.paragraphs, self.now)
        log.info("matched", watch=watch.name, stories=count)


def _reaches(watch: WatchSettings, reach: Reach) -> bool:
    return (
        reach.sources >= watch.min_sources
        and max(reach.points, 0) >= watch.min_points
        and (reach.is_grouped or not watch.by_event)
    )
