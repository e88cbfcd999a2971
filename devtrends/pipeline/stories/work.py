"""The work that waits in the database: entries for their stories, then stories for their events."""

from typing import TYPE_CHECKING

from devtrends.pipeline.runtime import Runtime
from devtrends.store import stale

if TYPE_CHECKING:
    from devtrends.pipeline.stories.events import EventGrouper

BATCH = 150  # entries


class StoryWork:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._events: EventGrouper | None = None

    async def do_batch(self) -> bool:
        """Returns whether there was any. With none, it takes no lock and imports no analysis."""
        async with self._runtime.db.connect() as conn:
            if not await stale.has_work(conn):
                return False
        from devtrends.pipeline.stories.events import EventGrouper
        from devtrends.pipeline.stories.settle import settle_batch

        self._events = self._events or EventGrouper(self._runtime)
        return await settle_batch(self._runtime, BATCH) or await self._events.group_batch()

    async def finish(self) -> None:
        while await self.do_batch():
            pass
