"""Tells an outage of our own network from many sources that each fail."""

from datetime import datetime, timedelta

from devtrends.net.addresses import origin
from devtrends.net.http import Unreachable
from devtrends.pipeline.notify.alarms import Alerts
from devtrends.pipeline.roster import ConfiguredSource
from devtrends.pipeline.runtime import Runtime
from devtrends.store.postgres.database import Connection
from devtrends.store.sources import hasten_transient

KIND = "network"
_SOURCES, _ORIGINS = 5, 3
_RECENT = timedelta(minutes=1)


class Outage:
    def __init__(self, runtime: Runtime, alerts: Alerts, *, is_on: bool) -> None:
        self._runtime, self._alerts = runtime, alerts
        self.is_on = is_on
        self._replied_at: datetime | None = None
        self._is_back = False
        # Sources that were well until now, and have failed since the last reply from anywhere.
        self._unreached: dict[int, tuple[str, Unreachable]] = {}

    def note_reply(self) -> None:
        self._replied_at = self._runtime.clock.now()
        self._unreached.clear()
        self._is_back = self.is_on

    def note_unreached(self, configured: ConfiguredSource, failure: Unreachable) -> None:
        self._unreached[configured.id] = origin(configured.source.address), failure

    def explains(self, failure: Exception) -> bool:
        """Whether this failure may well be ours rather than the server's."""
        if not isinstance(failure, Unreachable):
            return False
        if self._replied_at and self._runtime.clock.now() - self._replied_at < _RECENT:
            return self.is_on and not self._is_back
        return self.is_on or failure.offline

    async def review(self, conn: Connection) -> None:
        if self._is_back:
            self.is_on = self._is_back = False
            await self._alerts.recover(conn, None, KIND)
            await hasten_transient(conn, self._runtime.clock.now())
        elif self._unreached and not self.is_on and self._is_widespread():
            self.is_on = True
            _, example = next(iter(self._unreached.values()))
            message = f"no source can be reached, so the network seems to be down ({example})"
            await self._alerts.alarm(conn, None, KIND, f"{message}; devtrends keeps trying")

    def _is_widespread(self) -> bool:
        origins = {place for place, _ in self._unreached.values()}
        if len(self._unreached) >= _SOURCES and len(origins) >= _ORIGINS:
            return True
        # A small configuration cannot reach those numbers.
        active = [each.source for each in self._runtime.roster.values() if each.source.active]
        return (
            len(self._unreached) >= min(_SOURCES, len(active))
            and len(origins) >= min(_ORIGINS, len({origin(source.address) for source in active}))
            and (len(self._unreached) >= 3 or all(f.offline for _, f in self._unreached.values()))
        )
