"""Dispatches the sources that are due, in the order in which they have waited."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence

import structlog

from devtrends.model import Failure, Json, Outcome
from devtrends.net.budget import BudgetGuard, NoBudget, Purse
from devtrends.net.http import Http, Unreachable
from devtrends.pipeline.fetch.conclusion import conclude
from devtrends.pipeline.fetch.health import History
from devtrends.pipeline.fetch.outage import Outage
from devtrends.pipeline.fetch.polling import Report, run_poll
from devtrends.pipeline.ingest.intake import Intake
from devtrends.pipeline.notify.alarms import Alerts
from devtrends.pipeline.runtime import Runtime
from devtrends.pipeline.tasks import Batcher, Tasks
from devtrends.sources.poll import Poll
from devtrends.store import fetches, sources

log = structlog.get_logger()

# Bounds memory. Far above the pool's size, so that one slow host cannot take every place.
MAX_IN_FLIGHT = 400


class Stopping(Failure):
    def __init__(self) -> None:
        super().__init__(Outcome.DEFERRED, "the daemon is stopping")


class Scheduler:
    def __init__(
        self,
        runtime: Runtime,
        tasks: Tasks,
        *,
        http: Http,
        guard: BudgetGuard,
        intake: Intake,
        alerts: Alerts,
        outage: Outage,
    ) -> None:
        self._runtime, self._tasks, self._http, self._guard = runtime, tasks, http, guard
        self._intake, self._alerts, self._outage = intake, alerts, outage
        self._conclusions: Batcher[Report, None] = Batcher(tasks, self._conclude)
        self._memory: defaultdict[tuple[int, int], dict[str, Json]] = defaultdict(dict)
        self.in_flight: dict[int, asyncio.Task[None]] = {}
        self._has_more = False  # due sources found no place
        self.waiting = 0  # sources that the last dispatch deferred

    async def dispatch(self, done: Collection[int]) -> list[int]:
        """Start polls and return their sources. Never call it twice at once."""
        runtime = self._runtime
        busy = set(self.in_flight)  # before the query, which may not see a poll that ends now
        async with runtime.db.connect() as conn:
            due = await sources.due_sources(conn, runtime.clock.now())
            due = [
                id_ for id_ in due if id_ in runtime.roster and id_ not in busy and id_ not in done
            ]
            purses, refused = self._admit(due)
            for name, error in await sources.defer_sources(conn, refused) if refused else ():
                log.info("deferred", source=name, outcome="deferred", error=error)
            if not purses:
                return []
            states = await sources.source_states(conn, list(purses))
            current: defaultdict[int, dict[str, fetches.CurrentFetch]] = defaultdict(dict)
            for row in await fetches.current_fetches(conn, list(purses)):
                current[row.source_id][row.part] = row
        for state in states:
            report = Report(
                configured=runtime.roster[state.id],
                state=state,
                history=History.load(state.history),
                current=current[state.id],
            )
            poll = self._poll(report, purses[state.id])
            self.in_flight[state.id] = self._tasks.spawn(self._run(poll, report))
        return list(purses)

    def _admit(self, due: Sequence[int]) -> tuple[dict[int, Purse], dict[int, str]]:
        """Once a source is refused, none behind it may take from its budget."""
        purses: dict[int, Purse] = {}
        refused: dict[int, str] = {}
        starved = self._runtime.brakes.starved = set[str]()
        self._has_more = False
        for source_id in due:
            if len(self.in_flight) + len(purses) >= MAX_IN_FLIGHT:
                self._has_more = True
                break
            source = self._runtime.roster[source_id].source
            cost = (
                0 if source.unusable else min(source.poll_cost, self._guard.capacity(source.budget))
            )
            if cost and source.budget in starved:
                refused[source_id] = f'budget "{source.budget}" is spent; others are ahead in line'
                continue
            try:
                purses[source_id] = self._guard.purse(source.budget, source.name, cost)
            except NoBudget as failure:
                refused[source_id] = str(failure)
                starved.add(source.budget)
        self.waiting = len(refused)
        return purses, refused

    def _poll(self, report: Report, purse: Purse) -> Poll:
        configured, state, now = report.configured, report.state, self._runtime.clock.now()
        resting = report.history.resting
        return Poll(
            source=configured.source,
            http=self._http,
            purse=purse,
            clock=self._runtime.clock,
            cursor=state.cursor,
            memory=self._memory[configured.id, configured.parser_hash],
            memos=report.memos(now),
            resting={
                part: why for part, (until, why) in resting.items() if until > now.timestamp()
            },
            attempts=1 if self._outage.is_on else None,
            # A long Retry-After ends a poll before the proxy is tried, so the two take turns.
            is_blocked=state.outcome == Outcome.BLOCKED and state.failures % 2 == 1,
        )

    async def _run(self, poll: Poll, report: Report) -> None:
        try:
            await run_poll(self._runtime, self._intake, poll, report)
            failures = (report.failure, *report.missed.values())
            if report.parts or any(failure and failure.payload for failure in failures):
                self._outage.note_reply()
            elif isinstance(report.failure, Unreachable) and not report.state.failures:
                self._outage.note_unreached(report.configured, report.failure)
            # A poll that was cut short has no outcome, and so it is still due.
            if not any(isinstance(failure, Stopping) for failure in failures):
                await self._conclusions.submit(report)
        finally:
            del self.in_flight[report.configured.id]
        if self._has_more and len(self.in_flight) <= MAX_IN_FLIGHT // 2:
            self._has_more = False
            self._runtime.signals.pool_freed.send()

    async def _conclude(self, reports: list[Report]) -> list[None]:
        with self._runtime.vitals.stage("conclude"):
            await conclude(self._runtime, self._alerts, self._outage, reports)
        self._runtime.signals.polls_concluded.send()
        return [None] * len(reports)
