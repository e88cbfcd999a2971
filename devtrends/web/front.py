"""The front page: a list of stories under any filters, with its total and its pages."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from devtrends.store.postgres.database import Connection
from devtrends.store.queries import listing
from devtrends.store.queries.filters import Filter, Page, read_transaction, source_ids
from devtrends.store.queries.search import START
from devtrends.store.queries.selection import hints
from devtrends.store.queries.trends import read_trends, topic_history
from devtrends.store.queries.values import ListedStory
from devtrends.web.links import history_query
from devtrends.web.parameters import FILTERS, MAX_BYTES, Parameters
from devtrends.web.rendering import render
from devtrends.web.site import Visit

STORIES = 30
MOST_COUNTED = 1_000
_PAGES_BACK = 10  # a cursor leads only forwards, so a link carries those of the pages before it
_STOP = re.compile(r"([0-9]{1,9}):([\w.-]+)")


@dataclass(frozen=True)
class Listing:
    page: Page[ListedStory]
    total: int
    is_total_whole: bool  # or else there may be more
    hints: list[str]
    sources: list[str]  # that a reader may choose from


async def page(visit: Visit) -> web.Response:
    given = Parameters(visit, *FILTERS, "order", "cursor", "after", "back", strict=False)
    wanted, now, public = given.filter(), visit.now, visit.public
    newest_first = given.choice("order", {"best": False, "newest": True}, False)
    above = given.count("after", 0, 10**8) if "cursor" in given else 0

    listed, trends, topics = await asyncio.gather(
        visit.site.read(lambda conn: _read(conn, visit, wanted, newest_first, given.get("cursor"))),
        visit.site.recall(
            ("terms beside", public),
            lambda conn: read_trends(conn, now, limit=8, public=public, mutes=visit.rules),
        ),
        visit.site.recall(
            ("topics beside", public),
            lambda conn: topic_history(conn, now, 7, public=public, mutes=visit.rules),
        ),
    )
    stops = [stop for stop in given.get("back", "").split(",") if _STOP.fullmatch(stop)]
    own_stop = [f"{above}:{given['cursor']}"] if above else []
    next_stop = f"{above + len(listed.page.items)}:{listed.page.cursor}"
    return await render(
        visit,
        "stories.html",
        given,
        **vars(listed),
        wanted=wanted,
        filters={name: given[name] for name in FILTERS if name in given},
        page_size=STORIES,
        is_newest=newest_first,
        above=above,
        previous=_place(stops),
        following=_place([*stops, *own_stop, next_stop]),
        history=history_query(wanted),
        trends=trends,
        topics=topics,
    )


async def _read(
    conn: Connection, visit: Visit, wanted: Filter, newest_first: bool, cursor: str | None
) -> Listing:
    """Every order has the stories of the feed, which are those counted."""
    as_in_feeds = wanted.by_latest_mention()
    query: Callable[..., Awaitable[Page[ListedStory]]]
    async with read_transaction(conn):
        places, horizon = await listing.newest_places(conn, as_in_feeds, START, MOST_COUNTED + 1)
        is_whole = len(places) <= MOST_COUNTED and horizon is None
        if newest_first:
            query = partial(listing.newest, conn, as_in_feeds)
        elif wanted.search is not None:
            query = partial(listing.search, conn, as_in_feeds, visit.now)
        else:
            among = [place.story for place in places] if is_whole else None
            best = wanted.since is not None or wanted.until is not None
            query = partial(
                listing.top, conn, wanted, visit.now, by_event=True, best=best, among=among
            )
        return Listing(
            await query(limit=STORIES, cursor=cursor, max_bytes=MAX_BYTES),
            total=min(len(places), MOST_COUNTED),
            is_total_whole=is_whole,
            hints=await hints(conn, wanted),
            sources=sorted(await source_ids(conn, public=wanted.public), key=str.lower),
        )


def _place(stops: list[str]) -> dict[str, str]:
    """The parameters of the page at the last of these stops, each `rows above:cursor`."""
    if not stops:
        return {}
    above, _, cursor = stops[-1].partition(":")
    return {"cursor": cursor, "after": above, "back": ",".join(stops[-_PAGES_BACK - 1 : -1])}
