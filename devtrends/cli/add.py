"""`devtrends add`: find how a site can be followed, try that, and put it in the configuration."""

import asyncio
import re
import sys

import click

from devtrends import sources
from devtrends.cli.app import config_path
from devtrends.cli.output import say
from devtrends.cli.probe import print_items
from devtrends.cli.subscribe import followed, identity, subscribe
from devtrends.config.secrets import public_url
from devtrends.config.settings import Url
from devtrends.config.values import parse_url
from devtrends.model import DevtrendsError, Outcome
from devtrends.output import harmless
from devtrends.sources.discovery import Discovery, discover
from devtrends.sources.feed import Feed
from devtrends.sources.sitemap import Sitemap
from devtrends.text.feed.opml import OpmlFeed, web_address

_SHOWN = 5


@click.command()
@click.argument("url")
@click.option("--name", help="The source's name. Default: one made from the URL.")
def add(url: str, name: str | None) -> None:
    """Follow the site at URL: by its feed, or else by its page or its sitemap.

    \b
    Examples:
      devtrends add blog.rust-lang.org
      devtrends add https://go.dev/blog/feed.atom --name go-blog
      devtrends add github.com/astral-sh/uv
    """
    path = config_path()
    config = sources.load(path)
    config.require("fetch.proxy")
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
        raise click.BadParameter("use letters, digits, - and _", param_hint="--name")
    known, given = followed(config), _given(url)
    if source := known.get(identity(given)):
        say(f"it is there already, as {source}")
        return
    if name in config.sources:
        raise click.BadParameter(f"a source is called {name} already", param_hint="--name")
    if sys.stderr.isatty():
        say("Looking; a site without a feed takes some 20 paced requests.", err=True)
    try:
        found = asyncio.run(discover(given, config.fetch))
    except DevtrendsError as error:
        raise DevtrendsError(harmless(str(error))) from None
    _show(found)
    options = _options(found)
    addresses = [found.source.url, *(reply.url for reply in found.probe.payloads[:1])]
    names = (known.get(identity(address, options.get("include", ""))) for address in addresses)
    if source := next(filter(None, names), None):
        say(f"it is there already, as {source}")
    else:
        subscribe(path, [OpmlFeed("", found.source.url)], name, options)


def _given(url: str) -> Url:
    url = web_address(url.strip())
    try:
        return parse_url(url if "://" in url else f"https://{url}")
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="URL") from None


def _show(found: Discovery) -> None:
    probe, address = found.probe, public_url(found.source.url)
    if probe.outcome is not Outcome.OK:
        say(f"chose {found.reason} at {address}, which could not be tried: {probe.error}")
        return
    say(f"found {found.reason}, of {len(probe.mentions)} items, at {address}")
    print_items(probe, _SHOWN)


def _options(found: Discovery) -> dict[str, str]:
    source = found.source
    options = {} if isinstance(source, Feed) else {"type": source.type}
    if isinstance(source, Sitemap) and source.include:
        options["include"] = source.include[0]
    return options
