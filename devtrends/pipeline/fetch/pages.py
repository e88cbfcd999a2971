"""Fetches entries' pages, with what polling leaves over of the pool, the hosts and the budget."""

import asyncio
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

import structlog

from devtrends.model import ExtractionStatus, Failure, Outcome
from devtrends.net.addresses import Forbidden
from devtrends.net.attempts import pause_after_refusal, pause_if_asked, repeat
from devtrends.net.bodies import TooLarge
from devtrends.net.budget import BudgetGuard, Charge, NoBudget
from devtrends.net.http import Http, Reply, Request
from devtrends.net.pacing import Paused
from devtrends.net.robots import Disallowed, Robots
from devtrends.pipeline.fetch.outage import Outage
from devtrends.pipeline.ingest.intake import Intake
from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.tasks import Stage, Tasks
from devtrends.store import entries
from devtrends.store.entries import PageResult
from devtrends.store.fetches import Receipt
from devtrends.store.postgres.database import Row
from devtrends.text.urls import site

log = structlog.get_logger()

PAYER = "(pages)"
MAX_PAGE_BYTES = 10_000_000
_MAX_CLAIMED = 500
_SHORT_WAIT = timedelta(minutes=1)
# A host that throttles an entry's page for longer than this is refusing it.
_THROTTLE_PATIENCE = timedelta(days=1)
_ACCEPT = {"Accept": "text/html,application/xhtml+xml,text/plain;q=0.8,*/*;q=0.5"}


def _may_hold_text(media_type: str) -> bool:
    """Anything else is not downloaded; the extractor then skips it by its type."""
    return media_type.startswith("text/") or media_type in (
        "",
        "application/xhtml+xml",
        "application/xml",
    )


class Unsafe(Failure):
    def __init__(self) -> None:
        super().__init__(Outcome.FAILED, "the link may unsubscribe somebody")


