"""`devtrends add`: find a site's feed, try it, and put it in the configuration."""

import asyncio
import re
from urllib.parse import urlsplit

import click

from devtrends import sources
from devtrends.cli.app import config_path
from devtrends.cli.output import harmless, say
from devtrends.cli.subscribe import feeds_of, identity, subscribe
from devtrends.clock import Clock
from devtrends.config.secrets import public_url
from devtrends.config.settings import FetchSettings, Url
from devtrends.config.values import parse_url
from devtrends.model import DevtrendsError, Failure, Outcome
from devtrends.net.http import Http, Request
from devtrends.sources.feed import Feed
from devtrends.sources.probe import Probe, probe, read_payloads
from devtrends.text import charset
from devtrends.text.feed import advertised_feeds
from devtrends.text.feed.opml import OpmlFeed, web_address

_MAX_TRIED = 3  # of the feeds that a page advertises


@click.command()
@click.argument("url")
@click.option("--name", help="The source's name. Default: one made from the URL.")
def add(url: str, name: str | None) -> None:
    """Find the feed at URL, or the one that its page advertises, and add it.

    \b
    Examples:
      devtrends add blog.rust-lang.org
      devtrends add https://go.dev/blog/feed.atom --name go-blog
    """
    path = config_path()
    config = sources.load(path)
    config.require("fetch.proxy")
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
        raise click.BadParameter("use letters, digits, - and _", param_hint="--name")
    known = {identity(feed.url): source for source, feed in feeds_of(config).items()}
    feed = Feed(name="add", url=_given(url))
    if not (source := known.get(identity(feed.url))):
        if name in config.sources:
            raise click.BadParameter(f"a source is called {name} already", param_hint="--name")
        feed, found = asyncio.run(_find(feed, config.fetch))
        say(f"found a feed of {len(found.mentions)} items at {public_url(feed.url)}")
        source = known.get(identity(feed.url)) or known.get(identity(found.payloads[0].url))
    if source:
        say(f"it is there already, as {source}")
    else:
        subscribe(path, [OpmlFeed("", feed.url)], name)


def _given(url: str) -> Url:
    url = web_address(url.strip())
    try:
        return parse_url(url if "://" in url else f"https://{url}")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="URL") from None


async def _find(given: Feed, settings: FetchSettings) -> tuple[Feed, Probe]:
    found = await probe(given, settings)
    if found.outcome is Outcome.OK:
        return given, found
    problems = [f"{public_url(given.url)}: {found.outcome}: {found.error}"]
    page = found.payloads[0] if found.outcome is Outcome.DRIFT else None
    links = advertised_feeds(charset.decode(page.body, page.content_type), page.url) if page else []
    for link in links[:_MAX_TRIED]:
        try:
            feed = Feed(name="add", url=parse_url(link))
        except ValueError:
            continue
        is_named = urlsplit(link).hostname == urlsplit(given.url).hostname
        found = await (probe(feed, settings) if is_named else _probe_guarded(feed, settings))
        if found.outcome is Outcome.OK:
            return feed, found
        problems.append(f"{public_url(link)}: {found.outcome}: {found.error}")
    if page and not links:
        problems.append("It advertises no feed. If you know the feed's own URL, give that.")
    raise DevtrendsError(harmless("\n".join(["nothing was added", *problems])))


async def _probe_guarded(feed: Feed, settings: FetchSettings) -> Probe:
    """A host that only a page named may not be a private one, as with any link in content."""
    try:
        async with Http(settings, Clock()) as http:
            reply = await http.send(Request(url=feed.url))
        feed.judge(reply)
    except Failure as failure:
        return read_payloads(feed, [], failure=failure)
    return read_payloads(feed, [reply.payload()])
