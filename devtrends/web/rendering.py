"""Templates and static files. Both load on first use: many a daemon never shows a page."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import xxhash
from aiohttp import web

from devtrends import __version__, wording
from devtrends.output import timestamp
from devtrends.store.queries.values import ListedStory
from devtrends.text.urls import site
from devtrends.web import charts
from devtrends.web.article import read_article
from devtrends.web.site import Visit

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}


async def render(
    visit: Visit, template: str, given: Mapping[str, str], **values: object
) -> web.Response:
    def here(path: str = visit.request.path, **changes: object) -> str:
        """A link that keeps this page's parameters, but for its place in a list."""
        query = {**given, "cursor": None, "page": None, **changes}
        return f"{path}?{urlencode({k: v for k, v in query.items() if v})}".removesuffix("?")

    def fill() -> bytes:
        page = _environment().get_template(template)
        text = page.render(values, visit=visit, now=visit.now, given=given, here=here)
        return text.encode(errors="replace")

    body = await visit.site.compute(fill)
    return web.Response(body=body, content_type="text/html", charset="utf-8")


def highlighted(story: ListedStory) -> Iterator[tuple[str, bool]]:
    """The snippet in pieces, and whether each is a match."""
    done = 0
    for start, end in story.highlights:
        yield story.snippet[done:start], False
        yield story.snippet[start:end], True
        done = end
    yield story.snippet[done:], False


@cache
def static_file(name: str) -> bytes:
    return (files(__package__) / "static" / name).read_bytes()


def _static_url(name: str) -> str:
    """It changes with the file, so browsers may keep their copy for good."""
    return f"/static/{name}?v={xxhash.xxh32_hexdigest(static_file(name))}"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(static=_static_url, version=__version__)
    for function in (
        *(wording.ago, wording.counted, wording.day, wording.headline),
        *(wording.link, wording.number, wording.shortened, wording.size),
        *(highlighted, charts.bars, charts.line, read_article, site, timestamp),
    ):
        environment.filters[function.__name__] = function
    return environment
