"""Whose turn it is: each host's pace, the shared pool, and origins that asked for a pause."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from devtrends.clock import Clock
from devtrends.config.settings import FetchSettings, HostSettings
from devtrends.model import Failure, Outcome

Gate = Callable[[], Awaitable[None]]

_INSTANT = 1e-5  # seconds; a rounding error is not worth a sleep


@dataclass(frozen=True, slots=True)
class Pace:
    per_host: int  # requests at once
    delay: float  # seconds from the start of one to the start of the next


class Paused(Failure):
    """The origin asked us to stay away, so nothing was sent to it."""

    def __init__(self, origin: str, until: datetime) -> None:
        message = f"{origin} is paused until {until.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        super().__init__(Outcome.BLOCKED, message, retry_at=until)


def host_settings(settings: FetchSettings, host: str) -> HostSettings:
    """The host's `[fetch.hosts]` entry, or an empty one."""
    for name, entry in settings.hosts.items():
        if name.lower() == host:
            return entry
    return HostSettings()


def pace_for(settings: FetchSettings, host: str, own: Pace | None) -> Pace:
    """An entry for the host beats an API's own pace, which beats the general one.

    A general delay of zero also beats the API's: the operator has turned spacing off.
    """
    entry = host_settings(settings, host)
    delay = settings.host_delay.total_seconds()
    if entry.host_delay is not None:
        delay = entry.host_delay.total_seconds()
    elif own and delay:
        delay = own.delay
    return Pace(entry.per_host or (own or settings).per_host, delay)


@dataclass(slots=True)
class _Line:
    """The requests for one host. Only the one at the head waits for anything."""

    head: asyncio.Lock = field(default_factory=asyncio.Lock)
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    members: int = 0
    sending: int = 0


class Pacer:
    def __init__(self, concurrency: int, clock: Clock, gate: Gate | None = None) -> None:
        self.pauses: dict[str, datetime] = {}
        self._clock = clock
        self._gate = gate
        self._pool = asyncio.Semaphore(concurrency)
        self._lines: dict[str, _Line] = {}
        self._ready_at: dict[str, float] = {}  # by host and by address

    def pause(self, origin: str, until: datetime) -> None:
        now = self._clock.now()
        self.pauses[origin] = max(until, self.pauses.get(origin, until))
        for over in [key for key, end in self.pauses.items() if end <= now]:
            del self.pauses[over]

    def check(self, origin: str) -> None:
        until = self.pauses.get(origin)
        if until and until > self._clock.now():
            raise Paused(origin, until)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._take_slot()
        try:
            yield
        finally:
            self._pool.release()

    @asynccontextmanager
    async def turn(
        self, origin: str, host: str, pace: Pace, address: str | None = None
    ) -> AsyncIterator[bool]:
        """Hold a place at the host and a pool slot. Yields whether the host has other takers."""
        line = self._lines.get(host) or self._lines.setdefault(host, _Line())
        line.members += 1
        try:
            async with line.head:
                await self._admit(line, origin, pace, (host, address) if address else (host,))
            line.sending += 1
            try:
                yield line.members > 1
            finally:
                line.sending -= 1
                line.finished.set()
                self._pool.release()
        finally:
            line.members -= 1
            if not line.members:
                del self._lines[host]

    async def _admit(self, line: _Line, origin: str, pace: Pace, keys: tuple[str, ...]) -> None:
        """Return holding a pool slot, at a moment when every condition is met at once."""
        while True:
            self.check(origin)
            if line.sending >= pace.per_host:
                line.finished.clear()
                await line.finished.wait()
            elif wait := self._wait(keys, pace):
                await self._clock.sleep(wait)
            else:
                await self._take_slot()
                # During that wait a pause may have begun, or another host used the address.
                until = self.pauses.get(origin)
                if not self._wait(keys, pace) and not (until and until > self._clock.now()):
                    self._stamp(keys, pace)
                    return
                self._pool.release()

    async def _take_slot(self) -> None:
        await self._pool.acquire()
        try:
            if self._gate:
                await self._gate()
        except BaseException:
            self._pool.release()
            raise

    def _wait(self, keys: tuple[str, ...], pace: Pace) -> float:
        if not pace.delay:
            return 0
        now = self._clock.monotonic()
        wait = max(self._ready_at.get(key, now) for key in keys) - now
        return wait if wait > _INSTANT else 0

    def _stamp(self, keys: tuple[str, ...], pace: Pace) -> None:
        if not pace.delay:
            return
        now = self._clock.monotonic()
        if len(self._ready_at) > 2 * len(self._lines) + 256:
            self._ready_at = {key: at for key, at in self._ready_at.items() if at > now}
        self._ready_at.update(dict.fromkeys(keys, now + pace.delay))
