"""Correcting a story's topics by hand."""

from collections.abc import Mapping
from datetime import datetime

from devtrends.analysis.topics import Classifier
from devtrends.model import DevtrendsError
from devtrends.pipeline.stories.rebuild import rebuild_stories
from devtrends.pipeline.worker import Worker
from devtrends.store import evidence, topic_corrections
from devtrends.store.postgres.database import Connection


async def correct_topics(
    conn: Connection,
    worker: Worker,
    classifier: Classifier,
    entry_id: int,
    topics: Mapping[str, bool],
    now: datetime,
) -> None:
    """`topics` says of each whether it is added or removed. `conn` must hold the write lock."""
    story_id = await topic_corrections.save(conn, entry_id, topics, now)
    if story_id is None:
        raise DevtrendsError(f"no story or entry has the id {entry_id}; `devtrends top` lists some")
    await rebuild_stories(conn, worker, classifier, [story_id])
    await evidence.mark_stale(conn, [story_id])  # so that the daemon's later stages see the change
