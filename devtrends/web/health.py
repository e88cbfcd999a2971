"""The operator's pages: the sources with their problems and costs, and the profiles."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from aiohttp import web

from devtrends.store.alarms import Alarm, SourceAlarm
from devtrends.store.budgets import PAGES
from devtrends.store.postgres.database import Connection
from devtrends.store.queries.filters import MAX_LIMIT
from devtrends.store.queries.problems import Problem, own_problem
from devtrends.store.queries.profiles import Profile, latest_profiles
from devtrends.store.queries.stats import funnel
from devtrends.store.queries.status import Overview, SourceHealth, overview, source_health
from devtrends.web.parameters import Parameters
from devtrends.web.rendering import render
from devtrends.web.site import Visit

SOURCES = 200
FUNNEL_DAYS = 7
PROFILES = {30: 48, 90: 48, 365: 12}  # on a page, by the days that each one shows

_STATES = ("failing", "ailing", "waiting", "healthy", "off")  # of a source, in the page's order
_GRAVE = ("drift", "absent", "failed")


@dataclass(frozen=True)
class Bill:
    """One budget's spending today."""

    sources: float
    pages: float
    removed: float  # by sources that have left the configuration


async def sources(visit: Visit) -> web.Response:
    given = Parameters(visit, "page", strict=False)
    config, now, page = visit.config, visit.now, given.count("page", 1, MAX_LIMIT)

    async def read(conn: Connection) -> tuple[Overview, list[SourceHealth]]:
        whole = await overview(conn, config, now, days=1)
        return whole, await source_health(conn, config, now, days=1)

    (whole, health), days = await asyncio.gather(
        visit.site.read(read),
        visit.site.recall(
            "funnel", lambda conn: funnel(conn, now - timedelta(days=FUNNEL_DAYS - 1))
        ),
    )
    states = {source.name: _state(source) for source in health}
    health.sort(key=lambda source: (_STATES.index(states[source.name]), source.name))
    return await render(
        visit,
        "sources.html",
        given,
        whole=whole,
        own_problems=_own_problems(visit, whole.alarms),
        troubled=[source for source in health if source.problem],
        states=states,
        counts=Counter(states.values()),
        bills={budget.name: _bill(visit, whole, budget.name) for budget in whole.budgets},
        items=health[(page - 1) * SOURCES : page * SOURCES],
        days=days,
        page=page,
        has_more=len(health) > page * SOURCES,
    )


def _state(source: SourceHealth) -> str:
    if not source.active:
        return "off"
    if source.problem:
        return "failing" if source.alarms or source.problem.kind in _GRAVE else "ailing"
    return "healthy" if source.outcome else "waiting"


def _own_problems(visit: Visit, alarms: Sequence[SourceAlarm]) -> list[Problem]:
    problems = [own_problem(alarm) for alarm in alarms if alarm.source is None]
    if stuck := visit.site.vitals.problem():  # which says for how long
        problems.insert(0, replace(own_problem(Alarm("stuck", stuck, visit.now)), since=None))
    return problems


def _bill(visit: Visit, whole: Overview, budget: str) -> Bill:
    spent = {row.source: row.tokens for row in whole.spending if row.budget == budget}
    pages = spent.pop(PAGES, 0)
    removed = sum(spent.pop(name) for name in spent.keys() - visit.config.sources.keys())
    return Bill(sum(spent.values()), pages, removed)


async def profiles(visit: Visit) -> web.Response:
    given = Parameters(visit, "days", "page", strict=False)
    days = given.choice("days", {str(days): days for days in PROFILES}, 30)
    config, now = visit.config, visit.now
    page, size = given.count("page", 1, MAX_LIMIT), PROFILES[days]
    names = [name for name, source in config.sources.items() if getattr(source, "profile", False)]

    async def read(conn: Connection) -> tuple[list[Profile], list[SourceHealth]]:
        offset = (page - 1) * size
        found = await latest_profiles(conn, now, days=days, offset=offset, limit=size + 1)
        return found, await source_health(conn, config, now, days=1, names=names)

    found, health = await visit.site.read(read)
    return await render(
        visit,
        "profiles.html",
        given,
        items=found[:size],
        sources=health,
        days=[now - timedelta(days=back) for back in reversed(range(days))],
        page=page,
        has_more=len(found) > size,
    )
