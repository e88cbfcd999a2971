"""The pages of one story and of trends; errors; static files."""

import asyncio
from datetime import timedelta
from http import HTTPStatus
from typing import TYPE_CHECKING

from aiohttp import web

from devtrends.store.queries.trends import read_trends, topic_history
from devtrends.store.queries.whole_story import whole_story
from devtrends.web.access import NOT_FOUND
from devtrends.web.parameters import MAX_BYTES, Parameters, no_such_story, story_id
from devtrends.web.rendering import STATIC_TYPES, render, static_file
from devtrends.web.site import Refusal, Visit
from devtrends.wording import VOTE_FACTORS

if TYPE_CHECKING:
    from devtrends.web.article import Prose

MAX_CHARACTERS = 200_000  # of a story's text; the API has it all
TOPIC_DAYS = 28
_WINDOWS = {timedelta(hours=24): "24h", timedelta(hours=48): "48h", timedelta(days=7): "7d"}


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

    def read() -> "Prose":
        from devtrends.web.article import read_article  # its Markdown parser takes memory

        return read_article(str(found.text), MAX_CHARACTERS, found.title, found.url)

    article = await visit.site.compute(read)
    return await render(visit, "story.html", {}, story=found, article=article, factors=VOTE_FACTORS)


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
    first = topics[0].since if topics else now  # the counts may be from before midnight
    return await render(
        visit,
        "trends.html",
        given,
        trends=found,
        topics=topics,
        days=[first + timedelta(days=n) for n in range(TOPIC_DAYS)],
        window=window,
        windows={window: given.get("window")} | _WINDOWS,
    )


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
