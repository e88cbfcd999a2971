"""The operator's corrections to stories. Each is one transaction, safe beside the daemon."""

from dataclasses import dataclass

from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.stories import dedup
from devtrends.pipeline.stories.rebuild import rebuild_stories
from devtrends.store import evidence


@dataclass(frozen=True)
class Parted:
    entry: int
    title: str
    story: int
    split_from: list[int]


async def split_entry(runtime: Runtime, entry_id: int) -> Parted:
    classifier = runtime.classifier
    async with runtime.db.write() as conn:
        others = {member["id"] for member in await evidence.members(conn, entry_id)} - {entry_id}
        touched = await dedup.split(conn, runtime.worker, entry_id)
        await evidence.mark_stale(conn, touched)
        await rebuild_stories(conn, runtime.worker, classifier, touched)
        own = next(m for m in await evidence.members(conn, entry_id) if m["id"] == entry_id)
    return Parted(entry_id, own["title"], own["story_id"], sorted(others))
