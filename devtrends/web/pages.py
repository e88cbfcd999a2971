"""The pages for people: what each one reads, and which template shows it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial
from http import HTTPStatus

from aiohttp import web

from devtrends.config.settings import Config
from devtrends.model import Outcome
from devtrends.store.alarms import SourceAlarm
from devtrends.store.budgets import spent_on
from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import MAX_LIMIT, Page
from devtrends.store.queries.profiles import latest_profiles
from devtrends.store.queries.stats import funnel
from devtrends.store.queries.status import last_outcomes, overview, source_health
from devtrends.store.queries.trends import (
    RisingTerm,
    TopicHistory,
    read_trends,
    rising,
    topic_history,
)
from devtrends.store.queries.values import ListedStory
from devtrends.store.queries.whole_story import whole_story
from devtrends.web.access import NOT_FOUND
from devtrends.web.article import MAX_CHARACTERS
from devtrends.web.parameters import FILTERS, MAX_BYTES, Parameters, no_such_story, story_id
from devtrends.web.rendering import STATIC_TYPES, render, static_file
from devtrends.web.site import Refusal, Visit

STORIES = 30
PROFILES = 48
SOURCES = 200
TOPIC_DAYS = 28
FUNNEL_DAYS = 7

_STATES = ("failing", "ailing", "waiting", "healthy", "off")  # of a source, in the page's order
_STATE_AFTER: dict[str | None, str] = {
    None: "waiting",
    **dict.fromkeys((Outcome.OK, Outcome.UNCHANGED), "healthy"),
    **dict.fromkeys((Outcome.DRIFT, Outcome.ABSENT, Outcome.FAILED), "failing"),
}


async def stories(visit: Visit) -> web.Response:
    given = Parameters(visit, *FILTERS, "order", "cursor", strict=False)
    wanted, cursor, now = given.filter(), given.get("cursor"), visit.now
    newest_first = given.choice("order", {"best": False, "newest": True}, False)

    async def listed(conn: Connection) -> Page[ListedStory]:
        query: Callable[..., Awaitable[Page[ListedStory]]]
        if newest_first:
            query = partial(listing.newest, conn, wanted.by_latest_mention())
        elif wanted.search is not None:
            query = partial(listing.search, conn, wanted.by_latest_mention(), now)
        else:
            best = wanted.since is not None or wanted.until is not None
            query = partial(listing.top, conn, wanted, now, by_event=True, best=best)
        return await query(limit=STORIES, cursor=cursor, max_bytes=MAX_BYTES)

    async def beside(conn: Connection) -> tuple[list[RisingTerm], list[TopicHistory]]:
        terms = await rising(conn, now, limit=8, public=visit.public, mutes=visit.rules)
        return terms, await topic_history(conn, now, 7, public=visit.public, mutes=visit.rules)

    page, (terms, topics) = await asyncio.gather(
        visit.site.read(listed), visit.site.recall(("beside", visit.public), beside)
    )
    return await render(
        visit, "stories.html", given, page=page, wanted=wanted, terms=terms, topics=topics
    )


async def story(visit: Visit) -> web.Response:
    entry = story_id(visit)
    found = await visit.site.read(
        lambda conn: whole_story(
            conn,
            entry,
            visit.now,
            public=visit.public,
            rules=visit.rules,
            text_length=MAX_CHARACTERS + 1,
            max_bytes=MAX_BYTES,
        )
    )
    if found is None:
        raise no_such_story()
    return await render(visit, "story.html", {}, story=found)


async def trends(visit: Visit) -> web.Response:
    given = Parameters(visit, "window", strict=False)
    window, now, public = given.window(), visit.now, visit.public
    found, topics = await asyncio.gather(
        visit.site.recall(
            ("terms", public, window),
            lambda conn: read_trends(
                conn, now, window=window, limit=12, public=public, mutes=visit.rules
            ),
        ),
        visit.site.recall(
            ("topics", public),
            lambda conn: topic_history(conn, now, TOPIC_DAYS, public=public, mutes=visit.rules),
        ),
    )
    days = [now - timedelta(days=back) for back in reversed(range(TOPIC_DAYS))]
    return await render(visit, "trends.html", given, **vars(found), topics=topics, days=days)


async def profiles(visit: Visit) -> web.Response:
    given = Parameters(visit, "days", "page", strict=False)
    days = given.choice("days", {"30": 30, "90": 90, "365": 365}, 30)
    page = given.count("page", 1, MAX_LIMIT)
    found = await visit.site.read(
        lambda conn: latest_profiles(
            conn, visit.now, days=days, offset=(page - 1) * PROFILES, limit=PROFILES + 1
        )
    )
    return await render(
        visit,
        "profiles.html",
        given,
        items=found[:PROFILES],
        start=visit.now - timedelta(days=days - 1),
        page=page,
        has_more=len(found) > PROFILES,
    )


async def sources(visit: Visit) -> web.Response:
    given = Parameters(visit, "page", strict=False)
    config, now, page = visit.config, visit.now, given.count("page", 1, MAX_LIMIT)

    async def health(conn: Connection) -> dict[str, object]:
        whole = await overview(conn, config, now, days=0)
        states = _states(config, await last_outcomes(conn), whole.alarms)
        ordered = sorted(states, key=lambda name: (_STATES.index(states[name]), name))
        names = ordered[(page - 1) * SOURCES : page * SOURCES]
        return {
            "whole": whole,
            "spent": await spent_on(conn, now.date()),
            "states": states,
            "counts": Counter(states.values()),
            "items": await source_health(conn, config, now, days=1, names=names),
        }

    values, days = await asyncio.gather(
        visit.site.read(health),
        visit.site.recall(
            "funnel", lambda conn: funnel(conn, now - timedelta(days=FUNNEL_DAYS - 1))
        ),
    )
    return await render(
        visit,
        "sources.html",
        given,
        days=days,
        problem=visit.site.vitals.problem(),
        page=page,
        has_more=len(config.sources) > page * SOURCES,
        **values,
    )


def _states(
    config: Config, outcomes: Mapping[str, str | None], alarms: list[SourceAlarm]
) -> dict[str, str]:
    alarmed = {alarm.source for alarm in alarms}

    def state(name: str) -> str:
        return "failing" if name in alarmed else _STATE_AFTER.get(outcomes.get(name), "ailing")

    return {
        name: state(name) if source.active else "off" for name, source in config.sources.items()
    }


async def error(visit: Visit, status: int, message: str) -> web.Response:
    return await render(visit, "error.html", {}, status=HTTPStatus(status), message=message)


async def static(visit: Visit) -> web.Response:
    name = visit.request.match_info["name"]
    if name not in STATIC_TYPES:
        raise Refusal(404, NOT_FOUND)
    return web.Response(
        body=static_file(name),
        content_type=STATIC_TYPES[name],
        charset="utf-8",
        headers={"Cache-Control": "max-age=31536000, immutable"},
    )
