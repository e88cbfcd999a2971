"""The one coroutine that takes changed entries through dedup and classification."""

from collections.abc import Sequence

import structlog

from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories.dedup import dedup, forget
from devtrends.pipeline.stories.rebuild import rebuild_stories
from devtrends.store.entries import delete_entries, take_stale
from devtrends.store.postgres.database import Connection, Row, means_away

log = structlog.get_logger()

BATCH = 150


async def settle_batch(runtime: Runtime, limit: int = BATCH) -> int:
    """Returns how many entries it took: fewer than `limit` means that none is left."""
    async with runtime.db.write() as conn:
        with runtime.vitals.stage("stories"):
            stale = await take_stale(conn, limit)
            if stale:
                await _settle_or_split(conn, runtime, stale)
    if stale:
        runtime.signals.stories_changed.send()
    return len(stale)


async def _settle_or_split(conn: Connection, runtime: Runtime, stale: Sequence[Row]) -> None:
    """Halve a batch that fails, so that one bad entry holds up no other."""
    try:
        async with conn.transaction():
            await _settle(conn, runtime, stale)
    except Exception as error:
        if means_away(conn, error):
            raise
        if len(stale) == 1:
            log.exception("entry_set_aside", entry=stale[0]["entry_id"])
            return
        await _settle_or_split(conn, runtime, stale[: len(stale) // 2])
        await _settle_or_split(conn, runtime, stale[len(stale) // 2 :])


async def _settle(conn: Connection, runtime: Runtime, stale: Sequence[Row]) -> None:
    touched: set[int] = set()
    if orphans := [entry_id for entry_id, is_orphan in stale if is_orphan]:
        touched |= await forget(conn, orphans)
        await delete_entries(conn, orphans)
    if changed := sorted(entry_id for entry_id, is_orphan in stale if not is_orphan):
        touched |= await dedup(conn, runtime.worker, changed)
    classifier = await runtime.worker.run(lambda: runtime.classifier)
    await rebuild_stories(conn, runtime.worker, classifier, sorted(touched))
