"""After a change in how data is derived, sends every entry through `settle` again, newest first."""

from collections.abc import Sequence

import structlog

from devtrends.analysis.duplicates import clues
from devtrends.analysis.events import sketch
from devtrends.analysis.search import documents
from devtrends.analysis.trends import terms
from devtrends.pipeline.runtime import Runtime
from devtrends.store import rederivation
from devtrends.store.postgres.database import Connection
from devtrends.text import urls

log = structlog.get_logger()

VERSIONS = {
    "urls": urls.RULES_VERSION,
    "fingerprints": clues.VERSION,
    "search": documents.VERSION,
    "terms": terms.VERSION,
    "events": sketch.VERSION,
}
BATCH = 100


async def begin(runtime: Runtime) -> None:
    """Start a pass if a version has changed, or take up one that was cut short."""
    async with runtime.db.write() as conn:
        await rederivation.begin(conn, VERSIONS)
        if progress := await rederivation.progress(conn):
            log.info("rederiving", done=progress.done, total=progress.total)
    runtime.is_rederiving = progress is not None


async def queue_batch(runtime: Runtime) -> bool:
    """Call it when no other work waits. Returns whether it queued any entries."""
    if not runtime.is_rederiving or runtime.brakes.is_disk_low:
        return False
    async with runtime.db.write() as conn:
        entry_ids = await rederivation.queue_next(conn, BATCH)
        # At the end: the holder of a hash may have moved since another entry found it taken.
        await _rekey(conn, runtime, entry_ids or await rederivation.displaced(conn))
    if not entry_ids:
        runtime.is_rederiving = False
        log.info("rederived")
    return bool(entry_ids)


async def _rekey(conn: Connection, runtime: Runtime, entry_ids: Sequence[int]) -> None:
    keyed = await rederivation.keyed_urls(conn, entry_ids)
    moves = await runtime.worker.run(
        lambda: {id_: new for id_, url, old in keyed if (new := urls.url_hash(url)) != old}
    )
    if moves:
        await rederivation.move(conn, moves)