class PageFetcher:
    def __init__(
        self,
        runtime: Runtime,
        tasks: Tasks,
        *,
        http: Http,
        guard: BudgetGuard,
        intake: Intake,
        outage: Outage,
        retries_only: bool = False,
    ) -> None:
        self._runtime, self._tasks, self._http, self._guard = runtime, tasks, http, guard
        self._intake, self._outage = intake, outage
        self._retries_only = retries_only
        self._robots = Robots(self._send, runtime.clock)
        self._slots = asyncio.Semaphore(max(1, runtime.config.fetch.concurrency // 2))
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._has_more = False
        self._resting_until: datetime | None = None
        self.stage = Stage(tasks, self._claim)
        self.in_flight: dict[int, asyncio.Task[None]] = {}

    def resume(self) -> None:
        """Go on with due pages that had to be left, if there are any."""
        if self._has_more:
            self.stage.wake()

    def _is_held(self) -> bool:
        """Held pages stay due and untouched; a later tick comes back for them."""
        now, until = self._runtime.clock.now(), self._resting_until
        brakes = self._runtime.brakes
        return (
            brakes.is_stopping
            or brakes.is_disk_low
            or self._outage.is_on
            or self._runtime.config.extract.budget in brakes.starved
            or bool(until and now < until <= now + _SHORT_WAIT)
        )

    async def _claim(self) -> None:
        room = _MAX_CLAIMED - len(self.in_flight)
        self._has_more = room < _MAX_CLAIMED // 2 or self._is_held()
        if self._has_more:
            return
        async with self._runtime.db.connect() as conn:
            now = self._runtime.clock.now()
            rows = await entries.due_pages(
                conn, now, self.in_flight, room, retries_only=self._retries_only
            )
        self._has_more = len(rows) == room
        for row in rows:
            self.in_flight[row["id"]] = self._tasks.spawn(self._run(row))

    async def _run(self, entry: Row) -> None:
        per_host = max(1, self._runtime.config.fetch.per_host - 1)
        host = self._hosts.setdefault(site(entry["url"]), asyncio.Semaphore(per_host))
        try:
            async with host, self._slots:
                if self._is_held():
                    self._has_more = True
                    return
                await self._fetch(entry)
        finally:
            del self.in_flight[entry["id"]]
        self.resume()

    async def _fetch(self, entry: Row) -> None:
        from devtrends.text.newsletter import may_unsubscribe  # slow to load

        configured = self._runtime.roster.get(entry["source_id"])
        proxy = configured.source.proxy if configured else None

        async def check(url: str) -> None:
            if may_unsubscribe(url):
                raise Unsafe
            await self._robots.check(url, proxy)

        request = Request(
            entry["url"],
            headers=_ACCEPT,
            proxy=proxy,
            max_size=MAX_PAGE_BYTES,
            before_hop=check,
            wants=_may_hold_text,
        )
        try:
            await check(request.url)  # outside the page's own reservation, which may be the last
            reply = await self._send(request)
        except Failure as failure:
            if failure.payload is None or self._can_wait(entry, failure):
                await self._fail(entry, failure)
                self._runtime.signals.page_refused.send()
                return
            payload = failure.payload
        else:
            payload = reply.payload()
        fetch = self._intake.fetch_of(payload, entry_id=entry["id"])
        stored = self._intake.submit(Receipt(fetch=fetch, url_hash=entry["url_hash"]), None)
        if (result := await asyncio.shield(stored)) and result.page:
            self._count(entry, result.page.status, result.page.error)

    async def _send(self, request: Request) -> Reply:
        """One paid attempt. Trying again is the hourly retry's business."""
        clock, settings = self._runtime.clock, self._runtime.config

        async def attempt(charge: Charge) -> Reply:
            try:
                reply = await self._http.send(request)
            except (Disallowed, Forbidden, Unsafe):
                charge.billed = 0
                raise
            self._outage.note_reply()
            asked = pause_if_asked(self._http, reply, clock.now())
            if reply.status == 429:
                failure = Failure(
                    Outcome.BLOCKED, "HTTP 429", retry_at=asked, payload=reply.payload()
                )
                pause_after_refusal(self._http, failure, clock.now())
                raise failure
            return reply

        purse = self._guard.purse(settings.extract.budget, PAYER)
        try:
            return await repeat(
                attempt, cost=1, attempts=1, backoff=timedelta(), purse=purse, clock=clock
            )
        finally:
            purse.close()

    def _can_wait(self, entry: Row, failure: Failure) -> bool:
        """Whether the fault is not the page's, so that it must not use up an attempt."""
        if failure.outcome is Outcome.BLOCKED and not isinstance(failure, Paused):
            first_seen_at: datetime = entry["first_seen_at"]
            return self._runtime.clock.now() - first_seen_at < _THROTTLE_PATIENCE
        return isinstance(failure, Paused) or self._outage.explains(failure)

    async def _fail(self, entry: Row, failure: Failure) -> None:
        runtime, now = self._runtime, self._runtime.clock.now()
        error = runtime.message(failure)
        if failure.outcome is Outcome.DEFERRED:
            if isinstance(failure, NoBudget):
                self._resting_until = min(failure.ready_at, now + _SHORT_WAIT)
            return
        if self._can_wait(entry, failure):
            due_at = max(failure.retry_at or now + _SHORT_WAIT, now + timedelta(seconds=1))
            async with runtime.db.write() as conn:
                await entries.defer_page(conn, entry["id"], due_at, error)
            self._count(entry, "deferred", error)
            return
        is_final = isinstance(failure, Disallowed | Forbidden | TooLarge | Unsafe)
        status = ExtractionStatus.SKIPPED if is_final else ExtractionStatus.FAILED
        async with runtime.db.write() as conn:
            if await entries.close_page(conn, entry["id"], entry["url_hash"], now):
                page = PageResult(entry_id=entry["id"], at=now, status=status, error=error)
                await entries.refresh_entries(conn, await entries.write_pages(conn, [page]))
        self._count(entry, status, error)

    def _count(self, entry: Row, status: str, error: str | None) -> None:
        self._runtime.tally.pages[status] += 1
        self._runtime.vitals.pages.labels(status).inc()
        write = log.info if status == ExtractionStatus.FAILED else log.debug
        write("page_fetched", entry=entry["id"], url=entry["url"], status=str(status), error=error)
