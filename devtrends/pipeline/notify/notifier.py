"""Gives watches and digests their turn: at most one a tick, and at least one in two ticks."""

from collections.abc import Callable
from datetime import datetime, timedelta

import structlog

from devtrends.config.settings import Config
from devtrends.pipeline.runtime import Runtime
from devtrends.store import digests, outbox, told
from devtrends.store.postgres.database import Connection

log = structlog.get_logger()

_UNDELIVERABLE, _RETIRED, _MEMORY = timedelta(days=30), timedelta(days=30), timedelta(days=400)


class Notifier:
    """A turn waits for the tick's polls to become stories, so that a burst is one message."""

    def __init__(self, runtime: Runtime, is_busy: Callable[[], bool]) -> None:
        self._runtime, self._is_busy = runtime, is_busy
        self._registered: Config | None = None
        self._ticks = 0  # since the last turn

    def count_tick(self) -> None:
        self._ticks += 1

    async def register(self) -> None:
        """Call it before any poll under a new configuration: what matches until then is past."""
        config = self._runtime.config
        if self._registered is config:
            return
        async with self._runtime.db.connect() as conn:
            await told.retire_senders(conn, "watch", config.watches, self._runtime.clock.now())
            await told.retire_senders(conn, "digest", config.digests, self._runtime.clock.now())
        if config.watches or config.digests:
            # Imported here, since a daemon that tells nobody has no use for the read side.
            from devtrends.pipeline.notify.digests import register_digests
            from devtrends.pipeline.notify.watches import register_watches

            await register_digests(self._runtime)
            await register_watches(self._runtime)
        self._registered = config

    def is_due(self) -> bool:
        return self._ticks > 1 or (self._ticks == 1 and not self._is_busy())

    async def take_turn(self) -> None:
        runtime, self._ticks = self._runtime, 0
        if not (runtime.config.watches or runtime.config.digests):
            return
        from devtrends.pipeline.notify.digests import post_due_digests
        from devtrends.pipeline.notify.watches import post_matches

        await self.register()
        try:
            await post_matches(runtime)
        finally:  # a fault of the one must not silence the other
            await post_due_digests(runtime)
            runtime.signals.notices_posted.send()


async def prune_notices(conn: Connection, config: Config, now: datetime) -> None:
    if dropped := await outbox.prune(conn, now - _UNDELIVERABLE, config.channels):
        log.error("notices_dropped", count=dropped)
    await told.prune(conn, now - _RETIRED, now - _MEMORY)
    await digests.prune(conn, now - _MEMORY)
