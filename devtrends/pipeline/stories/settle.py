"""Takes changed entries through dedup, and rebuilds their stories."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

import structlog

from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories.dedup import dedup, forget
from devtrends.pipeline.stories.halving import run_or_halve
from devtrends.pipeline.stories.rebuild import rebuild_stories
from devtrends.store import evidence, set_aside, sketches, stale, told
from devtrends.store.entries import delete_entries
from devtrends.store.feed_ids import pass_on_feed_ids
from devtrends.store.postgres.database import Connection
from devtrends.store.set_aside import MAX_CRASHES, SetAside
from devtrends.store.stale import Queued, StaleEntry

log = structlog.get_logger()

BATCH_BYTES = 2_000_000  # of text
_LARGE_STORY = 30  # entries


async def settle_batch(runtime: Runtime, most: int) -> bool:
    """Returns whether any entry was waiting."""
    # A crash is counted beforehand, in a transaction of its own; success deletes the count.
    async with runtime.db.write() as conn:
        if not (line := await stale.first_in_line(conn, most)):
            return False
        queued = _next_batch(line)
        entry_ids = [entry.entry_id for entry in queued]
        await stale.count_crash(conn, entry_ids)
    async with runtime.db.write() as conn:
        began = time.monotonic()
        with runtime.vitals.stage("stories"):
            batch = await stale.take(conn, entry_ids)
            if (crashes := queued[0].crashes) >= MAX_CRASHES:
                error = f"the daemon stopped {crashes} times while making its story"
                await _set_aside(conn, entry_ids[0], error)
            elif batch:  # or a replay has taken them meanwhile
                await _settle_or_halve(conn, runtime, batch)
    if len(queued) == len(line) < most:  # it took all that there was
        await _let_more_gather(runtime, entry_ids, time.monotonic() - began)
    return True


async def _let_more_gather(runtime: Runtime, entry_ids: Sequence[int], seconds: float) -> None:
    """A large story costs as much to work out again for one new entry as for a hundred."""
    if seconds > 0.02 and not runtime.brakes.is_stopping:
        async with runtime.db.read_by_key() as conn:
            reworked = await evidence.story_mates(conn, entry_ids)
        if len(reworked) > len(entry_ids) + _LARGE_STORY:
            await asyncio.sleep(min(9 * seconds, 1))


def _next_batch(line: Sequence[Queued]) -> Sequence[Queued]:
    """What was in hand during a crash goes alone, so that the cause is found."""
    size = 0
    for count, entry in enumerate(line):
        size += entry.text_bytes
        if entry.crashes or size > BATCH_BYTES:
            return line[: max(count, 1)]
    return line


async def _settle_or_halve(conn: Connection, runtime: Runtime, batch: Sequence[StaleEntry]) -> None:
    async def give_up(entry: StaleEntry, error: Exception) -> None:
        reason = runtime.message(f"its story could not be made: {error!r}")
        await _set_aside(conn, entry.id, reason, error)

    await run_or_halve(conn, batch, partial(_settle, conn, runtime), give_up)


async def _set_aside(
    conn: Connection, entry_id: int, reason: str, cause: Exception | None = None
) -> None:
    log.error("entry_set_aside", entry=entry_id, error=reason, exc_info=cause)
    await set_aside.add(conn, SetAside(entry_id, None, reason))


async def _settle(conn: Connection, runtime: Runtime, batch: Sequence[StaleEntry]) -> None:
    touched: set[int] = set()
    if orphans := [entry.id for entry in batch if entry.is_orphan]:
        await pass_on_feed_ids(conn, orphans)
        touched |= await forget(conn, orphans)
        await delete_entries(conn, orphans)
    if changed := sorted(entry.id for entry in batch if not entry.is_orphan):
        touched |= await dedup(conn, runtime.worker, changed)
    classifier = await runtime.worker.run(lambda: runtime.classifier)
    await rebuild_stories(conn, runtime.worker, classifier, touched)
    await _queue_for_later_stages(
        conn, touched, [e.id for e in batch if not (e.is_orphan or e.is_rederived)]
    )


async def _queue_for_later_stages(conn: Connection, touched: set[int], fresh: list[int]) -> None:
    """`touched` stories were rebuilt or are gone. Only the `fresh` entries can be news."""
    await sketches.queue(conn, touched)
    await told.queue_for_watches(conn, fresh)
