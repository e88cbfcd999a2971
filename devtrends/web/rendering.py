"""Templates and static files. Both load on first use: many a daemon never shows a page."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import xxhash
from aiohttp import web

from devtrends import __version__, wording
from devtrends.output import timestamp
from devtrends.text.urls import site
from devtrends.web import charts, labels, links
from devtrends.web.site import Visit

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
_PLACE = ("cursor", "after", "back", "page")


async def render(
    visit: Visit, template: str, given: Mapping[str, object], **values: object
) -> web.Response:
    def here(**changes: object) -> str:
        """A link that keeps this page's parameters, but for its place in a list."""
        return links.url(visit.request.path, **{**given, **dict.fromkeys(_PLACE), **changes})

    def fill() -> bytes:
        page = _environment().get_template(template)
        text = page.render(values, visit=visit, now=visit.now, given=given, here=here)
        return text.encode(errors="replace")

    body = await visit.site.compute(fill)
    return web.Response(body=body, content_type="text/html", charset="utf-8")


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
    environment.globals.update(
        static=_static_url,
        version=__version__,
        filters={},  # those of a list of stories, which the search box and the feeds' links keep
        url=links.url,
        counted_url=links.counted_url,
        field_query=links.field_query,
    )
    for function in (
        *(wording.ago, wording.amount, wording.counted, wording.day, wording.headline),
        *(wording.link, wording.number, wording.shortened, wording.size),
        *(labels.day_readings, labels.highlighted, labels.moment, labels.problem_words),
        *(labels.quoted, labels.span, labels.window_readings),
        *(charts.bars, charts.line, site, timestamp),
    ):
        environment.filters[function.__name__] = function
    return environment
