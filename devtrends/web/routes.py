"""Every route with its audience, and what is common to all answers, errors included."""

from collections.abc import Awaitable, Callable

import structlog
from aiohttp import web

from devtrends.store.postgres.database import DatabaseAway, QueryTimeout
from devtrends.store.queries.filters import BadParameter
from devtrends.web import api, digests, feeds, front, health, history, monitoring, pages
from devtrends.web.access import NOT_FOUND, Audience, admit, check_host
from devtrends.web.replies import json_reply
from devtrends.web.site import Refusal, Site, Visit

log = structlog.get_logger()

Handler = Callable[[Visit], Awaitable[web.Response]]

ROUTES: dict[str, tuple[Handler, Audience]] = {
    "/": (front.page, Audience.READERS),
    "/story/{id}": (pages.story, Audience.READERS),
    "/digest": (digests.page, Audience.READERS),
    "/trends": (pages.trends, Audience.READERS),
    "/history": (history.page, Audience.READERS),
    "/profiles": (health.profiles, Audience.OPERATOR),
    "/sources": (health.sources, Audience.OPERATOR),
    "/static/{name}": (pages.static, Audience.ANYONE),
    "/feed.atom": (feeds.atom, Audience.READERS),
    "/feed.json": (feeds.json_feed, Audience.READERS),
    "/digest.atom": (digests.atom, Audience.READERS),
    "/api/top": (api.top, Audience.READERS),
    "/api/digest": (digests.api, Audience.READERS),
    "/api/search": (api.search, Audience.READERS),
    "/api/stories": (api.stories, Audience.READERS),
    "/api/stories/{id}": (api.story, Audience.READERS),
    "/api/entries": (api.entries, Audience.READERS),
    "/api/trends": (api.trends, Audience.READERS),
    "/api/history": (api.history, Audience.READERS),
    "/api/profiles": (api.profiles, Audience.OPERATOR),
    "/api/sources": (api.sources, Audience.OPERATOR),
    "/healthz": (monitoring.health, Audience.ANYONE),
    "/metrics": (monitoring.metrics, Audience.OPERATOR),
}

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
    "Server": "devtrends",
}
_ERROR_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="devtrends", charset="UTF-8"'},
    405: {"Allow": "GET, HEAD"},
    503: {"Retry-After": "5"},
}


def application(site: Site) -> web.Application:
    app = web.Application()
    for path, (handler, audience) in (
        ROUTES | {"/{rest:.*}": (_nothing, Audience.READERS)}
    ).items():
        app.router.add_route("*", path, _guarded(site, handler, audience))
    app.on_response_prepare.append(_add_headers)
    return app


def _guarded(
    site: Site, handler: Handler, audience: Audience
) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        with site.connections.serving(request):
            response = await answer(request)
            await site.connections.send(request, response)
        return response

    async def answer(request: web.Request) -> web.Response:
        config, public = site.get_config(), True
        try:
            check_host(request.headers.get("Host"), config.web)
            public = not admit(request.headers.get("Authorization"), config.web, audience)
            if request.method not in ("GET", "HEAD"):
                raise Refusal(405, "This site is read-only.")
            response = await handler(Visit(site, request, config, site.clock.now(), public))
            if not site.connections.has_room(response):
                raise Refusal(
                    503, "Too many large replies are on their way. Try again in a moment."
                )
            return response
        except Exception as error:
            return await _explain(Visit(site, request, config, site.clock.now(), public), error)

    return handle


async def _nothing(visit: Visit) -> web.Response:
    if visit.request.path.startswith("/api"):
        known = ", ".join(path for path in ROUTES if path.startswith("/api/"))
        raise Refusal(404, f"{NOT_FOUND} The routes are {known}.")
    raise Refusal(404, NOT_FOUND)


async def _explain(visit: Visit, error: Exception) -> web.Response:
    path = visit.request.path
    status, message = _grade(error, path)
    if path.startswith(("/api", "/feed.", "/digest.")):
        named = {"parameter": error.parameter} if isinstance(error, BadParameter) else {}
        response = json_reply({"error": message} | named)
    elif status != 403 and "text/html" in visit.request.headers.get("Accept", ""):
        response = await pages.error(visit, status, message)
    else:  # under a foreign name, a page would not get its stylesheet
        response = web.Response(text=f"{message}\n")
    response.set_status(status)
    response.headers.update(_ERROR_HEADERS.get(status, {}))
    return response


def _grade(error: Exception, path: str) -> tuple[int, str]:
    """Only our own words reach a visitor: the database's may name its address."""
    if isinstance(error, Refusal):
        return error.status, str(error)
    if isinstance(error, BadParameter):
        return 400, str(error)
    if isinstance(error, QueryTimeout):
        log.warning("web_timeout", path=path)
        return 503, "That took too long. Ask for less, or try again in a moment."
    if isinstance(error, DatabaseAway):
        return 503, "The database is not answering. Try again in a moment."
    log.error("web_failed", path=path, exc_info=error)
    return 500, "Something went wrong. The daemon's log has the details."


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # What a visitor sees depends on the token, so no shared cache may keep it.
    response.headers.setdefault("Cache-Control", "private, no-cache")
