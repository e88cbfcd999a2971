"""Watches with `rising = true`: tells each term as it begins to rise."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from devtrends.analysis.search.rules import Rules
from devtrends.config.settings import WatchSettings
from devtrends.notices.writing import surge_paragraphs
from devtrends.pipeline.notify.started import Watch, start_watch, started_watches
from devtrends.pipeline.notify.watches import RECENT, post_match
from devtrends.pipeline.runtime import Runtime
from devtrends.store import told
from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter
from devtrends.store.queries.notices import recent_stories
from devtrends.store.queries.trends import RisingTerm, read_trends

_REST = timedelta(days=14)  # without rising, before a term can begin to rise again


async def start_on_terms(runtime: Runtime, name: str, settings: WatchSettings) -> None:
    """Count what is already rising as told."""
    now = runtime.clock.now()
    async with runtime.db.transaction() as conn:
        terms = (await read_trends(conn, now, mutes=Rules.of(runtime.config))).terms
        await _take_new(conn, await start_watch(conn, name, settings, now), terms, now)


async def post_surges(runtime: Runtime) -> None:
    rules, now = Rules.of(runtime.config), runtime.clock.now()
    async with runtime.db.transaction() as conn:
        watches = [w for w in await started_watches(conn, runtime.config) if w.settings.rising]
        terms = (await read_trends(conn, now, mutes=rules)).terms if watches else []
        for watch in watches:
            if new := await _take_new(conn, watch, terms, now):
                ids, wanted = list(_stories(new)), Filter(rules=rules)
                rows = await listing.rows_of(conn, ids, wanted, now, by_event=False)
                text = surge_paragraphs(watch.name, new)
                await post_match(conn, watch, text, now, count=len(rows), stories=rows, terms=new)


async def _take_new(
    conn: Connection, watch: Watch, terms: Sequence[RisingTerm], now: datetime
) -> list[RisingTerm]:
    """Record all as rising. One is not new if it rose lately, under any name or by its stories."""
    seen = await told.load_terms(conn, watch.id)
    seen = {name: seen_at for name, seen_at in seen.items() if now - seen_at < _REST}
    known = await told.look_up(conn, _stories(terms))
    recent = await recent_stories(conn, _stories(terms), now - RECENT)
    new = []
    for term in terms:
        names = [term.term, *map(str.lower, term.related)]
        untold = {story for story in _stories([term]) if (watch.id, story) not in known}
        is_mostly_untold = len(untold) * 2 > len(term.stories)
        if seen.keys().isdisjoint(names) and is_mostly_untold and untold & recent.keys():
            new.append(term)
        seen |= dict.fromkeys(names, now)
    await told.save_terms(conn, watch.id, seen)
    await told.record(conn, ((watch.id, story) for story in _stories(terms)), now)
    return new


def _stories(terms: Sequence[RisingTerm]) -> set[int]:
    return {story.story for term in terms for story in term.stories}
