"""Keeps one stage's error from ending the daemon, and raises the alarms for what has failed."""

from collections.abc import Awaitable, Callable

import structlog

from devtrends.pipeline.notify.alarms import Alerts
from devtrends.pipeline.runtime import Runtime
from devtrends.store import set_aside
from devtrends.store.postgres.database import DatabaseAway

log = structlog.get_logger()


class PoisonGuard:
    def __init__(self, runtime: Runtime, alerts: Alerts, open_alarms: set[str]) -> None:
        self._runtime, self._alerts, self._open = runtime, alerts, set(open_alarms)

    async def run(self, stage: str, work: Callable[[], Awaitable[None]]) -> None:
        """What a failing stage had to do stays in the database, for its next turn."""
        problem = None
        try:
            await work()
        except DatabaseAway:
            raise
        except Exception as error:
            log.exception("stage_crashed", stage=stage)
            problem = f"the {stage} stage failed, and is being tried again: {error!r}"
        await self._set_alarm(f"{stage}_stage", problem)

    async def review_set_aside(self) -> None:
        async with self._runtime.db.connect() as conn:
            found = await set_aside.first(conn, 1)
        hint = "`devtrends retry` tries all that is set aside again"
        problem = f"{found[0].name}: {found[0].error}; {hint}" if found else None
        await self._set_alarm("set_aside", problem)

    async def _set_alarm(self, kind: str, problem: str | None) -> None:
        if (kind in self._open) == (problem is not None):
            return
        async with self._runtime.db.transaction() as conn:
            if problem:
                await self._alerts.alarm(conn, None, kind, problem)
            else:
                await self._alerts.recover(conn, None, kind)
        self._open ^= {kind}
        self._runtime.signals.alarms_changed.send()
